use super::*;
use crate::call::Collective;

/// One rank of a pool.
#[derive(Default)]
struct Rank {
    epoch: Epoch,
    numbering: Numbering,
}

/// The sender's command and stamp.
type Sent = (u64, Stamp);

impl Rank {
    fn call_in(&mut self, command: u64) -> Sent {
        self.epoch.first_command.set(command);
        self.numbering.enter(&self.epoch);
        let call = Call::new(Collective::Barrier);
        (command, self.numbering.begin(call, false))
    }

    fn fail(&mut self, command: u64) {
        self.epoch.void_through.set(command);
    }

    /// How many calls after this rank's latest the message is meant for.
    fn lead_of(&mut self, (command, stamp): Sent) -> Option<i64> {
        let number = self.numbering.number_of(9, command, stamp)?;
        Some(number as i64 - self.numbering.latest as i64)
    }
}

#[test]
fn without_a_failure_the_nth_calls_pair_whatever_their_commands() {
    let [mut master, mut worker] = [Rank::default(), Rank::default()];
    let sent = [3, 3, 4].map(|command| master.call_in(command));
    worker.call_in(1);
    worker.call_in(3);
    assert_eq!(sent.map(|sent| worker.lead_of(sent)), [-1, 0, 1].map(Some));
}

#[test]
fn calls_that_a_failed_command_skipped_are_made_up_for_on_both_sides() {
    let [mut master, mut worker] = [Rank::default(), Rank::default()];
    (0..3).for_each(|_| _ = master.call_in(1));
    worker.call_in(1);
    worker.fail(1);
    let (first, second) = (master.call_in(2), master.call_in(2));
    let own = worker.call_in(2);
    assert_eq!(
        [first, second].map(|sent| worker.lead_of(sent)),
        [Some(0), Some(1)]
    );
    assert_eq!(master.lead_of(own), Some(-1));
    // The offset then holds across commands.
    let later = master.call_in(5);
    assert_eq!(worker.lead_of(later), Some(2));
}

#[test]
fn a_failure_changes_nothing_until_its_command_is_over() {
    let [mut master, mut worker] = [Rank::default(), Rank::default()];
    let early = master.call_in(1);
    worker.fail(2);
    let own = worker.call_in(2);
    assert_eq!(worker.lead_of(early), None);
    worker.numbering.pair(9, early.1, own.1.number);
    worker.numbering.move_latest_to(early.0, early.1.index);
    let (theirs, ours) = (master.call_in(2), worker.call_in(2));
    assert_eq!(
        (worker.lead_of(theirs), master.lead_of(ours)),
        (Some(0), Some(0))
    );
    assert_ne!(worker.call_in(3).1.mark, ours.1.mark);
}

#[test]
fn a_message_for_a_call_of_an_earlier_command_is_known_by_its_place() {
    let [mut failing, mut other] = [Rank::default(), Rank::default()];
    failing.fail(1);
    let sent = failing.call_in(2);
    other.call_in(2);
    other.call_in(3);
    assert_eq!(other.lead_of(sent), Some(-1));
}

#[test]
fn a_call_made_ahead_of_its_command_counts_in_that_command() {
    let [mut master, mut worker] = [Rank::default(), Rank::default()];
    master.fail(1);
    let first = master.call_in(3);
    worker.call_in(2);
    worker.numbering.move_latest_to(first.0, first.1.index);
    master.call_in(3);
    assert_eq!(master.lead_of(worker.call_in(3)), Some(0));
}

#[test]
fn only_recent_calls_are_remembered_and_a_number_can_be_taken_back() {
    let mut rank = Rank::default();
    (0..=CALLS_REMEMBERED).for_each(|_| _ = rank.call_in(0));
    let (latest, numbering) = (CALLS_REMEMBERED as u64 + 1, &mut rank.numbering);
    let known = [1, 2, latest, latest + 1].map(|number| Some(numbering.record(number)?.number));
    assert_eq!(known, [None, Some(2), Some(latest), None]);
    numbering.take_back();
    assert_eq!(rank.call_in(0).1.number, latest);
}

#[test]
fn a_master_that_lags_pairs_no_call_by_its_index_until_it_has_caught_up() {
    let [mut master, mut worker] = [Rank::default(), Rank::default()];
    worker.fail(1);
    let (earlier, later) = (worker.call_in(2), worker.call_in(3));
    master.call_in(3);
    assert_eq!(master.lead_of(later), None);
    master.numbering.move_latest_to(earlier.0, earlier.1.index);
    assert_eq!(master.lead_of(later), Some(1));
}
