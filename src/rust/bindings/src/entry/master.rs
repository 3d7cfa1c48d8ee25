//! A master's commands to its workers. R names each by its kind, and defines what its body holds.

use std::rc::Rc;
use std::time::{Duration, Instant};

use rmpi_pool::{run_map, Command, Master, News, Pool, Turns, Warning};
use rmpi_transport::{list_ranks, WaitKind};

use crate::arguments::{refusal, string};
use crate::error::{Error, Result};
use crate::objects::{receive_unless_lost, Arrival, Outgoing};
use crate::r::{self, Held, IntoR, Sexp};
use crate::runtime::runtime;
use crate::slots;
use crate::tasks::{plan, Results, TaskList};

/// Long enough for a worker on another host to wake and answer.
const ROLL_CALL: Duration = Duration::from_millis(200);

/// For a call that puts the workers to use.
fn pool(comm: Sexp) -> Result<Rc<Pool>> {
    runtime().unused_ranks.note_command();
    open_pool(comm)
}

/// The first call on a communicator is collective.
fn open_pool(comm: Sexp) -> Result<Rc<Pool>> {
    let comm = slots::comm(comm)?;
    Ok(runtime().pools.open(&comm, WaitKind::Blocked)?)
}

/// The answer of this rank as the master of `comm`, or the default if it has given no command there.
fn ask<T: Default>(
    comm: Sexp,
    question: impl FnOnce(&Master) -> rmpi_transport::Result<T>,
) -> Result<T> {
    ask_turns(comm, |turns| question(&turns.master))
}

fn ask_turns<T: Default>(
    comm: Sexp,
    question: impl FnOnce(&Turns) -> rmpi_transport::Result<T>,
) -> Result<T> {
    let pool = runtime().pools.find(&*slots::comm(comm)?);
    let turns = pool.as_deref().and_then(Pool::as_turns);
    Ok(turns.map(question).transpose()?.unwrap_or_default())
}

fn command(kind: Sexp, name: &str) -> Result<Command> {
    Command::named(string(kind, name)?).ok_or_else(|| refusal(name, "a kind of command", kind))
}

readers! { Command => command, }

fn everyone(master: &Master) -> Vec<i32> {
    master.comm().other_ranks().collect()
}

/// A dead worker's answer is a try-error. `ranks` are in order.
fn collect_answers(master: &Master, ranks: &[i32], answers: Sexp) -> Result<()> {
    let mut has_answered = vec![false; ranks.len()];
    while let Some(news) = master.next_news(None)? {
        match news {
            News::Reply(_, incoming) => {
                let place = ranks.partition_point(|&rank| rank < incoming.source());
                if let Some(answer) = receive_unless_lost(master, incoming)? {
                    answers.set_element(place, answer.get());
                    has_answered[place] = true;
                }
            }
            News::Death(rank) => drop(r::call(c"warn_of_death", &[rank.into_r()?])?),
            News::Silence => {}
        }
    }
    for place in (0..ranks.len()).filter(|&place| !has_answered[place]) {
        let answer = r::call(c"answer_of_the_dead", &[ranks[place].into_r()?])?;
        answers.set_element(place, answer);
    }
    Ok(())
}

fn next_reply(master: &Master, patience: Option<Duration>) -> Result<Option<(i32, Held)>> {
    let deadline = patience.and_then(|patience| Instant::now().checked_add(patience));
    while let Some(news) = master.next_news(deadline)? {
        match news {
            News::Reply(_, incoming) => {
                let rank = incoming.source();
                if let Some(answer) = receive_unless_lost(master, incoming)? {
                    return Ok(Some((rank, answer)));
                }
            }
            News::Death(rank) => drop(r::call(c"raise_death", &[rank.into_r()?])?),
            News::Silence => break,
        }
    }
    Ok(None)
}

entry_points!(
    fn rs_begin_call(comm: Sexp) -> Result<()> {
        Ok(pool(comm)?.turns().begin_call()?)
    }

    /// Within a call. `ranks` of `NULL` means every worker.
    fn rs_give_command(
        kind: Command,
        body: Sexp,
        ranks: Option<Vec<i32>>,
        comm: Sexp,
    ) -> Result<()> {
        let pool = pool(comm)?;
        let ranks = ranks.unwrap_or_else(|| everyone(pool.master()));
        Ok(Outgoing::new(body)?.with_message(|body| pool.turns().give(kind, body, &ranks))?)
    }

    /// A whole call to one worker, which no other cancels. `rs_next_mail` gives its reply.
    fn rs_post_call(body: Sexp, rank: i32, begins_round: bool, comm: Sexp) -> Result<bool> {
        let pool = pool(comm)?;
        Ok(
            Outgoing::new(body)?
                .with_message(|body| pool.turns().post(body, rank, begins_round))?,
        )
    }

    /// A command to every worker, which each takes when it is free.
    fn rs_offer_command(kind: Command, body: Sexp, comm: Sexp) -> Result<()> {
        let pool = pool(comm)?;
        let (master, body) = (pool.master(), Outgoing::new(body)?);
        Ok(body.with_message(|body| master.offer(kind, Some(body), &everyone(master)))?)
    }

    /// One whole call of rank 0's: the replies of `ranks`, which are in order, to a command. `NULL`
    /// means every worker.
    fn rs_ask(kind: Command, body: Sexp, ranks: Option<Vec<i32>>, comm: Sexp) -> Result<Held> {
        let pool = pool(comm)?;
        let master = pool.master();
        let ranks = ranks.unwrap_or_else(|| everyone(master));
        let answers = r::new_list(ranks.len())?;
        pool.turns().begin_call()?;
        let outcome =
            match Outgoing::new(body)?.with_message(|body| pool.turns().give(kind, body, &ranks)) {
                Ok(()) => collect_answers(master, &ranks, answers.get()),
                Err(error) => Err(error.into()),
            };
        if outcome.is_err() && runtime().mpi().is_running() {
            let _ = master.recall(&ranks);
        }
        outcome.map(|()| answers)
    }

    /// One whole call: a map. See `TaskList` and `Plan`.
    fn rs_run_tasks(
        setup: Sexp,
        tasks: Sexp,
        is_chunked: bool,
        observer: Sexp,
        retries: Sexp,
        patience: Option<Duration>,
        awaits_readiness: bool,
        comm: Sexp,
    ) -> Result<Held> {
        let pool = pool(comm)?;
        let plan = plan(tasks, is_chunked, retries, awaits_readiness)?;
        let (master, values) = (pool.master(), r::new_list(tasks.len())?);
        let results = Results {
            tasks,
            is_chunked,
            observer,
            values: values.get(),
        };
        let mut list = TaskList {
            master,
            setup,
            results,
            reply: None,
        };
        // R has looked before, but a finalizer or a handler may have run since.
        if pool.turns().is_shared() {
            return Err(Error::argument(
                "the workers were given other work as this map began",
            ));
        }
        run_map(master, plan, patience, &mut list).map(|()| values)
    }

    /// `list(rank, answer)`, or `NULL` if none is due or comes within `patience` seconds.
    fn rs_next_reply(patience: Option<Duration>, comm: Sexp) -> Result<Option<(i32, Held)>> {
        next_reply(pool(comm)?.master(), patience)
    }

    /// As `rs_next_reply`, for posted calls.
    fn rs_next_mail(patience: Option<Duration>, comm: Sexp) -> Result<Option<(i32, Held)>> {
        let pool = pool(comm)?;
        match pool.turns().take_mail() {
            Some((rank, reply)) => Ok(Some((rank, Arrival::of_stored(reply)?.decode()?.hold()?))),
            None => next_reply(pool.master(), patience),
        }
    }

    /// Begins a call. Gives the workers that are waiting for a command, or say so in a moment.
    fn rs_listening_workers(comm: Sexp) -> Result<Vec<i32>> {
        let pool = pool(comm)?;
        let master = pool.master();
        pool.turns().begin_call()?;
        Ok(master.listening(&everyone(master), ROLL_CALL)?)
    }

    fn rs_lost_workers(comm: Sexp) -> Result<Vec<i32>> {
        ask(comm, Master::lost)
    }

    fn rs_owing_workers(comm: Sexp) -> Result<Vec<i32>> {
        ask_turns(comm, |turns| Ok(turns.owing()))
    }

    /// A list of `list(rank, text)`, or `NULL`.
    fn rs_take_failures(comm: Sexp) -> Result<Option<Held>> {
        let failures = ask(comm, Master::take_failures)?;
        let list = (!failures.is_empty()).then(|| r::list_of(failures, Ok));
        list.transpose()
    }

    /// Those of the last call: a list with an element for each text, or `NULL`.
    fn rs_take_warnings(comm: Sexp) -> Result<Option<Held>> {
        let warnings = ask(comm, |master| Ok(master.take_warnings()))?;
        let describe = |warning: Warning| {
            let ranks = Vec::from_iter(warning.ranks);
            r::named_list! {
                "text": warning.text,
                "count": warning.count as f64,
                "place": list_ranks(&ranks),
                "ranks": ranks,
            }
        };
        let list = (!warnings.is_empty()).then(|| r::list_of(warnings, describe));
        list.transpose()
    }

    /// Calls `ranks` back from the commands that they have yet to answer.
    fn rs_recall(ranks: Vec<i32>, comm: Sexp) -> Result<()> {
        ask_turns(comm, |turns| turns.recall(&ranks))
    }

    fn rs_dismiss(comm: Sexp) -> Result<()> {
        Ok(open_pool(comm)?.turns().dismiss()?)
    }
);
