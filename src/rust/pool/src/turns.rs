//! How a master's calls, the calls that it has posted and its background maps take turns.
//!
//! A call has the workers that it addresses to itself. It waits for their batches and posted calls,
//! and each returns to the maps once it has nothing else to do.

use std::cell::{Cell, RefCell, RefMut};
use std::collections::VecDeque;
use std::rc::Rc;
use std::time::{Duration, Instant};

use rmpi_mpi::termination;
use rmpi_transport::{list_ranks, Error, ErrorKind, Message, Peer, Result, Wait};

use crate::background::Background;
use crate::batches::Running;
use crate::map::{LAST_REPLIES, LAST_SILENCE};
use crate::protocol::Lane;
use crate::scheduler::MapId;
use crate::stored::Stored;
use crate::submitted::{End, Mailbox, Submission};
use crate::{Command, Master};

/// The workers wait this long for a further call, which would otherwise wait for a whole batch.
const LINGER: Duration = Duration::from_millis(50);
/// After calls have followed each other for this long, the maps get a batch in between.
const LONGEST_TURN: Duration = Duration::from_millis(250);
/// After this long, a call says what it is waiting for.
const PATIENCE: Duration = Duration::from_secs(10);
/// An idle worker's reply has surely come after this long.
const LAST_REPLY: Duration = Duration::from_millis(200);

#[derive(Clone, Copy)]
struct Calls {
    began: Instant,
    last: Instant,
}

pub struct Turns {
    pub master: Master,
    maps: RefCell<Option<Background>>,
    /// Whether `maps` has any. It can be read while a pump is under way.
    has_maps: Cell<bool>,
    /// The run of calls that has the workers.
    calls: Cell<Option<Calls>>,
    is_calling: Cell<bool>,
    /// Replies to posted calls, by rank, that came while the host was not asking for them.
    mail: RefCell<VecDeque<(i32, Stored)>>,
    /// The first command of the last round of posted calls, which count as one call.
    round: Cell<Option<u64>>,
}

impl Turns {
    pub(crate) fn new(master: Master) -> Self {
        let (maps, has_maps, calls, is_calling, mail, round) = Default::default();
        Self {
            master,
            maps,
            has_maps,
            calls,
            is_calling,
            mail,
            round,
        }
    }

    pub fn has_maps(&self) -> bool {
        self.has_maps.get()
    }

    /// Whether maps or posted calls are under way.
    pub fn is_shared(&self) -> bool {
        self.has_maps() || !self.master.workers.borrow().posted().is_empty()
    }

    /// The host's handlers can run while a pump reads a long reply.
    fn maps(&self) -> Result<RefMut<'_, Option<Background>>> {
        let busy =
            |_| Error::argument("a handler cannot use the workers while a result is being read");
        self.maps.try_borrow_mut().map_err(busy)
    }

    /// `None` if there are no maps.
    fn with_maps<T>(&self, visit: impl FnOnce(&mut Background) -> T) -> Result<Option<T>> {
        let mut maps = self.maps()?;
        let value = maps.as_mut().map(visit);
        maps.take_if(|maps| maps.is_empty());
        self.has_maps.set(maps.is_some());
        Ok(value)
    }

    /// Moves the maps on, without waiting. Returns whether anything had come.
    pub fn pump(&self) -> Result<bool> {
        if !self.has_maps() || self.maps().is_err() || !self.master.comm().mpi().is_running() {
            return Ok(false);
        }
        if !self.is_calling.get() {
            (self.calls).update(|calls| calls.filter(|calls| calls.last.elapsed() < LINGER));
        }
        let may_release = !self.is_calling.get() && self.calls.get().is_none();
        let pumped = self.with_maps(|maps| maps.pump(&self.master, may_release))?;
        pumped.unwrap_or(Ok(false))
    }

    /// As `pump`, for when the host is in no call. Workers that have answered a posted call are freed.
    pub fn pump_between_calls(&self) -> Result<bool> {
        if self.has_maps() && self.master.comm().mpi().is_running() {
            self.gather_mail()?;
        }
        self.pump()
    }

    fn gather_mail(&self) -> Result<()> {
        let master = &self.master;
        let (posted, owing) = (master.workers.borrow().posted(), master.owing());
        if posted.is_empty() || posted != owing {
            return Ok(());
        }
        let since = Instant::now().checked_sub(LAST_REPLY);
        master.read_reports()?;
        while let Some((_, incoming)) = master.take_reply(Lane::Call)? {
            let rank = incoming.source();
            match Stored::read(incoming) {
                Ok(reply) => self.mail.borrow_mut().push_back((rank, reply)),
                Err(_) if master.lost()?.contains(&rank) => {}
                Err(error) => return Err(error),
            }
        }
        let mute = since.map(|since| master.workers.borrow().mute(Lane::Call, since));
        master.recall(&Vec::from_iter(mute.into_iter().flatten().map(|one| one.0)))
    }

    /// A reply to a posted call that has been put by.
    pub fn take_mail(&self) -> Option<(i32, Stored)> {
        self.mail.borrow_mut().pop_front()
    }

    /// The workers whose reply to a call the host has yet to take.
    pub fn owing(&self) -> Vec<i32> {
        let mut ranks = self.master.owing();
        ranks.extend(self.mail.borrow().iter().map(|(rank, _)| rank));
        ranks
    }

    /// As `Master::recall`, also for replies that have been put by.
    pub fn recall(&self, ranks: &[i32]) -> Result<()> {
        (self.mail.borrow_mut()).retain(|(rank, _)| !ranks.contains(rank));
        self.master.recall(ranks)
    }

    /// Waits for the batches and the posted calls of `ranks`, and keeps the maps from those workers
    /// during `act`, and for a moment after it.
    #[inline]
    pub fn in_turn<T>(&self, ranks: &[i32], act: impl FnOnce() -> Result<T>) -> Result<T> {
        if !self.is_shared() {
            return act();
        }
        let was_calling = self.is_calling.replace(true);
        let outcome = self.await_turn(ranks).and_then(|()| {
            let now = Instant::now();
            let began = self.calls.get().map_or(now, |calls| calls.began);
            let value = act();
            let last = Instant::now();
            self.calls.set(Some(Calls { began, last }));
            value
        });
        self.is_calling.set(was_calling);
        outcome
    }

    #[cold]
    fn await_turn(&self, ranks: &[i32]) -> Result<()> {
        let master = &self.master;
        let present = master.workers.borrow().present();
        let mut busy = ranks.to_vec();
        busy.retain(|rank| present.binary_search(rank).is_ok());
        self.with_maps(|maps| maps.hold(busy.iter().copied()))?;
        let mut reminder = Some(Instant::now() + PATIENCE);
        let wait = Wait::new("the end of the tasks on", master.comm(), Peer::among(ranks));
        wait.outliving_peers().until(|| {
            self.gather_mail()?;
            self.pump()?;
            master.count_losses_now_and_then()?;
            busy.retain(|&rank| master.workers.borrow().is_at_own_work(rank));
            if !busy.is_empty() && reminder.take_if(|at| Instant::now() > *at).is_some() {
                let ranks = list_ranks(&busy);
                let line =
                    format!("Rmpi.rs: this call is waiting for the tasks on {ranks} to end.");
                (master.comm().process.host.get().inform)(&line);
            }
            Ok(busy.is_empty().then_some(()))
        })
    }

    fn yield_to_maps(&self) -> Result<()> {
        let is_long = |calls: Calls| calls.began.elapsed() > LONGEST_TURN;
        if self.calls.get().is_some_and(is_long) {
            self.calls.take();
            self.pump_between_calls()?;
        }
        Ok(())
    }

    /// As `Master::begin_call`, once every worker's turn has come.
    #[inline]
    pub fn begin_call(&self) -> Result<()> {
        if !self.is_shared() {
            return self.master.begin_call();
        }
        self.master.give_up_last_call()?;
        self.yield_to_maps()?;
        let everyone = Vec::from_iter(self.master.comm().other_ranks());
        self.in_turn(&everyone, || self.master.begin_call())
    }

    /// As `Master::give`, in the turn of `ranks`.
    #[inline]
    pub fn give(&self, command: Command, message: Message, ranks: &[i32]) -> Result<()> {
        self.in_turn(ranks, || self.master.give(command, message, ranks))
    }

    /// Gives one worker a call that no later one cancels. Its reply may be asked for at any time.
    /// It joins the round of those posted before it, unless it `begins_round` or another call has
    /// come between. Returns whether it has begun one.
    pub fn post(&self, message: Message, rank: i32, begins_round: bool) -> Result<bool> {
        let master = &self.master;
        self.yield_to_maps()?;
        self.in_turn(&[rank], || {
            let call = || Some(master.workers.borrow().call_began_at);
            let is_first = begins_round || self.round.get() != call();
            if is_first {
                master.begin_call()?;
                self.round.set(call());
            }
            let outcome = master.give(Command::Ask, message, &[rank]);
            master.workers.borrow_mut().note_posted(rank);
            outcome.map(|()| is_first)
        })
    }

    /// `id` must be new to this process, and not 0.
    pub fn submit(&self, id: MapId, submission: Submission) -> Result<Rc<Mailbox>> {
        let master = &self.master;
        match submission.starts_in_order {
            // Its tasks may meet in collectives, which must not pair with those of an earlier call.
            true => self.begin_call().map(|()| master.move_on())?,
            false => master.begin_call()?,
        }
        if master.workers.borrow().present().is_empty() {
            return Err(Error::worker("every worker has died"));
        }
        if self.maps()?.is_none() {
            self.take_over(Background::default())?;
        }
        let mailbox = self.with_maps(|maps| maps.submit(master, id, submission))?;
        self.calls.take();
        // The caller must hear of the map. An error here will show again.
        let _ = self.pump_between_calls();
        mailbox.expect("there are maps")
    }

    pub fn has_map(&self, id: MapId) -> Result<bool> {
        Ok(self.with_maps(|maps| maps.has(id))? == Some(true))
    }

    pub fn running(&self, id: MapId) -> Result<Vec<Running>> {
        let running = self.with_maps(|maps| maps.running(&self.master, id))?;
        Ok(running.unwrap_or_default())
    }

    pub fn stop(&self, id: MapId) -> Result<()> {
        self.with_maps(|maps| maps.stop(&self.master, id)).map(drop)
    }

    /// Whether a worker has died since `accept_deaths`. Until that, no task fails for lack of workers.
    pub fn has_new_deaths(&self) -> Result<bool> {
        Ok(self.with_maps(|maps| maps.has_new_deaths())? == Some(true))
    }

    pub fn accept_deaths(&self) -> Result<()> {
        self.with_maps(Background::accept_deaths)?;
        self.pump().map(drop)
    }

    /// Waits for news of a map, or for a death. If a signal is held, it keeps the results that come
    /// promptly, and stops the map.
    pub fn await_news(&self, id: MapId, mailbox: &Mailbox) -> Result<()> {
        let master = &self.master;
        self.calls.take();
        let mut last_release = Instant::now();
        let wait = Wait::new("a result from", master.comm(), Peer::Any).outliving_peers();
        let waited = wait.until(|| {
            self.pump_between_calls()?;
            if last_release.elapsed() > LAST_REPLY {
                last_release = Instant::now();
                let stuck = master.workers.borrow().stuck_in_commands(last_release);
                master.release(&stuck)?;
            }
            let has_news =
                mailbox.has_news() || termination::has_come() || self.has_new_deaths()?;
            Ok(has_news.then_some(()))
        });
        // The wait may have seen a death before the maps did.
        if let Err(error) = waited {
            return match error.kind == ErrorKind::Worker && master.require_workers().is_err() {
                true => self
                    .with_maps(|maps| maps.fail_all(master, &error))
                    .map(drop),
                false => Err(error),
            };
        }
        if !termination::has_come() {
            return Ok(());
        }
        let (began, mut last_reply) = (Instant::now(), Instant::now());
        wait.until(|| {
            if self.pump()? {
                last_reply = Instant::now();
            }
            let is_over = last_reply.elapsed() > LAST_SILENCE || began.elapsed() > LAST_REPLIES;
            Ok((is_over || mailbox.is_over()).then_some(()))
        })?;
        self.stop(id)
    }

    /// Waits until no worker has a batch, and takes the maps away.
    pub fn set_aside(&self) -> Result<Option<Background>> {
        if self.has_maps() {
            self.begin_call()?;
            // The workers need not keep setups that they will be sent again.
            self.with_maps(|maps| maps.leave(&self.master))?
                .transpose()?;
        }
        let maps = self.maps()?.take();
        self.has_maps.set(false);
        Ok(maps)
    }

    /// Carries on with maps that were set aside, here or in another pool. There must be no others.
    pub fn take_over(&self, mut maps: Background) -> Result<()> {
        maps.meet(&self.master);
        *self.maps()? = Some(maps);
        self.has_maps.set(true);
        Ok(())
    }

    /// Stops the maps and the posted calls, and says so.
    pub(crate) fn end_work(&self) -> Result<()> {
        let (master, host) = (&self.master, self.master.comm().process.host.get());
        // What is finished need not be lost.
        let _ = (self.gather_mail()).and_then(|()| self.pump());
        let count = self.with_maps(|maps| {
            let count = maps.count();
            maps.end_all(master, |_| End::Closed);
            count
        })?;
        let counted = |count, what| format!("{count} {what}{}", if count == 1 { "" } else { "s" });
        if let Some((maps, tasks)) = count {
            let (maps, tasks) = (counted(maps, "map"), counted(tasks, "task"));
            (host.inform)(&format!(
                "Rmpi.rs: closing the workers has stopped {maps}, with {tasks} unfinished."
            ));
        }
        let posted = master.workers.borrow().posted();
        if !posted.is_empty() {
            let ranks = list_ranks(&posted);
            (host.inform)(&format!(
                "Rmpi.rs: closing the workers has stopped a cluster's work on {ranks}."
            ));
        }
        master.recall(&posted)
    }

    /// As `Master::dismiss`, for a pool that may be shared.
    pub fn dismiss(&self) -> Result<()> {
        self.end_work()?;
        self.master.dismiss()
    }
}
