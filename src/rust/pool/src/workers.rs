//! What a master knows of its workers, and what it can conclude. This is the one record of who
//! owes a reply. No MPI here.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use rmpi_transport::Peer;

use crate::listening::Listening;
use crate::owed::Owed;
use crate::protocol::{Command, Lane, Report};

/// How long nobody must have moved before that counts as a standstill.
const STANDSTILL: Duration = Duration::from_millis(500);

/// How a worker leaves as its process ends.
pub const HAS_QUIT: &str = "has quit";

#[derive(Debug, Clone, Default, PartialEq, Eq)]
enum State {
    #[default]
    Busy,
    /// It has run all its commands, and does nothing but wait for the next.
    Idle,
    /// In a long wait, within this command.
    Blocked(u64),
    Left(String),
    Lost,
}

#[derive(Clone)]
struct Failure {
    command: u64,
    text: String,
    is_in_reply: bool,
}

#[derive(Clone, Default)]
struct Record {
    state: State,
    last_command: u64,
    /// The last that went to it down the tree.
    last_relayed: u64,
    listening: Listening,
    failure: Option<Failure>,
    /// A command of the last call in which one of its tasks failed, and how.
    failed_task: Option<(u64, String)>,
    has_ended_script: bool,
    /// The last command that may take any time, unless it is known to be over.
    occupied_by: Option<u64>,
    /// Whether it has been asked since then to say when it is idle.
    is_roll_called: bool,
    /// The last command that it has said it is idle after, and when.
    idle_after: Option<(u64, Instant)>,
}

/// Why a master's wait cannot end.
#[derive(Debug, PartialEq, Eq)]
pub enum Obstacle {
    Left(i32, String),
    Failed(i32, String),
    /// A worker that a collective waits for was never told to join it.
    Idle,
}

pub struct Workers {
    records: BTreeMap<i32, Record>,
    /// By lane.
    owed: [Owed; 2],
    /// The last command to each of these ranks that no later call may cancel.
    posted: BTreeMap<i32, u64>,
    last_change: Instant,
    /// Failures that the user has yet to see.
    pub unseen: Vec<(i32, String)>,
    /// Deaths that the user has yet to hear of, where the job survives them.
    pub unreported: VecDeque<i32>,
    /// The first command of the call under way.
    pub call_began_at: u64,
    pub is_dismissed: bool,
    /// Whether a worker has left before it took a command that others were to get from it.
    pub is_tree_broken: bool,
}

impl Workers {
    /// `are_waiting` says that each is known to be waiting for its first command.
    pub fn new(ranks: impl Iterator<Item = i32>, are_waiting: bool) -> Self {
        let mut record = Record::default();
        if are_waiting {
            record.listening.note_waiting();
        }
        Self {
            records: ranks.map(|rank| (rank, record.clone())).collect(),
            owed: Default::default(),
            posted: BTreeMap::new(),
            last_change: Instant::now(),
            unseen: Vec::new(),
            unreported: VecDeque::new(),
            call_began_at: 0,
            is_dismissed: false,
            is_tree_broken: false,
        }
    }

    fn record(&mut self, rank: i32) -> Option<&mut Record> {
        self.records
            .get_mut(&rank)
            .filter(|record| record.state != State::Lost)
    }

    fn ranks_that(&self, test: impl Fn(&State) -> bool) -> Vec<i32> {
        let chosen = self
            .records
            .iter()
            .filter(|(_, record)| test(&record.state));
        chosen.map(|(rank, _)| *rank).collect()
    }

    /// Gives the number of the command that the worker must have taken first, or 0 if it could not
    /// be overtaken. `None` for the dead, who get no command.
    pub fn note_command(
        &mut self,
        rank: i32,
        (number, command): (u64, Command),
        is_relayed: bool,
    ) -> Option<u64> {
        let record = self.record(rank)?;
        let last = std::mem::replace(&mut record.last_command, number);
        let after = if is_relayed {
            record.last_relayed = number;
            last
        } else {
            record.last_relayed
        };
        record.has_ended_script = false;
        record.listening.note_command(command);
        if record.state == State::Idle {
            record.state = State::Busy;
        }
        if !command.is_brief() && command != Command::OpenMap {
            (record.occupied_by, record.is_roll_called) = (Some(number), false);
        }
        if command.has_reply() {
            (self.owed_mut(command.lane())).note(rank, number, command.is_ahead());
        }
        Some(after)
    }

    /// Whether a command to this worker would be taken promptly.
    pub fn is_listening(&self, rank: i32) -> bool {
        self.records.get(&rank).is_some_and(|record| {
            record.listening.is_prompt() && !matches!(record.state, State::Left(_) | State::Lost)
        })
    }

    pub fn owed(&self, lane: Lane) -> &Owed {
        &self.owed[lane as usize]
    }

    pub fn owed_mut(&mut self, lane: Lane) -> &mut Owed {
        &mut self.owed[lane as usize]
    }

    fn owes(&self, rank: i32) -> bool {
        self.owed.iter().any(|owed| owed.by(rank).is_some())
    }

    /// Says that no later call may cancel the one that this worker owes a reply to.
    pub fn note_posted(&mut self, rank: i32) {
        let command = self.owed(Lane::Call).by(rank);
        self.posted.extend(command.map(|command| (rank, command)));
    }

    pub fn is_posted(&self, rank: i32) -> bool {
        let command = self.owed(Lane::Call).by(rank);
        command.is_some() && self.posted.get(&rank) == command.as_ref()
    }

    /// The workers that owe a reply to a posted call.
    pub fn posted(&self) -> Vec<i32> {
        let mut ranks = self.owed(Lane::Call).ranks();
        ranks.retain(|&rank| self.is_posted(rank));
        ranks
    }

    /// Whether it runs a posted call or a background batch, for which a call must wait.
    pub fn is_at_own_work(&self, rank: i32) -> bool {
        self.is_posted(rank) || self.owed(Lane::Background).by(rank).is_some()
    }

    /// Whether it is known to have done all that it was given.
    pub fn is_free(&self, rank: i32) -> bool {
        let is_done = |record: &Record| record.occupied_by.is_none();
        self.records.get(&rank).is_some_and(is_done) && !self.owes(rank)
    }

    /// Whether only a roll call would tell when it is free. It says so once.
    pub fn begin_roll_call(&mut self, rank: i32) -> bool {
        let is_first = |record: &mut Record| !std::mem::replace(&mut record.is_roll_called, true);
        !self.owes(rank) && self.record(rank).is_some_and(is_first)
    }

    /// The workers that will never give the reply that they owe, with the reason. Their replies
    /// from before `since` must have been taken.
    pub fn mute(&self, lane: Lane, since: Instant) -> Vec<(i32, String)> {
        let reason = |rank: i32| {
            let (record, owed) = (self.records.get(&rank)?, self.owed(lane).by(rank)?);
            let failure = record.failure.as_ref();
            match failure.filter(|failure| failure.command == owed && !failure.is_in_reply) {
                Some(failure) => Some((rank, failure.text.clone())),
                None => (record.idle_after)
                    .filter(|&(command, at)| command >= owed && at < since)
                    .map(|_| {
                        (
                            rank,
                            "it was called back from a wait that could not end".into(),
                        )
                    }),
            }
        };
        self.owed(lane)
            .ranks()
            .into_iter()
            .filter_map(reason)
            .collect()
    }

    pub fn note_report(&mut self, rank: i32, command: u64, report: Report, text: String) {
        self.last_change = Instant::now();
        let Some(record) = self.record(rank) else {
            return;
        };
        if report == Report::Idle {
            record.occupied_by.take_if(|last| *last <= command);
            record.idle_after = Some((command, Instant::now()));
        }
        match report {
            Report::Failed | Report::FailedOpenly => {
                let is_in_reply = report == Report::FailedOpenly;
                record.failure = Some(Failure {
                    command,
                    text: text.clone(),
                    is_in_reply,
                });
                self.unseen.extend((!is_in_reply).then_some((rank, text)));
            }
            Report::TaskFailed => record.failed_task = Some((command, text)),
            Report::Idle if command == record.last_command => {
                record.state = State::Idle;
                record.listening.note_waiting();
            }
            Report::Idle => {}
            Report::Blocked => record.state = State::Blocked(command),
            Report::Unblocked => record.state = State::Busy,
            Report::Left => {
                record.state = State::Left(text);
                let has_missed_one = command < record.last_relayed;
                self.is_tree_broken |= has_missed_one;
            }
            Report::ScriptEnded => record.has_ended_script = command == record.last_command,
            Report::Attentive | Report::Inattentive => {
                record.listening.is_attentive = report == Report::Attentive;
            }
        }
    }

    /// Whether a reply to `command` is due. If it `is_last`, it ends that command.
    pub fn accept_reply(&mut self, lane: Lane, rank: i32, command: u64, is_last: bool) -> bool {
        let is_due = self.owed(lane).by(rank) == Some(command);
        if !is_last {
            return is_due;
        }
        if let Some(record) = self.record(rank) {
            record.occupied_by.take_if(|last| *last <= command);
            if record.last_command == command {
                record.listening.note_answer();
            }
        }
        if is_due {
            self.owed_mut(lane).settle(rank);
        }
        is_due
    }

    /// Strikes off the dead, and those that have left in the middle of a task.
    pub fn count_losses(&mut self, is_dead: impl Fn(i32) -> bool) {
        for (&rank, record) in &mut self.records {
            let is_lost = match record.state {
                State::Lost => false,
                State::Left(_) => self.owed.iter().any(|owed| owed.by(rank).is_some()),
                _ => is_dead(rank),
            };
            if is_lost {
                record.state = State::Lost;
                for owed in &mut self.owed {
                    owed.forgive(rank);
                }
                self.unreported.push_back(rank);
            }
        }
    }

    pub fn lost(&self) -> Vec<i32> {
        self.ranks_that(|state| *state == State::Lost)
    }

    pub fn present(&self) -> Vec<i32> {
        self.ranks_that(|state| !matches!(state, State::Left(_) | State::Lost))
    }

    /// How a worker left, if it has.
    pub fn departure(&self, rank: i32) -> Option<String> {
        match &self.records.get(&rank)?.state {
            State::Left(how) => Some(how.clone()),
            State::Lost => Some("has died".into()),
            _ => None,
        }
    }

    /// The workers that will act on no communicator until they get a command, if ever, and why.
    pub fn ended(&self) -> Vec<(i32, String)> {
        let how = |record: &Record| match &record.state {
            State::Left(how) if how == HAS_QUIT => Some(HAS_QUIT),
            _ => record.has_ended_script.then_some("has ended its script"),
        };
        let records = self.records.iter();
        records
            .filter_map(|(&rank, record)| Some((rank, how(record)?.into())))
            .collect()
    }

    /// The first worker that has left, but not for a death that the job survives.
    pub fn first_to_leave(&self) -> Option<(i32, String)> {
        let rank = *self
            .ranks_that(|state| matches!(state, State::Left(_)))
            .first()?;
        Some((rank, self.departure(rank)?))
    }

    /// The blocked workers and their commands, if no worker is at work or has been of late.
    pub fn standstill(&self, now: Instant) -> Option<Vec<(i32, u64)>> {
        let is_still = now >= self.last_change + STANDSTILL
            && self
                .records
                .values()
                .all(|record| record.state != State::Busy);
        let blocked = self
            .records
            .iter()
            .filter_map(|(rank, record)| match record.state {
                State::Blocked(command) => Some((*rank, command)),
                _ => None,
            });
        is_still.then(|| blocked.collect())
    }

    /// Workers stuck in a command from before the call under way, which therefore cannot end.
    pub fn blocking_the_call(&self, now: Instant) -> Vec<(i32, u64)> {
        let mut blocked = self.standstill(now).unwrap_or_default();
        blocked.retain(|(rank, command)| {
            *command < self.call_began_at && self.owed(Lane::Call).by(*rank).is_some()
        });
        blocked
    }

    /// Workers stuck in a command that has no reply, from which they cannot return to the maps.
    pub fn stuck_in_commands(&self, now: Instant) -> Vec<(i32, u64)> {
        let mut blocked = self.standstill(now).unwrap_or_default();
        blocked.retain(|(rank, _)| !self.owes(*rank));
        blocked
    }

    /// The failure of a worker's last command, or of one whose reply is due, if only a report
    /// tells of it.
    pub fn last_failure(&self, rank: i32) -> Option<Obstacle> {
        let Record {
            failure,
            last_command,
            ..
        } = self.records.get(&rank)?;
        let owed = self.owed(Lane::Call).by(rank);
        let is_current = |command: &u64| command == last_command || Some(*command) == owed;
        let failure = failure
            .as_ref()
            .filter(|failure| is_current(&failure.command) && !failure.is_in_reply)?;
        Some(Obstacle::Failed(rank, failure.text.clone()))
    }

    /// A failure or a departure that explains a standstill.
    pub fn cause_of_standstill(&self, now: Instant) -> Option<Obstacle> {
        let blocked = self.standstill(now).filter(|_| !self.is_dismissed)?;
        let failure = self.records.iter().find_map(|(&rank, record)| {
            let failure = record.failure.as_ref()?;
            match blocked
                .iter()
                .any(|&(_, command)| command <= failure.command)
            {
                true => Some(Obstacle::Failed(rank, failure.text.clone())),
                false => self.last_failure(rank),
            }
        });
        let departure = |&rank| Some(Obstacle::Left(rank, self.departure(rank)?));
        (failure.or_else(|| self.records.keys().find_map(departure)))
            .or_else(|| self.awaited_failed_task(&blocked))
    }

    /// A failed task of the call under way, if others of that call are among the `blocked`. Not
    /// while one is stuck in an older command, since to release that worker may free them all.
    fn awaited_failed_task(&self, blocked: &[(i32, u64)]) -> Option<Obstacle> {
        let owing = blocked.iter().filter(|(rank, _)| self.owes(*rank));
        let oldest = owing.map(|(_, command)| *command).min()?;
        self.records.iter().find_map(|(&rank, record)| {
            let (command, text) = record.failed_task.as_ref()?;
            (oldest.min(*command) >= self.call_began_at)
                .then(|| Obstacle::Failed(rank, text.clone()))
        })
    }

    /// Whether a wait for `peer` is for workers that are all idle.
    pub fn are_idle(&self, peer: Peer) -> bool {
        let idle = self.ranks_that(|state| *state == State::Idle);
        match peer {
            Peer::Rank(rank) => idle.contains(&rank),
            Peer::Any | Peer::All => idle.len() == self.records.len(),
        }
    }
}

#[cfg(test)]
#[path = "../tests/unit/workers.rs"]
mod tests;
