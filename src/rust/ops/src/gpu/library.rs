//! Loads NVIDIA's two libraries on first use, and makes every call to them fallible.
//!
//! cudarc panics at a missing library or symbol, so each is looked for here before cudarc needs it.

use std::ffi::CStr;
use std::path::PathBuf;
use std::sync::OnceLock;

use cudarc::cublas::sys::{self as blas, cublasStatus_t};
use cudarc::driver::sys::{self as cuda, CUresult};

use crate::{Error, ErrorKind, Result};

#[derive(Clone, Copy)]
pub enum Library {
    Driver,
    Blas,
}

impl Library {
    fn load(self) -> Result<&'static libloading::Library> {
        static LOADED: [OnceLock<Result<libloading::Library>>; 2] = [const { OnceLock::new() }; 2];
        let loaded = LOADED[self as usize].get_or_init(|| match self {
            Self::Driver => open(cuda::is_culib_present, &["libcuda.so.1".into()]).map_err(|cause| {
                Error::device(format!(r#"cannot load the NVIDIA driver ({cause}); without a GPU, use device "cpu" or "auto""#))
            }),
            Self::Blas => open(blas::is_culib_present, &blas_files()).map_err(|cause| {
                Error::device(format!(
                    "cannot load cuBLAS 12 or 13 ({cause}); put its folder on LD_LIBRARY_PATH, or set CUDA_HOME"
                ))
            }),
        });
        loaded.as_ref().map_err(Error::clone)?;
        // SAFETY: a library under one of cudarc's names is loaded, so cudarc finds one.
        Ok(unsafe {
            match self {
                Self::Driver => cuda::culib(),
                Self::Blas => blas::culib(),
            }
        })
    }

    /// # Safety
    /// `F` is the type of the function.
    pub unsafe fn function<F: Copy>(self, name: &str) -> Result<F> {
        // SAFETY: the caller vouches for the type, and the library is never unloaded.
        let found = unsafe { self.load()?.get::<F>(name.as_bytes()) };
        found.map(|function| *function).map_err(|_| {
            let library = match self {
                Self::Driver => "the NVIDIA driver",
                Self::Blas => "cuBLAS",
            };
            Error::device(format!(
                "{library} lacks the symbol {name}; it must be from CUDA 12 or 13"
            ))
        })
    }

    pub fn require(self, name: &str) -> Result<()> {
        // SAFETY: the function is not called.
        unsafe { self.function::<unsafe extern "C" fn()>(name) }.map(drop)
    }
}

/// Once one of these is loaded by its path, the loader also answers to its name.
fn blas_files() -> Vec<PathBuf> {
    let named = ["CUDA_HOME", "CUDA_PATH"].map(std::env::var_os);
    let named = named.into_iter().flatten().filter(|root| !root.is_empty());
    let roots = named.map(PathBuf::from).chain(["/usr/local/cuda".into()]);
    let folders = roots.flat_map(|root| [root.join("lib64"), root.join("lib")]);
    let folders = [PathBuf::new()].into_iter().chain(folders);
    let files = |folder: PathBuf| [13, 12].map(|n| folder.join(format!("libcublas.so.{n}")));
    folders.flat_map(files).collect()
}

/// The first of `files` that loads, or else the most telling reason why none did.
fn open(
    cudarc_finds: unsafe fn() -> bool,
    files: &[PathBuf],
) -> std::result::Result<libloading::Library, String> {
    let mut reason = None;
    for file in files {
        // SAFETY: NVIDIA's libraries may be loaded at any time.
        match unsafe { libloading::Library::new(file).map(|library| (library, cudarc_finds())) } {
            Ok((library, true)) => return Ok(library),
            Ok(_) => reason = Some(format!("{} calls itself by another name", file.display())),
            Err(error) => {
                let text = std::error::Error::source(&error)
                    .map_or(error.to_string(), ToString::to_string);
                let absent = text.starts_with(&format!("{}: cannot open", file.display()));
                if !absent || reason.is_none() {
                    reason = Some(text);
                }
            }
        }
    }
    Err(reason.unwrap_or_default())
}

pub fn check_driver(function: &str, status: CUresult) -> Result<()> {
    use CUresult::*;
    let kind = match status {
        CUDA_SUCCESS => return Ok(()),
        CUDA_ERROR_OUT_OF_MEMORY => ErrorKind::OutOfMemory,
        _ => ErrorKind::Device,
    };
    let remedy = match status {
        CUDA_ERROR_NO_DEVICE => "; no GPU is visible, see CUDA_VISIBLE_DEVICES",
        CUDA_ERROR_STUB_LIBRARY => "; take the CUDA toolkit's stubs folder off LD_LIBRARY_PATH",
        CUDA_ERROR_NOT_INITIALIZED => "; a forked process cannot use its parent's GPU",
        _ => "",
    };
    let mut name = std::ptr::null();
    // SAFETY: the symbol is there, and it gives a static string or leaves a null pointer.
    let name = unsafe {
        if Library::Driver.require("cuGetErrorName").is_ok() {
            cuda::cuGetErrorName(status, &mut name);
        }
        (!name.is_null()).then(|| CStr::from_ptr(name))
    };
    let name = name.unwrap_or(c"an unknown status").to_string_lossy();
    let message = format!("{function} failed with {name} ({}){remedy}", status as u32);
    Err(Error::new(kind, message))
}

pub fn check_blas(function: &str, status: cublasStatus_t) -> Result<()> {
    use cublasStatus_t::*;
    let (kind, cause) = match status {
        CUBLAS_STATUS_SUCCESS => return Ok(()),
        CUBLAS_STATUS_ALLOC_FAILED => (ErrorKind::OutOfMemory, "; the GPU is out of memory"),
        CUBLAS_STATUS_ARCH_MISMATCH | CUBLAS_STATUS_NOT_SUPPORTED => (
            ErrorKind::Device,
            "; this GPU may be too old for the type, or for this cuBLAS",
        ),
        _ => (ErrorKind::Device, ""),
    };
    let message = format!("{function} failed with {status:?}{cause}");
    Err(Error::new(kind, message))
}

macro_rules! checked_call {
    ($library:ident, $module:ident, $check:ident, $function:ident($($argument:expr),*)) => {{
        use $crate::gpu::library::{$check, Library};
        static PRESENT: std::sync::OnceLock<$crate::Result<()>> = std::sync::OnceLock::new();
        match PRESENT.get_or_init(|| Library::$library.require(stringify!($function))) {
            Ok(()) => $check(stringify!($function), cudarc::$module::sys::$function($($argument),*)),
            Err(error) => Err(error.clone()),
        }
    }};
}

/// Calls the driver, as in `driver!(cuInit(0))`, and gives a `Result<()>`. Needs `unsafe`.
macro_rules! driver {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::gpu::library::checked_call!(Driver, driver, check_driver, $function($($argument),*))
    };
}

/// Calls cuBLAS likewise. `cublas!(T: cublasDx | cublasSx(...))` picks by whether `T` is double.
macro_rules! cublas {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::gpu::library::checked_call!(Blas, cublas, check_blas, $function($($argument),*))
    };
    ($real:ty: $double:ident | $float:ident $arguments:tt) => {
        match <$real>::TYPE {
            $crate::Type::Double => cublas!($double $arguments),
            _ => cublas!($float $arguments),
        }
    };
}

pub(crate) use {checked_call, cublas, driver};
