//! Memory that the ranks of one host share. It owes nothing to MPI, and so outlives it.

use std::ffi::{c_int, CStr, CString};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::rc::Rc;
use std::time::{SystemTime, UNIX_EPOCH};

use rmpi_mpi::{Buffer, Datatype, Owner, Pin};

use crate::{Error, Result};

/// Shared memory while it is filled. Dropping it removes its name; mappings keep the contents.
pub struct Segment {
    name: Name,
    mapping: Rc<Mapping>,
}

struct Name(CString);

impl Drop for Name {
    fn drop(&mut self) {
        // SAFETY: the name is a C string.
        unsafe { libc::shm_unlink(self.0.as_ptr()) };
    }
}

struct Mapping(*mut [u8]);

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this is a whole mapping, and nothing borrows it any longer.
        unsafe { libc::munmap(self.0.cast(), self.0.len()) };
    }
}

fn failure(action: &str, bytes: usize, cause: io::Error) -> Error {
    Error::comm(format!(
        "cannot {action} {bytes} bytes of shared memory: {cause}. The ranks of a host need one /dev/shm, with room for it."
    ))
}

fn open(name: &CStr, flags: c_int) -> io::Result<OwnedFd> {
    // SAFETY: the name is a C string.
    match unsafe { libc::shm_open(name.as_ptr(), flags, 0o600) } {
        -1 => Err(io::Error::last_os_error()),
        // SAFETY: the descriptor is new.
        file => Ok(unsafe { OwnedFd::from_raw_fd(file) }),
    }
}

fn map(file: &OwnedFd, bytes: usize, sharing: c_int) -> io::Result<*mut [u8]> {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: the kernel chooses a free place.
    match unsafe {
        libc::mmap(
            std::ptr::null_mut(),
            bytes,
            access,
            sharing,
            file.as_raw_fd(),
            0,
        )
    } {
        libc::MAP_FAILED => Err(io::Error::last_os_error()),
        start => Ok(std::ptr::slice_from_raw_parts_mut(start.cast(), bytes)),
    }
}

/// Takes the memory now: a shortage found on first touch would be a bus error.
#[cfg(target_os = "linux")]
fn reserve(file: &OwnedFd, bytes: usize) -> io::Result<()> {
    // SAFETY: the descriptor is open.
    match unsafe { libc::posix_fallocate(file.as_raw_fd(), 0, bytes as libc::off_t) } {
        0 => Ok(()),
        code => Err(io::Error::from_raw_os_error(code)),
    }
}

#[cfg(not(target_os = "linux"))]
fn reserve(file: &OwnedFd, bytes: usize) -> io::Result<()> {
    std::fs::File::from(file.try_clone()?).set_len(bytes as u64)
}

impl Segment {
    /// `bytes` must not be 0.
    pub fn new(bytes: usize) -> Result<Self> {
        let time = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default();
        let name = format!(
            "/Rmpi.rs.{:x}.{:x}",
            std::process::id(),
            time.subsec_nanos()
        );
        let create = || {
            let name = CString::new(name)?;
            let file = open(&name, libc::O_RDWR | libc::O_CREAT | libc::O_EXCL)?;
            let name = Name(name);
            reserve(&file, bytes)?;
            let mapping = Rc::new(Mapping(map(&file, bytes, libc::MAP_SHARED)?));
            Ok(Self { name, mapping })
        };
        create().map_err(|cause| failure("reserve", bytes, cause))
    }

    pub fn name(&self) -> &CStr {
        &self.name.0
    }

    pub fn buffer(&self) -> Buffer<'_> {
        // SAFETY: the mapping is writable, and a pin keeps it.
        unsafe { Buffer::new(self.mapping.0, Datatype::Byte, self) }
    }
}

impl Owner for Segment {
    fn pin(&self) -> Pin {
        self.mapping.clone()
    }
}

/// Maps a segment of `bytes` so that a write copies its page first. The caller unmaps it.
pub fn map_privately(name: &CStr, bytes: usize) -> Result<*mut [u8]> {
    open(name, libc::O_RDONLY)
        .and_then(|file| map(&file, bytes, libc::MAP_PRIVATE | libc::MAP_NORESERVE))
        .map_err(|cause| failure("map", bytes, cause))
}
