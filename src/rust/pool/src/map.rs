//! Runs one map: carries out the scheduler's actions, and tells it what the workers and the clock do.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use rmpi_mpi::termination;
use rmpi_transport::{Error, Incoming, Message, Result};

use crate::scheduler::{Action, Event, MapId, Outcome, Plan, Rank, Scheduler, Task};
use crate::{Command, Master, News, Reply};

const MAP: MapId = 0;
/// A reply that has come during a long pause of the master's must be seen before a deadline is.
const SHORTEST_WAIT: Duration = Duration::from_millis(50);
/// After a signal, the last replies are awaited until none has come for this long. Open MPI's
/// mpiexec leaves a second between its SIGTERM and its SIGKILL.
const LAST_SILENCE: Duration = Duration::from_millis(400);
/// And for this long in all, which is less than the workers live.
const LAST_REPLIES: Duration = Duration::from_secs(3);

type Own<T, Host> = std::result::Result<T, <Host as Tasks>::Error>;

/// The host's side of a map: what its tasks and results are.
pub trait Tasks {
    type Error: From<Error>;

    /// Calls `send` with the message that holds `tasks`, or with `None` the map's function.
    fn encode(
        &self,
        tasks: Option<&[Task]>,
        send: impl FnOnce(Message) -> Result<()>,
    ) -> Own<(), Self>;

    /// Keeps a batch's results for the `Finish` that follows, and gives the places of its failures.
    /// `None` if the worker died while it sent them.
    fn decode(&mut self, results: Incoming) -> Own<Option<Vec<usize>>, Self>;

    /// Hears of each `Finish`, `Fail` and `Death`. An error cancels the map.
    fn note(&mut self, action: Action) -> Own<(), Self>;
}

struct Run<'a, Host> {
    master: &'a Master,
    host: &'a mut Host,
    awaits_readiness: bool,
    actions: VecDeque<Action>,
    deadlines: BTreeMap<Rank, Instant>,
    batch_bytes: BTreeMap<Rank, usize>,
}

/// One call of the master's. After an error or an interrupt, the workers drop what they were doing.
/// If a signal is held, it keeps the results that come promptly, and returns with tasks undone.
pub fn run_map<Host: Tasks>(master: &Master, plan: Plan, host: &mut Host) -> Own<(), Host> {
    master.begin_call()?;
    let (living, mut scheduler) = (master.workers.borrow().present(), Scheduler::default());
    if living.is_empty() {
        return Err(Error::worker("every worker has died").into());
    }
    living
        .iter()
        .for_each(|&worker| drop(scheduler.handle(Event::Join(worker))));
    let (awaits_readiness, (deadlines, batch_bytes)) = (plan.awaits_readiness, Default::default());
    let actions = scheduler.handle(Event::Submit(MAP, plan)).into();
    let mut run = Run {
        master,
        host,
        awaits_readiness,
        actions,
        deadlines,
        batch_bytes,
    };
    let outcome = run.until_closed(&mut scheduler);
    for action in run
        .actions
        .into_iter()
        .chain(scheduler.handle(Event::Cancel(MAP)))
    {
        if let (Action::Close(_, recalled), true) = (action, master.comm().mpi().is_running()) {
            // An error here will show again in the next call.
            let _ = master
                .recall(&recalled)
                .and_then(|()| master.offer(Command::CloseMap, None, &living));
        }
    }
    outcome
}

impl<Host: Tasks> Run<'_, Host> {
    fn until_closed(&mut self, scheduler: &mut Scheduler) -> Own<(), Host> {
        let (master, call) = (self.master, self.master.workers.borrow().call_began_at);
        loop {
            match self.actions.pop_front() {
                Some(close @ Action::Close(..)) => {
                    self.actions.push_front(close);
                    return Ok(());
                }
                // The host's code may have called the workers itself, from a handler.
                None | Some(Action::Send { .. })
                    if master.workers.borrow().call_began_at != call =>
                {
                    return Err(cancelled().into());
                }
                None if termination::has_come() => return self.keep_last_replies(scheduler),
                Some(Action::Send { .. }) if termination::has_come() => {}
                None => {
                    let event = self.next_event()?;
                    self.actions
                        .extend(event.into_iter().flat_map(|event| scheduler.handle(event)));
                }
                Some(Action::Open(_, workers)) => {
                    self.host
                        .encode(None, |message| match self.awaits_readiness {
                            true => master.offer(Command::OpenMap, Some(message), &workers),
                            false => master.give(Command::OpenMap, message, &workers),
                        })?
                }
                Some(Action::Send {
                    worker,
                    tasks,
                    patience,
                    ..
                }) => self.send(worker, &tasks, patience)?,
                Some(action) => self.host.note(action)?,
            }
        }
    }

    fn send(&mut self, worker: Rank, tasks: &[Task], patience: Option<Duration>) -> Own<(), Host> {
        let command = Command::Batch(tasks.len());
        if tasks.is_empty() {
            return Ok(self.master.offer(command, None, &[worker])?);
        }
        self.host.encode(Some(tasks), |message| {
            self.batch_bytes.insert(worker, message.bytes());
            self.master.give(command, message, &[worker])
        })?;
        let deadline = patience.and_then(|patience| Instant::now().checked_add(patience));
        self.deadlines
            .extend(deadline.map(|deadline| (worker, deadline)));
        Ok(())
    }

    fn next_event(&mut self) -> Own<Option<Event>, Host> {
        let first = self
            .deadlines
            .iter()
            .map(|(worker, deadline)| (*deadline, *worker))
            .min();
        let deadline = first.map(|(deadline, _)| deadline.max(Instant::now() + SHORTEST_WAIT));
        let is_late = || deadline.is_some_and(|deadline| Instant::now() >= deadline);
        let news = (self.master).next_news_until(|| termination::has_come() || is_late())?;
        match (news.ok_or_else(cancelled)?, first) {
            (News::Silence, Some((_, worker))) if is_late() => {
                self.deadlines.remove(&worker);
                Ok(Some(Event::Deadline(worker)))
            }
            (news, _) => self.event_of(news),
        }
    }

    fn event_of(&mut self, news: News) -> Own<Option<Event>, Host> {
        let (worker, event) = match news {
            News::Death(worker) => (worker, Some(Event::Death(worker))),
            News::Silence => return Ok(None),
            News::Reply(Reply::HandBack(kept), from) => {
                return Ok(Some(Event::HandBack(from.source(), kept)))
            }
            News::Reply(Reply::Batch(finished, time), results) => {
                let (worker, failed) = (results.source(), self.host.decode(results)?);
                let bytes = self.batch_bytes.get(&worker).copied().unwrap_or(0);
                let outcome = |mut failed: Vec<usize>| {
                    // The worker may have disowned its last task.
                    failed.retain(|&place| place < finished);
                    Event::Reply(
                        worker,
                        Outcome {
                            finished,
                            failed,
                            time,
                            bytes,
                        },
                    )
                };
                (worker, failed.map(outcome))
            }
            News::Reply(..) => return Err(cancelled().into()),
        };
        self.deadlines.remove(&worker);
        Ok(event)
    }

    #[cold]
    fn keep_last_replies(&mut self, scheduler: &mut Scheduler) -> Own<(), Host> {
        let (master, end) = (self.master, Instant::now() + LAST_REPLIES);
        while Instant::now() < end {
            let event = match master.next_news(Some(Instant::now() + LAST_SILENCE))? {
                None | Some(News::Silence) => break,
                Some(news) => self.event_of(news)?,
            };
            for action in event.into_iter().flat_map(|event| scheduler.handle(event)) {
                match action {
                    Action::Finish { .. } => self.host.note(action)?,
                    Action::Close(..) => self.actions.push_back(action),
                    _ => {}
                }
            }
        }
        Ok(())
    }
}

fn cancelled() -> Error {
    Error::worker("no result is due: another call to the workers has cancelled this one")
}
