//! Making communicators from others.

use std::rc::Rc;

use rmpi_mpi::topology::cart_create;
use rmpi_mpi::Communicator;

use crate::call::{Call, Collective};
use crate::collective::confirm;
use crate::{Channel, Comm, Result};

/// A communicator's first few duplicates get their channels at once, while all ranks are there, so
/// that a rank can tell the others even of a failure in its first call. MPICH has too few for all.
const CALLS_THAT_OPEN: u64 = 8;

pub fn dup(comm: &Comm) -> Result<Rc<Comm>> {
    let made = derive(comm, Call::new(Collective::CommDup), &[], Communicator::dup)?;
    let made = made.expect("no rank is left out");
    let number = comm.calls.borrow().numbering.latest;
    if made.is_surely_all_r.get() && !comm.serves_master.get() && number <= CALLS_THAT_OPEN {
        Channel::of(&made)?;
    }
    Ok(made)
}

/// With no `color`, this rank is left out.
pub fn split(comm: &Comm, color: Option<i32>, key: i32) -> Result<Option<Rc<Comm>>> {
    let call = Call::new(Collective::CommSplit);
    derive(comm, call, &[], |comm| comm.split(color, key))
}

pub fn grid(comm: &Comm, dims: &[i32], periods: &[i32], reorder: bool) -> Result<Option<Rc<Comm>>> {
    let flags = periods.iter().map(|&period| period != 0).chain([reorder]);
    let shape = dims
        .iter()
        .map(|&dim| dim as usize)
        .chain(flags.map(usize::from));
    let shape = Vec::from_iter(shape);
    let call = Call::new(Collective::CartCreate).with_length(dims.len());
    let make = |comm: &Communicator| cart_create(comm, dims, periods, reorder);
    derive(comm, call.with_counts(&shape), &shape, make)
}

/// An intercommunicator to the group whose rank 0 is rank `remote` of `bridge`.
pub fn intercomm(own: &Comm, bridge: &Comm, remote: i32) -> Result<Option<Rc<Comm>>> {
    let make = |own: &Communicator| own.intercomm_create(0, Some(bridge), remote);
    derive(own, Call::new(Collective::IntercommCreate), &[], make)
}

pub fn merge(intercomm: &Comm, is_high: bool) -> Result<Rc<Comm>> {
    intercomm.require_inter()?;
    Ok(wrap(intercomm, intercomm.intercomm_merge(is_high)?))
}

/// Whether the ranks meet before MPI's blocking call, in a wait that can be stopped. A peer in C
/// must see that call and nothing else.
pub fn is_checked(comm: &Comm) -> bool {
    comm.serves_master.get() || comm.is_surely_all_r.get()
}

fn derive<Made: Into<Option<Communicator>>>(
    comm: &Comm,
    call: Call,
    counts: &[usize],
    make: impl FnOnce(&Communicator) -> rmpi_mpi::Result<Made>,
) -> Result<Option<Rc<Comm>>> {
    if is_checked(comm) {
        confirm(comm, call, counts)?;
    }
    Ok(make(comm)?.into().map(|made| wrap(comm, made)))
}

fn wrap(parent: &Comm, made: Communicator) -> Rc<Comm> {
    let comm = Comm::new(Rc::new(made), parent.origin, parent.process, parent.monitor);
    let is_all_r = parent.is_all_r() && comm.remote_size().is_none();
    comm.is_all_r.set(is_all_r);
    comm.is_surely_all_r.set(is_all_r && is_checked(parent));
    comm.serves_master
        .set(is_all_r && parent.serves_master.get());
    comm
}
