//! The folder through which a spawning process and the supervisors of its children keep each other
//! informed. inst/launch/supervise.sh writes `<rank>.ended` or `<rank>.died` there, and a child
//! that runs this crate `<rank>.finalized`. Those ranks count from 1.

use std::path::PathBuf;
use std::{env, fs};

use rmpi_mpi::Mpi;

use crate::ended::Ended;

pub const HAS_FINALIZED: &str = "has finished with MPI";

pub struct Reports(pub PathBuf);

impl Reports {
    /// For a spawned process on its parent's host.
    pub fn of_own_spawn(mpi: &Mpi) -> Option<Self> {
        mpi.launcher().filter(|launcher| launcher.is_spawn)?;
        own_folder().map(Self)
    }

    /// The children that have ended well, by their ranks in their own world.
    pub fn ended(&self) -> Ended {
        let read = |entry: fs::DirEntry| {
            let name = entry.file_name();
            let (rank, how) = match name.to_str()?.split_once('.')? {
                (rank, "ended") => (rank, "has ended"),
                (rank, "finalized") => (rank, HAS_FINALIZED),
                _ => return None,
            };
            Some((rank.parse::<i32>().ok()? - 1, how.into()))
        };
        let entries = fs::read_dir(&self.0).into_iter().flatten().flatten();
        entries.filter_map(read).collect()
    }

    /// Some libraries keep a child from exiting until its parent finalizes too.
    pub fn announce_finalized(&self, world_rank: i32) {
        self.announce(&format!("{}.finalized", world_rank + 1));
    }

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

fn own_folder() -> Option<PathBuf> {
    let folder = env::var_os("RMPI_MASTER_IS_LOCAL").and(env::var_os("RMPI_REPORTS"));
    folder.map(PathBuf::from)
}

/// Known only to a child on its parent's host. R deletes the folder as it exits.
pub fn parent_has_ended() -> bool {
    own_folder().is_some_and(|folder| !folder.exists() || folder.join("closed").exists())
}

pub fn parent_runs_r() -> bool {
    env::var_os("RMPI_PARENT_RUNS_R").is_some_and(|value| value == "1")
}
