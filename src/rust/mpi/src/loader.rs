//! What the system's dynamic loader has loaded, and where it looks.

use std::env;
use std::ffi::{c_void, CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub use libloading::os::unix::Library as SharedObject;

use crate::{Error, Result};

const SEARCH_PATH: &str = "LD_LIBRARY_PATH";

pub fn symbol(object: &SharedObject, name: &str) -> Result<*const c_void> {
    // SAFETY: only the address is taken here.
    let found = unsafe { object.get::<*const c_void>(name.as_bytes()) };
    found
        .map(|found| *found)
        .map_err(|_| Error::Library(format!("it lacks the symbol {name}")))
}

/// The shared object that an address belongs to.
pub fn file_of(address: *const c_void) -> Option<PathBuf> {
    // SAFETY: `Dl_info` is plain data, and on success its name is a C string owned by the loader.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(address, &mut info) != 0 && !info.dli_fname.is_null())
            .then(|| OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes()).into())
    }
}

/// The object of this name or path, if the process has it already.
pub fn loaded(name: impl AsRef<OsStr>) -> Option<SharedObject> {
    // SAFETY: with RTLD_NOLOAD nothing new is loaded.
    unsafe { SharedObject::open(Some(name.as_ref()), libc::RTLD_LAZY | libc::RTLD_NOLOAD) }.ok()
}

/// Where the C library is, such as `/usr/lib/x86_64-linux-gnu`.
pub fn system_folder() -> Option<PathBuf> {
    // Any function of the C library will do, if no preloaded tool wraps it.
    let c_library = file_of(libc::ftok as *const c_void)?;
    c_library.parent()?.canonicalize().ok()
}

pub fn is_system_folder(folder: &Path) -> bool {
    folder
        .canonicalize()
        .is_ok_and(|real| Some(real) == system_folder())
}

pub fn is_system_file(file: &Path) -> bool {
    file.parent().is_some_and(is_system_folder)
}

pub fn folders_in(variable: &str) -> Vec<PathBuf> {
    let folders = env::var_os(variable).unwrap_or_default();
    let folders = env::split_paths(&folders);
    folders
        .filter(|folder| !folder.as_os_str().is_empty())
        .collect()
}

/// `LD_LIBRARY_PATH` as a module means it. Debian's R puts the system's folder at its front, where
/// that hides the libraries of a module. The loader looks there last in any case.
pub fn module_folders() -> Vec<PathBuf> {
    let mut folders = folders_in(SEARCH_PATH);
    folders.retain(|folder| !is_system_folder(folder));
    folders
}

/// The `LD_LIBRARY_PATH` that the loader uses: it reads that once, when the process starts.
pub fn folders_at_start() -> Vec<PathBuf> {
    let variables = std::fs::read("/proc/self/environ").unwrap_or_default();
    let mut variables = variables.split(|&byte| byte == 0);
    let value = variables.find_map(|variable| variable.strip_prefix(b"LD_LIBRARY_PATH="));
    env::split_paths(OsStr::from_bytes(value.unwrap_or_default())).collect()
}

/// For the launchers, daemons and other programs that start from this process.
pub fn leave_system_folder_out_for_children() {
    let folders = module_folders();
    if folders != folders_in(SEARCH_PATH) {
        env::set_var(
            SEARCH_PATH,
            env::join_paths(folders).expect("they were joined before"),
        );
    }
}
