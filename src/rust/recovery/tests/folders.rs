//! What a job of one rank makes of a folder that has come to harm.

use std::fs;
use std::path::PathBuf;

use rmpi_recovery::{checksum, Participant, State};
use rmpi_transport::{Host, Result, Transport};

struct Saved(PathBuf);

impl Saved {
    /// A folder with versions 1 and 2.
    fn new(name: &str) -> Self {
        let saved = Self(std::env::temp_dir().join(format!("rmpi-{name}-{}", std::process::id())));
        saved.advance();
        saved.advance();
        saved
    }

    fn job(&self) -> Participant {
        Participant::alone(Transport::new(Host::default(), &()), Some(self.0.clone())).unwrap()
    }

    fn version(&self) -> Result<u64> {
        self.job().load().map(|found| found.version)
    }

    fn advance(&self) -> u64 {
        let mut job = self.job();
        job.load().unwrap();
        let state = State {
            global: &[b"all"],
            local: &[b"own"],
            seed: &[],
        };
        job.checkpoint(state).unwrap()
    }

    fn path(&self, version: u64, name: &str) -> PathBuf {
        self.0.join(format!("version-{version:08}{name}"))
    }

    /// Changes a byte, and makes the checksum fit.
    fn forge(&self, name: &str, at: usize, byte: u8) {
        let mut file = fs::read(self.path(2, name)).unwrap();
        file[at] = byte;
        let (sealed, seal) = file.split_last_chunk_mut().unwrap();
        *seal = checksum(sealed).to_le_bytes();
        fs::write(self.path(2, name), file).unwrap();
    }
}

impl Drop for Saved {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

#[test]
fn a_header_that_no_job_writes_or_that_is_another_jobs_is_damage() {
    let saved = Saved::new("headers");
    let (format, flags, ranks) = (8, 12, 20);
    for (name, at, byte) in [
        ("/global", format, 0),
        ("/global", flags, 1),
        ("/global", flags, 7),
        ("/global", ranks, 0),
        ("/rank-0", flags, 2),
        ("/rank-0", ranks, 4),
    ] {
        saved.forge(name, at, byte);
        assert_eq!(saved.advance(), 2, "{byte} at {at} of {name}");
    }
    saved.forge("/global", format, 2);
    assert!(saved
        .version()
        .unwrap_err()
        .message
        .contains("newer format 2"));
}

#[test]
fn what_is_no_file_or_no_folder_is_damage_and_gets_replaced() {
    let saved = Saved::new("kinds");
    fs::remove_file(saved.path(2, "/global")).unwrap();
    std::os::unix::fs::symlink("/dev/zero", saved.path(2, "/global")).unwrap();
    assert_eq!(saved.advance(), 2);
    fs::remove_dir_all(saved.path(2, "")).unwrap();
    fs::write(saved.path(2, ""), "").unwrap();
    fs::write(saved.path(2, ".partial"), "").unwrap();
    assert_eq!(saved.advance(), 2);
    assert_eq!(saved.version().unwrap(), 2);
}

#[test]
fn a_job_does_not_start_afresh_over_two_damaged_versions() {
    let saved = Saved::new("both");
    for version in [1, 2] {
        fs::write(saved.path(version, "/rank-0"), "").unwrap();
    }
    assert!(saved
        .version()
        .unwrap_err()
        .message
        .contains("no checkpoint can be used"));
}

#[test]
fn a_file_of_format_1_opens() {
    let saved = Saved::new("format");
    let file = b"RMPICKPT\x01\0\0\0\0\0\0\0\xff\xff\xff\xff\x03\0\0\0\x02\0\0\0\0\0\0\0\
                 \x02\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0ok\x07\x28\xdd\xc8";
    fs::write(saved.path(2, "/global"), file).unwrap();
    let found = saved.job().load().unwrap();
    assert_eq!((found.version, &found.global[..]), (2, &b"ok"[..]));
}
