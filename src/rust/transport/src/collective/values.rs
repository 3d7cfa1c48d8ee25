//! The form in which R's values travel in a reduction.

use rmpi_mpi::{Buffer, Bytes, Datatype, Op, Operation, Ranked};

use super::operation::{aware_of_na, narrow, widen, NA_INT};
use crate::{Comm, Result};

#[derive(Clone, Copy)]
pub(super) struct Values {
    pub op: Op,
    /// What R has. Between R processes, integers travel as doubles.
    own: Datatype,
    is_logical: bool,
    rank: i32,
}

impl Values {
    #[inline]
    pub fn new(comm: &Comm, own: Datatype, operation: Operation) -> Result<Self> {
        let is_logical = operation.is_logical();
        assert!(own == Datatype::Int || !(is_logical || operation.is_bitwise()));
        let op = match (comm.is_all_r(), operation.is_ranked(), own) {
            (true, ..) => aware_of_na(comm.mpi(), operation)?,
            (false, false, _) => Op::predefined(comm.mpi(), operation, own),
            (false, true, Datatype::Int) => Op::predefined(comm.mpi(), operation, Datatype::TwoInt),
            (false, true, _) => Op::predefined(comm.mpi(), operation, Datatype::DoubleInt),
        };
        let rank = comm.rank();
        Ok(Self {
            op,
            own,
            is_logical,
            rank,
        })
    }

    /// Whether they travel as they are.
    pub fn are_plain(self) -> bool {
        self.op.datatype() == self.own
    }

    pub fn pack(self, data: Buffer) -> Result<Bytes> {
        let packed = Bytes::scratch(data.count() * self.op.datatype().extent())?;
        let (place, rank, ints) = (packed.buffer(), self.rank, data.items::<i32>());
        let ranked = |value: f64| Ranked { value, rank };
        let truth = |value: i32| {
            if value == NA_INT {
                value
            } else {
                (value != 0).into()
            }
        };
        match (self.own, self.op.datatype()) {
            (Datatype::Int, Datatype::Double) if self.is_logical => {
                place.fill(ints.map(truth).map(widen))
            }
            (Datatype::Int, Datatype::Double) => place.fill(ints.map(widen)),
            (Datatype::Int, Datatype::DoubleInt) => place.fill(ints.map(widen).map(ranked)),
            (_, Datatype::TwoInt) => place.fill(ints.map(|value| Ranked { value, rank })),
            (_, Datatype::DoubleInt) => place.fill(data.items().map(ranked)),
            _ => place.copy_from(data.contents()),
        }
        Ok(packed)
    }

    /// A ranked result has each value followed by its rank.
    pub fn unpack(self, packed: Buffer, into: Buffer) {
        let pairs = packed.items::<Ranked<f64>>();
        match (self.own, self.op.datatype()) {
            (Datatype::Int, Datatype::Double) => into.fill(packed.items().map(narrow)),
            (Datatype::Int, Datatype::DoubleInt) => {
                into.fill(pairs.flat_map(|pair| [narrow(pair.value), pair.rank]))
            }
            (_, Datatype::DoubleInt) => {
                into.fill(pairs.flat_map(|pair| [pair.value, pair.rank.into()]))
            }
            _ => into.copy_from(packed.contents()),
        }
    }
}
