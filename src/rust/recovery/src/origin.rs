//! The note in a version's folder of when and by which script it was written.
//!
//! It only informs: a version whose note is missing or damaged is as sound as any other.

use std::io;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use crate::folder::{Folder, Version};
use crate::format::{contents, GLOBAL};

const NOTE: &str = "origin";

/// The host's sums of the script that is running.
#[derive(Clone, Debug)]
pub struct Script {
    pub code: String,
    pub arguments: String,
}

pub fn write(place: &Path, script: Option<&Script>) -> io::Result<()> {
    let mut note = format!("Written: {}\n", seconds(SystemTime::now()));
    if let Some(Script { code, arguments }) = script {
        note += &format!("Script: {code}\nArguments: {arguments}\n");
    }
    std::fs::write(place.join(NOTE), note)
}

/// What a job that resumes from this version is told.
pub fn describe(folder: &Folder, number: u64, script: Option<&Script>) -> String {
    let version = Version::whole(number);
    let note = contents(&folder.place(version).join(NOTE)).unwrap_or_default();
    let note = String::from_utf8_lossy(&note);
    let field = |name: &str| {
        let mut lines = note.split_inclusive('\n');
        lines.find_map(|line| line.strip_prefix(name)?.strip_suffix('\n'))
    };
    let written = field("Written: ").and_then(|seconds| local_time(seconds.parse().ok()?));
    let modified = || {
        let time = folder.file(version, GLOBAL).metadata().ok()?.modified();
        local_time(seconds(time.ok()?))
    };
    let time = match written {
        Some(time) => format!("written {time}"),
        None => modified().map_or("of unknown age".into(), |time| format!("dated {time}")),
    };
    let remedy = "since then; empty the folder to start afresh";
    let verdict = match (field("Script: ").zip(field("Arguments: ")), script) {
        (None, _) => "It does not record which script wrote it".into(),
        (_, None) => {
            "This process runs no script file to compare with the one that wrote it".into()
        }
        (Some((code, _)), Some(own)) if code != own.code => {
            format!("The script has CHANGED {remedy}")
        }
        (Some((_, arguments)), Some(own)) if arguments != own.arguments => {
            format!("The script is the same, but its arguments have CHANGED {remedy}")
        }
        _ => "The script is the same".into(),
    };
    let path = folder.path.display();
    format!("resuming from version {number} in {path}, {time}. {verdict}.")
}

fn seconds(time: SystemTime) -> libc::time_t {
    time.duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_secs() as _
}

fn local_time(seconds: libc::time_t) -> Option<String> {
    let (mut text, format) = ([0u8; 64], c"%Y-%m-%d %H:%M:%S %Z");
    // SAFETY: all zeros is a valid `tm`, and `strftime` is told the size of `text`.
    let length = unsafe {
        let mut parts = std::mem::zeroed();
        let parts = libc::localtime_r(&seconds, &mut parts).as_ref()?;
        libc::strftime(text.as_mut_ptr().cast(), text.len(), format.as_ptr(), parts)
    };
    Some(String::from_utf8_lossy(&text[..length]).into())
}
