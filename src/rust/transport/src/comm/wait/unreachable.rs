//! Keeping MPI away from ranks that have ended, where it would block in a call that nothing can stop.

use rmpi_mpi::Group;

use super::departure::ended_in_other_world;
use crate::ended::Ended;
use crate::{reports, Comm, Health, Origin, Result};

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
        Health::Running => reported_ends(comm)?.remove(&rank),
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
