//! Making communicators from others.

use std::rc::Rc;

use rmpi_mpi::Communicator;

use crate::agreement::Collective;
use crate::collective::confirm;
use crate::{Comm, Result};

/// Runs a collective of MPI's that makes a communicator from `comm`. `None` if it leaves this rank
/// out. Where the ranks are known to be ours they meet first, in a wait that can be stopped.
pub fn derive<Made: Into<Option<Communicator>>>(
    comm: &Comm,
    make: impl FnOnce(&Communicator) -> rmpi_mpi::Result<Made>,
) -> Result<Option<Rc<Comm>>> {
    if comm.serves_master.get() || comm.is_open() {
        confirm(comm, Collective::NewCommunicator, 0)?;
    }
    Ok(make(comm)?.into().map(|made| {
        let derived = Comm::new(Rc::new(made), comm.origin, comm.process, comm.monitor);
        derived
            .is_all_r
            .set(comm.is_all_r() && derived.remote_size().is_none());
        derived
            .serves_master
            .set(comm.serves_master.get() && derived.is_all_r());
        derived
    }))
}
