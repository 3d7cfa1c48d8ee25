//! Which MPI the user means: the first that the environment points to.

use std::env;
use std::path::{Path, PathBuf};

use crate::installation::{self, Installation};
use crate::{file_names, loader, Launcher, LauncherKind};

/// Variables in which the modules of Cray MPICH and Intel MPI give their prefix.
const PREFIX_VARIABLES: &[&str] = &["CRAY_MPICH_DIR", "I_MPI_ROOT", "MPICH_DIR"];

/// The files of one MPI. If none of them loads, no other MPI takes its place.
pub struct Choice {
    /// Paths, or names for the loader to find. Best first.
    pub libraries: Vec<PathBuf>,
    /// What points to them, for messages.
    pub source: String,
    /// Whether it is merely what the system has, which nobody has asked for.
    pub is_default: bool,
}

impl Choice {
    fn of(libraries: Vec<PathBuf>, source: impl ToString) -> Option<Self> {
        (!libraries.is_empty()).then(|| Self {
            libraries,
            source: source.to_string(),
            is_default: false,
        })
    }

    fn is_crays(&self) -> bool {
        self.source.starts_with("CRAY_") || file_names::is_crays(&self.libraries[0])
    }
}

pub fn choose(launcher: Option<&Launcher>) -> Choice {
    let family = launcher.map_or(&[][..], |launcher| file_names::of_family(launcher.kind));
    let suits_launcher = |choice: &Choice| {
        family.is_empty()
            || family
                .iter()
                .any(|name| choice.libraries[0].ends_with(name))
    };
    // An application's own copy of a library must not displace an MPI that works.
    let is_meant = |choice: &Choice| {
        !family.is_empty()
            || choice.is_crays()
            || installation::has_own_programs(&choice.libraries[0])
    };
    let in_environment = || {
        let mut programs = of_programs_on_path().filter(suits_launcher);
        match programs.next() {
            Some(choice) if !choice.is_default => Some(choice),
            None => of_modules().find(suits_launcher),
            systems => of_modules()
                .filter(suits_launcher)
                .find(is_meant)
                .or(systems),
        }
    };
    let chosen = named_by_user().or_else(|| of_launcher(launcher?));
    chosen.or_else(in_environment).unwrap_or_else(|| {
        let others = file_names::usual()
            .into_iter()
            .filter(|name| !family.contains(name));
        Choice {
            libraries: family
                .iter()
                .copied()
                .chain(others)
                .map(PathBuf::from)
                .collect(),
            source: "the usual names".into(),
            is_default: true,
        }
    })
}

fn named_by_user() -> Option<Choice> {
    let name = PathBuf::from(env::var_os("RMPI_LIBRARY").filter(|name| !name.is_empty())?);
    let is_bare = name.parent() == Some(Path::new(""));
    let mut in_modules = loader::module_folders()
        .into_iter()
        .map(|folder| folder.join(&name));
    let in_module = in_modules.find(|file| is_bare && file.exists());
    Choice::of(vec![in_module.unwrap_or(name)], "RMPI_LIBRARY")
}

fn of_launcher(launcher: &Launcher) -> Option<Choice> {
    let program = launcher.program()?;
    let is_this_one =
        |its: &Installation| [its.kind(), LauncherKind::Other].contains(&launcher.kind);
    let libraries = Installation::of(&program).filter(is_this_one)?.libraries();
    Choice::of(libraries, format!("the launcher {}", program.display()))
}

/// A site's wrapper has no library beside it, and an MPI that is built for Slurm has no `mpiexec`.
fn of_programs_on_path() -> impl Iterator<Item = Choice> {
    installation::on_path(&["mpiexec", "mpicc"]).filter_map(|(program, its)| {
        let choice = Choice::of(its.libraries(), format!("{} on PATH", program.display()))?;
        Some(Choice {
            is_default: its.is_systems(),
            ..choice
        })
    })
}

fn of_modules() -> impl Iterator<Item = Choice> {
    let in_folders = |folders: Vec<PathBuf>, variable: &'static str| {
        let found = folders
            .into_iter()
            .map(|folder| file_names::any_in(&folder));
        found.filter_map(move |libraries| Choice::of(libraries, variable))
    };
    let mut folders = loader::module_folders();
    // An R that was built from source puts these in front of any module's.
    folders.retain(|folder| {
        !["/usr/local/lib", "/usr/local/lib64"]
            .map(Path::new)
            .contains(&&**folder)
    });
    let in_prefixes = PREFIX_VARIABLES.iter().filter_map(|variable| {
        let prefix = Path::new(&env::var_os(variable)?).canonicalize().ok()?;
        // Away from a Cray, MPICH_DIR only tells a build where to look.
        Choice::of(installation::libraries_under(&prefix, &[]), variable)
            .filter(|choice| *variable != "MPICH_DIR" || choice.is_crays())
    });
    let crays = "CRAY_LD_LIBRARY_PATH";
    in_folders(folders, "LD_LIBRARY_PATH")
        .chain(in_prefixes)
        .chain(in_folders(loader::folders_in(crays), crays))
}
