//! Whether a launcher and an MPI library belong together.

use crate::launcher::offers_pmi;
use crate::{Error, Launcher, LauncherKind, Library, Result};

/// Before MPI starts. Open MPI can never join a job of Hydra's, nor MPICH one of Open MPI's unless
/// it was built with PMIx. Either may abort if it tries.
pub fn require_fit(launcher: Option<&Launcher>, library: &Library) -> Result<()> {
    let is_foreign = |launcher: &&Launcher| match launcher.kind {
        _ if !launcher.has_company() => false,
        LauncherKind::Hydra => library.launcher_kind() == LauncherKind::OpenMpi,
        LauncherKind::OpenMpi => library.vendor == "MPICH" && !library.description.contains("pmix"),
        LauncherKind::Slurm => needs_pmi_server(library) && !offers_pmi(),
        LauncherKind::Other => false,
    };
    refuse(launcher.filter(is_foreign), library)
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
        && std::env::var_os("OMPI_MCA_pmix").is_none()
}

fn refuse(misfit: Option<&Launcher>, library: &Library) -> Result<()> {
    let Some(launcher) = misfit else {
        return Ok(());
    };
    let remedy = match (launcher.kind, library.mpiexec()) {
        (LauncherKind::Slurm, _) => {
            "srun --mpi=pmix or --mpi=pmi2 (srun --mpi=list shows what there is)".into()
        }
        (_, Some(path)) => path.display().to_string(),
        (_, None) => "its own mpiexec".into(),
    };
    Err(Error::Library(format!(
        "the launcher and the MPI library do not match: {} started {} ranks, but with {library} \
         each is alone. Launch with {remedy}, or set RMPI_LIBRARY to the launcher's own library.",
        launcher.kind.describe(),
        launcher.size.unwrap_or(1),
    )))
}
