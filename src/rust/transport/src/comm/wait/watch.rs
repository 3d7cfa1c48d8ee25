//! Looks, during a long wait for a rank, for proof that it can never end.

use std::time::Duration;

use super::departure::departure;
use super::{Peer, Wait, WaitKind};
use crate::Result;

/// The monitor is told of a wait this long.
const LONG_WAIT: Duration = Duration::from_millis(300);
const LOOK_INTERVAL: Duration = Duration::from_millis(250);
/// What a rank sent before it failed or left may still be on its way for this long.
const GRACE: Duration = Duration::from_millis(500);

pub struct Watch<'a> {
    wait: Wait<'a>,
    is_long: bool,
    next_look: Duration,
    hopeless_since: Option<Duration>,
}

impl<'a> Watch<'a> {
    pub fn new(wait: Wait<'a>) -> Self {
        Self {
            wait,
            is_long: false,
            next_look: Duration::ZERO,
            hopeless_since: None,
        }
    }

    pub fn check(&mut self, waited: Duration) -> Result<()> {
        let wait = self.wait;
        let Some((comm, peer)) = wait.on.filter(|_| wait.process.mpi.is_running()) else {
            return Ok(());
        };
        comm.monitor.attend(wait)?;
        if waited >= LONG_WAIT && !std::mem::replace(&mut self.is_long, true) {
            comm.monitor.note_long_wait(wait, false)?;
        }
        if waited < self.next_look {
            return Ok(());
        }
        self.next_look = waited + LOOK_INTERVAL;
        comm.require_children_alive()?;
        match peer {
            _ if wait.outlives_peers => {}
            Peer::Rank(rank) => comm.require_alive(rank)?,
            _ => comm
                .other_ranks()
                .try_for_each(|rank| comm.require_alive(rank))?,
        }
        if wait.kind == WaitKind::Matched {
            return Ok(());
        }
        let since = self.hopeless_since.take().unwrap_or(waited);
        let is_final = waited - since >= GRACE;
        match comm
            .monitor
            .obstacle(wait, departure(wait, comm, peer)?, is_final)?
        {
            Some(obstacle) if is_final => return Err(obstacle),
            obstacle => self.hopeless_since = obstacle.map(|_| since),
        }
        Ok(())
    }
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        let is_told = self.is_long && self.wait.process.mpi.is_running();
        if let Some((comm, _)) = self.wait.on.filter(|_| is_told) {
            let _ = comm.monitor.note_long_wait(self.wait, true);
        }
    }
}
