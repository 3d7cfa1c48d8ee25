//! A receive posted ahead of a short header, which spares a probe and MPI's queue of early messages.

use rmpi_mpi::point_to_point::irecv;
use rmpi_mpi::{Bytes, Request};

use crate::trace::Kind;
use crate::{Channel, Header, Result, Tag};

const ROOM: usize = 4096;

pub struct Expected<'a> {
    channel: Channel<'a>,
    from: (Tag, i32),
    posted: Option<(Request<'static>, Bytes)>,
}

impl<'a> Expected<'a> {
    pub fn new(channel: Channel<'a>, from: (Tag, i32)) -> Self {
        let posted = None;
        Self {
            channel,
            from,
            posted,
        }
    }

    #[inline]
    pub fn poll(&mut self) -> Result<Option<Header>> {
        let (tag, source) = self.from;
        let (request, room) = match &mut self.posted {
            Some(posted) => posted,
            None => {
                let (room, on) = (Bytes::scratch(ROOM)?, self.channel.route().on);
                let request = irecv(on, room.buffer(), (source, tag.for_headers()), true)?;
                self.posted.insert((request.pinned(), room))
            }
        };
        let Some(status) = request.test().transpose() else {
            return Ok(None);
        };
        let bytes = status.map(|status| room.part(0..status.bytes));
        self.posted = None;
        let bytes = bytes?;
        self.channel
            .comm
            .process
            .trace
            .message(Kind::Receive, source, bytes.len());
        // A cancelled receive has no bytes.
        Ok((!bytes.is_empty()).then_some(Header { source, tag, bytes }))
    }
}

impl Drop for Expected<'_> {
    /// A header that has matched already is kept for the next call.
    #[inline]
    fn drop(&mut self) {
        let is_cancelled = |(request, _): &mut (Request, _)| request.cancel().is_ok();
        if self.channel.comm.mpi().is_running() && self.posted.as_mut().is_some_and(is_cancelled) {
            while self.posted.is_some() {
                if let Ok(Some(header)) = self.poll() {
                    self.channel
                        .private
                        .early
                        .borrow_mut()
                        .insert(self.from, header);
                }
            }
        }
    }
}
