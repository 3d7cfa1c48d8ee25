//! The `mpiexec` that MPICH and its relatives start when a process that has no launcher first spawns.

use std::cell::RefCell;
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, AsRawFd, RawFd};

use crate::intel::is_intel;
use crate::last_word::LastWord;
use crate::Library;

/// Holds the order to end that launcher, should this process fail.
#[derive(Default)]
pub(crate) struct OwnLauncher(RefCell<Option<LastWord>>);

impl OwnLauncher {
    /// Those of Intel MPI and MVAPICH would read our standard input, and so take what is typed for R.
    /// Intel's would also leave the children running after we have aborted or died.
    pub(crate) fn around_spawn<T>(&self, library: &Library, spawn: impl FnOnce() -> T) -> T {
        let outcome = without_standard_input(spawn);
        let mut order = self.0.borrow_mut();
        if order.is_none() && is_intel(library) {
            *order = launcher_id().and_then(|id| LastWord::terminate(&id));
        }
        outcome
    }

    /// After an orderly end, the children may take their time.
    pub(crate) fn release(&self) {
        self.0.take();
    }
}

fn without_standard_input<T>(body: impl FnOnce() -> T) -> T {
    let input = io::stdin().as_fd().try_clone_to_owned();
    let (Ok(input), Ok(nothing)) = (input, File::open("/dev/null")) else {
        return body();
    };
    // SAFETY: both descriptors are open.
    let read_from = |source: RawFd| unsafe { libc::dup2(source, libc::STDIN_FILENO) };
    read_from(nothing.as_raw_fd());
    let outcome = body();
    read_from(input.as_raw_fd());
    outcome
}

/// The id of the process `mpiexec -pmi_args PORT INTERFACE KEY <our id>`.
fn launcher_id() -> Option<String> {
    let own_id = std::process::id().to_string();
    fs::read_dir("/proc").ok()?.flatten().find_map(|process| {
        let command = fs::read_to_string(process.path().join("cmdline")).ok()?;
        let words = Vec::from_iter(command.split_terminator('\0'));
        matches!(words[..], [_, "-pmi_args", .., id] if id == own_id)
            .then(|| process.file_name().to_string_lossy().into())
    })
}

/// For a spawned process. The launcher is kept deaf to the terminal's Ctrl-C, and passes that on to
/// its children, which are out of the terminal's reach anyway.
pub(crate) fn hear_interrupts() {
    // SAFETY: the set is plain data that these calls initialise.
    unsafe {
        let mut interrupt = std::mem::zeroed();
        libc::sigemptyset(&mut interrupt);
        libc::sigaddset(&mut interrupt, libc::SIGINT);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &interrupt, std::ptr::null_mut());
    }
}
