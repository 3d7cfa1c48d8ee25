//! A worker's side of its master's commands.

use std::rc::Rc;
use std::time::{Duration, Instant};

use rmpi_pool::{Command, Pool, Worker};
use rmpi_transport::{Comm, Incoming, WaitKind};

use crate::error::{Error, Result};
use crate::objects::{receive, Outgoing};
use crate::r::{self, Held, IntoR, Sexp};
use crate::recall::Cause;
use crate::runtime::runtime;
use crate::slots::CommSlot;
use crate::tasks::failures_in;
use crate::{packing, polled_events, slots};

#[inline]
pub(super) fn with_worker<T>(comm: Sexp, visit: impl FnOnce(&Worker) -> Result<T>) -> Result<T> {
    let pool = runtime().pools.find(&*slots::comm(comm)?);
    let worker = pool.as_deref().and_then(Pool::as_worker);
    visit(worker.ok_or_else(|| Error::comm("no command has been taken on this communicator"))?)
}

/// A worker that cannot read a command or write its reply tells the master, and carries on.
fn or_report<T>(worker: &Worker, outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(Error::Condition {
            class: "comm" | "argument",
            message,
        }) => Ok(worker.report_failure(&message, false).map(|()| None)?),
        outcome => outcome.map(Some),
    }
}

type Taken = Option<(&'static str, Option<Held>)>;

/// The body of a command for a background map is `list(its number, the rest)`.
fn read_command(comm: &Comm, command: Command, incoming: Incoming) -> Result<Taken> {
    let is_packed = command.map().is_some() && matches!(command, Command::Batch(_));
    let body = match incoming.header().body_bytes() {
        0 => None,
        _ if is_packed => Some(packing::unpack(incoming, comm.process.trace.is_on())?),
        _ => Some(receive(incoming)?.hold()?),
    };
    let name = if is_packed {
        "packed_batch"
    } else {
        command.name()
    };
    Ok(Some(match command.map() {
        Some(map) => (name, Some((map as usize, body).into_held()?)),
        None => (name, body),
    }))
}

fn take_command(comm: &Rc<Comm>, master: i32, is_attentive: bool) -> Result<Taken> {
    let pool = runtime().pools.open(comm, WaitKind::Idle)?;
    while let Some((command, incoming)) = pool.worker().next_command(master, is_attentive)? {
        polled_events::install(&runtime().kept);
        if let Some(taken) = or_report(pool.worker(), read_command(comm, command, incoming))? {
            pool.worker().note_received(command)?;
            return Ok(taken);
        }
    }
    Ok(None)
}

/// Whether a child that was forked before this command is still a true copy of its worker. A loop
/// that is not attentive may have done anything since the last map.
#[inline]
fn keeps_child(kind: &str, is_attentive: bool) -> bool {
    matches!(kind, "batch" | "packed_batch" | "close_map")
        || is_attentive && matches!(kind, "open_map" | "keep_map" | "forget_map")
}

entry_points!(
    /// `list(kind, body)`. `NULL` means: stop serving. See `Worker::next_command`.
    fn rs_next_command(rank: Sexp, is_attentive: bool, comm: Sexp) -> Result<Taken> {
        let (comm, kept) = (slots::comm(comm)?, &runtime().kept);
        let master = slots::rank(&comm, rank, "rank")?;
        kept.recall.end();
        let taken = take_command(&comm, master, is_attentive);
        if !matches!(taken, Ok(Some((kind, _))) if keeps_child(kind, is_attentive)) {
            kept.isolation.end_child();
        }
        if let Ok(None)
        | Err(Error::Condition {
            class: "worker", ..
        }) = taken
        {
            kept.former_master.replace((Rc::downgrade(&comm), master));
        }
        taken
    }

    fn rs_end_command(comm: Sexp) -> Result<()> {
        let pool = runtime().pools.find(&*slots::comm(comm)?);
        let worker = pool.as_deref().and_then(Pool::as_worker);
        worker.map(Worker::end_command);
        Ok(())
    }

    fn rs_reply(answer: Sexp, comm: Sexp) -> Result<()> {
        runtime().kept.recall.end();
        with_worker(comm, |worker| {
            let Some(encoded) = or_report(worker, Outgoing::new(answer))? else {
                return Ok(());
            };
            if worker.is_in_background() {
                worker.tell_failures(&failures_in(answer)?)?;
            }
            Ok(encoded.with_message(|answer| worker.reply(answer))?)
        })
    }

    /// Has `switch_map(map, comm)` prepare for the batch under way.
    fn rs_switch_map(map: Sexp, comm: Sexp) -> Result<Sexp> {
        with_worker(comm, |worker| {
            worker.before_batch(|| r::call(c"switch_map", &[map, comm]))
        })
    }

    fn rs_report_failure(message: String, is_in_reply: bool, comm: Sexp) -> Result<()> {
        with_worker(comm, |own| Ok(own.report_failure(&message, is_in_reply)?))
    }

    fn rs_note_failed_task(message: String) -> Result<()> {
        runtime().kept.stopwatch.lap(0);
        runtime().pools.note_failed_task(&message);
        Ok(())
    }

    /// 0 when no more of the batch is to be run.
    fn rs_next_task(comm: Sexp) -> Result<usize> {
        let next = with_worker(comm, |worker| Ok(worker.next_task()?))?;
        Ok(runtime().kept.stopwatch.lap(next.unwrap_or(0)))
    }

    /// As `rs_next_task`, and has that task stopped after `limit`. It gives 0 too if the last task
    /// was told to stop, and has returned all the same.
    fn rs_next_timed_task(limit: Option<Duration>, comm: Sexp) -> Result<usize> {
        let recall = &runtime().kept.recall;
        if recall.was_late() {
            return Ok(0);
        }
        recall.set_alarm(None);
        let next = with_worker(comm, |worker| Ok(worker.next_timed_task()?))?;
        recall.set_alarm(
            next.and(limit)
                .and_then(|limit| Instant::now().checked_add(limit)),
        );
        Ok(runtime().kept.stopwatch.lap(next.unwrap_or(0)))
    }

    fn rs_tasks_started(comm: Sexp) -> Result<usize> {
        with_worker(comm, |worker| Ok(worker.tasks_started()))
    }

    fn rs_hand_back(comm: Sexp) -> Result<()> {
        let Some(parent) = runtime().kept.isolation.parent() else {
            return with_worker(comm, |worker| Ok(worker.hand_back()?));
        };
        parent.counter.cut();
        Ok(())
    }

    /// Says that R has left the task, whether or not it has replied.
    fn rs_leave_task(comm: CommSlot) -> Result<()> {
        runtime().kept.recall.end();
        let pool = comm.pool();
        let worker = pool.as_deref().and_then(Pool::as_worker);
        worker.map(Worker::leave_task);
        Ok(())
    }

    /// Lifts the task's time limit. Gives whether it has run out.
    fn rs_clear_alarm() -> Result<bool> {
        let recall = &runtime().kept.recall;
        let was_late = recall.was_late();
        recall.set_alarm(None);
        Ok(was_late)
    }

    /// Why the task must stop, or `NULL` if the interrupt is none of our making.
    fn rs_take_over_interrupt() -> Result<Option<&'static str>> {
        let cause = runtime().kept.recall.take_over_interrupt(Instant::now());
        Ok(cause.map(Cause::name))
    }

    /// Whether the master will hear of it.
    fn rs_count_warning(text: String) -> Result<bool> {
        Ok(runtime().pools.count_warning(&text))
    }

    /// For calls that would end this process's part in every pool.
    fn rs_require_no_task() -> Result<()> {
        if runtime().kept.isolation.parent().is_some() {
            runtime().mpi().require_running()?;
        }
        let is_refused = runtime().mpi().is_running() && runtime().pools.is_in_task();
        match is_refused {
            true => Err(Error::argument(
                "a task cannot end MPI, which its worker needs in order to answer. Return from the \
                 task, and call mpi.close.Rslaves() on the master; mpi.abort() ends the whole job.",
            )),
            false => Ok(()),
        }
    }

    /// Whether `mpi.bcast.cmd()` receives on this rank. `NULL` if it would, from a former master.
    fn rs_receives_command(rank: Sexp, comm: CommSlot) -> Result<Option<bool>> {
        comm.require_no_task("send or take commands on it")?;
        let comm = comm.get()?;
        let rank = slots::rank(&comm, rank, "rank")?;
        let (place, former) = &*runtime().kept.former_master.borrow();
        let is_over = (place.as_ptr(), *former) == (Rc::as_ptr(&comm), rank);
        Ok((!is_over).then(|| !comm.is_root(rank)))
    }

    /// An adopted rank tells the master that its script is over.
    fn rs_report_script_ended(comm: Sexp) -> Result<()> {
        with_worker(comm, |worker| Ok(worker.report_script_ended()?))
    }
);
