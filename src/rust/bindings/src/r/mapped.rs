//! R vectors whose elements lie in mapped memory. `mapped.c` has their ALTREP classes.

use std::ffi::{c_uint, c_void};
use std::path::Path;

use super::{catch_jump, Kind, Sexp};
use crate::error::Result;

extern "C" {
    fn rmpi_mapped_vector(
        kind: c_uint,
        length: isize,
        start: *mut c_void,
        bytes: usize,
        attributes: Sexp,
    ) -> Sexp;
}

/// A vector over the segment `name`, with the attributes in a named list. R's collector unmaps it.
pub fn vector(name: &Path, kind: Kind, length: usize, attributes: Sexp) -> Result<Sexp> {
    let bytes = length * kind.width().expect("a vector of plain bytes");
    let memory = rmpi_transport::map_privately(name, bytes)?;
    // SAFETY: the mapping has `length` elements of the kind, and is handed over.
    catch_jump(|| unsafe {
        rmpi_mapped_vector(kind.0, length as isize, memory.cast(), bytes, attributes)
    })
}
