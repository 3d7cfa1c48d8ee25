//! What the files of MPI libraries are called.

use std::path::{Path, PathBuf};

use crate::LauncherKind;

#[cfg(not(target_os = "macos"))]
mod names {
    pub const OPEN_MPI: &[&str] = &["libmpi.so.40"];
    /// The last is MVAPICH 4's.
    pub const MPICH: &[&str] = &["libmpi.so.12", "libmpich.so.12", "libmpi.so.0"];
    pub const CRAY: &[&str] = &["libmpi_cray.so.12", "libmpi_gnu.so.12"];
    pub const OTHER: &[&str] = &["libmpi_abi.so.1", "libmpi.so", "libmpich.so"];
}

#[cfg(target_os = "macos")]
mod names {
    pub const OPEN_MPI: &[&str] = &["libmpi.40.dylib"];
    pub const MPICH: &[&str] = &["libmpi.12.dylib", "libmpich.12.dylib"];
    pub const CRAY: &[&str] = &[];
    pub const OTHER: &[&str] = &["libmpi_abi.1.dylib", "libmpi.dylib"];
}

pub fn usual() -> Vec<&'static str> {
    [names::OPEN_MPI, names::MPICH, names::CRAY, names::OTHER].concat()
}

/// Those that go with a kind of launcher.
pub fn of_family(kind: LauncherKind) -> &'static [&'static str] {
    match kind {
        LauncherKind::OpenMpi => names::OPEN_MPI,
        LauncherKind::Hydra => names::MPICH,
        LauncherKind::Slurm | LauncherKind::Other => &[],
    }
}

/// Cray names its library after the compiler, with or without its release: `libmpi_gnu_123.so.12`.
pub fn is_crays(file: &Path) -> bool {
    const COMPILERS: &[&str] = &["cray", "gnu", "intel", "nvidia", "amd", "aocc"];
    let name = file
        .file_name()
        .and_then(|name| name.to_str())
        .unwrap_or_default();
    let stem = name.strip_suffix(".12").unwrap_or(name).strip_suffix(".so");
    let compiler = stem.and_then(|stem| stem.strip_prefix("libmpi_"));
    compiler.is_some_and(|compiler| {
        COMPILERS.contains(&compiler.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_'))
    })
}

pub fn existing(folder: &Path, names: &[&str]) -> Vec<PathBuf> {
    let paths = names.iter().map(|name| folder.join(name));
    // A link that leads nowhere is a broken installation, which must be reported.
    paths
        .filter(|path| path.symlink_metadata().is_ok())
        .collect()
}

/// The MPI libraries in a folder, best first. A link that leads nowhere is a leftover here.
pub fn any_in(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let files: Vec<_> = entries.map(|entry| entry.path()).collect();
    let mut found: Vec<_> = files
        .iter()
        .filter(|file| is_crays(file))
        .cloned()
        .collect();
    found.sort_by(|a, b| b.cmp(a));
    let others = [names::OPEN_MPI, names::MPICH, names::OTHER].concat();
    found.extend(
        others
            .iter()
            .map(|name| folder.join(name))
            .filter(|file| files.contains(file)),
    );
    found.retain(|file| file.exists());
    found
}
