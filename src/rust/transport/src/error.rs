//! The one way to fail.

use std::fmt;

/// What went wrong, as far as a caller may want to react to it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// The caller's input is wrong.
    Argument,
    /// No usable MPI library, or one that does not fit the launcher.
    Library,
    /// MPI or a message failed.
    Comm,
    /// Another rank failed or ended.
    Worker,
    /// A checkpoint cannot be written or read, or a resilient job cannot go on.
    Checkpoint,
    /// A wait ran past its time limit.
    Timeout,
    /// The master has given up on the command that this worker is running.
    Abandoned,
    /// The process that spawned this one has ended its work, so this one should too.
    Dismissed,
    /// The host program asked to stop waiting.
    Interrupted,
}

/// A failure, with a message for the user that gives the cause and, where known, the remedy.
#[derive(Debug, Clone)]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
        }
    }

    pub fn argument(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Argument, message)
    }

    pub fn comm(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Comm, message)
    }

    pub fn checkpoint(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Checkpoint, message)
    }

    pub fn worker(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Worker, message)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl From<rmpi_mpi::Error> for Error {
    fn from(error: rmpi_mpi::Error) -> Self {
        match error {
            rmpi_mpi::Error::Argument(message) => Self::argument(message),
            rmpi_mpi::Error::Library(message) => Self::new(ErrorKind::Library, message),
            rmpi_mpi::Error::Comm(message) => Self::comm(message),
        }
    }
}
