//! Making, asking about and freeing communicators.

use std::ffi::{CString, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::rc::Rc;
use std::time::Duration;

use rmpi_mpi::spawn::{Part, Spawn};
use rmpi_transport::{derive, Children, Comm};

use crate::arguments::int;
use crate::error::Result;
use crate::r::Sexp;
use crate::runtime::runtime;
use crate::slots::{require_plain_mpi, CommSlot};
use crate::withdrawal::Family::Communicators;

#[inline]
fn rank_in(comm: CommSlot) -> Result<i32> {
    match comm.of_survivors() {
        Some((rank, _)) => Ok(rank),
        None => Ok(comm.get_to_ask()?.rank()),
    }
}

entry_points!(
    /// Whether a slot is free to be filled, as those past the end of the table are.
    fn rs_comm_is_null(comm: Sexp) -> Result<bool> {
        Ok(CommSlot::fillable(comm, "comm")?.contents()?.is_none())
    }

    /// `NULL` for an empty slot.
    fn rs_comm_size(comm: CommSlot) -> Result<Option<i32>> {
        match comm.of_survivors() {
            Some((_, size)) => Ok(Some(size)),
            None => Ok(comm.contents()?.map(|comm| comm.size())),
        }
    }

    fn rs_comm_rank(comm: CommSlot) -> Result<i32> {
        rank_in(comm)
    }

    /// `NULL` for an empty slot, unless slots cannot be filled at all.
    fn rs_comm_rank_if_any(comm: CommSlot) -> Result<Option<i32>> {
        let is_empty = !runtime().recovery.replaces_ranks && comm.contents()?.is_none();
        (!is_empty).then(|| rank_in(comm)).transpose()
    }

    /// `NULL` unless it is an intercommunicator.
    fn rs_comm_remote_size(comm: Rc<Comm>) -> Result<Option<i32>> {
        Ok(comm.remote_size())
    }

    fn rs_comm_c2f(comm: Rc<Comm>) -> Result<i32> {
        Ok(comm.c2f())
    }

    /// Evaluates the arguments with these `names` in the `frame` of a call on `comm`.
    fn rs_before_communicator(frame: Sexp, names: Sexp, comm: Sexp) -> Result<()> {
        Communicators.evaluate(frame, names, comm).map(drop)
    }

    fn rs_comm_dup(comm: Rc<Comm>, newcomm: Sexp) -> Result<i32> {
        let read = || CommSlot::changeable(newcomm, "newcomm")?.require_master_in(&comm);
        let slot = Communicators.prepare(&comm, read)?;
        Ok(slot.set(Some(derive::dup(&comm)?)))
    }

    /// A `color` of `NULL` leaves `newcomm` empty.
    fn rs_comm_split(comm: Rc<Comm>, color: Option<i32>, key: Sexp, newcomm: Sexp) -> Result<i32> {
        let read = || {
            Ok((
                int(key, "key")?,
                CommSlot::changeable(newcomm, "newcomm")?.require_master_in(&comm)?,
            ))
        };
        let (key, slot) = Communicators.prepare(&comm, read)?;
        Ok(slot.set(derive::split(&comm, color, key)?))
    }

    /// Moves a communicator to any slot, the world's too.
    fn rs_comm_move(comm: CommSlot, newcomm: CommSlot) -> Result<i32> {
        comm.move_to(newcomm)
    }

    fn rs_comm_mark_as_serving(comm: Rc<Comm>) -> Result<()> {
        comm.mark_as_serving();
        Ok(())
    }

    fn rs_comm_free(comm: Sexp, disconnects: bool) -> Result<()> {
        let slot = CommSlot::changeable(comm, "comm")?;
        let comm = slot.get()?;
        slot.set(None);
        if disconnects {
            comm.disconnect()?;
        }
        Ok(())
    }

    fn rs_comm_get_parent(comm: Sexp) -> Result<i32> {
        require_plain_mpi(runtime())?;
        Ok(CommSlot::changeable(comm, "comm")?.set(runtime().transport.parent()?))
    }

    /// Each group's leader is its rank 0.
    fn rs_intercomm_create(own: Rc<Comm>, bridge: Rc<Comm>, remote: i32, new: Sexp) -> Result<i32> {
        let slot = CommSlot::changeable(new, "intercomm")?;
        Ok(slot.set(derive::intercomm(&own, &bridge, remote)?))
    }

    fn rs_intercomm_merge(intercomm: CommSlot, high: bool, comm: Sexp) -> Result<i32> {
        let (slot, intercomm) = (CommSlot::changeable(comm, "comm")?, intercomm.get()?);
        Ok(slot.set(Some(derive::merge(&intercomm, high)?)))
    }

    /// `slavearg` is the program and its arguments, and `info` is keys and values in turn. `nslaves`
    /// has a count for each part of the new world, and `info` as many keys for each.
    fn rs_comm_spawn(
        slavearg: Vec<CString>,
        nslaves: Vec<i32>,
        info: Vec<CString>,
        runs_r: bool,
        reports: &[u8],
        patience: Option<Duration>,
        intercomm: Sexp,
    ) -> Result<i32> {
        let slot = CommSlot::changeable(intercomm, "intercomm")?;
        require_plain_mpi(runtime())?;
        let mut hints = info.as_chunks().0.iter().cloned().map(Into::into);
        let part = |&count| Part {
            count,
            info: hints
                .by_ref()
                .take(info.len() / 2 / nslaves.len())
                .collect(),
        };
        let spawn = Spawn {
            command: slavearg,
            parts: nslaves.iter().map(part).collect(),
        };
        let children = Children {
            run_r: runs_r,
            reports: OsStr::from_bytes(reports).into(),
            patience: patience.unwrap_or(Duration::MAX),
        };
        Ok(slot.set(Some(runtime().transport.spawn(spawn, children)?)))
    }
);
