//! A rank that fails before a collective call has begun still counts the call, and tells the others.

use std::cell::Cell;

use rmpi_transport::{collective, derive, Comm};

use crate::arguments::text;
use crate::error::Result;
use crate::promise::{force, Values};
use crate::r::{self, Sexp};
use crate::slots;

/// The kinds of call differ in where a peer may be another program, which cannot be told.
#[derive(Clone, Copy)]
pub enum Family {
    Vectors,
    Objects,
    Communicators,
    Nonblocking,
}

impl Family {
    #[cold]
    fn withdraw(self, comm: &Comm, reason: &str) {
        let can_tell = match self {
            Self::Vectors => comm.is_all_r(),
            Self::Objects => true,
            Self::Communicators => derive::is_checked(comm),
            Self::Nonblocking => return collective::withdraw_nonblocking(comm, reason),
        };
        if can_tell {
            collective::withdraw(comm, reason);
        }
    }

    /// Runs what goes before a call on `comm`.
    #[inline]
    pub fn prepare<T>(self, comm: &Comm, body: impl FnOnce() -> Result<T>) -> Result<T> {
        body().inspect_err(|error| self.withdraw(comm, &error.to_string()))
    }

    /// Evaluates the arguments with these `names` in the `frame` of a call on `comm`.
    #[inline]
    pub fn evaluate(self, frame: Sexp, names: Sexp, comm: Sexp) -> Result<Values> {
        let is_told = Cell::new(false);
        let tell = |reason: &str| {
            if let (false, Ok(comm)) = (is_told.replace(true), slots::comm(comm)) {
                self.withdraw(&comm, reason);
            }
        };
        // Before the user's handlers, which may make collective calls of their own.
        let outcome = force(names, frame, |error| {
            tell(&text(r::call(c"message_line", &[error])?, "reason")?);
            Ok(())
        });
        outcome
            .inspect_err(|_| tell("an interrupt or a handler left one of its arguments unfinished"))
    }
}
