//! Noticing an every-rank script that `rmpirun` has started without `--spmd`.
//!
//! Such a script communicates in a world of one, and never gives its workers a command. A master
//! may also do the first, before it turns to its workers. So the verdict waits as long as it can.

use std::cell::Cell;
use std::time::{Duration, Instant};

use crate::error::{Error, Result};

/// A long job should not learn only at its end that it has run on one rank.
const PATIENCE: Duration = Duration::from_secs(60);

/// The slot in which `rmpirun` leaves the workers, and an every-rank script its copy of the world.
const WORKERS_SLOT: usize = 1;

#[derive(Default)]
pub struct UnusedRanks {
    /// 0 once there is nothing more to look for.
    count: Cell<i32>,
    alone_since: Cell<Option<Instant>>,
}

impl UnusedRanks {
    pub fn watch(&self, count: i32) {
        self.count.set(count);
    }

    #[inline]
    pub fn are_watched(&self) -> bool {
        self.count.get() > 0
    }

    #[inline]
    pub fn note_command(&self) {
        self.count.set(0);
    }

    /// The script communicates on the communicator in `slot`, which holds this rank alone.
    #[cold]
    pub fn note_call_on(&self, slot: usize) -> Result<()> {
        if slot == WORKERS_SLOT {
            // The error says it all.
            self.alone_since.set(None);
            let cause = "comm 1 holds only this rank, in the place of its workers";
            return Err(Error::comm(self.explain(cause)));
        }
        self.note_call_alone();
        Ok(())
    }

    /// The script makes a collective call in which no other rank takes part.
    pub fn note_call_alone(&self) {
        match self.alone_since.get() {
            _ if !self.are_watched() => {}
            None => self.alone_since.set(Some(Instant::now())),
            Some(since) if since.elapsed() > PATIENCE => self.give_verdict(),
            Some(_) => {}
        }
    }

    /// Warns at most once. It needs nothing of R, and so can run at the exit.
    pub fn give_verdict(&self) {
        if self.are_watched() && self.alone_since.get().is_some() {
            let cause = "this script has communicated in a world of one rank, and given its \
                         workers nothing to do";
            eprintln!("Rmpi.rs: warning: {}", self.explain(cause));
        }
        self.count.set(0);
    }

    fn explain(&self, cause: &str) -> String {
        let ranks = self.count.get() + 1;
        format!(
            "{cause}. Of the {ranks} ranks that rmpirun started, only rank 0 runs the script. If \
             every rank should, use `rmpirun --spmd -n {ranks}`, or `spmd = TRUE` in mpi.run()."
        )
    }
}
