//! One rank's part in an agreement: all ranks check that they make the same call, and combine a
//! few bytes on the way. No MPI here; `collective/agree.rs` takes the steps.
//!
//! After a round, every rank has heard of every other. An agreement that goes before one of MPI's
//! blocking calls is *confirmed* by further rounds, until there is one before which nobody has left.
//! So no rank blocks in MPI for a rank that has given up.

use rmpi_mpi::Bytes;

use crate::Label;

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

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Collective {
    Barrier,
    Reduce,
    Allgather,
    Scan,
    ReduceScatter,
    NewCommunicator,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Call {
    pub collective: Collective,
    /// The length in bytes, or a digest of the counts.
    pub shape: u64,
    pub is_confirmed: bool,
}

/// The worst that any rank has to say.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Agreed,
    /// A rank left the last round, and has come back to it.
    Resumed,
    OtherShape,
    OtherCollective,
}

pub struct Agreement {
    pub call: Call,
    /// The master's command within which it began.
    pub command: u64,
    pub total: Bytes,
    pub verdict: Verdict,
    /// Whether this rank has left the round under way, which it will say in the next.
    pub has_left: bool,
    pub steps_taken: usize,
    is_first_round: bool,
}

impl Agreement {
    pub fn new(call: Call, command: u64, total: Bytes) -> Self {
        Self {
            call,
            command,
            total,
            verdict: Verdict::Agreed,
            has_left: false,
            steps_taken: 0,
            is_first_round: true,
        }
    }

    pub fn label(&self) -> Label {
        [
            self.verdict as u64,
            self.call.collective as u64,
            self.call.shape,
        ]
    }

    pub fn hear(&mut self, [verdict, collective, shape]: Label) {
        use Verdict::*;
        self.verdict = self.verdict.max(match verdict {
            _ if collective != self.call.collective as u64 => OtherCollective,
            0..=2 if shape != self.call.shape => OtherShape,
            _ => [Agreed, Resumed, OtherShape, OtherCollective][verdict as usize],
        });
    }

    /// After the last step of a round: begins another if one is needed, as all ranks then do.
    pub fn begins_another_round(&mut self) -> bool {
        let is_unconfirmed = self.call.is_confirmed && std::mem::take(&mut self.is_first_round);
        let goes_on =
            self.verdict == Verdict::Resumed || (self.verdict == Verdict::Agreed && is_unconfirmed);
        if goes_on {
            let has_left = std::mem::take(&mut self.has_left);
            self.verdict = [Verdict::Agreed, Verdict::Resumed][usize::from(has_left)];
            self.steps_taken = 0;
        }
        goes_on
    }

    /// Whether every rank has been here a moment ago, so that the wait is short unless one has left.
    pub fn is_confirming(&self) -> bool {
        !self.is_first_round
    }
}

#[cfg(test)]
#[path = "../tests/unit/agreement.rs"]
mod tests;
