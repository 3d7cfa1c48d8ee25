//! One rank's part in an agreement: all ranks hear that all have made the call, and combine a few
//! bytes on the way. No MPI here; `collective/steps.rs` takes the steps.
//!
//! After a round, every rank has heard of every other. An agreement that goes before one of MPI's
//! blocking calls is *confirmed* by further rounds, until there is one before which nobody has left.
//! So no rank blocks in MPI for a rank that has given up.

use rmpi_mpi::Bytes;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step {
    Send(i32),
    /// Receive, and combine that with what we have.
    Combine(i32),
    /// Receive the result.
    Replace(i32),
}

/// The parent and the children of `rank` in the binary tree under `root`.
pub fn tree(rank: i32, size: i32, root: i32) -> (i32, Vec<i32>) {
    let (size, root) = (i64::from(size), i64::from(root));
    let place = (i64::from(rank) - root).rem_euclid(size);
    let rank_at = |place: i64| ((place + root) % size) as i32;
    let children = (2 * place + 1..size.min(2 * place + 3)).map(rank_at);
    (rank_at((place - 1) / 2), children.collect())
}

/// A round in a pool. Rank 0 hears from each rank itself, and so knows which is missing, and it
/// sends nothing before all have come.
pub fn steps_through_root(rank: i32, size: i32) -> Vec<Step> {
    let (parent, children) = tree(rank, size, 0);
    let first = match rank {
        0 => (1..size).map(Step::Combine).collect(),
        _ => vec![Step::Send(0), Step::Replace(parent)],
    };
    let last = children.into_iter().map(Step::Send);
    first.into_iter().chain(last).collect()
}

/// A round of recursive doubling. The ranks past a power of two are paired off, and one acts for both.
pub fn steps(rank: i32, size: i32) -> Vec<Step> {
    let pairs = size - (1 << size.ilog2());
    let is_paired = rank < 2 * pairs;
    if is_paired && rank % 2 == 1 {
        return vec![Step::Send(rank - 1), Step::Replace(rank - 1)];
    }
    let place = if is_paired { rank / 2 } else { rank - pairs };
    let partners = (0..size.ilog2()).map(|bit| place ^ (1 << bit));
    let partners = partners.map(|place| place + place.min(pairs));
    let first = is_paired.then_some(Step::Combine(rank + 1));
    let middle = partners.flat_map(|partner| [Step::Send(partner), Step::Combine(partner)]);
    let last = is_paired.then_some(Step::Send(rank + 1));
    first.into_iter().chain(middle).chain(last).collect()
}

pub struct Agreement {
    /// The data so far, and then the call's first counts.
    pub body: Bytes,
    /// Whether a rank is known to have left the last round, and to have come back to it.
    pub is_resumed: bool,
    /// Whether this rank has left the round under way, which it will say in the next.
    pub has_left: bool,
    pub steps_taken: usize,
    is_confirmed: bool,
    is_first_round: bool,
}

impl Agreement {
    pub fn new(body: Bytes, is_confirmed: bool) -> Self {
        Self {
            body,
            is_resumed: false,
            has_left: false,
            steps_taken: 0,
            is_confirmed,
            is_first_round: true,
        }
    }

    /// After the last step of a round: begins another if one is needed, as all ranks then do.
    pub fn begins_another_round(&mut self) -> bool {
        let is_unconfirmed = self.is_confirmed && std::mem::take(&mut self.is_first_round);
        let goes_on = self.is_resumed || is_unconfirmed;
        if goes_on {
            self.is_resumed = std::mem::take(&mut self.has_left);
            self.steps_taken = 0;
        }
        goes_on
    }

    /// Whether every rank has been here a moment ago, so that the wait is short unless one has left.
    pub fn is_confirming(&self) -> bool {
        !self.is_first_round
    }

    /// Whether no message has been sent or used.
    pub fn is_untouched(&self) -> bool {
        self.is_first_round && self.steps_taken == 0
    }
}

#[cfg(test)]
#[path = "../tests/unit/agreement.rs"]
mod tests;
