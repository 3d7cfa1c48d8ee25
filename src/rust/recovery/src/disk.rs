//! Writing and reading a version together. What goes wrong on one rank becomes the error of all.

use std::io;
use std::io::ErrorKind::{QuotaExceeded, StorageFull, Unsupported};

use rmpi_mpi::Bytes;
use rmpi_transport::{Error, ErrorKind, Result};

use crate::fault::Moment;
use crate::folder::{Folder, Version};
use crate::format::{self, Header, Trouble, GLOBAL};
use crate::group::Group;
use crate::origin::{self, Script};
use crate::packing::{self, of_words};
use crate::snapshot::{Checkpoint, State};

type Read<T> = std::result::Result<T, Trouble>;

/// Collective: the worst trouble of any rank. A fatal one is the error.
pub fn damage(group: &Group, own: Option<Trouble>) -> Result<Option<String>> {
    let (severity, text) = match own {
        None => (0, String::new()),
        Some(Trouble::Damaged(text)) => (1, text),
        Some(Trouble::Fatal(text)) => (2, text),
    };
    // The lowest rank wins a tie.
    let worst = group.maxima(&[severity << 32 | u64::from(!(group.rank() as u32))])?[0];
    if worst >> 32 == 0 {
        return Ok(None);
    }
    let rank = !(worst as u32) as usize;
    let text = packing::text(&group.broadcast(&text.into_bytes().into(), rank)?);
    match worst >> 32 {
        1 => Ok(Some(text)),
        _ => Err(Error::checkpoint(text)),
    }
}

fn require_all(group: &Group, outcome: io::Result<()>, task: &str) -> Result<()> {
    let trouble = outcome.err().map(|error| {
        let cause = match error.kind() {
            StorageFull | QuotaExceeded => format!("the disk is full ({error})"),
            _ => error.to_string(),
        };
        Trouble::Fatal(format!("rank {} cannot {task}: {cause}", group.rank()))
    });
    damage(group, trouble).map(drop)
}

/// `header` is that of the global file.
pub fn save(
    group: &Group,
    folder: &Folder,
    header: Header,
    state: State,
    script: Option<&Script>,
    reach: &dyn Fn(Moment),
) -> Result<()> {
    let (rank, version) = (group.rank() as u32, header.version);
    let aside = Version::partial(version);
    let write = || {
        folder.make_place(aside)?;
        if rank == 0 {
            format::write(&folder.file(aside, GLOBAL), header, [state.global, &[]])?;
            origin::write(&folder.place(aside), script)?;
        }
        if header.has_parts {
            let (path, header) = (folder.file(aside, rank), Header { rank, ..header });
            format::write(&path, header, [state.local, &[state.seed]])?;
        }
        reach(Moment::Write);
        Ok(())
    };
    let publish = || {
        let mut others = (1..header.ranks).filter(|_| header.has_parts);
        // Opening a file, unlike asking about it, gets past an NFS client's cache.
        let is_unseen = |&other: &u32| std::fs::File::open(folder.file(aside, other)).is_err();
        if let Some(other) = others.find(is_unseen) {
            return Err(io::Error::other(format!(
                "it does not see rank {other}'s file; all hosts must share the folder"
            )));
        }
        folder.publish(version)
    };
    let path = folder.path.display();
    let task = format!("write version {version} to {path}, where earlier versions are intact");
    let outcome = require_all(group, write(), &task).and_then(|()| {
        let outcome = if rank == 0 { publish() } else { Ok(()) };
        reach(Moment::Rename);
        require_all(group, outcome, &task)
    });
    let is_everyones = |error: &Error| error.kind == ErrorKind::Checkpoint;
    if rank == 0 && outcome.as_ref().is_err_and(is_everyones) {
        folder.discard(aside);
    }
    outcome
}

/// Rank 0's look at the folder: its versions, unless another job has it.
fn survey(
    group: &Group,
    folder: &mut Folder,
    warnings: &mut Vec<String>,
) -> Result<io::Result<Vec<Version>>> {
    Ok(match folder.claim(&group.transport.process)? {
        Ok(true) => folder.versions(),
        Ok(false) => Err(io::Error::other(
            "it is in use by another job. Wait for that job, or choose another folder.",
        )),
        Err(error) if error.kind() == Unsupported => {
            warnings.push(format!(
                "{} cannot be locked, so make sure that no other job uses it: {error}",
                folder.path.display()
            ));
            folder.versions()
        }
        Err(error) => Err(error),
    })
}

/// The latest sound version, and whether any rank has a part of its own in it. Changes nothing.
pub fn load(
    group: &Group,
    folder: &mut Folder,
    warnings: &mut Vec<String>,
) -> Result<(Checkpoint, bool)> {
    let mut words = Vec::new();
    let mut outcome = Ok(());
    if group.rank() == 0 {
        let as_words = |version: Version| [version.number, version.is_whole.into()];
        let found = survey(group, folder, warnings)?;
        outcome = found.map(|versions| words.extend(versions.into_iter().flat_map(as_words)));
    }
    let task = format!("use the checkpoint folder {}", folder.path.display());
    require_all(group, outcome, &task)?;
    let words = packing::words(&group.broadcast(&of_words(&words), 0)?);

    let (mut flaws, mut newest, mut found) = (Vec::new(), 0, (Checkpoint::default(), false));
    for version in words.chunks_exact(2) {
        let (number, is_whole) = (version[0], version[1] == 1);
        if !is_whole {
            flaws.push(format!("version {number} was only partly written"));
            continue;
        }
        newest = newest.max(number);
        match load_version(group, folder, number)? {
            Ok(loaded) => {
                found = loaded;
                break;
            }
            Err(flaw) => flaws.push(format!("version {number} is damaged: {flaw}")),
        }
    }
    let (version, summary) = (found.0.version, flaws.join("; "));
    // Version 0, the start, is the one before version 1 and no other.
    if version == 0 && newest > 1 {
        return Err(Error::checkpoint(format!(
            "no checkpoint can be used: {summary}. Empty the folder to start afresh."
        )));
    }
    if !flaws.is_empty() {
        warnings.push(format!("{summary}. Falling back to version {version}."));
    }
    Ok(found)
}

/// The inner error says how the version is damaged.
fn load_version(
    group: &Group,
    folder: &Folder,
    version: u64,
) -> Result<std::result::Result<(Checkpoint, bool), String>> {
    let file = (group.rank() == 0).then(|| read(folder, GLOBAL, version));
    let file = file.transpose();
    if let Some(flaw) = damage(group, file.as_ref().err().cloned())? {
        return Ok(Err(flaw));
    }
    let (words, global) = match file {
        Ok(Some((header, [global, _]))) => ([header.ranks, header.flags()].map(u64::from), global),
        _ => ([0; 2], Bytes::default()),
    };
    let words = group.maxima(&words)?;
    let header = Header::with_flags(GLOBAL, words[0] as u32, version, words[1] as u32);
    if header.has_local && header.ranks as usize != group.size() {
        let ranks = |count| format!("{count} rank{}", if count == 1 { "" } else { "s" });
        return Err(Error::checkpoint(format!(
            "version {version} in {} has local state and was written by {}, but this job has {}. Run it \
             with -n {}, or choose another folder.",
            folder.path.display(),
            ranks(header.ranks as usize),
            ranks(group.size()),
            header.ranks
        )));
    }
    let own = read_own(folder, header, group.rank());
    if let Some(flaw) = damage(group, own.as_ref().err().cloned())? {
        return Ok(Err(flaw));
    }
    let own = own.expect("a rank's trouble is that of all");
    let checkpoint = Checkpoint::new(version, group.broadcast(&global, 0)?, own);
    Ok(Ok((checkpoint, header.has_parts)))
}

/// The global file, or a rank's, whose sections are its local state and its seed.
pub fn read(folder: &Folder, rank: u32, version: u64) -> Read<(Header, [Bytes; 2])> {
    format::read(&folder.file(Version::whole(version), rank), rank, version)
}

/// What a version has for a rank, going by the header of its global file.
fn read_own(folder: &Folder, global: Header, rank: usize) -> Read<[Bytes; 2]> {
    if !global.has_parts || rank >= global.ranks as usize {
        return Ok(Default::default());
    }
    let (header, sections) = read(folder, rank as u32, global.version)?;
    if (header.ranks, header.flags()) != (global.ranks, global.flags()) {
        let path = folder.file(Version::whole(global.version), header.rank);
        let flaw = format!("{} belongs to another job", path.display());
        return Err(Trouble::Damaged(flaw));
    }
    Ok(sections)
}

/// A version that this job has written, without the other ranks.
pub fn read_again(folder: &Folder, rank: usize, version: u64) -> Result<Checkpoint> {
    let fail = |(Trouble::Damaged(text) | Trouble::Fatal(text))| Error::checkpoint(text);
    let (header, [global, _]) = read(folder, GLOBAL, version).map_err(fail)?;
    let own = read_own(folder, header, rank).map_err(fail)?;
    Ok(Checkpoint::new(version, global, own))
}
