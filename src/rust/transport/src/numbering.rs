//! Which of this rank's collective calls a message belongs to. No MPI here.
//!
//! The n-th call of one rank on a communicator pairs with the n-th of every other, so each message
//! carries that number. In a pool, a command that fails may skip calls on some ranks. Two ranks
//! notice that by a change in either's *mark*, and then find the offset between their numbers anew:
//! from a call's place within a command that both run, or else from the order of the messages.

use std::collections::{BTreeMap, VecDeque};

use crate::call::Call;
use crate::header::{Place, Stamp};
use crate::Epoch;

/// How far a rank that never waits can be ahead, and still say what it did.
const CALLS_REMEMBERED: usize = 256;

#[derive(Clone, Copy)]
pub struct Record {
    pub call: Call,
    pub number: u64,
    /// The command, and the call's index in it.
    place: (u64, u32),
    pub has_failed: bool,
    /// Whether an earlier call of this rank's, which timed out, had this number first.
    pub is_reused: bool,
}

#[derive(Default, Clone, Copy)]
struct Offset {
    /// Ours and the peer's, for which it holds.
    marks: (u32, u32),
    to_ours: u64,
}

#[derive(Default)]
pub struct Numbering {
    /// That of the latest call. They count from 1.
    pub latest: u64,
    command: u64,
    /// The last command before this one that is known to have failed.
    mark: u32,
    /// The number before the first call of this command.
    base: u64,
    /// The base of a later command, whose first calls this rank has made already.
    base_ahead: Option<(u64, u64)>,
    /// The place of the last call that belongs to an earlier command.
    before: Place,
    offsets: BTreeMap<i32, Offset>,
    records: VecDeque<Record>,
}

impl Numbering {
    /// Takes note of the command under way. Returns whether that is a new one.
    #[inline]
    pub fn enter(&mut self, epoch: &Epoch) -> bool {
        let command = epoch.first_command.get();
        if std::mem::replace(&mut self.command, command) == command {
            return false;
        }
        self.mark = epoch.void_through.get().min(command.saturating_sub(1)) as u32;
        let ahead = self.base_ahead.filter(|ahead| ahead.0 == command);
        self.base = ahead.map_or(self.latest, |ahead| ahead.1);
        self.note_last_before();
        true
    }

    fn note_last_before(&mut self) {
        let places = self.records.iter().map(|record| record.place);
        let last = places.rev().find(|place| place.0 < self.command);
        self.before = last.map_or((0, 0), |(command, index)| (command as u32, index));
    }

    #[inline]
    pub fn begin(&mut self, call: Call, is_reused: bool) -> Stamp {
        self.latest += 1;
        let stamp = self.stamp(self.latest);
        if self.records.len() == CALLS_REMEMBERED {
            self.records.pop_front();
        }
        self.records.push_back(Record {
            call,
            number: self.latest,
            place: (self.command, stamp.index),
            has_failed: false,
            is_reused,
        });
        stamp
    }

    /// Lets the next call have the number of the latest.
    pub fn take_back(&mut self) -> Option<Record> {
        self.latest -= 1;
        self.base = self.base.min(self.latest);
        let record = self.records.pop_back();
        self.note_last_before();
        record
    }

    /// Goes on from a number that all ranks have agreed on.
    pub fn restart_after(&mut self, number: u64) {
        (self.latest, self.base) = (number, number);
        self.records.clear();
    }

    #[inline]
    pub fn stamp(&self, number: u64) -> Stamp {
        let (index, mark) = (number.saturating_sub(self.base) as u32, self.mark);
        Stamp {
            number,
            index,
            mark,
            before: self.before,
        }
    }

    #[inline]
    pub fn record(&mut self, number: u64) -> Option<&mut Record> {
        let age = usize::try_from(self.latest.checked_sub(number)?).ok()?;
        let index = self.records.len().checked_sub(age + 1)?;
        self.records.get_mut(index)
    }

    /// Our number for the call that `source` stamped within `command`, if it can be known.
    #[inline]
    pub fn number_of(&mut self, source: i32, command: u64, stamp: Stamp) -> Option<u64> {
        let offset = self.offsets.get(&source).copied().unwrap_or_default();
        if offset.marks == (self.mark, stamp.mark) {
            return Some(stamp.number.wrapping_add(offset.to_ours));
        }
        if command == self.command {
            // A master may still be making the calls of earlier commands, which have not failed.
            let are_live = self.before.0.max(stamp.before.0) > self.mark.max(stamp.mark);
            if are_live && self.before != stamp.before {
                return None;
            }
            let number = self.base + u64::from(stamp.index);
            self.pair(source, stamp, number);
            return Some(number);
        }
        let place = (command, stamp.index);
        let record = self.records.iter().rfind(|record| record.place == place);
        record.map(|record| record.number)
    }

    /// Says that the call which `source` stamped is our call `number`.
    pub fn pair(&mut self, source: i32, stamp: Stamp, number: u64) {
        let offset = Offset {
            marks: (self.mark, stamp.mark),
            to_ours: number.wrapping_sub(stamp.number),
        };
        self.offsets.insert(source, offset);
    }

    /// Says that the other ranks made the latest call within another command, with this index.
    pub fn move_latest_to(&mut self, command: u64, index: u32) {
        if command > self.command {
            self.base_ahead = Some((command, self.latest.saturating_sub(index.into())));
        }
        self.base += 1;
        if let Some(record) = self.records.back_mut() {
            record.place = (command, index);
        }
        self.note_last_before();
    }
}

#[cfg(test)]
#[path = "../tests/unit/numbering.rs"]
mod tests;
