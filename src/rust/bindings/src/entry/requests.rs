//! Waiting for, testing and cancelling requests. Each test is one poll of the matching wait.

use std::ops::Range;

use rmpi_mpi::Status;
use rmpi_transport::{Peer, Wait};

use crate::error::Result;
use crate::r::Sexp;
use crate::runtime::{runtime, Pending};
use crate::table::Table;

fn requests() -> &'static Table<Pending> {
    &runtime().requests
}

fn statuses() -> &'static Table<Status> {
    &runtime().statuses
}

fn empty_status() -> Status {
    Status::empty(runtime().mpi().library())
}

fn active(slots: Range<usize>) -> Result<Vec<usize>> {
    if !runtime().mpi().is_running() {
        runtime().transport.world()?;
    }
    let is_active = |&slot: &usize| requests().with(slot, |_| ()).is_some();
    Ok(slots.filter(is_active).collect())
}

/// The status of a request that has finished, whose slot is then idle. An idle slot has finished.
fn finish(slot: usize) -> rmpi_transport::Result<Option<Status>> {
    let outcome = requests().with(slot, |pending| pending.request.test());
    if !matches!(outcome, Some(Ok(None))) {
        requests().put(slot, None);
    }
    outcome.unwrap_or_else(|| Ok(Some(empty_status())))
}

/// Polls once, or until `poll` gives a value. Any one of `slots` could end the wait.
fn attempt<T>(
    blocks: bool,
    slots: &[usize],
    mut poll: impl FnMut() -> rmpi_transport::Result<Option<T>>,
) -> Result<Option<T>> {
    if !blocks {
        runtime().transport.process.make_progress();
        return Ok(poll()?);
    }
    let source = |&slot: &usize| requests().with(slot, |own| (own.comm.clone(), own.peer));
    let mut awaited = Vec::from_iter(slots.iter().filter_map(source));
    awaited.dedup_by(|one, other| std::rc::Rc::ptr_eq(&one.0, &other.0) && one.1 == other.1);
    let wait = |comm, peer| Wait::new("a request with", comm, peer);
    match &awaited[..] {
        [] => Ok(poll()?),
        [(comm, peer)] => Ok(Some(wait(comm, *peer).until(poll)?)),
        [(comm, _), ..] => Ok(Some(wait(comm, Peer::Any).on_any_of(&awaited).until(poll)?)),
    }
}

entry_points!(
    /// Whether the request has finished.
    fn rs_finish_one(request: Sexp, status: Sexp, blocks: bool) -> Result<bool> {
        let slot = requests().slot(request, "request")?;
        let status = statuses().slot_to_fill(status, "status")?;
        let finished = attempt(blocks, &active(slot..slot + 1)?, || finish(slot))?;
        let stored = finished.map(|finished| statuses().put(status, Some(finished)));
        Ok(stored.is_some())
    }

    /// Whether all have finished. A test that says no leaves every request as it is.
    fn rs_finish_all(count: Sexp, blocks: bool) -> Result<bool> {
        let slots = 0..requests().count(count)?;
        let mut pending = active(slots.clone())?;
        while let Some(&slot) = pending.last() {
            let is_finished =
                || requests().with(slot, |own| own.request.is_finished()) != Some(false);
            if attempt(blocks, &[slot], || Ok(is_finished().then_some(())))?.is_none() {
                return Ok(false);
            }
            pending.pop();
        }
        let mut outcome = Ok(true);
        for slot in slots {
            match finish(slot) {
                Ok(status) => drop(statuses().put(slot, status)),
                Err(error) => outcome = Err(error.into()),
            }
        }
        outcome
    }

    /// The slots that finished, with their statuses from slot `status` on, or just one if that is
    /// given. `NULL` if all are idle.
    fn rs_finish_some(count: Sexp, status: Sexp, blocks: bool) -> Result<Option<Vec<i32>>> {
        let slots = active(0..requests().count(count)?)?;
        let (first_status, most) = match status.is_null() {
            true => (0, slots.len()),
            false => (statuses().slot_to_fill(status, "status")?, 1),
        };
        if slots.is_empty() {
            statuses().put(first_status, Some(empty_status()));
            return Ok(None);
        }
        let finished = attempt(blocks, &slots, || {
            let mut finished = Vec::new();
            for &slot in &slots {
                if finished.len() == most {
                    break;
                }
                if let Some(status) = finish(slot)? {
                    statuses().put(first_status + finished.len(), Some(status));
                    finished.push(slot as i32);
                }
            }
            Ok((!finished.is_empty()).then_some(finished))
        })?;
        Ok(Some(finished.unwrap_or_default()))
    }

    fn rs_cancel(request: Sexp) -> Result<()> {
        let slot = requests().slot(request, "request")?;
        active(slot..slot + 1)?;
        let outcome = requests().with(slot, |pending| pending.request.cancel());
        Ok(outcome.unwrap_or(Ok(()))?)
    }
);
