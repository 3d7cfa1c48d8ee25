//! A master's commands to its workers. R names each by its kind, and defines what its body holds.

use std::rc::Rc;
use std::time::Instant;

use rmpi_pool::scheduler::Plan;
use rmpi_pool::{run_map, Command, Master, News, Pool};
use rmpi_transport::WaitKind;

use crate::arguments::{duration, flag, ints, refusal, string};
use crate::error::Result;
use crate::objects::{receive_unless_lost, Outgoing};
use crate::r::{self, Held, IntoR, Kind, Sexp};
use crate::runtime::runtime;
use crate::slots;
use crate::tasks::TaskList;

/// The first call on a communicator is collective.
fn pool(comm: Sexp) -> Result<Rc<Pool>> {
    Ok(runtime()
        .pools
        .open(&slots::comm(comm)?, WaitKind::Blocked)?)
}

/// The answer of this rank as the master of `comm`, or the default if it has given no command there.
fn ask<T: Default>(
    comm: Sexp,
    question: impl FnOnce(&Master) -> rmpi_transport::Result<T>,
) -> Result<T> {
    let pool = runtime().pools.find(&*slots::comm(comm)?);
    Ok(pool
        .as_deref()
        .and_then(Pool::as_master)
        .map(question)
        .transpose()?
        .unwrap_or_default())
}

fn command(kind: Sexp) -> Result<Command> {
    Command::named(string(kind, "kind")?).ok_or_else(|| refusal("kind", "a kind of command", kind))
}

fn everyone(master: &Master) -> Vec<i32> {
    master.comm().other_ranks().collect()
}

/// A dead worker's answer is a try-error.
fn collect_answers(master: &Master, answers: Sexp) -> Result<()> {
    let mut has_answered = vec![false; answers.len()];
    while let Some(news) = master.next_news(None)? {
        match news {
            News::Reply(_, incoming) => {
                let place = incoming.source() as usize - 1;
                if let Some(answer) = receive_unless_lost(master, incoming)? {
                    answers.set_element(place, answer.get());
                    has_answered[place] = true;
                }
            }
            News::Death(rank) => drop(r::call(c"warn_of_death", &[rank.into_r()?])?),
            News::Silence => {}
        }
    }
    for place in (0..answers.len()).filter(|&place| !has_answered[place]) {
        answers.set_element(
            place,
            r::call(c"answer_of_the_dead", &[(place + 1).into_r()?])?,
        );
    }
    Ok(())
}

entry_points!(
    fn rs_begin_call(comm: Sexp) -> Result<()> {
        Ok(pool(comm)?.master().begin_call()?)
    }

    /// Within a call. `ranks` of `NULL` means every worker.
    fn rs_give_command(kind: Sexp, body: Sexp, ranks: Sexp, comm: Sexp) -> Result<()> {
        let (pool, command) = (pool(comm)?, command(kind)?);
        let ranks = if ranks.is_null() {
            everyone(pool.master())
        } else {
            ints(ranks, "ranks")?
        };
        Ok(Outgoing::new(body)?.with_message(|body| pool.master().give(command, body, &ranks))?)
    }

    /// A command to every worker, which each takes when it is free.
    fn rs_offer_command(kind: Sexp, body: Sexp, comm: Sexp) -> Result<()> {
        let (pool, command) = (pool(comm)?, command(kind)?);
        let (master, body) = (pool.master(), Outgoing::new(body)?);
        Ok(body.with_message(|body| master.offer(command, Some(body), &everyone(master)))?)
    }

    /// One whole call of rank 0's: every worker's reply to a command.
    fn rs_ask_all(kind: Sexp, body: Sexp, comm: Sexp) -> Result<Held> {
        let (pool, command) = (pool(comm)?, command(kind)?);
        let (master, ranks) = (pool.master(), everyone(pool.master()));
        let answers = Sexp::allocate(Kind::LIST, ranks.len())?.hold()?;
        master.begin_call()?;
        let given = Outgoing::new(body)?.with_message(|body| master.give(command, body, &ranks));
        let outcome = given
            .map_err(Into::into)
            .and_then(|()| collect_answers(master, answers.get()));
        if outcome.is_err() && runtime().mpi().is_running() {
            let _ = master.recall(&ranks);
        }
        outcome.map(|()| answers)
    }

    /// One whole call: a map. See `TaskList` and `Plan`.
    fn rs_run_tasks(
        setup: Sexp,
        tasks: Sexp,
        is_chunked: Sexp,
        observer: Sexp,
        retries: Sexp,
        patience: Sexp,
        awaits_readiness: Sexp,
        comm: Sexp,
    ) -> Result<Held> {
        let (pool, is_chunked) = (pool(comm)?, flag(is_chunked, "is_chunked")?);
        let chunks = 0..if is_chunked { tasks.len() } else { 0 };
        let plan = Plan {
            tasks: tasks.len(),
            chunk_sizes: chunks.map(|index| tasks.element(index).len()).collect(),
            retries: retries.number(0)?.unwrap_or(0.0) as usize,
            patience: duration(patience)?,
            awaits_readiness: flag(awaits_readiness, "awaits_readiness")?,
        };
        let (master, results) = (
            pool.master(),
            Sexp::allocate(Kind::LIST, tasks.len())?.hold()?,
        );
        let mut list = TaskList {
            master,
            setup,
            tasks,
            is_chunked,
            observer,
            results,
            reply: None,
        };
        run_map(master, plan, &mut list).map(|()| list.results)
    }

    /// `list(rank, answer)`, or `NULL` if none is due or comes within `patience` seconds.
    fn rs_next_reply(patience: Sexp, comm: Sexp) -> Result<Option<(i32, Held)>> {
        let pool = pool(comm)?;
        let deadline =
            duration(patience)?.and_then(|patience| Instant::now().checked_add(patience));
        loop {
            let (rank, answer) = match pool.master().next_news(deadline)? {
                Some(News::Reply(_, answer)) => {
                    (answer.source(), receive_unless_lost(pool.master(), answer)?)
                }
                Some(News::Death(rank)) => {
                    return r::call(c"raise_death", &[rank.into_r()?]).map(|_| None)
                }
                Some(News::Silence) | None => return Ok(None),
            };
            if let Some(answer) = answer {
                return Ok(Some((rank, answer)));
            }
        }
    }

    fn rs_lost_workers(comm: Sexp) -> Result<Vec<i32>> {
        ask(comm, Master::lost)
    }

    fn rs_owing_workers(comm: Sexp) -> Result<Vec<i32>> {
        ask(comm, |master| Ok(master.owing()))
    }

    /// A list of `list(rank, text)`, or `NULL`.
    fn rs_take_failures(comm: Sexp) -> Result<Option<Held>> {
        let failures = ask(comm, Master::take_failures)?;
        (!failures.is_empty())
            .then(|| r::list_of(failures.into_iter().map(IntoR::into_r)))
            .transpose()
    }

    fn rs_dismiss(comm: Sexp) -> Result<()> {
        Ok(pool(comm)?.master().dismiss()?)
    }
);
