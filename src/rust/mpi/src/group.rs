//! Groups: which process a rank stands for, across communicators. None of this communicates.

use crate::abi::Handle;
use crate::{Communicator, Mpi, Result};

pub struct Group {
    mpi: &'static Mpi,
    handle: Handle,
}

impl Group {
    /// The ranks of `comm`; of an intercommunicator, those on this side.
    pub fn local(comm: &Communicator) -> Result<Self> {
        let (mpi, mut handle) = (comm.mpi(), Handle::UNSET);
        // SAFETY: the communicator's handle is live or null.
        unsafe { call!(mpi.MPI_Comm_group(comm.handle(), &mut handle)) }?;
        Ok(Self { mpi, handle })
    }

    /// The ranks that a message on `comm` can be addressed to.
    pub fn of_peers(comm: &Communicator) -> Result<Self> {
        if comm.remote_size().is_none() {
            return Self::local(comm);
        }
        let (mpi, mut handle) = (comm.mpi(), Handle::UNSET);
        // SAFETY: the communicator's handle is live or null.
        unsafe { call!(mpi.MPI_Comm_remote_group(comm.handle(), &mut handle)) }?;
        Ok(Self { mpi, handle })
    }

    /// For each of `ranks`, which must be this group's, its rank in `other` if it has one.
    pub fn translate(&self, ranks: &[i32], other: &Self) -> Result<Vec<Option<i32>>> {
        let (mpi, count, mut found) = (self.mpi, ranks.len() as i32, vec![0; ranks.len()]);
        if ranks.is_empty() {
            return Ok(Vec::new());
        }
        let (from, into) = (ranks.as_ptr(), found.as_mut_ptr());
        // SAFETY: both groups are live, and both arrays have `count` elements.
        unsafe {
            call!(mpi.MPI_Group_translate_ranks(self.handle, count, from, other.handle, into))
        }?;
        let is_member = |rank: &i32| *rank != mpi.constants().undefined;
        Ok(found
            .into_iter()
            .map(|rank| Some(rank).filter(is_member))
            .collect())
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let mpi = self.mpi;
        if mpi.is_running() {
            // SAFETY: the handle is live, and is not used again.
            let _ = unsafe { call!(mpi.MPI_Group_free(&mut self.handle)) };
        }
    }
}
