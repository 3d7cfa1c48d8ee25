//! What is known of a message.

use crate::abi::RawStatus;
use crate::{Library, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Status {
    pub source: i32,
    pub tag: i32,
    pub bytes: usize,
    pub is_cancelled: bool,
}

impl Status {
    /// The status of no message at all.
    pub fn empty(library: &Library) -> Self {
        Self {
            source: library.constants.any_source,
            tag: library.constants.any_tag,
            bytes: 0,
            is_cancelled: false,
        }
    }

    #[inline]
    pub(crate) fn of_message(library: &Library, raw: &RawStatus) -> Result<Self> {
        let (constants, mut bytes) = (&library.constants, 0);
        // SAFETY: MPI filled `raw`.
        unsafe { call!(library.MPI_Get_elements_x(raw, constants.byte, &mut bytes)) }?;
        Ok(Self {
            source: raw.0[constants.status_source as usize],
            tag: raw.0[constants.status_tag as usize],
            bytes: bytes as usize,
            is_cancelled: false,
        })
    }
}
