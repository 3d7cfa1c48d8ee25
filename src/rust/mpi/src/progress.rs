//! Making sure that a library looks for messages when it is polled.

use crate::abi::RawStatus;
use crate::intel::is_intel;
use crate::Library;

/// Has the library read and write whatever it can, without taking any message.
pub(crate) fn keep_mpi_moving(library: &Library) {
    let (all, mut raw) = (&library.constants, RawStatus::default());
    let (source, tag) = (all.any_source, all.any_tag);
    // SAFETY: MPI has not been finalized.
    let _ = unsafe { call!(library.MPI_Iprobe(source, tag, all.comm_self, &mut 0, &mut raw)) };
}

/// Follows each test that finds its request unfinished. Intel MPI may look at the network in only
/// one of thousands of tests (`I_MPI_SHM_SPIN_RATIO`), which is minutes for a rank that naps between
/// them. Its probes always look.
#[inline]
pub(crate) fn after_unfinished_test(library: &Library) {
    if is_intel(library) {
        keep_mpi_moving(library);
    }
}
