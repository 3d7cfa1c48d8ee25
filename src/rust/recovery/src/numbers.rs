//! Reductions of R's and of C's numbers. One operator of our own serves a type on every ABI.

use rmpi_mpi::{Mpi, Op, Operation, UserOp};
use rmpi_transport::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Number {
    I8,
    U8,
    I32,
    U32,
    I64,
    U64,
    F32,
    F64,
    /// These three have R's missing values.
    RLogical,
    RInteger,
    RDouble,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Combine {
    Max,
    Min,
    Sum,
    Or,
}

const NA: i32 = i32::MIN;

/// What creates the operation that folds elements of one type with an expression.
macro_rules! fold {
    ($type:ty, $merge:expr) => {{
        struct Fold;
        impl UserOp for Fold {
            type Item = $type;

            fn combine(new: $type, total: $type) -> $type {
                let merge: fn($type, $type) -> $type = $merge;
                merge(new, total)
            }
        }
        Some(Op::create::<Fold> as Create)
    }};
}

macro_rules! folds {
    ($combine:expr, $type:ty, $sum:expr, $or:expr) => {
        match $combine {
            Combine::Max => fold!($type, <$type>::max),
            Combine::Min => fold!($type, <$type>::min),
            Combine::Sum => fold!($type, $sum),
            Combine::Or => $or,
        }
    };
    ($combine:expr, $type:ty) => {{
        let or = fold!($type, |a, b| a | b);
        folds!($combine, $type, <$type>::wrapping_add, or)
    }};
}

type Create = fn(&Mpi) -> rmpi_mpi::Result<Op>;

/// How MPI is asked to reduce.
pub(crate) enum Method {
    /// As `mpi.allreduce` does.
    OfR(Operation),
    Own(Create),
}

impl Number {
    pub fn width(self) -> usize {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::I32 | Self::U32 | Self::F32 | Self::RLogical | Self::RInteger => 4,
            Self::I64 | Self::U64 | Self::F64 | Self::RDouble => 8,
        }
    }

    /// Fails unless such numbers can be combined in this way.
    pub(crate) fn method(self, combine: Combine) -> Result<Method> {
        let own = match (self, combine) {
            (Self::I8, _) => folds!(combine, i8),
            (Self::U8, _) => folds!(combine, u8),
            (Self::I32, _) => folds!(combine, i32),
            (Self::U32, _) => folds!(combine, u32),
            (Self::I64, _) => folds!(combine, i64),
            (Self::U64, _) => folds!(combine, u64),
            (Self::F32, _) => folds!(combine, f32, |a, b| a + b, None),
            (Self::F64, _) => folds!(combine, f64, |a, b| a + b, None),
            (_, Combine::Max) => return Ok(Method::OfR(Operation::Max)),
            (_, Combine::Min) => return Ok(Method::OfR(Operation::Min)),
            (_, Combine::Sum) => return Ok(Method::OfR(Operation::Sum)),
            (Self::RLogical, _) => fold!(i32, |a, b| if a > 0 || b > 0 { 1 } else { a | b }),
            (Self::RInteger, _) => fold!(i32, |a, b| if a == NA || b == NA { NA } else { a | b }),
            (Self::RDouble, _) => None,
        };
        own.map(Method::Own)
            .ok_or_else(|| Error::argument("bitwise or needs integers, not floating-point numbers"))
    }
}
