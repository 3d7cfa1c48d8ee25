//! Nonblocking operations while MPI works on them, and those that nobody waits for any longer.

use std::cell::{Cell, RefCell};

use crate::abi::{Handle, RawStatus};
use crate::{progress, Error, Library, Pin, Result, Status};

/// From this size on a message may need both sides to keep polling.
pub const LARGE_BYTES: usize = 32 << 10;

pub(crate) struct Transfer {
    pub handle: Handle,
    /// What is sent, or the room for what is received.
    pub bytes: usize,
    /// Only a receive that has yet to find its message can be cancelled, and has a status.
    pub is_receive: bool,
    pub pin: Option<Pin>,
    /// Runs when the operation is seen to have succeeded.
    pub sequel: Option<Box<dyn FnOnce()>>,
}

#[derive(Default)]
pub(crate) struct Transfers {
    /// How many of those under way are large.
    pub large: Cell<usize>,
    /// Those whose request was dropped. MPI may still use their memory.
    pub orphans: RefCell<Vec<Transfer>>,
}

impl Transfer {
    /// `None` while it goes on. After anything else it is over, and must not be used again.
    #[inline]
    pub fn test(&mut self, library: &Library, all: &Transfers) -> Option<Result<Status>> {
        let (mut is_done, mut raw) = (0, RawStatus::default());
        // SAFETY: the handle is an active request.
        let outcome = unsafe { call!(library.MPI_Test(&mut self.handle, &mut is_done, &mut raw)) };
        if outcome.is_ok() && is_done == 0 {
            progress::after_unfinished_test(library);
            return None;
        }
        all.large
            .set(all.large.get() - usize::from(self.bytes >= LARGE_BYTES));
        if self.is_receive {
            return Some(self.status_of_receive(library, outcome, &raw));
        }
        if let Some(sequel) = self.sequel.take().filter(|_| outcome.is_ok()) {
            sequel();
        }
        Some(outcome.map(|()| Status::empty(library)))
    }

    fn status_of_receive(
        &self,
        library: &Library,
        outcome: Result<()>,
        raw: &RawStatus,
    ) -> Result<Status> {
        let (room, mut is_cancelled) = (self.bytes, 0);
        // Some libraries give no reason for a failed receive.
        outcome.map_err(|error| {
            Error::Comm(format!(
                "{error}\nThe usual cause is a truncated message: `x` has room for {room} bytes"
            ))
        })?;
        // SAFETY: MPI filled `raw`.
        unsafe { call!(library.MPI_Test_cancelled(raw, &mut is_cancelled)) }?;
        if is_cancelled != 0 {
            let empty = Status::empty(library);
            return Ok(Status {
                is_cancelled: true,
                ..empty
            });
        }
        // MPI sees no truncation in a message that ends in a layout's spare elements.
        match Status::of_message(library, raw)? {
            Status { source, bytes, .. } if bytes > room => Err(Error::Comm(format!(
                "the message was truncated: rank {source} sent {bytes} bytes, but `x` has room for {room}"
            ))),
            status => Ok(status),
        }
    }

    pub fn cancel(&mut self, library: &Library) -> Result<()> {
        match self.is_receive {
            // SAFETY: the handle is an active request.
            true => unsafe { call!(library.MPI_Cancel(&mut self.handle)) },
            false => Ok(()),
        }
    }
}
