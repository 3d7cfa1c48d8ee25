//! What is in the folders of a search path. A cluster keeps its modules on a file server that every
//! rank asks at once, so each folder is read one time, rather than asked for each name.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

#[derive(Default)]
pub struct Listings {
    /// Each folder behind its links, if it exists.
    real: HashMap<PathBuf, Option<PathBuf>>,
    /// By the real folder. `None` for one that may be entered but not read.
    names: HashMap<PathBuf, Option<HashSet<OsString>>>,
}

impl Listings {
    /// The path of `name` in the real `folder`, unless it is known not to be there.
    pub fn file_in(&mut self, folder: &Path, name: &OsStr) -> Option<PathBuf> {
        let real = self.real.entry(folder.into());
        let real = real
            .or_insert_with(|| folder.canonicalize().ok())
            .as_ref()?;
        let names = self.names.entry(real.clone()).or_insert_with(|| {
            let entries = real.read_dir().ok()?.flatten();
            Some(entries.map(|entry| entry.file_name()).collect())
        });
        let may_be_there = names.as_ref().is_none_or(|names| names.contains(name));
        may_be_there.then(|| real.join(name))
    }
}
