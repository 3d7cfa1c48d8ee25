//! All the ranks of an agreement in one process, taking their steps in a seeded order.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use super::*;

const LARGE_SIZES: [i32; 4] = [255, 256, 257, 1500];

/// A linear congruential generator.
struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1);
        (self.0 >> 33) as usize % limit
    }
}

/// A rank gives up its wait at its first receive of a round, or at its last, and comes back.
/// Rounds count from 1.
#[derive(Debug, Clone, Copy)]
struct Absence {
    rank: i32,
    round: usize,
    is_late: bool,
}

struct SimulatedRank {
    agreement: Agreement,
    steps: Vec<Step>,
    round: usize,
    /// The ranks whose values it has combined in this round, in their order.
    combined: Range<i32>,
}

type Letter = (bool, usize, Range<i32>);

/// Takes the steps as `collective/steps.rs` does. Gives the number of rounds, which must be the same
/// on every rank.
fn simulate(size: i32, is_confirmed: bool, absences: &[Absence], random: &mut Random) -> usize {
    let rounds = [steps, steps_through_root]
        .map(|steps| simulate_with(steps, size, is_confirmed, absences, random));
    assert_eq!(rounds[0], rounds[1]);
    rounds[0]
}

fn simulate_with(
    steps: fn(i32, i32) -> Vec<Step>,
    size: i32,
    is_confirmed: bool,
    absences: &[Absence],
    random: &mut Random,
) -> usize {
    let mut ranks = Vec::from_iter((0..size).map(|rank| SimulatedRank {
        agreement: Agreement::new(Bytes::default(), is_confirmed),
        steps: steps(rank, size),
        round: 1,
        combined: rank..rank + 1,
    }));
    let mut mail = BTreeMap::<(i32, i32), VecDeque<Letter>>::new();
    let (mut runnable, mut blocked) = (Vec::from_iter(0..size), BTreeMap::new());
    while !runnable.is_empty() {
        let rank = runnable.swap_remove(random.below(runnable.len()));
        let own = &mut ranks[rank as usize];
        let (agreement, taken) = (&mut own.agreement, own.round);
        match own.steps.get(agreement.steps_taken) {
            None => {
                assert_eq!(own.combined, 0..size, "rank {rank} has not heard of all");
                if !agreement.begins_another_round() {
                    continue;
                }
                assert!(taken < 10, "rank {rank} of {size} never stops");
                (own.round, own.combined) = (taken + 1, rank..rank + 1);
            }
            Some(&Step::Send(to)) => {
                let letter = (agreement.is_resumed, own.round, own.combined.clone());
                mail.entry((rank, to)).or_default().push_back(letter);
                runnable.extend(blocked.remove(&(rank, to)));
                agreement.steps_taken += 1;
            }
            Some(&step @ (Step::Combine(from) | Step::Replace(from))) => {
                assert_eq!(agreement.is_confirming(), own.round > 1);
                let is_receive = |step: &Step| !matches!(step, Step::Send(_));
                for absence in absences.iter().filter(|absence| absence.rank == rank) {
                    let at = match absence.is_late {
                        true => own.steps.iter().rposition(is_receive),
                        false => own.steps.iter().position(is_receive),
                    };
                    if (absence.round, at) == (own.round, Some(agreement.steps_taken)) {
                        agreement.has_left = true;
                    }
                }
                let letters = mail.entry((from, rank)).or_default();
                let Some((is_resumed, round, theirs)) = letters.pop_front() else {
                    blocked.insert((from, rank), rank);
                    continue;
                };
                assert_eq!(round, own.round, "a message of another round");
                agreement.is_resumed |= is_resumed;
                agreement.steps_taken += 1;
                let (low, high) = match (step, own.combined.clone()) {
                    (Step::Replace(_), _) => (0..0, theirs),
                    (_, ours) if from < rank => (theirs, ours),
                    (_, ours) => (ours, theirs),
                };
                assert_eq!(low.end, high.start, "rank {rank} of {size}, from {from}");
                own.combined = low.start..high.end;
            }
        }
        runnable.push(rank);
    }
    assert_eq!(blocked, BTreeMap::new(), "{size} ranks, {absences:?}");
    assert!(mail.values().all(VecDeque::is_empty), "a message is left");
    for rank in &ranks {
        assert_eq!(rank.round, ranks[0].round, "{size} ranks, {absences:?}");
    }
    ranks[0].round
}

#[test]
fn every_rank_combines_every_other_once_and_in_order() {
    let random = &mut Random(1);
    for size in (1..=70).chain(LARGE_SIZES).chain([5_000]) {
        assert_eq!(simulate(size, false, &[], random), 1);
        assert!(steps(0, size).len() as u32 <= 2 * size.ilog2() + 2);
    }
}

#[test]
fn a_confirmed_call_takes_two_rounds_if_nobody_leaves() {
    let random = &mut Random(2);
    for size in (1..=70).chain(LARGE_SIZES) {
        assert_eq!(simulate(size, true, &[], random), 2);
    }
}

/// The last round is the first one before which nobody has left.
fn expected(absences: &[Absence]) -> usize {
    let is_quiet = |round: &usize| absences.iter().all(|absence| absence.round != *round);
    (1..).find(is_quiet).unwrap() + 1
}

#[test]
fn ranks_that_leave_and_come_back_bring_all_to_the_end_in_the_same_round() {
    let (random, mut outcomes) = (&mut Random(4), Vec::new());
    for size in (2..=12).cycle().take(330).chain(13..=70).chain([257]) {
        let mut absences = Vec::new();
        for round in 1..=4 {
            let first = random.below(size as usize) as i32;
            for offset in 0..[0, 1, 1, 2][random.below(4)] {
                absences.push(Absence {
                    rank: (first + offset) % size,
                    round,
                    is_late: random.below(2) == 0,
                });
            }
        }
        let outcome = simulate(size, true, &absences, random);
        assert_eq!(outcome, expected(&absences), "{size} ranks, {absences:?}");
        outcomes.push(outcome);
        // Nobody is about to block after a call that is not confirmed, so it simply completes.
        let outcome = simulate(size, false, &absences, random);
        assert_eq!(outcome, 1);
    }
    for outcome in [2, 6, 4] {
        assert!(outcomes.contains(&outcome), "no run ended in {outcome:?}");
    }
}
