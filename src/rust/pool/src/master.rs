//! The master's side: giving commands, taking replies, and dismissing the workers.

use std::cell::{Cell, RefCell};
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use rmpi_mpi::process::host_cores;
use rmpi_mpi::Bytes;
use rmpi_transport::point_to_point::discard_unread;
use rmpi_transport::{
    list_ranks, Comm, Error, Health, Incoming, Message, Peer, Result, Sends, Wait,
};

use crate::crowd::Crowd;
use crate::link::Link;
use crate::protocol::{BackgroundReply, Bookmark, Cancel, Command, Lane, Order, Reply, RootOrder};
use crate::tree::{self, Member};
use crate::warnings::{Warning, Warnings};
use crate::workers::Workers;

/// After this long, closing says whom it is waiting for.
const PATIENCE: Duration = Duration::from_secs(10);
/// Between looks for dead workers, in a loop that polls.
const LOOK_INTERVAL: Duration = Duration::from_millis(20);
/// A look asks about every worker, so in a large pool the interval is this for each.
const LOOK_INTERVAL_PER_WORKER: Duration = Duration::from_micros(50);

pub enum News<'a> {
    Reply(Reply, Incoming<'a>),
    /// The worker with this rank has died. Only where the job survives that.
    Death(i32),
    /// The time given has passed, or the caller has another reason to stop waiting.
    Silence,
}

pub struct Master {
    link: Link,
    pub(crate) workers: RefCell<Workers>,
    /// Of the call under way.
    warnings: RefCell<Warnings>,
    last_look: Cell<Instant>,
    crowd: Crowd,
}

impl Master {
    pub(crate) fn new(link: Link, are_waiting: bool) -> Self {
        // What is sent within command 0 could never be declared void.
        if link.epoch.command.get() == 0 {
            link.epoch.move_on();
        }
        let workers = Workers::new(link.comm.other_ranks(), are_waiting).into();
        let last_look = Instant::now().into();
        let is_near = |rank: &i32| link.comm.is_on_this_host(*rank);
        let crowd = Crowd {
            workers: link.comm.other_ranks().filter(is_near).count(),
            cores: host_cores(),
        };
        Self {
            crowd,
            link,
            workers,
            warnings: RefCell::default(),
            last_look,
        }
    }

    pub fn comm(&self) -> &Comm {
        &self.link.comm
    }

    fn survives_deaths(&self) -> bool {
        self.comm().process.survives_deaths.get()
    }

    pub(crate) fn read_reports(&self) -> Result<()> {
        while let Some((report, mut incoming)) = self.link.take(None)? {
            let (rank, command, text) = (
                incoming.source(),
                incoming.header().command(),
                incoming.text()?,
            );
            self.workers
                .borrow_mut()
                .note_report(rank, command, report, text);
        }
        Ok(())
    }

    pub(crate) fn count_losses_now_and_then(&self) -> Result<()> {
        let interval = LOOK_INTERVAL.max(LOOK_INTERVAL_PER_WORKER * self.comm().size() as u32);
        match self.survives_deaths() && self.last_look.get().elapsed() >= interval {
            true => self.count_losses(),
            false => Ok(()),
        }
    }

    fn count_losses(&self) -> Result<()> {
        if self.survives_deaths() {
            self.read_reports()?;
            self.last_look.set(Instant::now());
            self.workers
                .borrow_mut()
                .count_losses(|rank| self.link.is_dead(rank));
        }
        Ok(())
    }

    /// The workers that have died, where the job survives that.
    pub fn lost(&self) -> Result<Vec<i32>> {
        self.count_losses()?;
        Ok(self.workers.borrow().lost())
    }

    pub(crate) fn has_gone(&self, rank: i32) -> bool {
        self.comm().health(rank) != Health::Running
            || self.workers.borrow().departure(rank).is_some()
    }

    /// The workers from which a reply to a call is due.
    pub fn owing(&self) -> Vec<i32> {
        self.owing_in(Lane::Call)
    }

    pub(crate) fn owing_in(&self, lane: Lane) -> Vec<i32> {
        self.workers.borrow().owed(lane).ranks()
    }

    pub(crate) fn is_owed(&self, lane: Lane, rank: i32) -> bool {
        self.workers.borrow().owed(lane).by(rank).is_some()
    }

    /// The failures of commands, by rank, that have been reported since the last call.
    pub fn take_failures(&self) -> Result<Vec<(i32, String)>> {
        self.read_reports()?;
        Ok(std::mem::take(&mut self.workers.borrow_mut().unseen))
    }

    /// The warnings that have come with the replies of this call.
    pub fn take_warnings(&self) -> Vec<Warning> {
        self.warnings.borrow_mut().take()
    }

    /// Starts one call to the workers, and gives up any earlier one. Fails if a worker has left.
    /// `Turns` also waits for the work that must not be given up.
    pub fn begin_call(&self) -> Result<()> {
        self.give_up_last_call()?;
        self.take_warnings();
        self.read_reports()?;
        self.count_losses()?;
        self.workers.borrow_mut().call_began_at = self.link.epoch.command.get() + 1;
        self.require_none_left()
    }

    /// Makes the background batches that follow part of the call just begun.
    pub(crate) fn move_on(&self) {
        self.link.epoch.move_on();
    }

    pub(crate) fn give_up_last_call(&self) -> Result<()> {
        let mut owing = self.owing();
        owing.retain(|&rank| !self.workers.borrow().is_posted(rank));
        self.recall(&owing)
    }

    fn require_none_left(&self) -> Result<()> {
        let first = self.workers.borrow().first_to_leave();
        first.map_or(Ok(()), |(rank, how)| {
            Err(Error::worker(format!(
                "rank {rank} {how}; close the workers and start new ones"
            )))
        })
    }

    /// Fails if a worker has left, or has died and the job does not survive that.
    pub(crate) fn require_workers(&self) -> Result<()> {
        self.read_reports()?;
        self.count_losses()?;
        let comm = self.comm();
        if !self.survives_deaths() {
            comm.require_children_alive()?;
            (comm.other_ranks()).try_for_each(|rank| comm.require_alive(rank))?;
        }
        self.require_none_left()
    }

    /// Drops the replies that `ranks` owe, and cuts their part in the call under way short.
    pub fn recall(&self, ranks: &[i32]) -> Result<()> {
        let mut workers = self.workers.borrow_mut();
        let (began, last) = (workers.call_began_at, self.link.epoch.command.get());
        let forgive = |&rank: &i32| Some((rank, workers.owed_mut(Lane::Call).forgive(rank)?));
        let owing = Vec::from_iter(ranks.iter().filter_map(forgive));
        (owing.into_iter())
            .try_for_each(|(rank, owed)| self.cancel(began.min(owed)..=last, false, &[rank]))
    }

    /// Takes back the background batches of `ranks`.
    pub(crate) fn recall_batches(&self, ranks: &[i32]) -> Result<()> {
        let forgive = |&rank: &i32| {
            let mut workers = self.workers.borrow_mut();
            let owed = workers.owed_mut(Lane::Background);
            let batches = [owed.forgive_ahead(rank), owed.forgive(rank)];
            batches
                .into_iter()
                .flatten()
                .map(move |batch| (rank, batch))
        };
        let batches = Vec::from_iter(ranks.iter().flat_map(forgive));
        (batches.into_iter())
            .try_for_each(|(rank, batch)| self.cancel(batch..=batch, false, &[rank]))
    }

    /// Takes back the batch that was sent ahead to this worker.
    pub(crate) fn recall_ahead(&self, lane: Lane, rank: i32) -> Result<()> {
        let ahead = self.workers.borrow_mut().owed_mut(lane).forgive_ahead(rank);
        ahead.map_or(Ok(()), |batch| self.cancel(batch..=batch, false, &[rank]))
    }

    /// The place in its batch of the task that a worker on this host has started last.
    pub(crate) fn place_of(&self, lane: Lane, rank: i32) -> Option<usize> {
        let batch = self.workers.borrow().owed(lane).by(rank)?;
        Bookmark::place_in(self.comm().bookmark_of(rank)?, batch)
    }

    /// Those of `ranks` that would take a command promptly. The others are asked, and have
    /// `patience` to say so.
    pub fn listening(&self, ranks: &[i32], patience: Duration) -> Result<Vec<i32>> {
        let is_listening = |rank: &i32| self.workers.borrow().is_listening(*rank);
        let mut away = self.workers.borrow().present();
        away.retain(|rank| ranks.binary_search(rank).is_ok() && !is_listening(rank));
        if !away.is_empty() {
            self.offer(Command::RollCall, None, &away)?;
            let end = Instant::now() + patience;
            let wait = Wait::new("a report from", self.comm(), Peer::Any).outliving_peers();
            wait.until(|| {
                self.read_reports()?;
                while away.pop_if(|rank| is_listening(rank)).is_some() {}
                Ok((away.is_empty() || Instant::now() >= end).then_some(()))
            })?;
        }
        Ok(ranks.iter().copied().filter(is_listening).collect())
    }

    pub(crate) fn uses_tree(&self, workers: usize) -> bool {
        tree::is_used(&self.link, self.comm().rank(), workers)
    }

    /// Calls blocked workers back from the commands that they are stuck in.
    pub(crate) fn release(&self, blocked: &[(i32, u64)]) -> Result<()> {
        blocked
            .iter()
            .try_for_each(|&(rank, command)| self.cancel(command..=command, true, &[rank]))
    }

    fn cancel(
        &self,
        commands: RangeInclusive<u64>,
        only_if_blocked: bool,
        ranks: &[i32],
    ) -> Result<()> {
        let cancel = Cancel {
            commands,
            only_if_blocked,
        };
        ranks
            .iter()
            .try_for_each(|&rank| self.link.tell(&cancel, "", [rank]))
    }

    fn post<'m>(
        &self,
        (lane, command): (Lane, Command),
        message: Message<'m>,
        ranks: &[i32],
    ) -> Result<Sends<'m>> {
        let (epoch, last) = (&self.link.epoch, self.link.epoch.command.get());
        if let Some(torn) = epoch.torn.take() {
            // Release workers that still wait in the collective which we gave up.
            let everyone = Vec::from_iter(self.comm().other_ranks());
            self.cancel(epoch.void_through.replace(torn) + 1..=torn, true, &everyone)?;
        }
        epoch.command.set(last + 1);
        let mut workers = self.workers.borrow_mut();
        // The master's own collectives go by this, whatever happens in the background meanwhile.
        if lane == Lane::Call {
            epoch.first_command.set(workers.call_began_at.max(1));
        }
        // A worker that stops takes no part in the tree.
        let uses_tree = self.uses_tree(ranks.len()) && command != Command::Stop;
        let (mut relayed, mut sends) = (Vec::new(), Sends::outliving_peers(self.comm()));
        for &rank in ranks {
            let is_relayed = uses_tree && workers.is_listening(rank);
            match workers.note_command(rank, (last + 1, command), is_relayed) {
                Some(after) if is_relayed => relayed.push(Member { rank, after }),
                Some(after) => {
                    sends = self.post_order(Order { command, after }, message, rank, sends)?;
                }
                None => {}
            }
        }
        if !relayed.is_empty() {
            tree::send_down(&self.link, (command, message), relayed, &mut sends)?;
        }
        Ok(sends)
    }

    fn post_order<'m>(
        &self,
        order: Order,
        message: Message<'m>,
        rank: i32,
        sends: Sends<'m>,
    ) -> Result<Sends<'m>> {
        match self.comm().rank() {
            tree::ROOT => self.link.post(&RootOrder(order), message, [rank], sends),
            _ => self.link.post(&order, message, [rank], sends),
        }
    }

    /// Gives a command within a call, and waits until it is delivered.
    pub fn give(&self, command: Command, message: Message, ranks: &[i32]) -> Result<()> {
        let wait = Wait::new(
            "a command to be received by",
            self.comm(),
            Peer::among(ranks),
        );
        self.post((Lane::Call, command), message, ranks)?
            .finish(wait.outliving_peers())
    }

    /// As `give`, but it does not wait for a worker that is too busy to take it.
    pub fn offer(&self, command: Command, message: Option<Message>, ranks: &[i32]) -> Result<()> {
        self.offer_in(Lane::Call, command, message, ranks)
    }

    pub(crate) fn offer_in(
        &self,
        lane: Lane,
        command: Command,
        message: Option<Message>,
        ranks: &[i32],
    ) -> Result<()> {
        match message {
            _ if ranks.is_empty() => Ok(()),
            Some(message) => self.post((lane, command), message, ranks).map(drop),
            None => {
                let nothing = Bytes::default();
                self.offer_in(lane, command, Some(Message::plain(nothing.buffer())), ranks)
            }
        }
    }

    /// The next reply in this lane that is due, if one has come.
    #[inline]
    pub(crate) fn take_reply(&self, lane: Lane) -> Result<Option<(Reply, Incoming<'_>)>> {
        let take = || match lane {
            Lane::Call => self.link.take(None),
            Lane::Background => {
                let arrival = self.link.take(None)?;
                Ok(arrival.map(|(BackgroundReply(reply), incoming)| (reply, incoming)))
            }
        };
        while let Some((reply, mut incoming)) = take()? {
            let (rank, command) = (incoming.source(), incoming.header().command());
            let is_last = matches!(reply, Reply::Value | Reply::Batch(..));
            let is_due = (self.workers.borrow_mut()).accept_reply(lane, rank, command, is_last);
            match reply {
                _ if !is_due => {}
                Reply::Warnings(count) => {
                    let text = incoming.text()?;
                    self.warnings.borrow_mut().add(&text, count, rank);
                }
                _ => {
                    if is_last && lane == Lane::Call {
                        self.link.epoch.move_on();
                    } else if matches!(reply, Reply::HandBack(_)) {
                        self.workers.borrow_mut().owed_mut(lane).forgive_ahead(rank);
                    }
                    return Ok(Some((reply, incoming)));
                }
            }
        }
        Ok(None)
    }

    #[inline]
    fn take_news(&self) -> Result<Option<News<'_>>> {
        let reply = self.take_reply(Lane::Call)?;
        Ok(reply.map(|(reply, incoming)| News::Reply(reply, incoming)))
    }

    /// Waits for a reply that is due, or a death. `None` if there is nothing to wait for.
    pub fn next_news(&self, deadline: Option<Instant>) -> Result<Option<News<'_>>> {
        let is_late = || deadline.is_some_and(|deadline| Instant::now() >= deadline);
        self.next_news_until(Duration::ZERO, is_late)
    }

    pub(crate) fn next_news_until(
        &self,
        mut expected_in: Duration,
        is_late: impl Fn() -> bool,
    ) -> Result<Option<News<'_>>> {
        let death = || {
            self.workers
                .borrow_mut()
                .unreported
                .pop_front()
                .map(News::Death)
        };
        if self.workers.borrow().owed(Lane::Call).is_empty() {
            return Ok(death());
        }
        let owing = self.workers.borrow().owed(Lane::Call).len();
        if let Some(pause) = self.crowd.pause(owing) {
            if let Some(reply) = self.take_news()? {
                return Ok(Some(reply));
            }
            std::thread::sleep(pause);
            expected_in = expected_in.max(pause);
        }
        let wait = Wait::new("a result from", self.comm(), Peer::Any).outliving_peers();
        let news = wait.expected_in(expected_in).until(|| {
            if let Some(reply) = self.take_news()? {
                return Ok(Some(reply));
            }
            self.count_losses_now_and_then()?;
            Ok(death().or_else(|| is_late().then_some(News::Silence)))
        });
        news.map(Some)
    }

    /// Tells the workers to stop, once. Returns whether all have left already.
    pub(crate) fn post_stop(&self) -> Result<bool> {
        self.read_reports()?;
        let present = self.workers.borrow().present();
        let was_dismissed = std::mem::replace(&mut self.workers.borrow_mut().is_dismissed, true);
        if !was_dismissed && !present.is_empty() {
            self.offer(Command::Stop, None, &present)?;
        }
        Ok(present.is_empty())
    }

    /// Waits until every worker has left. Those at work may finish; those stuck are called back.
    pub(crate) fn dismiss(&self) -> Result<()> {
        self.recall(&self.owing())?;
        if self.post_stop()? {
            return Ok(());
        }
        let (comm, mut last_release) = (self.comm(), Instant::now());
        let (mut reminder, mut is_tree_whole) = (Some(last_release + PATIENCE), true);
        Wait::for_event("the workers to finish their commands", comm.process).until(|| {
            self.read_reports()?;
            self.count_losses_now_and_then()?;
            for lane in [Lane::Call, Lane::Background] {
                while self.take_reply(lane)?.is_some() {}
            }
            discard_unread(comm, None)?;
            let (now, present) = (Instant::now(), self.workers.borrow().present());
            if now - last_release > Duration::from_millis(200) {
                last_release = now;
                let mut mortal = present.iter().filter(|_| !self.survives_deaths());
                mortal.try_for_each(|&rank| comm.require_alive(rank))?;
                self.release(&self.workers.borrow().standstill(now).unwrap_or_default())?;
                // Those who have missed a command would wait for it before they stopped.
                if is_tree_whole && self.workers.borrow().is_tree_broken {
                    is_tree_whole = false;
                    let (command, after) = (Command::Stop, 0);
                    let stop = RootOrder(Order { command, after });
                    self.link.tell(&stop, "", present.iter().copied())?;
                }
            }
            if reminder.take_if(|reminder| now > *reminder).is_some() {
                let ranks = list_ranks(&present);
                let line =
                    format!("Rmpi.rs: waiting for {ranks} to finish a command before closing.");
                (comm.process.host.get().inform)(&line);
            }
            Ok(present.is_empty().then_some(()))
        })
    }
}
