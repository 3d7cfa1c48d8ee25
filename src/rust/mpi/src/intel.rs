//! What Intel MPI needs of us that other libraries do not.

use std::env;

use crate::{vendor, Library};

#[inline]
pub(crate) fn is_intel(library: &Library) -> bool {
    library.vendor == vendor::INTEL_MPI
}

/// Its launcher pins each process to a share of the cores, unless a variable says otherwise. The
/// one that it starts for a spawn inherits our environment.
pub(crate) fn leave_children_unpinned(library: &Library) {
    let is_chosen =
        env::vars_os().any(|(name, _)| name.as_encoded_bytes().starts_with(b"I_MPI_PIN"));
    if is_intel(library) && !is_chosen {
        env::set_var("I_MPI_PIN", "off");
    }
}
