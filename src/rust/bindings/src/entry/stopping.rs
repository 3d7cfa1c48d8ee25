//! For R/map-signals.R: ending a job at a signal, with its results on disk.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use rmpi_mpi::termination;

use crate::error::Result;

entry_points!(
    /// For `grace` seconds at most. Gives `FALSE` if they were held already.
    fn rs_hold_signals(grace: i32) -> Result<bool> {
        Ok(termination::hold(grace.unsigned_abs()))
    }

    /// Gives `FALSE`, and leaves them held, if one has come.
    fn rs_release_signals() -> Result<bool> {
        Ok(termination::release())
    }

    fn rs_is_signalled() -> Result<bool> {
        Ok(termination::has_come())
    }

    fn rs_is_warned() -> Result<bool> {
        Ok(termination::is_warned())
    }

    fn rs_await_end() -> Result<()> {
        termination::await_end()
    }

    /// Puts a file or a folder on disk. Gives `NULL`, or why it could not.
    fn rs_sync(path: &[u8]) -> Result<Option<String>> {
        let outcome = rmpi_recovery::sync(OsStr::from_bytes(path).as_ref());
        Ok(outcome.err().map(|error| error.to_string()))
    }
);
