//! `MPI_Comm_spawn`, by this process alone.

use std::ffi::{c_char, CString};
use std::ptr::{null, null_mut};
use std::thread::{Builder, JoinHandle};

use crate::abi::Handle;
use crate::{deaf_to_interrupts, Communicator, Error, Library, Mpi, Phase, Result};

pub struct Spawn {
    /// The program, and then its arguments.
    pub command: Vec<CString>,
    pub count: i32,
    /// MPI's hints, such as `host` and `wdir`.
    pub info: Vec<(CString, CString)>,
}

impl Spawn {
    /// The intercommunicator to the new processes. It blocks for ever if one dies before it starts
    /// MPI, and nothing cancels it.
    pub fn run(&self, mpi: &'static Mpi) -> Result<Communicator> {
        mpi.require_running()?;
        Communicator::of(mpi, self.call(mpi.library())?)
    }

    /// As `run`, in a thread that can be left behind, for a process that has no company. MPI counts
    /// as stuck until `wait` returns without an error, which it does once told that the call has.
    pub fn run_in_a_thread<E: From<Error>>(
        self,
        mpi: &'static Mpi,
        wait: impl FnOnce(&dyn Fn() -> bool) -> std::result::Result<(), E>,
    ) -> std::result::Result<Communicator, E> {
        mpi.require_running()?;
        assert!(!mpi.has_company());
        let (library, thread) = (mpi.library(), Builder::new().stack_size(16 << 20));
        let thread: JoinHandle<_> = deaf_to_interrupts(|| thread.spawn(move || self.call(library)))
            .map_err(|error| Error::Comm(format!("cannot start a thread: {error}")))?;
        mpi.phase.set(Phase::Stuck);
        wait(&|| thread.is_finished())?;
        mpi.phase.set(Phase::Running);
        let failure = |_| Error::Comm("the spawning thread failed".into());
        Ok(Communicator::of(mpi, thread.join().map_err(failure)??)?)
    }

    fn call(&self, library: &Library) -> Result<Handle> {
        let words = self.command.iter().map(|word| word.as_ptr());
        let words: Vec<*const c_char> = words.chain([null()]).collect();
        let (program, arguments, count) = (words[0], words[1..].as_ptr(), self.count);
        let (alone, mut info, mut new) =
            (library.constants.comm_self, Handle::UNSET, Handle::UNSET);
        // SAFETY: the strings outlive the calls, and no other thread calls MPI meanwhile.
        unsafe {
            call!(library.MPI_Info_create(&mut info))?;
            let hints = if self.info.is_empty() {
                library.constants.info_null
            } else {
                info
            };
            let set = |(key, value): &(CString, CString)| {
                call!(library.MPI_Info_set(info, key.as_ptr(), value.as_ptr()))
            };
            let outcome = self.info.iter().try_for_each(set).and_then(|()| {
                let codes = null_mut();
                call!(library
                    .MPI_Comm_spawn(program, arguments, count, hints, 0, alone, &mut new, codes))
            });
            call!(library.MPI_Info_free(&mut info))?;
            outcome.map(|()| new)
        }
    }
}
