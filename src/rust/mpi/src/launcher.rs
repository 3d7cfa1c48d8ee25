//! Whether a launcher started this process as a rank, read from the environment before MPI starts.

use std::env;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::PathBuf;

use crate::slurm;

/// Children inherit a rank's variables. This one tells them that the rank is taken, and by whom.
const CLAIM: &str = "RMPI_RANK_CLAIM";

/// Prefixes of the variables that tie a process to one rank of one job.
const RANK_VARIABLES: &[&str] = &[
    "PMI_",
    "PMIX_ID",
    "PMIX_NAMESPACE",
    "PMIX_RANK",
    "PMIX_SERVER_",
    "PMIX_DSTORE_",
    "PMIX_GDS_",
    "PMIX_SECURITY_",
    "PMIX_BFROP_",
    "HYDI_",
    "MPI_LOCAL",
    "PRTE_LAUNCHED",
    "OMPI_COMM_WORLD_",
    "OMPI_WORLD_",
    "OMPI_UNIVERSE_",
    "OMPI_PARENT_",
    "OMPI_APP_",
    "OMPI_NUM_",
    "OMPI_FIRST_",
    "OMPI_FILE_",
    "OMPI_MCA_ess",
    "OMPI_MCA_pmix",
    "OMPI_MCA_orte_",
    "OMPI_MCA_num_procs",
    "OMPI_MCA_initial_wdir",
    "SLURM_STEP_",
    "SLURM_STEPID",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LauncherKind {
    OpenMpi,
    /// MPICH's and Intel MPI's `mpiexec`.
    Hydra,
    Slurm,
    Other,
}

#[derive(Debug, Clone)]
pub struct Launcher {
    pub kind: LauncherKind,
    /// How many ranks it says that it started.
    pub size: Option<i32>,
    pub is_spawn: bool,
}

impl LauncherKind {
    pub fn describe(self) -> &'static str {
        match self {
            Self::OpenMpi => "Open MPI's mpiexec",
            Self::Hydra => "MPICH's mpiexec (Hydra)",
            Self::Slurm => "srun",
            Self::Other => "a launcher",
        }
    }
}

impl Launcher {
    pub(crate) fn find() -> Option<Self> {
        (!belongs_to_an_ancestor()).then(Self::from_environment)?
    }

    /// Whether other processes are waiting for this one to start MPI.
    pub fn has_company(&self) -> bool {
        self.is_spawn || self.size != Some(1)
    }

    /// Whether it ends the other ranks as soon as one exits with a status that is not 0.
    pub(crate) fn ends_job_on_failure(&self) -> bool {
        self.kind == LauncherKind::Slurm
            && env::var_os("SLURM_KILL_BAD_EXIT").is_some_and(|value| value == "1")
    }

    fn from_environment() -> Option<Self> {
        let is_set = |name| env::var_os(name).is_some();
        let number = |name| env::var(name).ok()?.parse().ok();
        let (kind, size) = if is_set("OMPI_COMM_WORLD_SIZE") {
            (LauncherKind::OpenMpi, number("OMPI_COMM_WORLD_SIZE"))
        } else if is_set("MPI_LOCALNRANKS") {
            (LauncherKind::Hydra, number("PMI_SIZE"))
        } else if slurm::is_bystander() {
            if !offers_pmi() || slurm::serves_pmi() {
                return None;
            }
            (LauncherKind::Other, number("PMI_SIZE"))
        } else if is_set("SLURM_STEP_NUM_TASKS") {
            let tasks = number("SLURM_STEP_NUM_TASKS");
            if tasks == Some(1) && !offers_pmi() {
                return None;
            }
            (LauncherKind::Slurm, tasks)
        } else if offers_pmi() {
            (LauncherKind::Other, number("PMI_SIZE"))
        } else {
            return None;
        };
        Some(Self {
            kind,
            size,
            is_spawn: is_set("OMPI_PARENT_PORT") || is_set("PMI_SPAWNED"),
        })
    }

    /// The launcher's program, or its daemon on this host, found among our ancestors.
    pub fn program(&self) -> Option<PathBuf> {
        const NAMES: &[&str] = &["orterun", "orted", "prte", "mpirun", "mpiexec", "hydra_"];
        let mut pid = std::os::unix::process::parent_id();
        while pid > 1 {
            let program = std::fs::read_link(format!("/proc/{pid}/exe")).ok()?;
            let name = program.file_name()?.to_string_lossy();
            if NAMES.iter().any(|known| name.starts_with(known)) {
                return Some(program);
            }
            let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
            pid = status
                .lines()
                .find_map(|line| line.strip_prefix("PPid:"))?
                .trim()
                .parse()
                .ok()?;
        }
        None
    }
}

/// Whether there is a server through which ranks find each other. `srun --mpi=none` starts none.
pub(crate) fn offers_pmi() -> bool {
    env::var_os("PMI_RANK").is_some() || env::var_os("PMIX_RANK").is_some()
}

/// Names the rank that the environment describes. A nested job gives another name.
fn rank_identity() -> String {
    let names = [
        "PMIX_NAMESPACE",
        "PMIX_RANK",
        "PMI_RANK",
        "PMI_PORT",
        "PMI_FD",
        "SLURM_STEP_ID",
    ];
    names
        .map(|name| env::var(name).unwrap_or_default())
        .join(",")
}

/// Hydra gives every job the same variables, and only this socket differs.
fn pmi_socket() -> Option<u64> {
    let descriptor = std::fs::metadata(format!("/dev/fd/{}", env::var("PMI_FD").ok()?)).ok()?;
    descriptor.file_type().is_socket().then(|| descriptor.ino())
}

fn belongs_to_an_ancestor() -> bool {
    let claim = env::var(CLAIM).unwrap_or_default();
    let mut fields = claim.splitn(3, ' ');
    let (Some(pid), Some(socket), Some(identity)) = (fields.next(), fields.next(), fields.next())
    else {
        return false;
    };
    pid != std::process::id().to_string()
        && identity == rank_identity()
        && pmi_socket().is_none_or(|own| own.to_string() == socket)
}

/// Marks the environment's rank as this process's.
pub(crate) fn claim_rank() {
    let socket = pmi_socket().unwrap_or(0);
    env::set_var(
        CLAIM,
        format!("{} {socket} {}", std::process::id(), rank_identity()),
    );
}

/// The variables that a child must not inherit if it is to start a job of its own.
pub fn rank_variables() -> Vec<String> {
    let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    names
        .filter(|name| RANK_VARIABLES.iter().any(|prefix| name.starts_with(prefix)))
        .collect()
}

/// Prepares a process that no launcher started to be a job of its own.
pub(crate) fn stand_alone() {
    slurm::prepare_for_spawning();
    let is_bystander = slurm::is_bystander();
    if is_bystander && offers_pmi() {
        // Without the step's other variables, this one would pass for the user's choice.
        env::remove_var("SLURM_MPI_TYPE");
    }
    if is_bystander || belongs_to_an_ancestor() {
        for name in rank_variables() {
            env::remove_var(name);
        }
    }
    // Open MPI would take this process for a rank of srun's, and abort.
    if !offers_pmi() {
        env::remove_var("SLURM_STEP_ID");
    }
    // The master mostly sleeps, so it may have as many workers as cores, and none is pinned.
    for (name, value) in [
        ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
        ("OMPI_MCA_hwloc_base_binding_policy", "none"),
        ("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"),
        ("PRTE_MCA_hwloc_default_binding_policy", "none"),
    ] {
        if env::var_os(name).is_none() {
            env::set_var(name, value);
        }
    }
}
