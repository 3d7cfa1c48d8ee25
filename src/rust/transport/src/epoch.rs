//! Where a master and its workers stand, so that a late message is never taken for a new one.

use std::cell::Cell;

/// A master numbers its commands, and every header carries the first four fields. Ranks that have
/// no master stay at 0, which is never void.
#[derive(Default)]
pub struct Epoch {
    /// The last command given or taken.
    pub command: Cell<u64>,
    /// The first command of the master's call, which may give each worker a command of its own.
    /// Collectives go by this, so that all ranks of one call stand at the same place.
    pub first_command: Cell<u64>,
    /// Messages of collectives up to this command belong to a call that failed.
    pub void_through: Cell<u64>,
    /// The last command that another rank is known to have failed in.
    pub failed_elsewhere: Cell<u64>,
    /// Whether this rank is a worker, and is running the command.
    pub is_running: Cell<bool>,
    /// The command in which a collective has failed, and in which others may still be waiting.
    pub torn: Cell<Option<u64>>,
}

impl Epoch {
    pub fn void_the_command(&self) {
        self.void_through.set(self.command.get());
    }

    pub fn last_failure(&self) -> u64 {
        self.void_through.get().max(self.failed_elsewhere.get())
    }

    pub fn tear(&self) {
        self.torn.set(Some(self.command.get()));
    }

    /// On a master: what it sends from now on is no part of the last command, should that have failed.
    pub fn move_on(&self) {
        self.command.update(|command| command + 1);
        self.first_command.set(self.command.get());
    }

    pub fn is_void(&self, command: u64) -> bool {
        command < self.first_command.get() && (1..=self.void_through.get()).contains(&command)
    }

    /// Whether a rank that stands there has failed in the command that we run, and has moved on.
    pub fn is_left_behind_by(&self, command: u64, void_through: u64) -> bool {
        let own = self.first_command.get();
        self.is_running.get() && command > own && void_through >= own
    }
}

#[cfg(test)]
#[path = "../tests/unit/epoch.rs"]
mod tests;
