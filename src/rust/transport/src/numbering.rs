//! Which of this rank's collective calls a message belongs to. No MPI here.
//!
//! The n-th call of one rank on a communicator pairs with the n-th of every other, so each message
//! carries that number. In a pool, a command that fails may skip calls on some ranks. A rank's
//! *mark* is the last such command that it knows of, and two ranks count their calls from the later
//! of their marks. The news of a failure spreads with replies and commands. For the time until it
//! has, a message also says where its sender's last few commands ended.

use std::collections::{BTreeMap, VecDeque};

use crate::call::Call;
use crate::header::Stamp;
use crate::Epoch;

/// How far a rank that never waits can be ahead, and still say what it did.
const CALLS_REMEMBERED: usize = 256;
const COMMANDS_REMEMBERED: usize = 64;

#[derive(Clone, Copy)]
pub struct Record {
    pub call: Call,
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

pub struct Numbering {
    /// That of the latest call. They count from 1.
    pub latest: u64,
    command: u32,
    mark: u32,
    /// The commands that have had calls, each with the number of its last. The newest is first.
    ends: VecDeque<(u32, u64)>,
    /// The number of the last call up to the mark.
    end_of_mark: u64,
    offsets: BTreeMap<i32, Offset>,
    records: VecDeque<Record>,
}

impl Default for Numbering {
    fn default() -> Self {
        Self {
            latest: 0,
            command: 0,
            mark: 0,
            ends: [(0, 0)].into(),
            end_of_mark: 0,
            offsets: BTreeMap::new(),
            records: VecDeque::new(),
        }
    }
}

impl Numbering {
    /// Takes note of the command under way. Returns whether that is a new one.
    #[inline]
    pub fn enter(&mut self, epoch: &Epoch) -> bool {
        let command = epoch.first_command.get();
        if std::mem::replace(&mut self.command, command as u32) == command as u32 {
            return false;
        }
        // A failure in this command counts only from the next.
        let mark = epoch.last_failure().min(command.saturating_sub(1)) as u32;
        if mark != self.mark {
            self.end_of_mark = self.end_of(mark).unwrap_or(self.latest);
            self.mark = mark;
        }
        true
    }

    /// The number of the last call up to `command`, unless that is forgotten.
    fn end_of(&self, command: u32) -> Option<u64> {
        let ends = self
            .ends
            .iter()
            .copied()
            .chain([(self.mark, self.end_of_mark)]);
        let is_known = command == self.mark || self.ends.iter().any(|end| end.0 <= command);
        ends.filter(|end| is_known && end.0 <= command)
            .map(|end| end.1)
            .max()
    }

    #[inline]
    pub fn begin(&mut self, call: Call, is_reused: bool) -> Stamp {
        self.count_in(self.command);
        if self.records.len() == CALLS_REMEMBERED {
            self.records.pop_front();
        }
        self.records.push_back(Record {
            call,
            has_failed: false,
            is_reused,
        });
        self.stamp(self.latest)
    }

    #[inline]
    fn count_in(&mut self, command: u32) {
        self.latest += 1;
        if self.ends[0].0 != command {
            self.ends.truncate(COMMANDS_REMEMBERED);
            self.ends.push_front((command, 0));
        }
        self.ends[0].1 = self.latest;
    }

    fn uncount(&mut self) {
        self.latest -= 1;
        self.ends[0].1 = self.latest;
        self.end_of_mark = self.end_of_mark.min(self.latest);
        if self.ends.get(1).is_some_and(|end| end.1 == self.latest) {
            self.ends.pop_front();
        }
    }

    /// Lets the next call have the number of the latest.
    pub fn take_back(&mut self) -> Option<Record> {
        self.uncount();
        self.records.pop_back()
    }

    /// Says that the other ranks made the latest call within another command.
    pub fn move_latest_to(&mut self, command: u64) {
        self.uncount();
        self.count_in(command as u32);
        if command as u32 <= self.mark {
            self.end_of_mark = self.latest;
        }
    }

    /// Goes on from a number that all ranks have agreed on.
    pub fn restart_after(&mut self, number: u64) {
        (self.latest, self.ends[0].1) = (number, number);
        self.records.clear();
    }

    #[inline]
    pub fn stamp(&self, number: u64) -> Stamp {
        let end = |index: usize| match index.checked_sub(1) {
            None => (self.mark, self.end_of_mark),
            Some(index) => self.ends[index.min(self.ends.len() - 1)],
        };
        let since = |(command, last): (u32, u64)| (command, number.wrapping_sub(last) as i32);
        Stamp {
            number,
            mark: self.mark,
            calls_since: std::array::from_fn(|index| since(end(index))),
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
    pub fn number_of(&self, source: i32, command: u64, stamp: Stamp) -> Option<u64> {
        let offset = self.offsets.get(&source).copied().unwrap_or_default();
        match offset.marks == (self.mark, stamp.mark) {
            true => Some(stamp.number.wrapping_add(offset.to_ours)),
            false => self.count_from_mark(command as u32, stamp),
        }
    }

    fn count_from_mark(&self, command: u32, stamp: Stamp) -> Option<u64> {
        // What was sent before a failure, and is not void, is counted as it was then.
        let own_mark = Some(self.mark).filter(|&mark| mark < command);
        let mark = own_mark.unwrap_or(0).max(stamp.mark);
        let (at_mark, recent) = stamp.calls_since.split_first()?;
        let since = match mark == stamp.mark {
            true => Some(at_mark.1),
            false => recent
                .iter()
                .filter(|end| end.0 <= mark)
                .map(|end| end.1)
                .min(),
        };
        let last = self.end_of(mark).filter(|_| mark < self.command)?;
        last.checked_add_signed(since?.into())
    }

    /// Says that the call which `source` stamped is our call `number`, where counting cannot tell.
    pub fn pair(&mut self, source: i32, stamp: Stamp, number: u64) {
        let offset = Offset {
            marks: (self.mark, stamp.mark),
            to_ours: number.wrapping_sub(stamp.number),
        };
        self.offsets.insert(source, offset);
    }
}

#[cfg(test)]
#[path = "../tests/unit/numbering.rs"]
mod tests;
