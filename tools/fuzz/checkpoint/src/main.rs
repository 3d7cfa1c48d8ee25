//! Lays an input out as a checkpoint folder, and has a job of one rank resume from it.
//!
//! The input is up to four files with `FILE` between them: `global` and `rank-0` of one version,
//! and of the version before. Each starts with a byte that says which of its fields to put right,
//! since a mutation would never get past a checksum.

#![no_main]

use std::fs;
use std::path::{Path, PathBuf};

use rmpi_recovery::{checksum, Checkpoint, Participant, State};
use rmpi_transport::{ErrorKind, Host, Transport};

const SEPARATOR: &[u8] = b"FILE";
const HEADER_BYTES: usize = 48;

const RIGHT_START: u8 = 1;
const RIGHT_OWNER: u8 = 2;
const RIGHT_LENGTH: u8 = 4;
const RIGHT_CHECKSUM: u8 = 8;
/// These count in `global`, and for its whole version.
const IS_PARTIAL: u8 = 16;
const IS_NO_FOLDER: u8 = 32;

fn files(mut input: &[u8]) -> Vec<&[u8]> {
    let mut files = Vec::new();
    while let Some(end) = input
        .windows(SEPARATOR.len())
        .position(|at| at == SEPARATOR)
    {
        files.push(&input[..end]);
        input = &input[end + SEPARATOR.len()..];
    }
    files.push(input);
    files
}

fn word_at(file: &[u8], at: usize) -> usize {
    u64::from_le_bytes(file[at..at + 8].try_into().unwrap()) as usize
}

fn mended(wishes: u8, file: &[u8], rank: u32, version: u64) -> Vec<u8> {
    let mut file = file.to_vec();
    if let Some(room) = file.len().checked_sub(HEADER_BYTES) {
        let seed_length = room.wrapping_sub(word_at(&file, 32)) as u64;
        let fields: [(u8, usize, &[u8]); 4] = [
            (RIGHT_START, 0, b"RMPICKPT\x01\0\0\0"),
            (RIGHT_OWNER, 16, &rank.to_le_bytes()),
            (RIGHT_OWNER, 24, &version.to_le_bytes()),
            (RIGHT_LENGTH, 40, &seed_length.to_le_bytes()),
        ];
        for (_, at, bytes) in fields.into_iter().filter(|field| wishes & field.0 != 0) {
            file[at..at + bytes.len()].copy_from_slice(bytes);
        }
    }
    if wishes & RIGHT_CHECKSUM != 0 {
        file.extend(checksum(&file).to_le_bytes());
    }
    file
}

fn place(folder: &Path, version: u64) -> PathBuf {
    folder.join(format!("version-{version:08}"))
}

fn lay_out(folder: &Path, newest: u64, input: &[u8]) {
    let _ = fs::remove_dir_all(folder);
    fs::create_dir(folder).unwrap();
    for (pair, version) in files(input).chunks(2).zip([newest, newest - 1]) {
        let (wishes, mut place) = (*pair[0].first().unwrap_or(&0), place(folder, version));
        if wishes & IS_PARTIAL != 0 {
            place.set_extension("partial");
        }
        if wishes & IS_NO_FOLDER != 0 {
            fs::write(place, pair[0]).unwrap();
            continue;
        }
        fs::create_dir(&place).unwrap();
        for (file, (name, rank)) in pair.iter().zip([("global", u32::MAX), ("rank-0", 0)]) {
            if let Some((&wishes, file)) = file.split_first() {
                fs::write(place.join(name), mended(wishes, file, rank, version)).unwrap();
            }
        }
    }
}

/// The sections of a file, as the manual gives its format. Panics unless it is sound.
fn sections(path: &Path) -> [Vec<u8>; 2] {
    let file = fs::read(path).unwrap();
    let (sealed, seal) = file.split_last_chunk().unwrap();
    assert_eq!(checksum(sealed), u32::from_le_bytes(*seal));
    let (first, second) = sealed[HEADER_BYTES..].split_at(word_at(sealed, 32));
    assert_eq!(second.len(), word_at(sealed, 40));
    [first.to_vec(), second.to_vec()]
}

fn contents(found: &Checkpoint) -> (u64, [&[u8]; 3]) {
    (found.version, [&found.global, &found.local, &found.seed])
}

fn resume(folder: &Path) {
    thread_local! {
        static TRANSPORT: &'static Transport = Transport::new(Host::default(), &());
    }
    let start = || Participant::alone(TRANSPORT.with(|one| *one), Some(folder.into())).unwrap();
    let mut job = start();
    let found = match job.load() {
        Ok(found) => found,
        Err(error) => return assert_eq!(error.kind, ErrorKind::Checkpoint),
    };
    assert_eq!(contents(&job.load().unwrap()), contents(&found));
    if found.version > 0 {
        let place = place(folder, found.version);
        assert_eq!(sections(&place.join("global"))[0], *found.global);
        if found.local.len() + found.seed.len() > 0 {
            assert_eq!(
                sections(&place.join("rank-0")),
                [&*found.local, &*found.seed]
            );
        }
    }
    // Whatever lies in the folder, a job that could load must be able to go on.
    let state = State {
        global: &[b"global"],
        local: &[b"local"],
        seed: b"seed",
    };
    let version = job.checkpoint(state).unwrap();
    drop(job);
    let expected = (version, [&b"global"[..], b"local", b"seed"]);
    assert_eq!(contents(&start().load().unwrap()), expected);
}

/// # Safety
/// `start` must point to `size` bytes.
#[no_mangle]
pub unsafe extern "C" fn LLVMFuzzerTestOneInput(start: *const u8, size: usize) -> i32 {
    let input = std::slice::from_raw_parts(start, size);
    let (&newest, input) = input.split_first().unwrap_or((&0, &[]));
    let folder = std::env::temp_dir().join("checkpoint");
    lay_out(&folder, 1 + u64::from(newest % 3), input);
    resume(&folder);
    0
}
