//! Where to look for an MPI library, and which `mpiexec` belongs to one.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::launcher::{Launcher, LauncherKind};

#[cfg(not(target_os = "macos"))]
mod names {
    pub const OPEN_MPI: &[&str] = &["libmpi.so.40"];
    pub const MPICH: &[&str] = &["libmpi.so.12", "libmpich.so.12"];
    pub const OTHER: &[&str] = &["libmpi_abi.so.1", "libmpi.so"];
}

#[cfg(target_os = "macos")]
mod names {
    pub const OPEN_MPI: &[&str] = &["libmpi.40.dylib"];
    pub const MPICH: &[&str] = &["libmpi.12.dylib", "libmpich.12.dylib"];
    pub const OTHER: &[&str] = &["libmpi_abi.1.dylib", "libmpi.dylib"];
}

pub fn usual_names() -> Vec<&'static str> {
    [names::OPEN_MPI, names::MPICH, names::OTHER].concat()
}

/// Libraries to try, best first.
pub fn candidates(launcher: Option<&Launcher>) -> Vec<OsString> {
    if let Some(chosen) = env::var_os("RMPI_LIBRARY").filter(|name| !name.is_empty()) {
        return vec![chosen];
    }
    let mut found = Vec::new();
    let on_path = on_path("mpiexec");
    if let Some(launcher) = launcher {
        let programs = launcher.program().into_iter().chain(on_path.clone());
        for program in programs.filter(|program| kind_of(program) == launcher.kind) {
            found.extend(libraries_of(&program));
        }
        found.extend(family_names(launcher.kind).iter().map(OsString::from));
    }
    found.extend(on_path.iter().flat_map(|program| libraries_of(program)));
    found.extend(usual_names().into_iter().map(OsString::from));
    let mut seen = std::collections::HashSet::new();
    found.retain(|candidate| seen.insert(candidate.clone()));
    found
}

fn family_names(kind: LauncherKind) -> &'static [&'static str] {
    match kind {
        LauncherKind::OpenMpi => names::OPEN_MPI,
        LauncherKind::Hydra => names::MPICH,
        LauncherKind::Slurm | LauncherKind::Other => &[],
    }
}

/// Whose launcher a program is, from the name behind its links or from its neighbours.
fn kind_of(program: &Path) -> LauncherKind {
    let real = program.canonicalize().unwrap_or_else(|_| program.into());
    let name = real.file_name().unwrap_or_default().to_string_lossy();
    if name.contains("hydra") || name.ends_with(".mpich") {
        LauncherKind::Hydra
    } else if name.contains("rte") || real.with_file_name("ompi_info").exists() {
        LauncherKind::OpenMpi
    } else if real.with_file_name("hydra_pmi_proxy").exists() {
        LauncherKind::Hydra
    } else {
        LauncherKind::Other
    }
}

/// The libraries installed with a launcher: in its prefix, or by name where MPIs share a prefix.
fn libraries_of(program: &Path) -> Vec<OsString> {
    let real = program.canonicalize().unwrap_or_else(|_| program.into());
    let family = family_names(kind_of(&real));
    let names = if family.is_empty() {
        usual_names()
    } else {
        family.to_vec()
    };
    let prefix = real.ancestors().nth(2).unwrap_or(Path::new("/"));
    let in_prefix = ["lib", "lib64", "lib/release"]
        .iter()
        .flat_map(|folder| names.iter().map(move |name| prefix.join(folder).join(name)))
        .filter(|path| path.exists());
    in_prefix
        .map(OsString::from)
        .chain(family.iter().map(OsString::from))
        .collect()
}

/// The `mpiexec` that belongs to a library: the nearest one of its kind.
pub fn mpiexec_of(library: &Path, kind: LauncherKind) -> Option<PathBuf> {
    let library = library.canonicalize().ok()?;
    let names = ["mpiexec.openmpi", "mpiexec.mpich", "mpiexec"];
    let nearby = library.ancestors().skip(2).take(2);
    let nearby = nearby.flat_map(|prefix| names.map(|name| prefix.join("bin").join(name)));
    nearby
        .chain(names.into_iter().filter_map(on_path))
        .find(|program| {
            program.is_file() && [kind, LauncherKind::Other].contains(&kind_of(program))
        })
}

fn on_path(name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?)
        .map(|folder| folder.join(name))
        .find(|path| path.is_file())
}
