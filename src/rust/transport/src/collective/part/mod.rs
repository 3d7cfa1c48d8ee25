//! This rank's part in one collective call: its number, and what the others hear if it fails.

mod waits;

use std::cell::{Cell, RefCell};
use std::fmt::Display;
use std::rc::Rc;
use std::time::{Duration, Instant};

use rmpi_mpi::Bytes;

use super::background::{self, leave_unfinished, was_made_by_others};
use super::inbox::{put_out_of_step, Inbox};
use super::notice::{send_unsent, Kind, Notice};
use crate::agreement::{tree, Agreement};
use crate::call::{Call, Collective};
use crate::calls::{Calls, Latest, PendingBarrier, State};
use crate::header::Stamp;
use crate::{opening, Channel, Comm, Epoch, Error, ErrorKind, Result, Tag};

/// A rank that only sends looks at its inbox once in so many calls.
const CALLS_PER_LOOK: u64 = 64;
/// A wait looks for an interrupt or its limit only after several times this long.
const TOO_SOON_TO_GIVE_UP: Duration = Duration::from_millis(2);
/// How long a rank that cannot make its first call on a communicator stays to say so.
const OPENING: Duration = Duration::from_secs(1);

/// Why a call has failed.
#[derive(Clone, Copy, PartialEq)]
enum Cause {
    /// Anything on this rank but a wait.
    Own,
    Disagreement,
    /// Another rank has said that it failed, with an error of this kind.
    Heard(ErrorKind),
    OutOfStep,
    GivenUp(ErrorKind),
}

pub struct Part<'a> {
    pub comm: &'a Comm,
    pub(super) call: Call,
    pub(super) stamp: Stamp,
    epoch: Rc<Epoch>,
    /// Its state, while its steps are not being taken.
    pub(super) agreement: RefCell<Option<Agreement>>,
    has_sent: Cell<bool>,
    /// The command within which the others made the call, once a message has been used.
    their_command: Cell<Option<u64>>,
    /// The ranks that have been asked about the call.
    asked: RefCell<Vec<i32>>,
    cause: Cell<Cause>,
}

/// Runs `body` as this rank's next collective call. If that fails, no other rank is left waiting.
#[inline]
pub fn take_part<T, E: From<Error> + Display>(
    comm: &Comm,
    call: Call,
    body: impl FnOnce(&Part) -> std::result::Result<T, E>,
) -> std::result::Result<T, E> {
    let part = Part::begin(comm, call)?;
    let outcome = part.open().map_err(E::from).and_then(|()| {
        let value = body(&part)?;
        part.finish()?;
        Ok(value)
    });
    outcome.inspect_err(|error| part.fail(&error.to_string()))
}

/// Counts a call that this rank cannot even begin, and tells the others why.
#[cold]
pub fn withdraw(comm: &Comm, reason: &str) {
    let is_first = !comm.is_open() && comm.opening.borrow().is_none();
    let Ok(part) = Part::begin(comm, Call::new(Collective::Unknown)) else {
        return;
    };
    let deadline = Instant::now() + OPENING * u32::from(is_first);
    while matches!(opening::advance(comm), Ok(None)) && Instant::now() < deadline {
        std::thread::sleep(Duration::from_micros(100));
    }
    part.fail(reason);
}

/// Runs what goes before a typed call, and withdraws from the call if that fails.
#[inline]
pub fn withdrawing<T, E: Display>(
    comm: &Comm,
    prepare: impl FnOnce() -> std::result::Result<T, E>,
) -> std::result::Result<T, E> {
    prepare().inspect_err(|error| {
        if comm.is_all_r() {
            withdraw(comm, &error.to_string());
        }
    })
}

impl<'a> Part<'a> {
    #[inline]
    fn begin(comm: &'a Comm, call: Call) -> Result<Self> {
        comm.require_intra()?;
        let epoch = comm.epoch();
        let is_unfinished = matches!(comm.calls.borrow().latest.state, State::Unfinished { .. });
        let (is_reused, agreement) = match is_unfinished {
            true => settle_unfinished(comm, &epoch, call)?,
            false => (false, None),
        };
        let calls = &mut *comm.calls.borrow_mut();
        if let Some(error) = calls.out_of_step(calls.numbering.latest + 1) {
            return Err(error);
        }
        if !std::mem::replace(&mut calls.is_attended, true) {
            let mut all = comm.process.background.borrow_mut();
            all.retain(|other| other.strong_count() > 0);
            all.push_back(comm.itself.clone());
        }
        calls.numbering.enter(&epoch);
        calls.latest = Latest {
            state: State::UnderWay,
            ..Latest::default()
        };
        calls.has_news = true;
        Ok(Self {
            comm,
            call,
            stamp: calls.numbering.begin(call, is_reused),
            epoch,
            agreement: agreement.into(),
            has_sent: false.into(),
            their_command: None.into(),
            asked: RefCell::default(),
            cause: Cause::Own.into(),
        })
    }

    #[inline]
    fn open(&self) -> Result<()> {
        Channel::of(self.comm).map_err(|error| self.give_up(error))?;
        send_unsent(self.comm, &mut self.comm.calls.borrow_mut())
    }

    #[inline]
    pub(super) fn inbox(&self) -> Inbox<'_> {
        let (comm, epoch) = (self.comm, &*self.epoch);
        let private = comm.private.get().expect("opened before the body runs");
        let channel = Channel { comm, private };
        Inbox { channel, epoch }
    }

    fn needs_all(&self) -> bool {
        self.call.needs_all() || self.agreement.borrow().is_some()
    }

    #[inline]
    fn finish(&self) -> Result<()> {
        let (comm, number) = (self.comm, self.stamp.number);
        let is_confirmed = self
            .agreement
            .borrow()
            .as_ref()
            .is_some_and(Agreement::is_confirming);
        if self.needs_all() && !is_confirmed && !comm.serves_master.get() {
            // A rank may have sent its share and then given up, before this one came.
            let (now, last) = (Instant::now(), comm.calls.borrow().last_look);
            if last.is_none_or(|last| now - last > TOO_SOON_TO_GIVE_UP) {
                comm.calls.borrow_mut().last_look = Some(now);
                self.inbox().collect(&[Tag::COLLECTIVE])?;
            }
            self.require_in_step(&comm.calls.borrow())?;
        }
        let mut calls = comm.calls.borrow_mut();
        calls.latest.state = State::Over;
        if calls.has_torn && self.follows_a_withdrawal(&mut calls) {
            // This call's data may go before its command, and must not be void by then.
            calls.has_torn = false;
            self.epoch.torn.set(None);
        }
        if let Some(command) = self.their_command.get() {
            if command != self.epoch.first_command.get() {
                calls.numbering.move_latest_to(command);
            }
            if std::mem::take(&mut calls.has_torn) {
                self.epoch.torn.set(None);
            }
        } else if number.is_multiple_of(CALLS_PER_LOOK) {
            drop(calls);
            background::attend(comm)?;
        }
        Ok(())
    }

    fn follows_a_withdrawal(&self, calls: &mut Calls) -> bool {
        let before = calls.numbering.record(self.stamp.number - 1);
        before.is_some_and(|before| before.call.collective == Collective::Unknown)
    }

    #[inline]
    fn require_in_step(&self, calls: &Calls) -> Result<()> {
        let error = calls.out_of_step(self.stamp.number);
        error.map_or(Ok(()), |error| self.end_with(Cause::OutOfStep, error))
    }

    #[cold]
    fn give_up(&self, mut error: Error) -> Error {
        self.cause.set(Cause::GivenUp(error.kind));
        let is_untouched = !self.has_sent.get() && self.their_command.get().is_none();
        if error.kind == ErrorKind::Timeout && is_untouched && self.call.collective.is_one_way() {
            error.message += " The next such call goes on waiting for this one's data.";
        }
        error
    }

    #[cold]
    fn end_with<T>(&self, cause: Cause, error: Error) -> Result<T> {
        self.cause.set(cause);
        Err(error)
    }

    #[cold]
    fn fail(&self, reason: &str) {
        let (comm, is_in_pool) = (self.comm, self.comm.serves_master.get());
        let mut calls = comm.calls.borrow_mut();
        calls.latest.state = State::Over;
        if is_in_pool {
            calls.has_torn = true;
            self.epoch.tear();
        }
        if matches!(self.cause.get(), Cause::GivenUp(kind) if self.can_go_on(kind)) {
            return self.set_aside(&mut calls);
        }
        if self.epoch.is_running.get() {
            self.epoch.void_the_command();
        }
        let record = calls.numbering.record(self.stamp.number);
        let is_reused = record.is_some_and(|own| {
            own.has_failed = true;
            own.is_reused
        });
        self.tell_of_failure(&mut calls, reason, is_reused && !is_in_pool);
        calls.has_news = true;
        drop(calls);
        if comm.mpi().is_running() && comm.is_open() {
            // Takes what has been sent here, so that its memory is let go.
            self.inbox().sort();
        }
    }

    /// Whether a call that was given up for this reason may be resumed.
    fn can_go_on(&self, reason: ErrorKind) -> bool {
        let is_untouched = !self.has_sent.get() && self.their_command.get().is_none();
        let is_agreement = self.agreement.borrow().is_some() && !self.has_sent.get();
        // An argument error is a bad time limit.
        let is_timeout = matches!(reason, ErrorKind::Timeout | ErrorKind::Argument);
        match self.comm.serves_master.get() {
            true => is_untouched || is_agreement,
            false if self.call.collective == Collective::Barrier => true,
            false => is_untouched && is_timeout && self.call.collective.is_one_way(),
        }
    }

    fn set_aside(&self, calls: &mut Calls) {
        let (call, agreement) = (self.call, self.agreement.take());
        if call.collective == Collective::Barrier && !self.comm.serves_master.get() {
            calls.barrier = Some(PendingBarrier {
                stamp: self.stamp,
                agreement: agreement.unwrap_or_else(|| Agreement::new(Bytes::default(), false)),
                failure: None,
            });
            return;
        }
        self.notice(Kind::Retraction, "")
            .send(self.comm, calls, self.asked.take());
        calls.latest.state = State::Unfinished {
            call,
            command: self.epoch.first_command.get(),
            agreement,
        };
    }

    fn tell_of_failure(&self, calls: &mut Calls, reason: &str, is_number_in_doubt: bool) {
        let (comm, call, rank) = (self.comm, self.call, self.comm.rank());
        let own_kind = match comm.carries_commands.get() && rank != 0 {
            true => Kind::WorkerFailure,
            false => Kind::Failure,
        };
        let gave_up = format!("rank {rank} gave up {}", call.collective.name());
        let mut ranks = Vec::from_iter(comm.other_ranks());
        let (kind, text) = match self.cause.get() {
            // The master calls the others back too.
            Cause::OutOfStep | Cause::GivenUp(ErrorKind::Abandoned) => return,
            Cause::Disagreement | Cause::Heard(_) if is_number_in_doubt => {
                return put_out_of_step(comm, calls, self.stamp.number, reason)
            }
            Cause::GivenUp(_) if !comm.serves_master.get() => {
                return put_out_of_step(comm, calls, self.stamp.number, &gave_up)
            }
            Cause::GivenUp(_) => (own_kind, gave_up),
            Cause::Own => (
                own_kind,
                format!("the call failed on rank {rank}: {reason}"),
            ),
            Cause::Disagreement => (Kind::Failure, reason.into()),
            // All have heard from where it began, but some wait only for this rank.
            Cause::Heard(_) if self.needs_all() || call.collective.is_scatter() => return,
            Cause::Heard(kind) => {
                if call.collective.is_broadcast() {
                    ranks = tree(rank, comm.size(), call.root).1;
                }
                let kinds = [Kind::Failure, Kind::WorkerFailure];
                (kinds[usize::from(kind == ErrorKind::Worker)], reason.into())
            }
        };
        self.notice(kind, &text).send(comm, calls, ranks);
    }

    fn notice<'t>(&self, kind: Kind, text: &'t str) -> Notice<'t> {
        Notice {
            kind,
            call: self.call,
            number: self.stamp.number,
            text,
        }
    }
}

/// Decides what becomes of a call that was given up, now that `next` follows it. Gives whether
/// `next` takes its number in doubt, and the agreement if `next` resumes one.
#[cold]
fn settle_unfinished(comm: &Comm, epoch: &Epoch, next: Call) -> Result<(bool, Option<Agreement>)> {
    let inbox = comm.private.get().map(|private| {
        let channel = Channel { comm, private };
        Inbox { channel, epoch }
    });
    inbox.map(Inbox::collect_all).transpose()?;
    let calls = &mut *comm.calls.borrow_mut();
    let State::Unfinished {
        call,
        command,
        agreement,
    } = std::mem::take(&mut calls.latest.state)
    else {
        return Ok((false, None));
    };
    if epoch.is_void(command) {
        calls
            .numbering
            .record(calls.numbering.latest)
            .into_iter()
            .for_each(|own| own.has_failed = true);
        return Ok((false, None));
    }
    if call == next {
        let earlier = calls.numbering.take_back();
        return Ok((earlier.is_some_and(|earlier| earlier.is_reused), agreement));
    }
    let is_untouched = agreement.as_ref().is_none_or(Agreement::is_untouched);
    if is_untouched && !inbox.is_some_and(|inbox| was_made_by_others(inbox, calls, call)) {
        // As far as is known, no other rank made that call.
        calls.numbering.take_back();
        return Ok((true, None));
    }
    leave_unfinished(comm, calls, call);
    Ok((false, None))
}
