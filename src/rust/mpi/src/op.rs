//! The operations of reductions: MPI's predefined ones, and those that we define.

use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::ptr::copy_nonoverlapping;

use crate::abi::{Handle, UserFunction};
use crate::{Datatype, Mpi, Plain, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Sum,
    Prod,
    Max,
    Min,
    MaxLoc,
    MinLoc,
    LAnd,
    LOr,
    LXor,
    BAnd,
    BOr,
    BXor,
}

impl Operation {
    /// Whether the result has each value with the lowest rank that has it.
    pub fn is_ranked(self) -> bool {
        matches!(self, Self::MaxLoc | Self::MinLoc)
    }

    pub fn is_logical(self) -> bool {
        matches!(self, Self::LAnd | Self::LOr | Self::LXor)
    }

    pub fn is_bitwise(self) -> bool {
        matches!(self, Self::BAnd | Self::BOr | Self::BXor)
    }
}

/// A commutative operation on one type.
pub trait UserOp {
    type Item: Plain;

    fn combine(new: Self::Item, total: Self::Item) -> Self::Item;
}

/// An operation with the datatype that it works on, since a function must never meet another.
#[derive(Clone, Copy, PartialEq)]
pub struct Op {
    pub(crate) handle: Handle,
    datatype: Datatype,
}

impl Op {
    #[inline]
    pub fn predefined(mpi: &Mpi, which: Operation, datatype: Datatype) -> Self {
        let all = mpi.constants();
        let handles = [
            &all.sum,
            &all.prod,
            &all.max,
            &all.min,
            &all.maxloc,
            &all.minloc,
            &all.land,
            &all.lor,
            &all.lxor,
            &all.band,
            &all.bor,
            &all.bxor,
        ];
        let handle = *handles[which as usize];
        Self { handle, datatype }
    }

    /// It is made on the first call.
    pub fn create<U: UserOp>(mpi: &Mpi) -> Result<Self> {
        let (function, mut ops) = (fold::<U> as UserFunction, mpi.ops.borrow_mut());
        let handle = ops.entry(function as usize).or_insert(Handle::UNSET);
        if *handle == Handle::UNSET {
            // SAFETY: the function is used only with the carrier of its items.
            unsafe { call!(mpi.MPI_Op_create(function, 1, handle)) }?;
        }
        Ok(Self {
            handle: *handle,
            datatype: U::Item::CARRIER,
        })
    }

    pub fn datatype(self) -> Datatype {
        self.datatype
    }
}

unsafe extern "C" fn fold<U: UserOp>(
    new: *mut c_void,
    total: *mut c_void,
    count: *mut c_int,
    _: *mut c_void,
) {
    let size = U::Item::CARRIER.size();
    let read = |place: *const U::Item| {
        let mut item = MaybeUninit::<U::Item>::zeroed();
        copy_nonoverlapping(place.cast::<u8>(), item.as_mut_ptr().cast(), size);
        item.assume_init()
    };
    for index in 0..*count as usize {
        let total = total.cast::<U::Item>().add(index);
        let result = U::combine(read(new.cast::<U::Item>().add(index)), read(total));
        copy_nonoverlapping((&raw const result).cast::<u8>(), total.cast(), size);
    }
}
