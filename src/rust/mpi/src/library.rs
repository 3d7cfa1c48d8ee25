//! Loading an MPI library and telling which kind it is. This never starts MPI.

use std::ffi::{c_char, c_int, c_void, CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use libloading::os::unix::{Library as SharedObject, RTLD_GLOBAL, RTLD_LAZY};

use crate::abi::{self, Abi, Constants, Functions, Symbols, UlfmFunctions};
use crate::{locate, signals, Error, Launcher, LauncherKind, Result};

const HOW_TO_INSTALL: &str = "Install one (Debian and Ubuntu: apt install openmpi-bin; Fedora: \
    dnf install openmpi; conda-forge: openmpi; on a cluster: module load openmpi), \
    or set RMPI_LIBRARY to the path of its libmpi.";

/// Vendors with MPICH's ABI, by a word of their version text. The first match names the vendor.
const MPICH_FAMILY: &[(&str, &str)] = &[
    ("Intel", "Intel MPI"),
    ("MVAPICH", "MVAPICH"),
    ("CRAY", "Cray MPICH"),
    ("MPICH", "MPICH"),
];

/// `call!(x.MPI_Function(...))` calls it in `x.library()`, and gives a `Result`. It is unsafe.
macro_rules! call {
    ($owner:ident.$function:ident($($argument:expr),* $(,)?)) => {{
        let library = $owner.library();
        library.checked(stringify!($function), || library.functions.$function($($argument),*))
    }};
}

pub struct Library {
    pub path: PathBuf,
    pub vendor: String,
    /// The vendor's release, such as `4.1.4`.
    pub version: String,
    /// What `MPI_Get_library_version` says.
    pub description: String,
    pub abi: &'static (dyn Abi + Sync),
    pub constants: Constants,
    pub(crate) functions: Functions,
    pub(crate) ulfm: Option<UlfmFunctions>,
}

impl Library {
    pub(crate) fn choose(launcher: Option<&Launcher>) -> Result<Self> {
        #[cfg(feature = "linked")]
        if cfg!(feature = "linked") {
            return Self::describe(&abi::Linked, &abi::Linked::symbol);
        }
        let candidates = match already_loaded() {
            Some(path) => vec![path.into()],
            None => locate::candidates(launcher),
        };
        let mut tried = String::new();
        for candidate in candidates {
            match Self::open(&candidate) {
                Ok(library) => return Ok(library),
                Err(error) => tried += &format!("\n  {}: {error}", candidate.to_string_lossy()),
            }
        }
        Err(Error::Library(format!(
            "no usable MPI library was found. Tried:{tried}\n{HOW_TO_INSTALL}"
        )))
    }

    pub(crate) fn open(name: &OsStr) -> Result<Self> {
        // Globally, because MPI's plug-ins and other packages need its symbols.
        // SAFETY: loading runs the library's initialisers, which is what the user asked for.
        let object = unsafe { SharedObject::open(Some(name), RTLD_LAZY | RTLD_GLOBAL) }.map_err(
            |error| {
                Error::Library(
                    std::error::Error::source(&error)
                        .unwrap_or(&error)
                        .to_string(),
                )
            },
        )?;
        let symbols = |name: &str| symbol(&object, name);
        let library = Self::describe(identify(&symbols)?, &symbols)?;
        // MPI leaves threads and exit handlers behind, so it is never unloaded.
        std::mem::forget(object);
        Ok(library)
    }

    fn describe(abi: &'static (dyn Abi + Sync), symbols: Symbols) -> Result<Self> {
        let functions = Functions::resolve(abi, symbols)?;
        // SAFETY: allowed before MPI starts; the buffer is larger than any library's limit.
        let description =
            read_text(|text, length| unsafe { functions.MPI_Get_library_version(text, length) });
        let (vendor, version) = vendor_and_version(&description);
        let path = file_of(symbols("MPI_Get_library_version")?).unwrap_or_default();
        let is_open_mpi = vendor == "Open MPI" && !abi.has_int_handles();
        Ok(Self {
            ulfm: is_open_mpi.then(UlfmFunctions::of_open_mpi).flatten(),
            path,
            vendor,
            version,
            description,
            abi,
            constants: abi.constants(symbols)?,
            functions,
        })
    }

    /// For `call!`.
    #[inline]
    pub(crate) fn library(&self) -> &Self {
        self
    }

    #[inline]
    pub(crate) fn checked(&self, function: &str, call: impl FnOnce() -> c_int) -> Result<()> {
        match signals::shielded(call) {
            0 => Ok(()),
            code => Err(self.failure(function, code)),
        }
    }

    #[cold]
    fn failure(&self, function: &str, code: c_int) -> Error {
        // SAFETY: the buffer is larger than any library's limit.
        let text = read_text(|text, length| unsafe {
            self.functions.MPI_Error_string(code, text, length)
        });
        Error::Comm(format!("{function} failed: {text}"))
    }

    /// The kind of launcher that this library comes with.
    pub fn launcher_kind(&self) -> LauncherKind {
        if self.vendor == "Open MPI" {
            LauncherKind::OpenMpi
        } else if mpich_vendor(&self.description).is_some() {
            LauncherKind::Hydra
        } else {
            LauncherKind::Other
        }
    }

    pub fn mpiexec(&self) -> Option<PathBuf> {
        locate::mpiexec_of(&self.path, self.launcher_kind())
    }

    /// False for builds that are known to hang or abort in `MPI_Comm_spawn`.
    pub fn can_spawn(&self) -> bool {
        let is_old = self.version.starts_with("3.") || self.version.starts_with("4.0");
        !(self.vendor == "MPICH" && is_old && self.description.contains("ch4:ucx"))
    }
}

impl std::fmt::Display for Library {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let path = self.path.display();
        write!(formatter, "{} {} ({path})", self.vendor, self.version)
    }
}

fn symbol(object: &SharedObject, name: &str) -> Result<*const c_void> {
    // SAFETY: only the address is taken here.
    let found = unsafe { object.get::<*const c_void>(name.as_bytes()) };
    found
        .map(|found| *found)
        .map_err(|_| Error::Library(format!("it lacks the symbol {name}")))
}

/// An MPI that the program or another package has loaded, globally or for itself.
fn already_loaded() -> Option<PathBuf> {
    let by_name = locate::usual_names().into_iter().filter_map(|name| {
        // SAFETY: with RTLD_NOLOAD nothing new is loaded.
        unsafe { SharedObject::open(Some(name), RTLD_LAZY | libc::RTLD_NOLOAD) }.ok()
    });
    let mut objects = std::iter::once(SharedObject::this()).chain(by_name);
    objects.find_map(|object| file_of(symbol(&object, "MPI_Get_library_version").ok()?))
}

fn identify(symbols: Symbols) -> Result<&'static (dyn Abi + Sync)> {
    type AbiVersion = unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int;
    type LibraryVersion = unsafe extern "C" fn(*mut c_char, *mut c_int) -> c_int;
    if let Ok(function) = symbols("MPI_Abi_get_version") {
        let (mut major, mut minor) = (0, 0);
        // SAFETY: the standard gives this signature, and allows the call before MPI starts.
        unsafe {
            std::mem::transmute::<*const c_void, AbiVersion>(function)(&mut major, &mut minor)
        };
        if major > 0 {
            return Ok(&abi::Standard);
        }
    }
    if symbols("ompi_mpi_comm_world").is_ok() {
        return Ok(&abi::OpenMpi);
    }
    let function = symbols("MPI_Get_library_version")?;
    // SAFETY: as above.
    let description = read_text(|text, length| unsafe {
        std::mem::transmute::<*const c_void, LibraryVersion>(function)(text, length)
    });
    match mpich_vendor(&description) {
        Some(_) => Ok(&abi::Mpich),
        None => Err(Error::Library(format!(
            "its ABI is unknown ({}); reinstall Rmpi.rs with --configure-args=--with-linked-mpi",
            description.lines().next().unwrap_or_default()
        ))),
    }
}

fn mpich_vendor(description: &str) -> Option<&'static str> {
    let first_line = description.lines().next()?;
    MPICH_FAMILY
        .iter()
        .find(|(word, _)| first_line.contains(word))
        .map(|(_, vendor)| *vendor)
}

fn vendor_and_version(description: &str) -> (String, String) {
    let first_line = description.lines().next().unwrap_or_default();
    let vendor = match mpich_vendor(description) {
        _ if first_line.contains("Open MPI") => "Open MPI",
        Some(vendor) => vendor,
        None => first_line.split_whitespace().next().unwrap_or("unknown"),
    };
    let words = first_line
        .split([' ', '\t', ','])
        .map(|word| word.trim_start_matches('v'));
    let mut numbers = words.filter(|word| word.starts_with(|c: char| c.is_ascii_digit()));
    (vendor.into(), numbers.next().unwrap_or("unknown").into())
}

/// An `int` result of an MPI function.
pub(crate) fn int_from(call: impl FnOnce(*mut c_int) -> Result<()>) -> Result<i32> {
    let mut value = 0;
    call(&mut value).map(|()| value)
}

/// Text from an MPI function that fills a buffer and gives the length.
pub(crate) fn read_text(fill: impl FnOnce(*mut c_char, *mut c_int) -> c_int) -> String {
    let mut text = vec![0u8; 32768];
    fill(text.as_mut_ptr().cast(), &mut 0);
    CStr::from_bytes_until_nul(&text)
        .unwrap_or_default()
        .to_string_lossy()
        .trim()
        .into()
}

/// The shared object that an address belongs to.
pub(crate) fn file_of(address: *const c_void) -> Option<PathBuf> {
    // SAFETY: `Dl_info` is plain data, and on success its name is a C string owned by the loader.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(address, &mut info) != 0 && !info.dli_fname.is_null())
            .then(|| OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes()).into())
    }
}

#[cfg(test)]
mod tests {
    use super::vendor_and_version;

    #[test]
    fn vendors_and_releases_are_read_from_version_texts() {
        for (text, vendor, version) in [
            (
                "Open MPI v4.1.4, package: Debian OpenMPI, ident: 4.1.4",
                "Open MPI",
                "4.1.4",
            ),
            (
                "MPICH Version:\t4.0.2\nMPICH Release date:\tThu Apr  7",
                "MPICH",
                "4.0.2",
            ),
            (
                "Intel(R) MPI Library 2021.10 for Linux* OS",
                "Intel MPI",
                "2021.10",
            ),
            ("MVAPICH2 Version      :\t2.3.7", "MVAPICH", "2.3.7"),
            (
                "MPI VERSION    : CRAY MPICH version 8.1.25.17 (ANL base 3.4a2)",
                "Cray MPICH",
                "8.1.25.17",
            ),
            ("", "unknown", "unknown"),
        ] {
            assert_eq!(vendor_and_version(text), (vendor.into(), version.into()));
        }
    }
}
