//! Leaving a job without `MPI_Finalize`, where that call would hang.
//!
//! Across hosts, MPICH 4.0 on UCX has each rank wait for its peers to acknowledge a disconnection,
//! and then wait in the launcher's barrier, where it acknowledges nothing more. So the slower rank
//! waits for ever (<https://github.com/pmodels/mpich/pull/6596>). We enter that barrier ourselves,
//! keep MPI moving meanwhile, and sign off. The connections close with the process.

use std::env;
use std::io::{self, ErrorKind, Read, Write};
use std::mem::ManuallyDrop;
use std::os::fd::FromRawFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use crate::progress::keep_mpi_moving;
use crate::{Error, Launcher, LauncherKind, Library, Result};

/// MPICH's own connection to Hydra or srun, which speak PMI-1: a line out, and a line back.
pub(crate) struct Hydra(ManuallyDrop<UnixStream>);

/// Whether the ranks are on several hosts, or `UCX_TLS` has them use TCP even within one.
fn uses_network(launcher: &Launcher) -> bool {
    let spans_hosts = match launcher.kind {
        LauncherKind::Hydra => env::var_os("MPI_LOCALNRANKS") != env::var_os("PMI_SIZE"),
        LauncherKind::Slurm => env::var("SLURM_STEP_NUM_NODES").is_ok_and(|nodes| nodes != "1"),
        LauncherKind::OpenMpi | LauncherKind::Other => return false,
    };
    let is_tcp = |list: String| list.split(',').all(|name| ["tcp", "self"].contains(&name));
    spans_hosts || env::var("UCX_TLS").is_ok_and(is_tcp)
}

impl Hydra {
    /// Every rank of a job gives the same answer.
    pub(crate) fn if_finalize_would_hang(launcher: &Launcher, library: &Library) -> Option<Self> {
        let is_affected = library.vendor == "MPICH"
            && ["3.4", "4.0", "4.1"]
                .iter()
                .any(|release| library.version.starts_with(release))
            && library.description.contains("ch4:ucx")
            && !library.description.contains("--with-pmi")
            // A profiler writes its report in `MPI_Finalize`.
            && library.profiler.is_none()
            && uses_network(launcher);
        let descriptor = env::var("PMI_FD").ok().filter(|_| is_affected)?;
        // SAFETY: MPI keeps this socket open while it runs, and we never close it.
        let socket = unsafe { UnixStream::from_raw_fd(descriptor.parse().ok()?) };
        Some(Self(ManuallyDrop::new(socket)))
    }

    pub(crate) fn sign_off(mut self, library: &Library) -> Result<()> {
        self.0
            .set_read_timeout(Some(Duration::from_millis(1)))
            .and_then(|()| self.ask(b"cmd=barrier_in\n", || keep_mpi_moving(library)))
            .and_then(|()| self.ask(b"cmd=finalize\n", || ()))
            .map_err(|error| Error::Comm(format!("lost the connection to the launcher: {error}")))
    }

    fn ask(&mut self, request: &[u8], meanwhile: impl Fn()) -> io::Result<()> {
        self.0.write_all(request)?;
        let mut byte = [0];
        while byte != *b"\n" {
            match self.0.read_exact(&mut byte) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => meanwhile(),
                outcome => outcome?,
            }
        }
        Ok(())
    }
}
