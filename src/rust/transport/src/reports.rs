//! The folder through which a spawning process and the supervisors of its children keep each other
//! informed. inst/launch/supervise.sh writes `<rank>.ended` or `<rank>.died` there.

use std::path::PathBuf;
use std::{env, fs};

pub struct Reports(pub PathBuf);

impl Reports {
    /// What a supervisor wrote under one of `extensions`. Reading it tells the supervisor so.
    pub fn read(&self, extensions: &[&str]) -> Option<String> {
        let mut files = fs::read_dir(&self.0)
            .ok()?
            .flatten()
            .map(|entry| entry.path());
        let file = files.find(|file| {
            extensions
                .iter()
                .any(|end| file.extension() == Some(end.as_ref()))
        })?;
        self.announce("seen");
        Some(
            String::from_utf8_lossy(&fs::read(file).ok()?)
                .trim_end()
                .into(),
        )
    }

    pub fn announce(&self, event: &str) {
        let _ = fs::write(self.0.join(event), "");
    }
}

/// Known only to a child on its parent's host. R deletes the folder as it exits.
pub fn parent_has_ended() -> bool {
    let folder = env::var_os("RMPI_MASTER_IS_LOCAL").and(env::var_os("RMPI_REPORTS"));
    folder
        .map(PathBuf::from)
        .is_some_and(|folder| !folder.exists() || folder.join("closed").exists())
}

pub fn parent_runs_r() -> bool {
    env::var_os("RMPI_PARENT_RUNS_R").is_some_and(|value| value == "1")
}
