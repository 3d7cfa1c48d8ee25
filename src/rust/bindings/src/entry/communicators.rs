//! Making, asking about and freeing communicators.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use rmpi_mpi::spawn::Spawn;
use rmpi_transport::derive::derive;
use rmpi_transport::Children;

use crate::arguments::{c_strings, duration, flag, int, string};
use crate::error::Result;
use crate::r::Sexp;
use crate::runtime::runtime;
use crate::slots::{self, require_plain_mpi, CommSlot};

entry_points!(
    fn rs_comm_is_null(comm: Sexp) -> Result<bool> {
        Ok(CommSlot::new(comm, "comm")?.contents()?.is_none())
    }

    /// `NULL` for an empty slot.
    fn rs_comm_size(comm: Sexp) -> Result<Option<i32>> {
        let slot = CommSlot::new(comm, "comm")?;
        let own = || Ok(slot.contents()?.map(|comm| comm.size()));
        slot.of_survivors()
            .map_or_else(own, |(_, size)| Ok(Some(size)))
    }

    fn rs_comm_rank(comm: Sexp) -> Result<i32> {
        let slot = CommSlot::new(comm, "comm")?;
        slot.of_survivors()
            .map_or_else(|| Ok(slot.get()?.rank()), |(rank, _)| Ok(rank))
    }

    /// `NULL` unless it is an intercommunicator.
    fn rs_comm_remote_size(comm: Sexp) -> Result<Option<i32>> {
        Ok(slots::comm(comm)?.remote_size())
    }

    fn rs_comm_c2f(comm: Sexp) -> Result<i32> {
        Ok(slots::comm(comm)?.c2f())
    }

    fn rs_comm_dup(comm: Sexp, newcomm: Sexp) -> Result<i32> {
        let slot = CommSlot::changeable(newcomm, "newcomm")?;
        Ok(slot.set(derive(&*slots::comm(comm)?, |comm| comm.dup())?))
    }

    /// A `color` of `NULL` leaves `newcomm` empty.
    fn rs_comm_split(comm: Sexp, color: Sexp, key: Sexp, newcomm: Sexp) -> Result<i32> {
        let slot = CommSlot::changeable(newcomm, "newcomm")?;
        let color = (!color.is_null()).then(|| int(color, "color"));
        let (color, comm, key) = (color.transpose()?, slots::comm(comm)?, int(key, "key")?);
        Ok(slot.set(derive(&comm, |comm| comm.split(color, key))?))
    }

    /// Moves a communicator to any slot, the world's too.
    fn rs_comm_move(comm: Sexp, newcomm: Sexp) -> Result<i32> {
        CommSlot::new(comm, "comm")?.move_to(CommSlot::new(newcomm, "newcomm")?)
    }

    fn rs_comm_supervise(comm: Sexp) -> Result<()> {
        slots::comm(comm).map(|comm| comm.mark_supervised())
    }

    fn rs_comm_free(comm: Sexp, disconnects: Sexp) -> Result<()> {
        let slot = CommSlot::changeable(comm, "comm")?;
        let comm = slot.get()?;
        slot.set(None);
        if flag(disconnects, "disconnects")? {
            comm.disconnect()?;
        }
        Ok(())
    }

    fn rs_comm_get_parent(comm: Sexp) -> Result<i32> {
        require_plain_mpi(runtime())?;
        Ok(CommSlot::changeable(comm, "comm")?.set(runtime().transport.parent()?))
    }

    /// Each group's leader is its rank 0.
    fn rs_intercomm_create(
        group: Sexp,
        bridge: Sexp,
        remote: Sexp,
        intercomm: Sexp,
    ) -> Result<i32> {
        let (slot, remote) = (
            CommSlot::changeable(intercomm, "intercomm")?,
            int(remote, "remote")?,
        );
        let (group, bridge) = (slots::comm(group)?, slots::comm(bridge)?);
        Ok(slot.set(derive(&group, |group| {
            group.intercomm_create(0, Some(&bridge), remote)
        })?))
    }

    fn rs_intercomm_merge(intercomm: Sexp, high: Sexp, comm: Sexp) -> Result<i32> {
        let slot = CommSlot::changeable(comm, "comm")?;
        let (intercomm, is_high) = (
            CommSlot::new(intercomm, "intercomm")?.get()?,
            flag(high, "high")?,
        );
        intercomm.require_inter()?;
        Ok(slot.set(derive(&intercomm, |sides| sides.intercomm_merge(is_high))?))
    }

    /// `command` is the program and its arguments, and `info` is keys and values in turn.
    fn rs_comm_spawn(
        command: Sexp,
        count: Sexp,
        info: Sexp,
        runs_r: Sexp,
        reports: Sexp,
        patience: Sexp,
        intercomm: Sexp,
    ) -> Result<i32> {
        let (slot, info) = (
            CommSlot::changeable(intercomm, "intercomm")?,
            c_strings(info, "info")?,
        );
        require_plain_mpi(runtime())?;
        let spawn = Spawn {
            command: c_strings(command, "slavearg")?,
            count: int(count, "nslaves")?,
            info: info.as_chunks().0.iter().cloned().map(Into::into).collect(),
        };
        let children = Children {
            run_r: flag(runs_r, "runs_r")?,
            reports: OsStr::from_bytes(string(reports, "reports")?).into(),
            patience: duration(patience)?.unwrap_or(Duration::MAX),
        };
        Ok(slot.set(Some(runtime().transport.spawn(spawn, children)?)))
    }
);
