//! Failures on their way to becoming R conditions.

use rmpi_transport::ErrorKind;

#[derive(Debug)]
pub enum Error {
    /// Raised in R as a condition of class `mpi_<class>_error`.
    Condition {
        class: &'static str,
        message: String,
    },
    /// R began a long jump (an error, an interrupt), which resumes once Rust has cleaned up.
    Jump,
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub fn new(class: &'static str, message: impl Into<String>) -> Self {
        Self::Condition {
            class,
            message: message.into(),
        }
    }

    pub fn argument(message: impl Into<String>) -> Self {
        Self::new("argument", message)
    }

    pub fn comm(message: impl Into<String>) -> Self {
        Self::new("comm", message)
    }
}

/// What other ranks are told.
impl std::fmt::Display for Error {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::Condition { message, .. } => message,
            Self::Jump => "R raised an error there, such as a lack of memory, or was interrupted",
        })
    }
}

impl From<rmpi_transport::Error> for Error {
    fn from(error: rmpi_transport::Error) -> Self {
        let class = match error.kind {
            ErrorKind::Argument => "argument",
            ErrorKind::Library => "library",
            ErrorKind::Comm => "comm",
            ErrorKind::Worker => "worker",
            ErrorKind::Checkpoint => "checkpoint",
            ErrorKind::Timeout => "timeout",
            ErrorKind::Dismissed => "dismissed",
            ErrorKind::Abandoned => "abandoned",
            ErrorKind::Interrupted => return Self::Jump,
        };
        Self::new(class, error.message)
    }
}

impl From<rmpi_mpi::Error> for Error {
    fn from(error: rmpi_mpi::Error) -> Self {
        rmpi_transport::Error::from(error).into()
    }
}

/// For errors that pass through the transport from one of its callbacks.
impl From<Error> for rmpi_transport::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Jump => Self::new(ErrorKind::Interrupted, "interrupted"),
            Error::Condition { message, .. } => Self::comm(message),
        }
    }
}
