//! Where a master and its workers stand, so that a late message is never taken for a new one.

use std::cell::Cell;

/// A master numbers its commands, and every header carries the first two fields. Ranks that have
/// no master stay at command 0, which is never void.
#[derive(Default)]
pub struct Epoch {
    /// The last command given or taken.
    pub command: Cell<u64>,
    /// Messages of collectives up to this command belong to a call that failed.
    pub void_through: Cell<u64>,
    /// Whether this rank is a worker, and is running the command.
    pub is_running: Cell<bool>,
    /// Whether a collective was given up, and others may still be waiting in it.
    pub is_torn: Cell<bool>,
}

impl Epoch {
    pub fn void_the_command(&self) {
        self.void_through.set(self.command.get());
    }

    pub fn is_void(&self, command: u64) -> bool {
        command < self.command.get() && (1..=self.void_through.get()).contains(&command)
    }

    /// Whether a rank that stands there has failed in the command that we run, and has moved on.
    pub fn is_left_behind_by(&self, command: u64, void_through: u64) -> bool {
        let own = self.command.get();
        self.is_running.get() && command > own && void_through >= own
    }
}

#[cfg(test)]
#[path = "../tests/unit/epoch.rs"]
mod tests;
