//! The checkpoint folder, as one process sees it: a folder for each version, and a lock.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rmpi_transport::{Process, Result, Wait};

use crate::format::GLOBAL;

const PARTIAL: &str = ".partial";
/// R counts versions in a double.
const LAST_VERSION: u64 = 1 << 53;
/// The processes of a job that has just been ended may take a moment to go.
const LOCK_PATIENCE: Duration = Duration::from_secs(2);

pub struct Folder {
    pub path: PathBuf,
    /// Closing it would release the lock, as the death of the process does.
    lock: Option<File>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    pub number: u64,
    pub is_whole: bool,
}

impl Version {
    pub fn whole(number: u64) -> Self {
        Self {
            number,
            is_whole: true,
        }
    }

    pub fn partial(number: u64) -> Self {
        Self {
            number,
            is_whole: false,
        }
    }

    fn name(self) -> String {
        let suffix = if self.is_whole { "" } else { PARTIAL };
        format!("version-{:08}{suffix}", self.number)
    }

    /// Only for names that we could have made, since these folders get deleted.
    fn of_name(name: &str) -> Option<Self> {
        let digits = name.strip_prefix("version-")?.trim_end_matches(PARTIAL);
        let (number, is_whole) = (digits.parse().ok()?, !name.ends_with(PARTIAL));
        let version = Self { number, is_whole };
        ((1..=LAST_VERSION).contains(&number) && version.name() == name).then_some(version)
    }
}

/// Puts a file or a folder on disk.
pub fn sync(path: &Path) -> io::Result<()> {
    match File::open(path)?.sync_all() {
        // Some network file systems sync no folders.
        Err(error) if error.raw_os_error() == Some(libc::EINVAL) => Ok(()),
        outcome => outcome,
    }
}

impl Folder {
    pub fn new(path: PathBuf) -> Self {
        Self { path, lock: None }
    }

    pub fn place(&self, version: Version) -> PathBuf {
        self.path.join(version.name())
    }

    pub fn file(&self, version: Version, rank: u32) -> PathBuf {
        match rank {
            GLOBAL => self.place(version).join("global"),
            _ => self.place(version).join(format!("rank-{rank}")),
        }
    }

    /// The newest first.
    pub fn versions(&self) -> io::Result<Vec<Version>> {
        let mut versions = Vec::new();
        for entry in fs::read_dir(&self.path)? {
            versions.extend(entry?.file_name().to_str().and_then(Version::of_name));
        }
        versions.sort_by(|a, b| b.cmp(a));
        Ok(versions)
    }

    /// Makes the folder, and shares its lock if no other process has it. Returns whether none had.
    pub fn claim(&mut self, process: &Process) -> Result<io::Result<bool>> {
        let deadline = Instant::now() + LOCK_PATIENCE;
        Wait::for_event("the checkpoint folder", process).until(|| {
            Ok(match self.set_lock(libc::F_WRLCK as _) {
                Ok(true) => Some(self.set_lock(libc::F_RDLCK as _)),
                Ok(false) if Instant::now() < deadline => None,
                outcome => Some(outcome),
            })
        })
    }

    /// Keeps other jobs out for as long as this process lives, whichever rank dies.
    pub fn share_lock(&mut self) {
        // A folder that cannot be used shows when it is written to, on every rank at once.
        let _ = self.set_lock(libc::F_RDLCK as _);
    }

    /// A POSIX lock, which changes kind in one step, holds over NFS, and does not pass to children.
    fn set_lock(&mut self, kind: libc::c_short) -> io::Result<bool> {
        let file = match self.lock.take() {
            Some(file) => file,
            None => {
                fs::create_dir_all(&self.path)?;
                let mut options = File::options();
                options.read(true).write(true).create(true).truncate(false);
                options.open(self.path.join("lock"))?
            }
        };
        // SAFETY: all zeros is a valid `flock`, and means the whole file.
        let code = unsafe {
            let mut request: libc::flock = std::mem::zeroed();
            request.l_type = kind;
            libc::fcntl(self.lock.insert(file).as_raw_fd(), libc::F_SETLK, &request)
        };
        let error = io::Error::last_os_error();
        match error.raw_os_error() {
            _ if code == 0 => Ok(true),
            Some(libc::EAGAIN | libc::EACCES) => Ok(false),
            Some(libc::ENOLCK | libc::ENOSYS | libc::EOPNOTSUPP) => {
                Err(io::Error::new(io::ErrorKind::Unsupported, error))
            }
            _ => Err(error),
        }
    }

    /// Every rank may call this at once.
    pub fn make_place(&self, version: Version) -> io::Result<()> {
        let place = self.place(version);
        // Only a file that is in the way can go.
        let _ = fs::remove_file(&place);
        fs::create_dir_all(place)
    }

    /// Makes a version whole in one step, and then deletes all but it and the one before.
    pub fn publish(&self, number: u64) -> io::Result<()> {
        let (partial, whole) = (self.place(Version::partial(number)), Version::whole(number));
        sync(&partial)?;
        // One that was damaged, or that a death kept from counting.
        self.discard(whole);
        fs::rename(partial, self.place(whole))?;
        sync(&self.path)?;
        for version in self.versions()? {
            if version != whole && version != Version::whole(number - 1) {
                self.discard(version);
            }
        }
        Ok(())
    }

    /// What cannot be deleted now is tried again at the next checkpoint.
    pub fn discard(&self, version: Version) {
        let place = self.place(version);
        let _ = fs::remove_dir_all(&place).or_else(|_| fs::remove_file(&place));
    }
}

#[cfg(test)]
mod tests {
    use super::Version;

    #[test]
    fn only_our_own_names_are_versions() {
        assert_eq!(
            Version::of_name("version-00000012"),
            Some(Version::whole(12))
        );
        assert_eq!(
            Version::of_name("version-00000012.partial"),
            Some(Version::partial(12))
        );
        for name in [
            "version-12",
            "version-+0000012",
            "version-00000000",
            "version-00000012.bak",
            "version-18446744073709551615",
            "lock",
        ] {
            assert_eq!(Version::of_name(name), None, "{name}");
        }
    }
}
