//! A receive posted ahead of a short header, which spares a probe and MPI's queue of early messages.

use std::collections::VecDeque;

use rmpi_mpi::point_to_point::irecv;
use rmpi_mpi::{Bytes, Request};

use super::inbox::Inbox;
use crate::trace::Kind;
use crate::{Header, Result, Tag};

const ROOM: usize = 4096;

pub struct Expected<'a> {
    inbox: Inbox<'a>,
    from: (Tag, i32),
    posted: Option<(Request<'static>, Bytes)>,
}

impl<'a> Expected<'a> {
    pub fn new(inbox: Inbox<'a>, from: (Tag, i32)) -> Self {
        let posted = None;
        Self {
            inbox,
            from,
            posted,
        }
    }

    /// While it is, its header comes before any of that rank's which the inbox gets.
    pub fn is_posted(&self) -> bool {
        self.posted.is_some()
    }

    #[inline]
    pub fn poll(&mut self) -> Result<Option<Header>> {
        let ((tag, source), channel) = (self.from, self.inbox.channel);
        let (request, room) = match &mut self.posted {
            Some(posted) => posted,
            None => {
                let (room, on) = (Bytes::scratch(ROOM)?, channel.route().on);
                let request = irecv(on, room.buffer(), (source, tag.for_headers()), true)?;
                self.posted.insert((request.pinned(), room))
            }
        };
        let Some(status) = request.test().transpose() else {
            return Ok(None);
        };
        let bytes = status.map(|status| room.part(0..status.bytes));
        self.posted = None;
        let (bytes, trace) = (bytes?, &channel.comm.process.trace);
        trace.message(Kind::Receive, source, bytes.len());
        // A cancelled receive has no bytes.
        Ok((!bytes.is_empty()).then_some(Header { source, tag, bytes }))
    }
}

impl Drop for Expected<'_> {
    /// A header that has matched already is kept for the next call.
    #[inline]
    fn drop(&mut self) {
        let is_cancelled = |(request, _): &mut (Request, _)| request.cancel().is_ok();
        let is_running = self.inbox.channel.comm.mpi().is_running();
        if is_running && self.posted.as_mut().is_some_and(is_cancelled) {
            while self.posted.is_some() {
                if let Ok(Some(header)) = self.poll() {
                    self.inbox.keep(header, VecDeque::push_front);
                }
            }
        }
    }
}
