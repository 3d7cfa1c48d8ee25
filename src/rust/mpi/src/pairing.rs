//! Whether a launcher and an MPI library belong together.

use std::env;

use crate::installation::Installation;
use crate::launcher::offers_pmi;
use crate::{vendor, Error, Launcher, LauncherKind, Library, Result};

/// Before MPI starts. Open MPI can never join a job of Hydra's, nor MPICH one of Open MPI's unless
/// it was built with PMIx. Either may abort if it tries.
pub fn require_fit(launcher: Option<&Launcher>, library: &Library) -> Result<()> {
    let is_foreign = |launcher: &&Launcher| match launcher.kind {
        _ if !launcher.has_company() => false,
        LauncherKind::Hydra => library.launcher_kind() == LauncherKind::OpenMpi,
        LauncherKind::OpenMpi => {
            library.vendor == vendor::MPICH && !library.description.contains("pmix")
        }
        LauncherKind::Slurm => needs_pmi_server(library) && !offers_pmi(),
        LauncherKind::Other => false,
    };
    refuse(launcher.filter(is_foreign), library)
}

/// Before MPI starts, since a pair that `require_fit` lets pass may still hang. Rank 0 speaks for
/// all, and a spawning master has spoken for its children.
pub fn warn_of_foreign_launcher(launcher: Option<&Launcher>, library: &Library) {
    let is_first = ["PMI_RANK", "PMIX_RANK"]
        .map(env::var)
        .contains(&Ok("0".into()));
    let Some(launcher) = launcher.filter(|launcher| is_first && !launcher.is_spawn) else {
        return;
    };
    if !matches!(launcher.kind, LauncherKind::OpenMpi | LauncherKind::Hydra) {
        return;
    }
    // In a container, the launcher's own files cannot be seen.
    match launcher
        .program()
        .and_then(|program| Installation::of(&program))
    {
        Some(its) if its.kind() == launcher.kind => warn_if_foreign(&its, library),
        _ if library.launcher_kind() != launcher.kind => warn(launcher.kind.describe(), library),
        _ => {}
    }
}

/// A process that spawns with no launcher starts the library's `mpiexec`.
pub fn warn_of_foreign_spawner(library: &Library) {
    let mpiexec = library
        .mpiexec()
        .and_then(|program| Installation::of(&program));
    if let Some(its) = mpiexec.filter(|its| its.kind() == LauncherKind::Hydra) {
        warn_if_foreign(&its, library);
    }
}

fn warn_if_foreign(launchers: &Installation, library: &Library) {
    let is_foreign = launchers.is_foreign_to(&library.path, &library.vendor);
    if let Some(vendor) = launchers.vendor().filter(|_| is_foreign) {
        warn(&format!("{vendor}'s mpiexec"), library);
    }
}

fn warn(launcher: &str, library: &Library) {
    eprintln!(
        "Rmpi.rs: warning: the launcher is {launcher}, but the library is {library}. If the job \
         fails or hangs, launch with {}, or set RMPI_LIBRARY to the launcher's own library.",
        own_mpiexec(library)
    );
}

fn own_mpiexec(library: &Library) -> String {
    let is_own = |its: Installation| !its.is_foreign_to(&library.path, &library.vendor);
    let own = library
        .mpiexec()
        .filter(|path| Installation::of(path).is_some_and(is_own));
    own.map_or("its own mpiexec".into(), |path| path.display().to_string())
}

/// After MPI has started, with a world of `size`.
pub fn require_others(launcher: Option<&Launcher>, library: &Library, size: i32) -> Result<()> {
    refuse(
        launcher.filter(|launcher| launcher.size > Some(1) && size == 1),
        library,
    )
}

/// Open MPI does, unless it has the component `s1`, which talks to srun through Slurm's own library.
fn needs_pmi_server(library: &Library) -> bool {
    let component = library.path.with_file_name("openmpi/mca_pmix_s1.so");
    library.launcher_kind() == LauncherKind::OpenMpi
        && !component.exists()
        && env::var_os("OMPI_MCA_pmix").is_none()
}

fn refuse(misfit: Option<&Launcher>, library: &Library) -> Result<()> {
    let Some(launcher) = misfit else {
        return Ok(());
    };
    let remedy = match launcher.kind {
        LauncherKind::Slurm => {
            "srun --mpi=pmix or --mpi=pmi2 (srun --mpi=list shows what there is)".into()
        }
        _ => own_mpiexec(library),
    };
    Err(Error::Library(format!(
        "the launcher and the MPI library do not match: {} started {} ranks, but with {library} \
         each is alone. Launch with {remedy}, or set RMPI_LIBRARY to the launcher's own library.",
        launcher.kind.describe(),
        launcher.size.unwrap_or(1),
    )))
}
