//! Keeping MPI away from ranks that have ended, where it would block in a call that nothing can stop.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use rmpi_mpi::Group;

use super::departure::ended_in_other_world;
use crate::ended::Ended;
use crate::{reports, Comm, Health, Origin, Result};

/// The reports as they were last read. Reading them costs far more than a small send.
#[derive(Default)]
pub(crate) struct RecentEnds(RefCell<Option<(Instant, Ended)>>);

impl RecentEnds {
    /// Short beside the time that a process takes to end, or a supervisor to report that.
    const LIFETIME: Duration = Duration::from_millis(1);

    fn of(
        &self,
        rank: i32,
        now: Instant,
        read: impl FnOnce() -> Result<Ended>,
    ) -> Result<Option<String>> {
        let fresh = self
            .0
            .take()
            .filter(|(then, _)| now - *then < Self::LIFETIME);
        let (then, ended) = match fresh {
            Some(fresh) => fresh,
            None => (now, read()?),
        };
        let how = ended.get(&rank).cloned();
        self.0.replace(Some((then, ended)));
        Ok(how)
    }
}

/// The ranks of one world end together, so only the parent or the children matter.
#[inline]
fn is_at_risk(comm: &Comm) -> bool {
    comm.origin != Origin::World && comm.mpi().blocks_on_ended_peers()
}

/// How `rank` has ended, if it has and so must not be sent to.
#[inline]
pub(crate) fn unreachable(comm: &Comm, rank: i32) -> Result<Option<String>> {
    if !is_at_risk(comm) {
        return Ok(None);
    }
    Ok(match comm.health(rank) {
        Health::Finalized => Some(reports::HAS_FINALIZED.into()),
        Health::Dead => Some("has died".into()),
        Health::Running if comm.is_open() => None,
        Health::Running => comm
            .recent_ends
            .of(rank, Instant::now(), || reported_ends(comm))?,
    })
}

/// Whether one of MPI's own collectives would send to such a rank.
pub(crate) fn has_unreachable_rank(comm: &Comm) -> Result<bool> {
    Ok(is_at_risk(comm) && !reported_ends(comm)?.is_empty())
}

fn reported_ends(comm: &Comm) -> Result<Ended> {
    comm.require_children_alive()?;
    ended_in_other_world(comm, &Group::of_peers(comm)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_of_sends_reads_the_reports_once_in_a_lifetime() {
        let (recent, start) = (RecentEnds::default(), Instant::now());
        let rank_one_ended = || Ok(Ended::from([(1, "has ended".into())]));
        let after = |halves: u32| start + RecentEnds::LIFETIME / 2 * halves;
        assert_eq!(recent.of(1, after(0), || Ok(Ended::new())).unwrap(), None);
        assert_eq!(recent.of(1, after(1), rank_one_ended).unwrap(), None);
        let how = recent.of(1, after(2), rank_one_ended).unwrap();
        assert_eq!(how.as_deref(), Some("has ended"));
        assert_eq!(recent.of(1, after(3), || unreachable!()).unwrap(), how);
    }
}
