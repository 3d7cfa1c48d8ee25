//! Which programs and libraries were installed together, as one MPI.

use std::path::{Path, PathBuf};

use crate::{file_names, loader, vendor, LauncherKind};

/// The MPI that a program such as `mpiexec` is part of.
pub struct Installation {
    /// Behind its links.
    program: PathBuf,
}

impl Installation {
    pub fn of(program: &Path) -> Option<Self> {
        let program = program.canonicalize().ok().filter(|real| real.is_file())?;
        Some(Self { program })
    }

    fn prefix(&self) -> &Path {
        self.program.ancestors().nth(2).unwrap_or(Path::new("/"))
    }

    /// The system's own packages share one prefix, whichever MPI they belong to.
    pub fn is_systems(&self) -> bool {
        ["/usr", "/"].map(Path::new).contains(&self.prefix())
    }

    fn has_any_program(&self, names: &[&str]) -> bool {
        names
            .iter()
            .any(|name| self.program.with_file_name(name).exists())
    }

    /// From the program's name, or else from its neighbours.
    pub fn kind(&self) -> LauncherKind {
        let name = self
            .program
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        if name.contains("hydra") || name.ends_with(".mpich") {
            LauncherKind::Hydra
        } else if name.contains("rte") || self.has_any_program(&["ompi_info"]) {
            LauncherKind::OpenMpi
        } else if self.has_any_program(&["hydra_pmi_proxy", "mpiexec.hydra"]) {
            LauncherKind::Hydra
        } else {
            LauncherKind::Other
        }
    }

    pub fn vendor(&self) -> Option<&'static str> {
        let is_intels = || self.has_any_program(&["hydra_bstrap_proxy", "impi_info", "mpivars.sh"]);
        let is_mvapichs = || {
            let has_its_library = |library: &PathBuf| library.ends_with("libmpi.so.0");
            self.has_any_program(&["mpirun_rsh", "mpiname"])
                || self.libraries().iter().any(has_its_library)
        };
        match self.kind() {
            LauncherKind::OpenMpi => Some(vendor::OPEN_MPI),
            LauncherKind::Hydra if is_intels() => Some(vendor::INTEL_MPI),
            LauncherKind::Hydra if is_mvapichs() => Some(vendor::MVAPICH),
            LauncherKind::Hydra => Some(vendor::MPICH),
            LauncherKind::Slurm | LauncherKind::Other => None,
        }
    }

    /// Best first.
    pub fn libraries(&self) -> Vec<PathBuf> {
        let family = file_names::of_family(self.kind());
        if !self.is_systems() {
            return libraries_under(self.prefix(), family);
        }
        let folders = loader::system_folders().iter();
        folders
            .flat_map(|folder| file_names::existing(folder, family))
            .collect()
    }

    /// Whether it is known to be another vendor's than the `library` of `vendor`.
    pub fn is_foreign_to(&self, library: &Path, vendor: &str) -> bool {
        let is_inside = |real: PathBuf| real.starts_with(self.prefix()) && !self.is_systems();
        self.vendor().is_some_and(|own| own != vendor)
            && !library.canonicalize().is_ok_and(is_inside)
    }
}

/// The libraries in one folder under `prefix`: those of the `family` of names if there are any.
pub fn libraries_under(prefix: &Path, family: &[&str]) -> Vec<PathBuf> {
    // Intel has several builds in one prefix, and its module chooses one by LD_LIBRARY_PATH.
    const FOLDERS: &[&str] = &[
        "lib",
        "lib64",
        "lib/release",
        "intel64/lib/release",
        "intel64/lib",
    ];
    let mut folders = loader::module_folders();
    folders.retain(|folder| {
        folder
            .parent()
            .is_some_and(|parent| parent.ends_with("lib"))
            && folder
                .canonicalize()
                .is_ok_and(|real| real.starts_with(prefix))
    });
    folders.extend(FOLDERS.iter().map(|folder| prefix.join(folder)));
    let of_family = folders
        .iter()
        .map(|folder| file_names::existing(folder, family));
    let any = folders.iter().map(|folder| file_names::any_in(folder));
    of_family
        .chain(any)
        .find(|found| !found.is_empty())
        .unwrap_or_default()
}

/// Whether a library is part of a whole MPI, rather than a copy that came with an application.
pub fn has_own_programs(library: &Path) -> bool {
    let mut folders = library.ancestors().skip(1).take(2);
    let is_lib = |folder: &&Path| folder.ends_with("lib") || folder.ends_with("lib64");
    let folder = folders.find(is_lib).or(library.parent());
    let bin = folder
        .and_then(Path::parent)
        .map(|prefix| prefix.join("bin"));
    programs_in(Vec::from_iter(bin), &["mpiexec", "mpicc"]).any(|(_, its)| !its.is_systems())
}

/// Every program on `PATH` with one of these names, in the order of its folders.
pub fn on_path<'a>(names: &'a [&str]) -> impl Iterator<Item = (PathBuf, Installation)> + 'a {
    programs_in(loader::folders_in("PATH"), names)
}

fn programs_in<'a>(
    folders: Vec<PathBuf>,
    names: &'a [&str],
) -> impl Iterator<Item = (PathBuf, Installation)> + 'a {
    let programs = folders.into_iter();
    let programs = programs.flat_map(|folder| names.iter().map(move |name| folder.join(name)));
    programs.filter_map(|program| Installation::of(&program).map(|its| (program, its)))
}

/// The `mpiexec` for a library: the nearest of its own vendor, else one that may be a site's
/// wrapper, else one of another vendor that speaks the same protocol.
pub fn mpiexec_for(library: &Path, vendor: &str) -> Option<PathBuf> {
    const NAMES: &[&str] = &[
        "mpiexec.openmpi",
        "mpiexec.mpich",
        "mpiexec",
        "mpiexec.hydra",
    ];
    let library = library.canonicalize().ok()?;
    let nearby = library.ancestors().skip(2).take(2);
    let nearby = programs_in(nearby.map(|prefix| prefix.join("bin")).collect(), NAMES);
    let kind = vendor::launcher_kind(vendor);
    let ranked = nearby.chain(on_path(NAMES)).filter_map(|(program, its)| {
        let rank = match its.kind() {
            LauncherKind::Other if library.starts_with(its.prefix()) && !its.is_systems() => 0,
            LauncherKind::Other => 1,
            other if other != kind => return None,
            _ if its.is_foreign_to(&library, vendor) => 2,
            _ => 0,
        };
        Some((rank, program))
    });
    ranked
        .min_by_key(|(rank, _)| *rank)
        .map(|(_, program)| program)
}
