//! The worker's side: taking commands, replying, and saying how it fares.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use rmpi_mpi::termination;
use rmpi_transport::point_to_point::discard_unread;
use rmpi_transport::{trace, Incoming, Message, Peer, Result, Sends, Wait, WaitKind};

use crate::link::Link;
use crate::protocol::{Cancel, Command, Protocol, Reply, Report};
use crate::warnings::Warnings;

/// A batch of quick tasks is sized to take a fraction of this. Past it, one task must be slow.
const BATCH_LIMIT: Duration = Duration::from_millis(10);

pub struct Worker {
    link: Link,
    /// Whose command was last awaited.
    master: Cell<i32>,
    /// Every rank that has been our master since we last left.
    masters: RefCell<Vec<i32>>,
    cancels: RefCell<Vec<Cancel>>,
    batch: Cell<Option<Batch>>,
    /// The command under way, if it is a task.
    task: Cell<Option<Command>>,
    /// Those of the task.
    warnings: RefCell<Warnings>,
}

#[derive(Clone, Copy)]
struct Batch {
    size: usize,
    started: usize,
    began: Instant,
}

impl Batch {
    fn is_late(self) -> bool {
        self.started > 0 && self.began.elapsed() > BATCH_LIMIT
    }
}

impl Worker {
    pub(crate) fn new(link: Link) -> Self {
        let (master, masters, cancels, batch, task, warnings) = Default::default();
        Self {
            link,
            master,
            masters,
            cancels,
            batch,
            task,
            warnings,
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

    /// Waits for the next command of `master`. `None` means: stop serving.
    pub fn next_command(&self, master: i32) -> Result<Option<(Command, Incoming<'_>)>> {
        let Link { comm, epoch } = &self.link;
        self.master.set(master);
        if !self.masters.borrow().contains(&master) {
            self.masters.borrow_mut().push(master);
        }
        self.end_command();
        self.warnings.borrow_mut().take();
        self.cancels
            .borrow_mut()
            .retain(|cancel| *cancel.commands.end() > epoch.command.get());
        comm.process.trace.turn_to(None);
        let wait = Wait::new("a command from", comm, Peer::Rank(master)).of_kind(WaitKind::Idle);
        let (command, incoming) = wait.until(|| self.link.take(Some(master)))?;
        epoch.command.set(incoming.header().command());
        epoch.first_command.set(incoming.header().first_command());
        epoch
            .void_through
            .update(|own| own.max(incoming.header().void_through()));
        if command == Command::Stop {
            // While the master still polls: some libraries abort if MPI ends amid a transfer.
            discard_unread(comm, Some(master))?;
            return self.leave("has stopped serving").map(|()| None);
        }
        if let Command::Batch(size) = command {
            let (started, began) = (0, Instant::now());
            self.batch.set(Some(Batch {
                size,
                started,
                began,
            }));
        }
        self.task.set(command.is_task().then_some(command));
        epoch.is_running.set(true);
        comm.process.trace.turn_to(Some((trace::Kind::Command, -1)));
        Ok(Some((command, incoming)))
    }

    /// The number, from 1, of the next task to run. `None` at the end, or once the batch is late.
    #[inline]
    pub fn next_task(&self) -> Option<usize> {
        if termination::has_come() {
            self.disown_last_task();
        }
        let mut batch = self
            .batch
            .get()
            .filter(|batch| batch.started < batch.size && !batch.is_late())?;
        if batch.started == 0 {
            batch.began = Instant::now();
        }
        batch.started += 1;
        self.batch.set(Some(batch));
        Some(batch.started)
    }

    /// Ends the batch before the task that a signal has met. The signal may have killed that task's
    /// child processes, and so spoilt its result.
    #[cold]
    fn disown_last_task(&self) {
        let cut = |batch: Batch| {
            let started = batch.started.saturating_sub(1);
            Batch {
                size: started,
                started,
                ..batch
            }
        };
        self.batch.set(self.batch.get().map(cut));
    }

    /// Says that the command under way can no longer be cut short.
    pub fn end_command(&self) {
        self.link.epoch.is_running.set(false);
        self.batch.set(None);
        self.leave_task();
    }

    /// Answers the command under way. If the master has moved on, the answer is left to follow.
    pub fn reply(&self, message: Message) -> Result<()> {
        let of_batch = |batch: Batch| Reply::Batch(batch.started, batch.began.elapsed());
        let (reply, master) = (
            self.batch.get().map_or(Reply::Value, of_batch),
            self.master.get(),
        );
        self.end_command();
        for warning in self.warnings.take().take() {
            let count = Reply::Warnings(warning.count);
            self.link.tell(&count, &warning.text, [master])?;
        }
        let mut sends = self
            .link
            .post(&reply, message, [master], Sends::default())?;
        let has_moved_on = || self.link.channel()?.has_arrived(Command::TAG, master);
        let wait = Wait::new(
            "a result to be received by",
            &self.link.comm,
            Peer::Rank(master),
        );
        wait.of_kind(WaitKind::Replying)
            .until(|| Ok((sends.are_finished()? || has_moved_on()?).then_some(())))
    }

    /// A task that has failed may have skipped collectives, whose messages must not reach later ones.
    pub(crate) fn note_failed_task(&self) {
        if self.is_running() {
            self.link.epoch.void_the_command();
        }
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
        while let Some((cancel, _)) = self.link.take(None)? {
            self.cancels.borrow_mut().push(cancel);
        }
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
            let cut = |batch: Batch| Batch {
                size: batch.started,
                ..batch
            };
            self.batch.set(self.batch.get().map(cut));
        } else if let Some(batch) = self
            .batch
            .get()
            .filter(|batch| batch.started < batch.size && batch.is_late())
        {
            // The rest goes back while the slow task still runs.
            let size = batch.started;
            self.batch.set(Some(Batch { size, ..batch }));
            self.link
                .tell(&Reply::HandBack(size), "", [self.master.get()])?;
        }
        Ok(is_cancelled)
    }
}
