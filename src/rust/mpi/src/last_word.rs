//! A line for the user if this process ends where none of our code can run.

use std::process::{Child, Command, Stdio};

/// A shell that waits on a pipe from this process, and prints the line once the pipe closes.
/// Dropping it withdraws the line.
pub(crate) struct LastWord(Child);

impl LastWord {
    /// `None` if no process can be started, which is no reason to stop.
    pub(crate) fn leave(line: &str) -> Option<Self> {
        // A launcher that ends a rank signals its whole process group.
        const SCRIPT: &str = r#"trap '' HUP TERM; read -r never; printf '%s\n' "$0" >&2"#;
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", SCRIPT, line]).env_clear();
        shell.stdin(Stdio::piped()).spawn().ok().map(Self)
    }
}

impl Drop for LastWord {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
