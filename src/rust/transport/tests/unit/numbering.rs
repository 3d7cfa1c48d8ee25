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
        (
            command,
            self.numbering.begin(Call::new(Collective::Barrier), false),
        )
    }

    fn calls_in(&mut self, commands: &[u64]) -> Vec<Sent> {
        Vec::from_iter(commands.iter().map(|&command| self.call_in(command)))
    }

    fn fail(&mut self, command: u64) {
        self.epoch.void_through.set(command);
    }

    /// How many calls after this rank's latest each message is meant for.
    fn leads_of(&mut self, stamps: &[Sent]) -> Vec<Option<i64>> {
        let latest = self.numbering.latest as i64;
        let lead =
            |&(command, stamp)| Some(self.numbering.number_of(9, command, stamp)? as i64 - latest);
        stamps.iter().map(lead).collect()
    }
}

#[test]
fn without_a_failure_the_nth_calls_pair_whatever_their_commands() {
    let [mut master, mut worker] = [Rank::default(), Rank::default()];
    worker.calls_in(&[1, 3]);
    let sent = master.calls_in(&[3, 3, 4]);
    assert_eq!(worker.leads_of(&sent), [-1, 0, 1].map(Some));
}

#[test]
fn calls_that_a_failed_command_skipped_are_made_up_for_on_both_sides() {
    let [mut master, mut worker] = [Rank::default(), Rank::default()];
    master.calls_in(&[1, 1, 1]);
    worker.call_in(1);
    worker.fail(1);
    let (sent, own) = (master.calls_in(&[2, 2, 5]), worker.calls_in(&[2]));
    assert_eq!(worker.leads_of(&sent), [0, 1, 2].map(Some));
    assert_eq!(master.leads_of(&own), [Some(-2)]);
}

#[test]
fn a_failure_changes_nothing_until_its_command_is_over() {
    let mut worker = Rank::default();
    worker.call_in(2);
    worker.fail(2);
    let marks = worker.calls_in(&[2, 3]).into_iter().map(|sent| sent.1.mark);
    assert_eq!(Vec::from_iter(marks), [0, 2]);
}

#[test]
fn after_a_failure_a_master_may_make_the_calls_of_several_commands_late() {
    let [mut master, mut worker] = [Rank::default(), Rank::default()];
    master.call_in(1);
    worker.fail(1);
    let mut own = worker.calls_in(&[2, 3, 4]);
    let sent = master.calls_in(&[4]);
    own.reverse();
    assert_eq!(master.leads_of(&own), [2, 1, 0].map(Some));
    assert_eq!(worker.leads_of(&sent), [Some(-2)]);
}

#[test]
fn a_call_that_the_others_made_before_a_failure_counts_before_it() {
    let [mut master, mut worker] = [Rank::default(), Rank::default()];
    let early = worker.calls_in(&[1]);
    worker.fail(2);
    master.epoch.failed_elsewhere.set(2);
    master.call_in(3);
    assert_eq!(master.leads_of(&early), [Some(0)]);
    master.numbering.move_latest_to(1);
    master.call_in(4);
    assert_eq!(master.leads_of(&worker.calls_in(&[4])), [Some(0)]);
}

#[test]
fn long_after_a_failure_that_both_have_heard_of_they_still_count_from_it() {
    let [mut master, mut worker] = [Rank::default(), Rank::default()];
    master.call_in(1);
    worker.fail(1);
    master.epoch.failed_elsewhere.set(1);
    let commands = Vec::from_iter(2..200);
    worker.calls_in(&commands);
    let sent = master.calls_in(&commands);
    assert_eq!(worker.leads_of(&sent[196..]), [Some(-1), Some(0)]);
}

#[test]
fn a_rank_that_has_not_passed_the_failure_cannot_tell() {
    let [mut slow, mut failing] = [Rank::default(), Rank::default()];
    slow.call_in(1);
    failing.fail(1);
    assert_eq!(slow.leads_of(&failing.calls_in(&[2])), [None]);
}

#[test]
fn only_recent_calls_are_remembered_and_a_number_can_be_taken_back() {
    let mut rank = Rank::default();
    rank.calls_in(&[0; CALLS_REMEMBERED + 1]);
    let (latest, numbering) = (CALLS_REMEMBERED as u64 + 1, &mut rank.numbering);
    let known = [1, 2, latest, latest + 1].map(|number| numbering.record(number).is_some());
    assert_eq!(known, [false, true, true, false]);
    numbering.take_back();
    assert_eq!(rank.call_in(0).1.number, latest);
}
