//! MPI's fault-tolerance extension (ULFM), with which a communicator outlives some of its ranks.

use crate::abi::UlfmFunctions;
use crate::{Buffer, Communicator, Error, Library, Request, Result};

fn functions(library: &Library) -> Result<&UlfmFunctions> {
    library.ulfm.as_ref().ok_or_else(|| {
        Error::Library(format!(
            "--survive needs an MPI with fault tolerance (ULFM), and {library} has none. Use Open \
             MPI 5 or later, or --checkpoint-dir with --restarts, which works on any MPI."
        ))
    })
}

pub fn require(library: &Library) -> Result<()> {
    functions(library).map(drop)
}

/// Until the deaths so far are acknowledged, a probe of any source fails.
pub fn failure_ack(comm: &Communicator) -> Result<()> {
    let (library, acknowledge) = (comm.library(), functions(comm.library())?.failure_ack);
    // SAFETY: the handle is live or null.
    library.checked("MPIX_Comm_failure_ack", || unsafe {
        acknowledge(comm.handle())
    })
}

/// Makes every call on the communicator fail, on every rank, except the two below.
pub fn revoke(comm: &Communicator) -> Result<()> {
    let (library, revoke) = (comm.library(), functions(comm.library())?.revoke);
    // SAFETY: the handle is live or null.
    library.checked("MPIX_Comm_revoke", || unsafe { revoke(comm.handle()) })
}

/// Collective among the living, who keep their order.
pub fn shrink(comm: &Communicator) -> Result<Communicator> {
    let (library, shrink) = (comm.library(), functions(comm.library())?.shrink);
    Communicator::always_made_by(comm.mpi(), |new| {
        // SAFETY: the handle is live or null, and `new` is a place for another.
        library.checked("MPIX_Comm_shrink", || unsafe { shrink(comm.handle(), new) })
    })
}

/// Replaces one `int` with the bitwise and of all. It fails, on all that live, if a rank has died.
pub fn iagree<'a>(comm: &Communicator, flag: Buffer<'a>) -> Result<Request<'a>> {
    assert_eq!(flag.bytes(), size_of::<std::ffi::c_int>());
    let (library, agree) = (comm.library(), functions(comm.library())?.iagree);
    Request::begin(comm.mpi(), (0, Some(flag.owner())), false, |new| {
        // SAFETY: the request keeps the flag valid.
        library.checked("MPIX_Comm_iagree", || unsafe {
            agree(comm.handle(), flag.start().cast(), new)
        })
    })
}
