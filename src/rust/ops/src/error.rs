//! Failures, as values.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The caller asked for something that cannot be done on any machine.
    Argument,
    /// A driver, library or symbol is missing, or a call to one failed.
    Device,
    /// The device is full. Freeing matrices and trying again may succeed.
    OutOfMemory,
}

#[derive(Clone, Debug)]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
}

pub type Result<T> = std::result::Result<T, Error>;

/// Returns an error of the kind `Argument`, with a message as for `format!`.
macro_rules! refuse {
    ($($message:tt)+) => {
        return Err($crate::Error::new($crate::ErrorKind::Argument, format!($($message)+)))
    };
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { kind, message }
    }

    pub(crate) fn device(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Device, message)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
