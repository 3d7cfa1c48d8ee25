//! What a rank does for a communicator's collectives while it waits for something else.

use super::inbox::Inbox;
use super::notice::{send_unsent, Kind, Notice};
use super::steps::Steps;
use crate::call::{Call, Collective};
use crate::calls::{Calls, State};
use crate::process::Background;
use crate::{opening, Channel, Comm, ErrorKind, Result, Sends, Tag};

impl Background for Comm {
    /// MPI's errors here are for the next call on this communicator to meet.
    fn attend(&self) -> Result<()> {
        match attend(self) {
            Err(error) if error.kind != ErrorKind::Comm => Err(error),
            _ => Ok(()),
        }
    }
}

pub fn attend(comm: &Comm) -> Result<()> {
    if comm.is_freed() || opening::advance(comm)?.is_none() {
        return Ok(());
    }
    let (channel, epoch) = (Channel::of(comm)?, &*comm.epoch());
    let inbox = Inbox { channel, epoch };
    send_unsent(comm, &mut comm.calls.borrow_mut())?;
    inbox.collect_all()?;
    let calls = &mut *comm.calls.borrow_mut();
    if let State::Unfinished { call, .. } = calls.latest.state {
        if is_awaited_in(inbox, calls, call) {
            leave_unfinished(comm, calls, call);
        }
    }
    advance_barrier(inbox, calls).map(drop)
}

/// Whether a rank has asked about the latest call, and so waits for this one in `call`.
fn is_awaited_in(inbox: Inbox, calls: &mut Calls, call: Call) -> bool {
    let (questions, latest) = (std::mem::take(&mut calls.questions), calls.numbering.latest);
    let is_awaited = questions.values().any(|question| {
        Call::from_label(question.label()) == call
            && inbox.number_of(calls, question) == Some(latest)
    });
    calls.questions = questions;
    is_awaited
}

/// Whether another rank is known to have made the latest call, which is `call`.
pub fn was_made_by_others(inbox: Inbox, calls: &mut Calls, call: Call) -> bool {
    let (senders, latest) = (
        Vec::from_iter(calls.kept.keys().copied()),
        calls.numbering.latest,
    );
    let has_sent = |from: (Tag, i32)| {
        let index = inbox.find(calls, from, latest);
        index.is_some_and(|index| Call::from_label(calls.kept[&from][index].label()) == call)
    };
    senders.into_iter().any(has_sent) || is_awaited_in(inbox, calls, call)
}

/// Tells the others that the latest call, which timed out, will not be resumed.
pub fn leave_unfinished(comm: &Comm, calls: &mut Calls, call: Call) {
    let number = calls.numbering.latest;
    (calls.latest.state, calls.has_news) = (State::Over, true);
    calls
        .numbering
        .record(number)
        .into_iter()
        .for_each(|own| own.has_failed = true);
    let notice = Notice {
        kind: Kind::Failure,
        call,
        number,
        text: &format!("rank {} gave up {}", comm.rank(), call.collective.name()),
    };
    notice.send(comm, calls, comm.other_ranks());
}

/// Takes the steps of a barrier that was given up. Returns whether it has come to its end.
pub fn advance_barrier(inbox: Inbox, calls: &mut Calls) -> Result<bool> {
    let Some(mut barrier) = calls.barrier.take() else {
        return Ok(true);
    };
    let steps = Steps {
        inbox,
        call: Call::new(Collective::Barrier),
        stamp: barrier.stamp,
        combination: None,
    };
    let number = barrier.stamp.number;
    let receive = |rank, _: &_| Ok(inbox.take(calls, (Tag::AGREEMENT, rank), number));
    let outcome = match barrier.failure {
        None => steps.take(&mut barrier.agreement, &mut Sends::default(), receive),
        Some(_) => Ok(true),
    };
    calls.barrier = Some(barrier);
    outcome
}
