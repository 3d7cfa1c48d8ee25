//! A private message on its way in.

use rmpi_mpi::{Buffer, Bytes, Request};

use crate::transfer::room_for;
use crate::{Channel, Error, Header, Peer, Result, Sends, Wait};

/// Read the body and then each block; what is left unread is thrown away.
pub struct Incoming<'a> {
    channel: Channel<'a>,
    header: Header,
    /// The body counts as the first piece.
    pieces_read: usize,
    relays: Vec<i32>,
    large_body: Option<Bytes>,
}

impl<'a> Incoming<'a> {
    #[inline]
    pub fn new(channel: Channel<'a>, header: Header) -> Self {
        let pieces_read = usize::from(header.inline_body().is_some());
        Self {
            channel,
            header,
            pieces_read,
            relays: Vec::new(),
            large_body: None,
        }
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    pub fn source(&self) -> i32 {
        self.header.source
    }

    /// Passes the header on to `ranks` now, and each piece as it is read.
    pub(crate) fn relay_to(&mut self, ranks: Vec<i32>) -> Result<()> {
        self.relays = ranks;
        let mut sends = Sends::default();
        self.relay(
            self.header.bytes.buffer(),
            self.header.tag.for_headers(),
            &mut sends,
        )?;
        sends.finish(self.wait_for_relays())
    }

    fn relay<'m>(&self, data: Buffer<'m>, tag: i32, sends: &mut Sends<'m>) -> Result<()> {
        let route = self.channel.route();
        let mut ranks = self.relays.iter();
        ranks.try_for_each(|&rank| sends.add_borrowing(route.isend(&[data], rank, tag)?))
    }

    fn wait_for_relays(&self) -> Wait<'a> {
        Wait::new(
            "a broadcast to be received by",
            self.channel.comm,
            Peer::Any,
        )
    }

    #[inline]
    pub fn body(&mut self) -> Result<Buffer<'_>> {
        if self.pieces_read == 0 {
            let body = Bytes::scratch(self.header.body_bytes())?;
            self.read_next(body.buffer())?;
            self.large_body = Some(body);
        }
        let body = self.large_body.as_ref().map(Bytes::buffer);
        body.or(self.header.inline_body())
            .ok_or_else(|| Error::comm("the body was read already"))
    }

    pub fn text(&mut self) -> Result<String> {
        Ok(String::from_utf8_lossy(self.body()?.contents()).into())
    }

    /// Fills the start of `into`, which `argument` names, and gives the bytes filled. A body that
    /// does not fit is dropped.
    pub fn body_into(&mut self, into: Buffer, argument: &str) -> Result<usize> {
        let bytes = self.header.body_bytes();
        match (
            room_for(into, bytes, argument, self.source()),
            self.header.inline_body(),
        ) {
            (Ok(room), Some(body)) => room.copy_from(body.contents()),
            (Ok(room), None) => self.read_next(room)?,
            // Ranks further down the tree still need it.
            (Err(error), _) => return self.body().and(Err(error)),
        }
        Ok(bytes)
    }

    #[inline]
    fn next_piece_bytes(&self) -> Option<usize> {
        match self.pieces_read.checked_sub(1) {
            None => Some(self.header.body_bytes()),
            Some(block) => Some(self.header.block(block)?.data),
        }
    }

    fn begin_next<'m>(&mut self, into: Buffer<'m>) -> Result<Vec<Request<'m>>> {
        assert_eq!(Some(into.bytes()), self.next_piece_bytes());
        self.pieces_read += 1;
        let (route, from) = (
            self.channel.route(),
            (self.source(), self.header.tag.for_segments()),
        );
        self.channel
            .segments(into)
            .map(|segment| route.irecv(segment, from, true))
            .collect()
    }

    /// Reads the next piece. `into` must be exactly as long.
    pub fn read_next(&mut self, into: Buffer) -> Result<()> {
        let (arrivals, mut relayed) = (self.begin_next(into)?, Sends::default());
        self.channel.comm.wake(self.source());
        for (arrival, segment) in arrivals.into_iter().zip(self.channel.segments(into)) {
            self.channel
                .route()
                .finish_reading(arrival, self.source())?;
            self.relay(segment, self.header.tag.for_segments(), &mut relayed)?;
        }
        relayed.finish(self.wait_for_relays())
    }
}

impl Drop for Incoming<'_> {
    /// Unread pieces would be taken for those of the next message.
    #[inline]
    fn drop(&mut self) {
        while let Some(Ok(sink)) = self.next_piece_bytes().map(Bytes::scratch) {
            drop(self.begin_next(sink.buffer()));
        }
    }
}
