//! All the pools of this process, and what they know about its long waits.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Instant;

use rmpi_transport::{
    Channel, Comm, Epoch, Error, ErrorKind, Monitor, Origin, Peer, Result, Wait, WaitKind,
};

use crate::protocol::{Lane, Report};
use crate::scheduler::MapId;
use crate::workers::{Obstacle, Workers, HAS_QUIT};
use crate::{Master, Pool, Turns, Worker};

#[derive(Default)]
pub struct Pools {
    /// The newest first.
    pools: RefCell<Vec<Rc<Pool>>>,
}

impl Pools {
    #[inline]
    pub fn find(&self, comm: &Comm) -> Option<Rc<Pool>> {
        let pools = self.pools.borrow();
        pools
            .iter()
            .find(|pool| std::ptr::eq(&*pool.link.comm, comm))
            .cloned()
    }

    /// The pool on `comm`. The first call is collective, and waits in the manner of `kind`.
    #[inline]
    pub fn open(&self, comm: &Rc<Comm>, kind: WaitKind) -> Result<Rc<Pool>> {
        self.find(comm).map(Ok).unwrap_or_else(|| {
            let was_open = comm.is_open();
            Channel::awaited(comm, kind)?;
            let pool = Rc::new(Pool::new(comm.clone(), !was_open));
            self.pools.borrow_mut().insert(0, pool.clone());
            Ok(pool)
        })
    }

    /// For a communicator that is being let go.
    pub fn release(&self, comm: &Comm) {
        if let Some(pool) = self.find(comm) {
            self.pools
                .borrow_mut()
                .retain(|other| !Rc::ptr_eq(other, &pool));
            let _ = comm.mpi().is_running().then(|| pool.disband());
        }
    }

    /// A copy, since the host's code may run during any wait, and may open or release a pool.
    fn all(&self) -> Vec<Rc<Pool>> {
        self.pools.borrow().clone()
    }

    fn each_master(&self, visit: impl FnMut(&Master) -> Result<()>) -> Result<()> {
        self.all()
            .iter()
            .filter_map(|pool| pool.as_master())
            .try_for_each(visit)
    }

    fn each_worker(&self, visit: impl FnMut(&Worker) -> Result<()>) -> Result<()> {
        self.all()
            .iter()
            .filter_map(|pool| pool.as_worker())
            .try_for_each(visit)
    }

    /// Whether any pool has maps in the background.
    pub fn has_maps(&self) -> bool {
        let pools = self.pools.borrow();
        (pools.iter()).any(|pool| pool.as_turns().is_some_and(Turns::has_maps))
    }

    /// The pool on which this map is under way.
    pub fn of_map(&self, id: MapId) -> Result<Option<Rc<Pool>>> {
        for pool in self.all() {
            if pool
                .as_turns()
                .map_or(Ok(false), |turns| turns.has_map(id))?
            {
                return Ok(Some(pool));
            }
        }
        Ok(None)
    }

    /// Moves all background maps on, while the host is in no call. Returns whether anything had come.
    pub fn pump(&self) -> Result<bool> {
        let (pools, mut has_news) = (self.all(), false);
        for turns in pools.iter().filter_map(|pool| pool.as_turns()) {
            has_news |= turns.pump_between_calls()?;
        }
        Ok(has_news)
    }

    fn pump_during(&self, wait: Wait) -> Result<()> {
        // In the middle of one message, reading others would change their order.
        if wait.kind == WaitKind::Matched || !self.has_maps() {
            return Ok(());
        }
        for pool in self.all() {
            // Its workers must fall idle, if they were never told to join the collective.
            let is_awaited = |(comm, _): (&Comm, _)| comm.origin == pool.link.comm.origin;
            if !(wait.is_collective && wait.on.is_some_and(is_awaited)) {
                pool.as_turns().map(Turns::pump).transpose()?;
            }
        }
        Ok(())
    }

    /// Asks what this rank knows as the master of `comm`.
    fn ask<T>(&self, comm: &Comm, question: impl FnOnce(&Workers) -> Option<T>) -> Option<T> {
        question(&self.find(comm)?.as_master()?.workers.borrow())
    }

    /// Whether a master has cancelled the command under way. A worker asks now and then as it works.
    pub fn is_cancelled(&self, is_blocked: bool) -> Result<bool> {
        let mut is_cancelled = false;
        self.each_master(Master::read_reports)?;
        self.each_worker(|worker| {
            worker
                .attend(is_blocked)
                .map(|answer| is_cancelled |= answer)
        })?;
        Ok(is_cancelled)
    }

    /// Whether this process is running a task, for any master.
    pub fn is_in_task(&self) -> bool {
        self.pools.borrow().iter().any(|pool| pool.is_in_task())
    }

    /// Returns whether a master will hear of the warning.
    pub fn count_warning(&self, text: &str) -> bool {
        let pools = self.pools.borrow();
        let mut workers = pools.iter().filter_map(|pool| pool.as_worker());
        workers.any(|worker| worker.count_warning(text))
    }

    pub fn note_failed_task(&self, text: &str) {
        let pools = self.all();
        let workers = pools.iter().filter_map(|pool| pool.as_worker());
        workers.for_each(|worker| worker.note_failed_task(text));
    }

    pub fn has_lost_master(&self) -> bool {
        self.all()
            .iter()
            .filter_map(|pool| pool.as_worker())
            .any(Worker::has_lost_master)
    }

    fn find_obstacle(&self, wait: Wait, comm: &Comm, peer: Peer) -> Option<Obstacle> {
        let now = Instant::now();
        let failure = match peer {
            Peer::Rank(rank) => self.ask(comm, |workers| workers.last_failure(rank)),
            Peer::Any | Peer::All => None,
        };
        let standstill = |pool: &Rc<Pool>| {
            // The ranks that we wait for must be among this pool's workers.
            let own = &pool.link.comm;
            let master = pool
                .as_master()
                .filter(|_| own.origin == comm.origin && comm.size() <= own.size());
            master?.workers.borrow().cause_of_standstill(now)
        };
        let idle = |workers: &Workers| {
            (wait.is_collective && workers.are_idle(peer)).then_some(Obstacle::Idle)
        };
        failure
            .or_else(|| self.all().iter().find_map(standstill))
            .or_else(|| self.ask(comm, idle))
    }
}

/// Until then there is no channel, and so no command that could dismiss this worker.
fn awaits_first_command(wait: Wait) -> bool {
    wait.kind == WaitKind::Idle && wait.on.is_some_and(|(comm, _)| !comm.is_open())
}

fn is_blocked(wait: Wait) -> bool {
    wait.kind == WaitKind::Blocked || awaits_first_command(wait)
}

fn explain(obstacle: &Obstacle, wait: Wait) -> Error {
    match obstacle {
        Obstacle::Left(rank, how) => wait.ended_by_departure(*rank, how),
        Obstacle::Failed(rank, text) => Error::worker(format!(
            "a command failed on rank {rank}, so waiting for {wait} would never end:\n{text}"
        )),
        Obstacle::Idle => Error::worker(format!(
            "waiting for {wait} would never end: an idle worker joins a collective only when told \
             to. Send the call with mpi.bcast.cmd() first, or run the script on every rank with \
             rmpirun --spmd."
        )),
    }
}

impl Monitor for Pools {
    /// The workers' own world, and a communicator derived from a pool's, follow that pool.
    fn epoch(&self, comm: &Comm) -> Option<Rc<Epoch>> {
        let governs =
            |pool: &&Rc<Pool>| pool.link.comm.origin == comm.origin || pool.as_worker().is_some();
        let pool = self
            .find(comm)
            .or_else(|| self.pools.borrow().iter().find(governs).cloned());
        Some(pool?.link.epoch.clone())
    }

    fn awaited(&self, comm: &Comm) -> Vec<i32> {
        let owing = |workers: &Workers| {
            let mut lanes = [Lane::Call, Lane::Background]
                .map(|lane| workers.owed(lane))
                .into_iter();
            Some(lanes.find(|owed| !owed.is_empty())?.ranks())
        };
        self.ask(comm, owing).unwrap_or_default()
    }

    fn departure(&self, comm: &Comm, rank: i32) -> Option<String> {
        self.ask(comm, |workers| workers.departure(rank))
    }

    fn ended(&self, comm: &Comm) -> Vec<(i32, String)> {
        self.ask(comm, |workers| Some(workers.ended()))
            .unwrap_or_default()
    }

    fn attend(&self, wait: Wait) -> Result<()> {
        self.pump_during(wait)?;
        match self.is_cancelled(is_blocked(wait))? {
            false => Ok(()),
            true if awaits_first_command(wait) => {
                Err(Error::new(ErrorKind::Dismissed, "the master has ended"))
            }
            true => Err(Error::new(
                ErrorKind::Abandoned,
                format!("the master gave up on this command while it waited for {wait}"),
            )),
        }
    }

    fn note_long_wait(&self, wait: Wait, is_over: bool) -> Result<()> {
        let Some((comm, _)) = wait.on else {
            return Ok(());
        };
        if wait.kind == WaitKind::Idle && !is_over {
            if let Some(pool) = self.find(comm) {
                return pool.worker().report_idle();
            }
        }
        // A worker that waits for processes of its own is at work.
        if !is_blocked(wait) || matches!(comm.origin, Origin::Children { .. }) {
            return Ok(());
        }
        let report = if is_over {
            Report::Unblocked
        } else {
            Report::Blocked
        };
        self.each_worker(|worker| {
            if worker.is_running() {
                worker.report(report, "")
            } else {
                Ok(())
            }
        })
    }

    fn obstacle(&self, wait: Wait, known: Option<Error>, is_final: bool) -> Result<Option<Error>> {
        let Some((comm, peer)) = wait.on else {
            return Ok(known);
        };
        let found = self
            .find_obstacle(wait, comm, peer)
            .filter(|_| known.is_none());
        let (error, now) = (
            known.or(found.as_ref().map(|found| explain(found, wait))),
            Instant::now(),
        );
        if error.is_none() {
            let blocking = self.ask(comm, |workers| Some(workers.blocking_the_call(now)));
            if let (Some(pool), Some(blocking)) = (self.find(comm), blocking) {
                pool.master().release(&blocking)?;
            }
        } else if is_final {
            if found == Some(Obstacle::Idle) {
                self.epoch(comm).inspect(|epoch| epoch.tear());
            }
            self.each_master(|master| {
                let mut workers = master.workers.borrow_mut();
                workers
                    .unseen
                    .retain(|(rank, text)| found != Some(Obstacle::Failed(*rank, text.clone())));
                master.release(&workers.standstill(now).unwrap_or_default())
            })?;
        }
        Ok(error)
    }

    /// Leaving comes first, as two ranks may each be the other's master.
    fn close(&self) -> Result<()> {
        self.all()
            .iter()
            .try_for_each(|pool| pool.leave(HAS_QUIT))?;
        (self.all().iter().filter_map(|pool| pool.as_turns())).try_for_each(Turns::dismiss)?;
        self.each_master(|master| {
            let inform = master.comm().process.host.get().inform;
            for (rank, text) in master.take_failures()? {
                inform(&format!(
                    "Rmpi.rs: a command failed on rank {rank}:\n{text}"
                ));
            }
            Ok(())
        })?;
        self.all()
            .iter()
            .try_for_each(|pool| pool.link.channel()?.discard_unread())
    }
}
