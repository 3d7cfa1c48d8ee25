//! A worker's side of its master's commands.

use std::time::{Duration, Instant};

use rmpi_pool::{Pool, Worker};
use rmpi_transport::WaitKind;

use crate::error::{Error, Result};
use crate::objects::{receive, Outgoing};
use crate::r::{Held, Sexp};
use crate::runtime::runtime;
use crate::{polled_events, slots};

#[inline]
fn with_worker<T>(comm: Sexp, visit: impl FnOnce(&Worker) -> Result<T>) -> Result<T> {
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

entry_points!(
    /// `list(kind, body)`. `NULL` means: stop serving.
    fn rs_next_command(rank: Sexp, comm: Sexp) -> Result<Option<(&'static str, Option<Held>)>> {
        let comm = slots::comm(comm)?;
        let master = slots::rank(&comm, rank, "rank")?;
        let pool = runtime().pools.open(&comm, WaitKind::Idle)?;
        while let Some((command, incoming)) = pool.worker().next_command(master)? {
            polled_events::install(&runtime().kept);
            let has_body = incoming.header().body_bytes() > 0;
            let body = has_body.then(|| receive(incoming)?.hold()).transpose();
            if let Some(body) = or_report(pool.worker(), body)? {
                return Ok(Some((command.name(), body)));
            }
        }
        Ok(None)
    }

    fn rs_end_command(comm: Sexp) -> Result<()> {
        let pool = runtime().pools.find(&*slots::comm(comm)?);
        let worker = pool.as_deref().and_then(Pool::as_worker);
        worker.map(Worker::end_command);
        Ok(())
    }

    fn rs_reply(answer: Sexp, comm: Sexp) -> Result<()> {
        with_worker(comm, |worker| {
            match or_report(worker, Outgoing::new(answer))? {
                Some(answer) => Ok(answer.with_message(|answer| worker.reply(answer))?),
                None => Ok(()),
            }
        })
    }

    fn rs_report_failure(message: String, is_in_reply: bool, comm: Sexp) -> Result<()> {
        with_worker(comm, |own| Ok(own.report_failure(&message, is_in_reply)?))
    }

    /// 0 when no more of the batch is to be run.
    fn rs_next_task(comm: Sexp) -> Result<usize> {
        with_worker(comm, |worker| Ok(worker.next_task().unwrap_or(0)))
    }

    /// Has `stop_late_task()` called once, after `seconds`.
    fn rs_set_alarm(seconds: Option<Duration>) -> Result<()> {
        let alarm = seconds.and_then(|after| Instant::now().checked_add(after));
        runtime().kept.alarm.set(alarm);
        Ok(())
    }
);
