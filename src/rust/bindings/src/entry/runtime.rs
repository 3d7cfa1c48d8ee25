//! The library, the launcher, and MPI's start and end.

use rmpi_mpi::{Launcher, Phase};

use crate::error::Result;
use crate::r::{self, in_place, IntoR, Sexp};
use crate::runtime::{runtime, Runtime};
use crate::{arguments, slots};

fn table_sizes() -> [&'static std::cell::Cell<usize>; 3] {
    let runtime = runtime();
    [
        &runtime.comms.size,
        &runtime.statuses.size,
        &runtime.requests.size,
    ]
}

entry_points!(
    /// Seconds on a clock that is cheap to read and never jumps.
    fn rs_clock() -> Result<f64> {
        Ok(runtime().transport.process.trace.now())
    }

    fn rs_library() -> Result<Sexp> {
        let library = runtime().mpi().load()?;
        let mpiexec = library.mpiexec();
        r::named_list(&[
            ("path", library.path.as_os_str().into_held()?),
            ("vendor", library.vendor[..].into_held()?),
            ("version", library.version[..].into_held()?),
            ("abi", library.abi.name().into_held()?),
            (
                "mpiexec",
                mpiexec.as_ref().map(|path| path.as_os_str()).into_held()?,
            ),
            ("can.spawn", library.can_spawn().into_held()?),
            ("description", library.description[..].into_held()?),
        ])
    }

    /// Any source, any tag, the null process, undefined.
    fn rs_constants() -> Result<Vec<i32>> {
        let constants = &runtime().mpi().load()?.constants;
        Ok(vec![
            constants.any_source,
            constants.any_tag,
            constants.proc_null,
            constants.undefined,
        ])
    }

    fn rs_launcher() -> Result<Option<Sexp>> {
        let describe = |launcher: &Launcher| {
            r::named_list(&[
                ("name", launcher.kind.describe().into_held()?),
                ("has_company", launcher.has_company().into_held()?),
                (
                    "is_spawn",
                    (launcher.is_spawn && !runtime().recovery.replaces_ranks).into_held()?,
                ),
            ])
        };
        runtime().mpi().launcher().map(describe).transpose()
    }

    /// Their names, one to a line.
    fn rs_rank_variables() -> Result<String> {
        Ok(rmpi_mpi::rank_variables().join("\n"))
    }

    fn rs_is_running() -> Result<bool> {
        Ok(runtime().mpi().is_running())
    }

    /// `NULL` until MPI has started.
    fn rs_world_rank() -> Result<Option<i32>> {
        let Runtime {
            recovery,
            transport,
            ..
        } = runtime();
        let lasting = recovery.identity().filter(|_| recovery.replaces_ranks);
        let own = transport.started_world().map(|world| world.rank());
        Ok(lasting.map(|(rank, _)| rank as i32).or(own))
    }

    /// The cores that this process may use.
    fn rs_cores() -> Result<usize> {
        Ok(std::thread::available_parallelism().map_or(1, usize::from))
    }

    fn rs_universe_size() -> Result<Option<i32>> {
        Ok(runtime().transport.world()?.mpi().universe_size()?)
    }

    fn rs_processor_name() -> Result<String> {
        Ok(runtime().transport.world()?.mpi().processor_name()?)
    }

    fn rs_finalize() -> Result<()> {
        runtime().requests.clear();
        runtime().transport.finalize()?;
        if runtime().mpi().phase() == Phase::Finalized {
            runtime().comms.clear();
            runtime().hidden_comms.clear();
        }
        Ok(())
    }

    fn rs_abort(comm: Sexp) -> Result<()> {
        if !runtime().recovery.replaces_ranks {
            slots::comm(comm)?;
        }
        runtime().transport.abort(1)
    }

    /// The sizes of the communicator, status and request tables.
    fn rs_table_sizes() -> Result<Vec<i32>> {
        Ok(table_sizes().map(|size| size.get() as i32).into())
    }

    /// `table` counts from 1, in the same order.
    fn rs_grow_table(table: Sexp, newmaxsize: Sexp) -> Result<bool> {
        let size = usize::try_from(arguments::int(newmaxsize, "newmaxsize")?)
            .map_err(|_| arguments::refusal("newmaxsize", "a number of slots", newmaxsize))?;
        let own = table_sizes()[arguments::int(table, "table")? as usize - 1];
        Ok(own.replace(own.get().max(size)) < size)
    }

    fn rs_contains(code: Sexp, value: Sexp) -> Result<bool> {
        Ok(in_place::contains(code, value))
    }
);
