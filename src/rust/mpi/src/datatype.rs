//! MPI's predefined datatypes, and the Rust types that may stand for them.

use std::ffi::c_int;

use crate::abi::{Constants, Handle};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Datatype {
    Int,
    Double,
    Char,
    Byte,
    /// `MPI_2INT` and `MPI_DOUBLE_INT`, each a `Ranked`.
    TwoInt,
    DoubleInt,
}

impl Datatype {
    /// Bytes from one element to the next.
    #[inline]
    pub const fn extent(self) -> usize {
        match self {
            Self::Char | Self::Byte => 1,
            Self::Int => 4,
            Self::Double | Self::TwoInt => 8,
            Self::DoubleInt => size_of::<Ranked<f64>>(),
        }
    }

    /// The extent without its padding, which MPI need not allocate after the last element.
    pub(crate) const fn size(self) -> usize {
        match self {
            Self::DoubleInt => size_of::<f64>() + size_of::<c_int>(),
            _ => self.extent(),
        }
    }

    #[inline]
    pub(crate) fn handle(self, constants: &Constants) -> Handle {
        match self {
            Self::Int => constants.int,
            Self::Double => constants.double,
            Self::Char => constants.char,
            Self::Byte => constants.byte,
            Self::TwoInt => constants.int_and_rank,
            Self::DoubleInt => constants.double_and_rank,
        }
    }
}

/// The element of `MPI_MAXLOC` and `MPI_MINLOC`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Ranked<T> {
    pub value: T,
    pub rank: c_int,
}

/// A type whose values travel as their bytes.
///
/// # Safety
/// Any bits must be a value, and the type must be as long as the extent of `CARRIER`.
pub unsafe trait Plain: Copy + 'static {
    const CARRIER: Datatype;
}

macro_rules! plain {
    ($($carrier:ident: $($type:ty),*;)*) => {
        // SAFETY: these are numbers, or pairs of them, of the carrier's extent.
        $($(unsafe impl Plain for $type {
            const CARRIER: Datatype = Datatype::$carrier;
        })*)*
    };
}

plain! {
    Byte: u8, i8;
    Int: i32, u32, f32;
    Double: f64, i64, u64;
    TwoInt: Ranked<i32>;
    DoubleInt: Ranked<f64>;
}
