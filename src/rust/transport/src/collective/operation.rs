//! What a reduction computes. Between R processes it honours `NA` and never wraps around.

use std::marker::PhantomData;

use rmpi_mpi::{Datatype, Mpi, Op, Operation, Plain, Ranked, Result, UserOp};

pub(super) const NA_INT: i32 = i32::MIN;
/// R marks a missing double by this low word of a NaN.
const NA_PAYLOAD: u32 = 1954;
const NA_DOUBLE: f64 = f64::from_bits(0x7ff8_0000_0000_0000 | NA_PAYLOAD as u64);

/// The operation on doubles, or on doubles with ranks.
#[inline]
pub(super) fn aware_of_na(mpi: &Mpi, operation: Operation) -> Result<Op> {
    match operation {
        Operation::Sum | Operation::Prod => Ok(Op::predefined(mpi, operation, Datatype::Double)),
        Operation::Max => Op::create::<Extreme<f64, true>>(mpi),
        Operation::Min => Op::create::<Extreme<f64, false>>(mpi),
        Operation::MaxLoc => Op::create::<Extreme<Ranked<f64>, true>>(mpi),
        Operation::MinLoc => Op::create::<Extreme<Ranked<f64>, false>>(mpi),
        Operation::LAnd => Op::create::<Logic<'&', true>>(mpi),
        Operation::LOr => Op::create::<Logic<'|', true>>(mpi),
        Operation::BAnd => Op::create::<Logic<'&', false>>(mpi),
        Operation::BOr => Op::create::<Logic<'|', false>>(mpi),
        Operation::LXor | Operation::BXor => Op::create::<Logic<'^', false>>(mpi),
    }
}

/// With the rules of R's `&`, `|`, `xor` and `bitwAnd` for `NA`. Truth values are 0 and 1.
struct Logic<const OPERATOR: char, const ON_TRUTHS: bool>;

impl<const OPERATOR: char, const ON_TRUTHS: bool> UserOp for Logic<OPERATOR, ON_TRUTHS> {
    type Item = f64;

    fn combine(a: f64, b: f64) -> f64 {
        match OPERATOR {
            '&' if ON_TRUTHS && (a == 0.0 || b == 0.0) => 0.0,
            '|' if ON_TRUTHS && (a == 1.0 || b == 1.0) => 1.0,
            _ if a.is_nan() || b.is_nan() => NA_DOUBLE,
            '&' => (a as i32 & b as i32).into(),
            '|' => (a as i32 | b as i32).into(),
            _ => (a as i32 ^ b as i32).into(),
        }
    }
}

/// `NA` beats `NaN`, and `NaN` beats any number.
struct Extreme<T, const LARGER_WINS: bool>(PhantomData<T>);

impl<T: Contender, const LARGER_WINS: bool> UserOp for Extreme<T, LARGER_WINS> {
    type Item = T;

    fn combine(new: T, best: T) -> T {
        if new.beats(&best, LARGER_WINS) {
            new
        } else {
            best
        }
    }
}

trait Contender: Plain {
    fn beats(&self, other: &Self, larger_wins: bool) -> bool;
}

impl Contender for f64 {
    #[inline]
    fn beats(&self, other: &f64, larger_wins: bool) -> bool {
        let is_na = |value: &f64| value.is_nan() && value.to_bits() as u32 == NA_PAYLOAD;
        match (self.is_nan(), other.is_nan()) {
            (false, _) if larger_wins => self > other,
            (false, _) => self < other,
            (true, false) => true,
            (true, true) => is_na(self) && !is_na(other),
        }
    }
}

impl Contender for Ranked<f64> {
    fn beats(&self, other: &Self, larger_wins: bool) -> bool {
        self.value.beats(&other.value, larger_wins)
            || (self.rank < other.rank && !other.value.beats(&self.value, larger_wins))
    }
}

/// Integers are reduced as doubles, so that a sum overflows only if its total does.
pub(super) fn widen(value: i32) -> f64 {
    if value == NA_INT {
        NA_DOUBLE
    } else {
        value.into()
    }
}

pub(super) fn narrow(value: f64) -> i32 {
    if value.abs() <= i32::MAX.into() {
        value as i32
    } else {
        NA_INT
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn missing_beats_nan_and_nan_beats_numbers_in_either_direction() {
        for larger_wins in [true, false] {
            let number = if larger_wins {
                f64::INFINITY
            } else {
                f64::NEG_INFINITY
            };
            let rising = [0.0, number, f64::NAN, NA_DOUBLE];
            for (i, a) in rising.iter().enumerate() {
                for (j, b) in rising.iter().enumerate() {
                    assert_eq!(a.beats(b, larger_wins), i > j, "{i} against {j}");
                }
            }
        }
    }

    #[test]
    fn integers_survive_widening_and_overflow_becomes_missing() {
        for value in [NA_INT, -i32::MAX, -1, 0, i32::MAX] {
            assert_eq!(narrow(widen(value)), value);
        }
        assert_eq!(narrow(widen(i32::MAX) + 1.0), NA_INT);
        assert_eq!(narrow(widen(NA_INT) + 5.0), NA_INT);
    }
}
