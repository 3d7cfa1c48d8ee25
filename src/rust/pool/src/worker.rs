//! The worker's side: taking commands, replying, and saying how it fares.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use rmpi_mpi::{termination, Bytes};
use rmpi_transport::point_to_point::discard_unread;
use rmpi_transport::{trace, Incoming, Message, Outbox, Peer, Result, Sends, Wait, WaitKind};

use crate::inbox::Inbox;
use crate::link::Link;
use crate::progress::Progress;
use crate::protocol::{BackgroundReply, Bookmark, Cancel, Command, Lane, Protocol, Reply, Report};
use crate::tree;
use crate::warnings::Warnings;

/// After so long a wait for a command, a worker does not spin for the next. In a large pool that
/// would take the cores from those who have yet to answer.
const LONG_WAIT: Duration = Duration::from_millis(1);

pub struct Worker {
    link: Link,
    inbox: Inbox,
    outbox: Outbox,
    /// Whose command was last awaited.
    master: Cell<i32>,
    /// Every rank that has been our master since we last left.
    masters: RefCell<Vec<i32>>,
    /// What the master was last told of our loop.
    is_attentive: Cell<bool>,
    expected_wait: Cell<Duration>,
    cancels: RefCell<Vec<Cancel>>,
    batch: Cell<Option<Progress>>,
    /// That of the last command.
    lane: Cell<Lane>,
    /// Whether a batch that was sent ahead has been handed back, though it may have yet to come.
    declines_ahead: Cell<bool>,
    /// The command under way, if it is a task.
    task: Cell<Option<Command>>,
    /// Those of the task.
    warnings: RefCell<Warnings>,
    /// The first task to fail in the call under way, until it is reported.
    failed_task: RefCell<Option<String>>,
}

impl Worker {
    pub(crate) fn new(link: Link) -> Self {
        let (inbox, outbox, master, masters, is_attentive, expected_wait) = Default::default();
        let (cancels, batch, declines_ahead, task, warnings, failed_task) = Default::default();
        Self {
            link,
            inbox,
            outbox,
            master,
            masters,
            is_attentive,
            expected_wait,
            cancels,
            batch,
            lane: Lane::Call.into(),
            declines_ahead,
            task,
            warnings,
            failed_task,
        }
    }

    pub fn is_in_task(&self) -> bool {
        self.task.get().is_some()
    }

    /// Says that the host runs no task, though the command may go on.
    pub fn leave_task(&self) {
        self.task.set(None);
    }

    /// Returns whether the warning will go with the reply. That of `Ask` has a form of its own.
    pub(crate) fn count_warning(&self, text: &str) -> bool {
        let is_relayed = matches!(self.task.get(), Some(Command::Execute | Command::Batch(_)));
        if is_relayed {
            let rank = self.link.comm.rank();
            self.warnings.borrow_mut().add(text, 1, rank);
        }
        is_relayed
    }

    pub fn report_script_ended(&self) -> Result<()> {
        self.report(Report::ScriptEnded, "")
    }

    pub fn is_running(&self) -> bool {
        self.link.epoch.is_running.get()
    }

    pub(crate) fn has_lost_master(&self) -> bool {
        self.link.is_dead(self.master.get())
    }

    pub(crate) fn report(&self, report: Report, text: &str) -> Result<()> {
        let has_left = self.masters.borrow().is_empty();
        self.link
            .tell(&report, text, (!has_left).then_some(self.master.get()))
    }

    pub(crate) fn leave(&self, how: &str) -> Result<()> {
        self.end_command();
        self.link.tell(&Report::Left, how, self.masters.take())
    }

    /// Waits for the next command of `master`. `None` means: stop serving. A caller that
    /// `is_attentive` comes straight back after each command.
    pub fn next_command(
        &self,
        master: i32,
        is_attentive: bool,
    ) -> Result<Option<(Command, Incoming<'_>)>> {
        let Link { comm, epoch } = &self.link;
        self.master.set(master);
        if !self.masters.borrow().contains(&master) {
            self.masters.borrow_mut().push(master);
        }
        self.end_command();
        self.warnings.borrow_mut().take();
        self.tell_of_loop(is_attentive)?;
        comm.process.trace.turn_to(None);
        let (command, incoming) = loop {
            let (command, incoming) = self.take_command(master)?;
            match command {
                Command::RollCall => self.report_idle()?,
                _ if command.is_ahead() && self.is_ahead_void()? => {}
                _ => break (command, incoming),
            }
        };
        if command == Command::Stop {
            // While the master still polls: some libraries abort if MPI ends amid a transfer.
            discard_unread(comm, Some(master))?;
            return self.leave("has stopped serving").map(|()| None);
        }
        if let Command::Batch(batch) = command {
            self.declines_ahead.set(false);
            self.batch.set(Some(Progress::new(batch)));
        } else {
            self.outbox.tidy();
        }
        self.task.set(command.is_task().then_some(command));
        self.lane.set(command.lane());
        epoch.is_running.set(!command.is_bookkeeping());
        comm.process.trace.turn_to(Some((trace::Kind::Command, -1)));
        Ok(Some((command, incoming)))
    }

    /// The host has read the whole of `command`.
    pub fn note_received(&self, command: Command) -> Result<()> {
        match command {
            Command::Batch(batch) if batch.needs_receipt => self.tell(Reply::Start(0), ""),
            _ => Ok(()),
        }
    }

    /// Only a master that can use a tree needs to know.
    fn tell_of_loop(&self, is_attentive: bool) -> Result<()> {
        let matters = tree::may_reach(&self.link, self.master.get());
        match (
            matters && self.is_attentive.replace(is_attentive) != is_attentive,
            is_attentive,
        ) {
            (false, _) => Ok(()),
            (true, true) => self.report(Report::Attentive, ""),
            (true, false) => self.report(Report::Inattentive, ""),
        }
    }

    fn take_command(&self, master: i32) -> Result<(Command, Incoming<'_>)> {
        let Link { comm, epoch } = &self.link;
        self.cancels
            .borrow_mut()
            .retain(|cancel| *cancel.commands.end() > epoch.command.get());
        let wait = Wait::new("a command from", comm, Peer::Rank(master)).of_kind(WaitKind::Idle);
        let began = Instant::now();
        let wait = wait.expected_in(self.expected_wait.get());
        let (command, mut incoming) = wait.until(|| self.inbox.take(&self.link, master))?;
        let was_long = began.elapsed() >= LONG_WAIT;
        (self.expected_wait).set(if was_long { LONG_WAIT } else { Duration::ZERO });
        if incoming.header().first_command() != epoch.first_command.get() {
            self.report_failed_task()?;
        }
        epoch.command.set(incoming.header().command());
        epoch.first_command.set(incoming.header().first_command());
        epoch
            .void_through
            .update(|own| own.max(incoming.header().void_through()));
        tree::pass_on(&self.link, &mut incoming)?;
        Ok((command, incoming))
    }

    fn read_cancels(&self) -> Result<()> {
        while let Some((cancel, _)) = self.link.take(None)? {
            self.cancels.borrow_mut().push(cancel);
        }
        Ok(())
    }

    /// Whether the batch just taken, which was sent ahead, has gone back to the master.
    fn is_ahead_void(&self) -> Result<bool> {
        self.read_cancels()?;
        let command = self.link.epoch.command.get();
        let covers =
            |cancel: &Cancel| cancel.commands.contains(&command) && !cancel.only_if_blocked;
        Ok(self.declines_ahead.get() || self.cancels.borrow().iter().any(covers))
    }

    /// The number, from 1, of the next task to run. `None` at the end, or once the batch is late.
    #[inline]
    pub fn next_task(&self) -> Result<Option<usize>> {
        if termination::has_come() {
            // The signal may have killed the last task's child processes, and so spoilt its result.
            self.cut_batch(self.tasks_started().saturating_sub(1));
        }
        let Some(mut batch) = self.batch.get().filter(|batch| batch.has_more()) else {
            return Ok(None);
        };
        if batch.is_past_limit() {
            batch = batch.less_time_queued();
            if batch.is_past_limit() {
                return self.hand_back().map(|()| None);
            }
        }
        self.batch.set(Some(batch.with_next_started()));
        if batch.is_near {
            // By this the master names the task in which a worker has died or is stuck.
            let (command, place) = (self.link.epoch.command.get(), batch.started);
            (self.link.comm).set_bookmark(Bookmark { command, place }.word());
        }
        Ok(Some(batch.started + 1))
    }

    /// As `next_task`. A master on another host is told first, since the task may get stuck where
    /// nothing can be sent. It knows of a batch's first task anyway.
    pub fn next_timed_task(&self) -> Result<Option<usize>> {
        // The master's deadline allows for no later start, whatever has held the batch up.
        if (self.batch.get()).is_some_and(|batch| batch.is_past_limit() && !batch.is_late()) {
            self.cut_batch(self.tasks_started());
        }
        let next = self.next_task()?;
        let Some((place @ 1.., batch)) = next.map(|number| number - 1).zip(self.batch.get()) else {
            return Ok(next);
        };
        if !batch.is_near {
            let nothing = Bytes::default();
            self.send_reply(Reply::Start(place), Message::plain(nothing.buffer()), false)?;
        }
        Ok(next)
    }

    pub fn tasks_started(&self) -> usize {
        self.batch.get().map_or(0, |batch| batch.started)
    }

    /// For a host whose tasks another process starts. It must itself hand back the rest after the
    /// time that this gives, and call `note_started` before that and before its reply.
    pub fn delegate_batch(&self) -> Option<Duration> {
        let mut batch = self.batch.get()?;
        let late_after = batch.take_late_after();
        self.batch.set(Some(batch));
        late_after
    }

    pub fn note_started(&self, count: usize) {
        self.cut_batch(count);
    }

    fn cut_batch(&self, kept: usize) {
        self.batch.update(|batch| Some(batch?.cut_to(kept)));
    }

    /// Returns to the master every task that has not been started.
    pub fn hand_back(&self) -> Result<()> {
        if self.batch.get().is_none() || self.declines_ahead.replace(true) {
            return Ok(());
        }
        let kept = self.tasks_started();
        self.cut_batch(kept);
        self.tell(Reply::HandBack(kept), "")
    }

    fn tell(&self, reply: Reply, text: &str) -> Result<()> {
        let master = [self.master.get()];
        match self.lane.get() {
            Lane::Call => self.link.tell(&reply, text, master),
            Lane::Background => self.link.tell(&BackgroundReply(reply), text, master),
        }
    }

    /// Runs `prepare`, which cannot be cut short and may end commands, before the batch under way.
    pub fn before_batch<T>(&self, prepare: impl FnOnce() -> T) -> T {
        let (batch, task) = (self.batch.take(), self.task.get());
        let was_running = self.link.epoch.is_running.replace(false);
        let value = prepare();
        self.batch.set(batch);
        self.task.set(task);
        self.link.epoch.is_running.set(was_running);
        value
    }

    /// Whether the master needs `tell_failures` before the reply, which it reads only later.
    pub fn is_in_background(&self) -> bool {
        self.lane.get() == Lane::Background && self.batch.get().is_some()
    }

    /// `places` are those in the batch, in order.
    pub fn tell_failures(&self, places: &[usize]) -> Result<()> {
        let started = self.tasks_started();
        let places = &places[..places.partition_point(|&place| place < started)];
        let mut runs = places.chunk_by(|place, next| place + 1 == *next);
        runs.try_for_each(|run| self.tell(Reply::Failed(run[0], run.len()), ""))
    }

    /// Says that the command under way can no longer be cut short.
    pub fn end_command(&self) {
        self.link.epoch.is_running.set(false);
        // The master awaits no reply to the next batch before it has that to this one.
        if self.batch.take().is_some() {
            self.declines_ahead.set(true);
        }
        self.leave_task();
    }

    /// Answers the command under way.
    pub fn reply(&self, message: Message) -> Result<()> {
        let of_batch = |batch: Progress| Reply::Batch(batch.started, batch.time());
        let batch = self.batch.take();
        let reply = batch.map_or(Reply::Value, of_batch);
        // The outbox would die with this worker, and take finished results with it.
        let uses_outbox = batch.is_some_and(|batch| batch.is_near)
            && !self.link.comm.process.survives_deaths.get();
        self.end_command();
        for warning in self.warnings.take().take() {
            self.tell(Reply::Warnings(warning.count), &warning.text)?;
        }
        self.send_reply(reply, message, uses_outbox)
    }

    /// Waits until it has left, or the master has moved on. In that case it is left to follow.
    fn send_reply(&self, reply: Reply, message: Message, uses_outbox: bool) -> Result<()> {
        let (link, master) = (&self.link, self.master.get());
        let (channel, mut sends) = (link.channel()?, Sends::default());
        let tag = match self.lane.get() {
            Lane::Call => Reply::TAG,
            Lane::Background => BackgroundReply::TAG,
        };
        let header = (tag, reply.label(), &*link.epoch);
        match uses_outbox {
            true => channel.post_through(&self.outbox, header, (message, master), &mut sends)?,
            false => channel.post(header, message, [master], &mut sends)?,
        }
        let has_moved_on = || self.inbox.has_new_command(link, master);
        let wait = Wait::new("a result to be received by", &link.comm, Peer::Rank(master));
        wait.of_kind(WaitKind::Replying)
            .until(|| Ok((sends.are_finished()? || has_moved_on()?).then_some(())))
    }

    /// A task that has failed may have skipped collectives, whose messages must not reach later ones.
    pub(crate) fn note_failed_task(&self, text: &str) {
        if self.is_running() {
            self.link.epoch.void_the_command();
            (self.failed_task.borrow_mut()).get_or_insert_with(|| text.into());
        }
    }

    /// Other tasks may be waiting for it. The master needs to know that only once nothing moves, so
    /// this waits until the worker is idle or leaves the call.
    fn report_failed_task(&self) -> Result<()> {
        (self.failed_task.take()).map_or(Ok(()), |text| self.report(Report::TaskFailed, &text))
    }

    pub(crate) fn report_idle(&self) -> Result<()> {
        self.report_failed_task()?;
        self.report(Report::Idle, "")
    }

    /// Tells the master that the command under way has failed.
    pub fn report_failure(&self, text: &str, is_in_reply: bool) -> Result<()> {
        self.end_command();
        self.link.epoch.void_the_command();
        self.report(
            if is_in_reply {
                Report::FailedOpenly
            } else {
                Report::Failed
            },
            text,
        )
    }

    /// Does what cannot wait for the end of the command. Returns whether the master has cancelled
    /// it, which it says once for each cancel.
    pub(crate) fn attend(&self, is_blocked: bool) -> Result<bool> {
        self.read_cancels()?;
        let (command, mut is_cancelled) = (self.link.epoch.command.get(), false);
        for cancel in self
            .cancels
            .borrow_mut()
            .iter_mut()
            .filter(|_| self.is_running())
        {
            if cancel.commands.contains(&command) && (is_blocked || !cancel.only_if_blocked) {
                cancel.commands = command + 1..=*cancel.commands.end();
                is_cancelled = true;
            }
        }
        if is_cancelled {
            self.link.epoch.void_the_command();
            // The task may hold out and return. No other starts then.
            self.cut_batch(self.tasks_started());
        } else if self.batch.get().is_some_and(Progress::is_late) {
            // The rest goes back while the slow task still runs.
            self.hand_back()?;
        }
        Ok(is_cancelled)
    }
}
