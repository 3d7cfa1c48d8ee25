//! What a master knows of its workers, and what it can conclude. This is the one record of who
//! owes a reply. No MPI here.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use rmpi_transport::Peer;

use crate::protocol::Report;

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
    failure: Option<Failure>,
    has_ended_script: bool,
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
    /// For each rank from which a reply is due, the command that it is for.
    pub owed: BTreeMap<i32, u64>,
    last_change: Instant,
    /// Failures that the user has yet to see.
    pub unseen: Vec<(i32, String)>,
    /// Deaths that the user has yet to hear of, where the job survives them.
    pub unreported: VecDeque<i32>,
    /// The first command of the call under way.
    pub call_began_at: u64,
    pub is_dismissed: bool,
}

impl Workers {
    pub fn new(ranks: impl Iterator<Item = i32>) -> Self {
        Self {
            records: ranks.map(|rank| (rank, Record::default())).collect(),
            owed: BTreeMap::new(),
            last_change: Instant::now(),
            unseen: Vec::new(),
            unreported: VecDeque::new(),
            call_began_at: 0,
            is_dismissed: false,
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

    /// Returns whether the command can be given, which it cannot to the dead.
    pub fn note_command(&mut self, rank: i32, command: u64, has_reply: bool) -> bool {
        let Some(record) = self.record(rank) else {
            return false;
        };
        record.last_command = command;
        record.has_ended_script = false;
        if record.state == State::Idle {
            record.state = State::Busy;
        }
        self.owed.extend(has_reply.then_some((rank, command)));
        true
    }

    pub fn note_report(&mut self, rank: i32, command: u64, report: Report, text: String) {
        self.last_change = Instant::now();
        let Some(record) = self.record(rank) else {
            return;
        };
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
            Report::Idle if command == record.last_command => record.state = State::Idle,
            Report::Idle => {}
            Report::Blocked => record.state = State::Blocked(command),
            Report::Unblocked => record.state = State::Busy,
            Report::Left => record.state = State::Left(text),
            Report::ScriptEnded => record.has_ended_script = command == record.last_command,
        }
    }

    /// Whether a reply to `command` is due. If it `is_last`, no other is due after it.
    pub fn accept_reply(&mut self, rank: i32, command: u64, is_last: bool) -> bool {
        let is_due = self.owed.get(&rank) == Some(&command);
        if is_due && is_last {
            self.owed.remove(&rank);
        }
        is_due
    }

    /// Strikes off the dead, and those that have left in the middle of a task.
    pub fn count_losses(&mut self, is_dead: impl Fn(i32) -> bool) {
        for (&rank, record) in &mut self.records {
            let is_lost = match record.state {
                State::Lost => false,
                State::Left(_) => self.owed.contains_key(&rank),
                _ => is_dead(rank),
            };
            if is_lost {
                record.state = State::Lost;
                self.owed.remove(&rank);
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
            *command < self.call_began_at && self.owed.contains_key(rank)
        });
        blocked
    }

    /// The failure of a worker's last command, if only a report tells of it.
    pub fn last_failure(&self, rank: i32) -> Option<Obstacle> {
        let Record {
            failure,
            last_command,
            ..
        } = self.records.get(&rank)?;
        let failure = failure
            .as_ref()
            .filter(|failure| failure.command == *last_command && !failure.is_in_reply)?;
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
        failure.or_else(|| self.records.keys().find_map(departure))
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
mod tests {
    use super::*;

    fn after_command(command: u64, has_reply: bool) -> Workers {
        let mut workers = Workers::new(1..3);
        (1..3).for_each(|rank| assert!(workers.note_command(rank, command, has_reply)));
        workers
    }

    fn report(workers: &mut Workers, rank: i32, command: u64, report: Report) {
        workers.note_report(rank, command, report, "boom".into());
    }

    fn later() -> Instant {
        Instant::now() + STANDSTILL
    }

    #[test]
    fn a_late_idle_report_does_not_make_a_busy_worker_idle() {
        let mut workers = after_command(2, false);
        report(&mut workers, 1, 2, Report::Idle);
        report(&mut workers, 2, 1, Report::Idle);
        assert_eq!(workers.standstill(later()), None);
        report(&mut workers, 2, 2, Report::Idle);
        assert_eq!(workers.standstill(later()), Some(vec![]));
        assert_eq!(workers.cause_of_standstill(later()), None);
    }

    #[test]
    fn an_old_failure_explains_only_workers_that_it_stranded() {
        let mut workers = after_command(5, false);
        report(&mut workers, 1, 4, Report::Failed);
        report(&mut workers, 1, 5, Report::Idle);
        assert_eq!(workers.last_failure(1), None);
        report(&mut workers, 2, 5, Report::Blocked);
        assert_eq!(workers.cause_of_standstill(later()), None);
        report(&mut workers, 2, 4, Report::Blocked);
        assert_eq!(
            workers.cause_of_standstill(later()),
            Some(Obstacle::Failed(1, "boom".into()))
        );
    }

    #[test]
    fn a_reply_counts_once_and_not_after_it_is_forgiven() {
        let mut workers = after_command(7, true);
        assert!(!workers.accept_reply(1, 6, true));
        assert!(workers.accept_reply(1, 7, false) && workers.accept_reply(1, 7, true));
        assert!(!workers.accept_reply(1, 7, true));
        assert_eq!(
            Vec::from_iter(std::mem::take(&mut workers.owed).into_keys()),
            [2]
        );
        assert!(!workers.accept_reply(2, 7, true));
    }

    #[test]
    fn an_idle_worker_holds_up_a_collective_only_if_that_needs_it() {
        let mut workers = after_command(1, false);
        report(&mut workers, 2, 1, Report::Idle);
        assert!(workers.are_idle(Peer::Rank(2)));
        assert!(!workers.are_idle(Peer::Rank(1)) && !workers.are_idle(Peer::Any));
        report(&mut workers, 1, 1, Report::Idle);
        assert!(workers.are_idle(Peer::Any));
    }

    #[test]
    fn a_worker_is_lost_once_if_it_dies_or_leaves_owing_a_reply() {
        let mut workers = Workers::new(1..4);
        workers.note_command(1, 1, true);
        (1..3).for_each(|rank| report(&mut workers, rank, 1, Report::Left));
        (0..2).for_each(|_| workers.count_losses(|rank| rank > 1));
        assert_eq!(
            (workers.lost(), &workers.unreported),
            (vec![1, 3], &[1, 3].into())
        );
        assert_eq!(workers.first_to_leave(), Some((2, "boom".into())));
        assert!(workers.owed.is_empty() && !workers.note_command(3, 2, true));
    }

    #[test]
    fn the_end_of_a_script_holds_only_until_the_next_command() {
        let mut workers = after_command(2, false);
        report(&mut workers, 1, 1, Report::ScriptEnded);
        report(&mut workers, 2, 2, Report::ScriptEnded);
        assert_eq!(workers.ended(), [(2, "has ended its script".into())]);
        workers.note_command(2, 3, false);
        assert_eq!(workers.ended(), []);
    }

    #[test]
    fn only_a_debtor_stuck_in_an_earlier_call_blocks_this_one() {
        let mut workers = after_command(3, true);
        workers.call_began_at = 3;
        report(&mut workers, 1, 2, Report::Blocked);
        assert_eq!(workers.blocking_the_call(later()), []);
        report(&mut workers, 2, 3, Report::Blocked);
        assert_eq!(workers.blocking_the_call(later()), [(1, 2)]);
    }
}
