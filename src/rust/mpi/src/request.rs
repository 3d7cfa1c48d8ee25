//! One nonblocking operation.

use crate::abi::{Handle, RawStatus};
use crate::transfer::{Transfer, LARGE_BYTES};
use crate::{progress, Mpi, Owner, Result, Status};

/// It borrows its memory. Dropped unfinished, it goes on unseen and pins that memory.
pub struct Request<'a> {
    mpi: &'static Mpi,
    transfer: Option<Transfer>,
    owner: Option<&'a dyn Owner>,
}

impl<'a> Request<'a> {
    #[inline]
    pub(crate) fn begin(
        mpi: &'static Mpi,
        (bytes, owner): (usize, Option<&'a dyn Owner>),
        is_receive: bool,
        start: impl FnOnce(*mut Handle) -> Result<()>,
    ) -> Result<Self> {
        let (mut handle, large) = (Handle::UNSET, &mpi.transfers.large);
        start(&mut handle)?;
        large.set(large.get() + usize::from(bytes >= LARGE_BYTES));
        let transfer = Some(Transfer {
            handle,
            bytes,
            is_receive,
            pin: None,
            sequel: None,
        });
        Ok(Self {
            mpi,
            transfer,
            owner,
        })
    }

    /// The same operation, free to outlive the owner of its memory.
    #[inline]
    pub fn pinned(mut self) -> Request<'static> {
        Request {
            mpi: self.mpi,
            transfer: self.take_pinned(),
            owner: None,
        }
    }

    fn take_pinned(&mut self) -> Option<Transfer> {
        let mut transfer = self.transfer.take()?;
        transfer.pin = self.owner.map(Owner::pin).or(transfer.pin);
        Some(transfer)
    }

    /// `sequel` runs when a send or a collective is seen to have succeeded.
    pub fn followed_by(mut self, sequel: impl FnOnce() + 'static) -> Self {
        if let Some(transfer) = &mut self.transfer {
            transfer.sequel = Some(Box::new(sequel));
        }
        self
    }

    /// The status if the operation has finished. A failed operation has finished too.
    #[inline]
    pub fn test(&mut self) -> Result<Option<Status>> {
        let library = self.mpi.library();
        let Some(transfer) = &mut self.transfer else {
            return Ok(Some(Status::empty(library)));
        };
        let outcome = transfer.test(library, &self.mpi.transfers);
        if outcome.is_some() {
            self.transfer = None;
        }
        outcome.transpose()
    }

    /// Whether `test` would give a status or an error. Leaves the request as it is.
    pub fn is_finished(&self) -> bool {
        self.transfer.as_ref().is_none_or(|transfer| {
            let (mpi, mut is_done, mut raw) = (self.mpi, 0, RawStatus::default());
            // SAFETY: the handle is an active request.
            let outcome = unsafe {
                call!(mpi.MPI_Request_get_status(transfer.handle, &mut is_done, &mut raw))
            };
            let is_finished = outcome.is_err() || is_done != 0;
            if !is_finished {
                progress::after_unfinished_test(mpi.library());
            }
            is_finished
        })
    }

    /// Withdraws a receive that has not matched. A send goes on: libraries cannot call one back.
    pub fn cancel(&mut self) -> Result<()> {
        let cancel = |transfer: &mut Transfer| transfer.cancel(self.mpi.library());
        self.transfer.as_mut().map_or(Ok(()), cancel)
    }
}

impl Drop for Request<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.transfer.is_some() && self.mpi.is_running() {
            let orphans = &self.mpi.transfers.orphans;
            let orphan = self.take_pinned();
            orphans.borrow_mut().extend(orphan);
            // Often enough to bound their memory, and seldom enough to cost little.
            if orphans.borrow().len().is_power_of_two() {
                self.mpi.reap_orphans();
            }
        }
    }
}
