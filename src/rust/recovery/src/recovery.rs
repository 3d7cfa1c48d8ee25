//! What this process does about failures, from its start to the exit.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use rmpi_mpi::{process::die, ulfm};
use rmpi_transport::{Comm, Error, Exit, Result, Transport};

use crate::verdict::{follow_verdict, give_up, pronounce_status, status_after, take_charge};
use crate::{settings, Checkpoint, Participant};

/// A process makes one, and keeps it to its end.
pub struct Recovery {
    pub(crate) transport: &'static Transport,
    /// Whether this is a rank of `rmpirun --spmd --survive`, and not a program that a rank started.
    pub replaces_ranks: bool,
    participant: RefCell<Option<Participant>>,
    identity: Cell<Option<(usize, usize)>>,
    /// What the pointers of the last `RabitLoadCheckPoint` point into.
    pub(crate) loaded_by_c: RefCell<Option<Checkpoint>>,
}

impl Recovery {
    pub fn new(transport: &'static Transport) -> Self {
        Self {
            transport,
            replaces_ranks: settings::replaces_ranks()
                && transport.process.mpi.launcher().is_some(),
            participant: RefCell::default(),
            identity: Cell::default(),
            loaded_by_c: RefCell::default(),
        }
    }

    /// Joins the resilient job, once. `ranks` gives its ranks without `--survive`, if there are several.
    pub fn start(&'static self, ranks: impl FnOnce() -> Result<Option<Rc<Comm>>>) -> Result<()> {
        if self.identity().is_some() {
            return Ok(());
        }
        let mut own = Participant::alone(self.transport, settings::checkpoint_folder())?;
        if self.replaces_ranks {
            take_charge(self.transport, |exit| self.end(exit));
            own.enter()?;
        } else if let Some(comm) = ranks()? {
            own.group = own.group.beside(&comm)?;
            own.rank = own.group.rank();
        }
        self.identity.set(Some((own.rank, own.group.size())));
        self.participant.replace(Some(own));
        Ok(())
    }

    /// The rank and the number of ranks, once the job has been joined.
    pub fn identity(&self) -> Option<(usize, usize)> {
        self.identity.get()
    }

    pub fn with_participant<T, E: From<Error>>(
        &self,
        visit: impl FnOnce(&mut Participant) -> std::result::Result<T, E>,
    ) -> std::result::Result<T, E> {
        // A handler of the host's may run while a call waits.
        let own = self.participant.try_borrow_mut();
        let mut own = own.map_err(|_| Error::checkpoint("another resilient call is under way"))?;
        let unstarted = || Error::checkpoint("the job has not started; call RabitInit first");
        visit(own.as_mut().ok_or_else(unstarted)?)
    }

    /// The end of a rank that runs the script. One that fails is not replaced, as it would fail again.
    fn end(&self, exit: Exit) -> i32 {
        let mut is_intact = false;
        let status = status_after(exit, || {
            self.with_participant(|own| {
                own.finish()?;
                is_intact = own.deaths().iter().all(|&deaths| deaths == 0);
                Ok(())
            })
        });
        pronounce_status(status, self.identity().map(|(rank, _)| rank));
        // After a spawn and a death, MPI_Finalize hangs or crashes.
        if is_intact {
            let _ = self.transport.finalize();
        }
        status
    }

    /// Lets a master go on when workers die, if the launcher asked for that, and returns whether it
    /// did. Nobody is replaced, so only the end needs care.
    pub fn survive_workers(
        &'static self,
        has_lost_master: impl Fn() -> bool + 'static,
    ) -> Result<bool> {
        let process = &self.transport.process;
        if !settings::survives_workers() || process.mpi.launcher().is_none() {
            return Ok(false);
        }
        ulfm::require(process.mpi.load()?)?;
        process.survives_deaths.set(true);
        take_charge(self.transport, |exit| {
            self.end_in_pool(exit, has_lost_master)
        });
        self.transport.world().map(|_| true)
    }

    /// The master speaks for the job. A worker that fails is one more death.
    fn end_in_pool(&self, exit: Exit, has_lost_master: impl Fn() -> bool) -> i32 {
        let world = self.transport.started_world();
        let rank = world.map(|world| world.rank() as usize);
        let status = status_after(exit, || self.transport.close_monitor());
        if rank == Some(0) || exit.is_abort {
            pronounce_status(status, rank);
        } else if has_lost_master() {
            give_up(rank.unwrap_or(0), "the master has died");
        } else if status != 0 {
            follow_verdict();
            die();
        }
        if status == 0 {
            let _ = self.transport.finalize();
        }
        status
    }
}
