//! How a call fails. Each message is for the user, and gives the cause and, where known, the remedy.

use std::fmt;

#[derive(Debug, Clone)]
pub enum Error {
    /// The caller's input is wrong.
    Argument(String),
    /// No usable MPI library, or one that does not fit the launcher.
    Library(String),
    /// MPI or a message failed.
    Comm(String),
}

pub type Result<T> = std::result::Result<T, Error>;

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Argument(message) | Self::Library(message) | Self::Comm(message)) = self;
        formatter.write_str(message)
    }
}
