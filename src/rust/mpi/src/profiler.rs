//! A tool that wraps MPI's functions and calls their `PMPI_` twins, as `LD_PRELOAD` brings one in.

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use elf::{endian::NativeEndian, ElfStream};

use crate::loader::{self, file_of, library_file, symbol, SharedObject};
use crate::locate::Choice;
use crate::{Error, Result};

pub struct Profiler {
    pub path: PathBuf,
    /// It would miss a start by `MPI_Init_thread`.
    pub(crate) wraps_only_plain_init: bool,
    /// The MPI library that it is linked against.
    linked_to: Option<PathBuf>,
}

/// A profiler's function that takes the place of the `library`'s. A serial stub of MPI, such as
/// MUMPS has, defines the same names, but is no profiler.
pub(crate) fn wrapper(name: &str, library: &SharedObject) -> Option<*const c_void> {
    let address = symbol(&SharedObject::this(), name).ok()?;
    let is_replaced = name.starts_with("MPI_") && address != symbol(library, name).ok()?;
    let file = is_replaced.then(|| file_of(address))??;
    (loader::is_preloaded(&file) || refers_to_twins(&file)?).then_some(address)
}

fn refers_to_twins(file: &Path) -> Option<bool> {
    let mut elf = ElfStream::<NativeEndian, _>::open_stream(File::open(file).ok()?).ok()?;
    let (symbols, strings) = elf.dynamic_symbol_table().ok()??;
    let undefined = symbols.iter().filter(|symbol| symbol.is_undefined());
    let mut names = undefined.filter_map(|symbol| strings.get_raw(symbol.st_name as usize).ok());
    Some(names.any(|name| name.starts_with(b"PMPI_")))
}

impl Profiler {
    /// The tool that has this wrapper around a function of the `library`.
    pub(crate) fn with(one_wrapper: *const c_void, library: &SharedObject) -> Option<Self> {
        let path = file_of(one_wrapper)?;
        let wraps = |name| wrapper(name, library).is_some();
        // A handle finds the symbols of an object's dependencies too.
        let linked_to =
            loader::loaded(&path).and_then(|tool| library_file(&|name| symbol(&tool, name)));
        Some(Self {
            wraps_only_plain_init: wraps("MPI_Init") && !wraps("MPI_Init_thread"),
            linked_to,
            path,
        })
    }

    /// A tool that is linked against one MPI brings it along, and no other can be used.
    pub(crate) fn require_fit(&self, choice: &Choice) -> Result<()> {
        let is_loaded = |library| loader::loaded(library).is_some();
        let is_met = choice.is_default || choice.libraries.iter().any(is_loaded);
        let Some(brought) = self.linked_to.as_ref().filter(|_| !is_met) else {
            return Ok(());
        };
        let chosen = &choice.libraries[0];
        let may_be_hidden =
            loader::is_system_file(brought) && brought.file_name() == chosen.file_name();
        let first_cure = match may_be_hidden {
            true => " If it was built for that one, R's start has hidden it: `export R_LD_LIBRARY_PATH=$(R RHOME)/lib` prevents this.",
            false => "",
        };
        Err(Error::Library(format!(
            "the profiler {} has loaded {}, but {} means {}.{first_cure} Build a profiler with \
             the mpicc of the MPI that it is to run on.",
            self.path.display(),
            brought.display(),
            choice.source,
            chosen.display(),
        )))
    }

    /// Nothing tells which `mpi.h` a tool was compiled with unless it is linked. With the wrong one
    /// it cuts handles short and crashes, so a crash is given a line that names it.
    pub(crate) fn explain_crashes(&self, library: &str) {
        static LINE_AND_HANDLER: OnceLock<(String, libc::sigaction)> = OnceLock::new();
        extern "C" fn explain(signal: c_int) {
            let Some((line, earlier)) = LINE_AND_HANDLER.get() else {
                return;
            };
            // SAFETY: a handler may make both calls. The fault recurs, for the earlier handler.
            unsafe {
                libc::write(2, line.as_ptr().cast(), line.len());
                libc::sigaction(signal, earlier, std::ptr::null_mut());
            }
        }
        if self.linked_to.is_some() {
            return;
        }
        let line = format!(
            "Rmpi.rs: this process has crashed with the profiler {} loaded. That happens if it was \
             built for another MPI than {library}.\n",
            self.path.display()
        );
        // SAFETY: `sigaction` is plain data, and the handler stays loaded.
        LINE_AND_HANDLER.get_or_init(|| unsafe {
            let [mut own, mut earlier]: [libc::sigaction; 2] = std::mem::zeroed();
            own.sa_sigaction = explain as extern "C" fn(c_int) as usize;
            own.sa_flags = libc::SA_ONSTACK;
            libc::sigaction(libc::SIGSEGV, &own, &mut earlier);
            (line, earlier)
        });
    }
}
