//! The functions of MPI's fault-tolerance extension, which only some libraries have.

use std::ffi::{c_int, c_void, CStr};

use super::Handle;

/// Signatures for Open MPI, whose handles are pointers. MPICH has the names, but does not survive.
pub struct UlfmFunctions {
    pub revoke: unsafe extern "C" fn(Handle) -> c_int,
    pub failure_ack: unsafe extern "C" fn(Handle) -> c_int,
    pub shrink: unsafe extern "C" fn(Handle, *mut Handle) -> c_int,
    pub iagree: unsafe extern "C" fn(Handle, *mut c_int, *mut Handle) -> c_int,
}

/// # Safety
/// `F` must be the type of the function.
unsafe fn find<F>(name: &CStr) -> Option<F> {
    let address: *mut c_void = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
    (!address.is_null()).then(|| std::mem::transmute_copy(&address))
}

impl UlfmFunctions {
    pub fn of_open_mpi() -> Option<Self> {
        // SAFETY: the fields have the signatures of Open MPI's header.
        unsafe {
            Some(Self {
                revoke: find(c"MPIX_Comm_revoke")?,
                failure_ack: find(c"MPIX_Comm_failure_ack")?,
                shrink: find(c"MPIX_Comm_shrink")?,
                iagree: find(c"MPIX_Comm_iagree")?,
            })
        }
    }
}
