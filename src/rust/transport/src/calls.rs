//! The state of one rank's collective calls on one communicator.

use std::collections::{BTreeMap, VecDeque};
use std::time::Instant;

use rmpi_mpi::{Bytes, Request};

use crate::agreement::Agreement;
use crate::call::Call;
use crate::header::Stamp;
use crate::numbering::Numbering;
use crate::{Error, Header, Tag};

#[derive(Default)]
pub struct Calls {
    pub numbering: Numbering,
    pub latest: Latest,
    /// Headers that have arrived but not been used, in each sender's order.
    pub kept: BTreeMap<(Tag, i32), VecDeque<Header>>,
    /// The newest `Question` of each rank that waits for this one.
    pub questions: BTreeMap<i32, Header>,
    /// Whether those two may hold something that has not been looked at.
    pub has_news: bool,
    /// Notices that wait for the channel to open, with the ranks that they are for.
    pub unsent: Vec<(Bytes, Vec<i32>)>,
    /// A barrier that was given up, and goes on by itself.
    pub barrier: Option<PendingBarrier>,
    /// The calls that a rank gave up half-way, with what to say. None can follow until a barrier.
    pub given_up: BTreeMap<u64, String>,
    /// That barrier, if its wait was given up too, with the room for its result.
    pub restart: Option<(Request<'static>, Bytes)>,
    pub restarted_after: u64,
    /// Whether it is a failure here for which the epoch is torn.
    pub has_torn: bool,
    /// When a call of all ranks last ended with a look for notices.
    pub last_look: Option<Instant>,
    pub is_attended: bool,
    pub has_told_of_failure: bool,
    /// Whether nonblocking collectives have been seen to pair with the wrong calls.
    pub is_misaligned: bool,
}

/// What is known of the latest call.
#[derive(Default)]
pub struct Latest {
    pub state: State,
    /// Its first counts.
    pub counts: Vec<u64>,
    pub disagreement: Option<String>,
    /// The ranks on which it has failed.
    pub failures: BTreeMap<i32, Error>,
}

#[derive(Default)]
pub enum State {
    #[default]
    Over,
    UnderWay,
    /// Its wait was given up, and the same call may resume it.
    Unfinished {
        call: Call,
        command: u64,
        agreement: Option<Agreement>,
    },
}

pub struct PendingBarrier {
    pub stamp: Stamp,
    pub agreement: Agreement,
    pub failure: Option<Error>,
}

impl Calls {
    /// The refusal of the call with this number, if the ranks are out of step by then.
    #[inline]
    pub fn out_of_step(&self, number: u64) -> Option<Error> {
        let (&first, cause) = self.given_up.first_key_value()?;
        (first <= number).then(|| {
            Error::comm(format!(
                "{cause}, so the ranks of `comm` are out of step. Call mpi.barrier() on every rank \
                 before the next collective."
            ))
        })
    }

    pub fn note_given_up(&mut self, number: u64, cause: String) {
        if number > self.restarted_after {
            self.given_up.entry(number).or_insert(cause);
        }
    }
}
