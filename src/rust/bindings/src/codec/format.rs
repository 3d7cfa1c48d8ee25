//! The vocabulary of R's serialization format ("R Internals", section 1.8).
//!
//! A stream is a header and one item. An item starts with a word of `Flags`, whose low byte is one
//! of these codes: R's own type numbers, and from 238 up, codes that exist only in streams.

pub const SYMBOL: i32 = 1;
pub const PAIRLIST: i32 = 2;
pub const CLOSURE: i32 = 3;
pub const ENVIRONMENT: i32 = 4;
pub const PROMISE: i32 = 5;
pub const CALL: i32 = 6;
pub const SPECIAL: i32 = 7;
pub const BUILTIN: i32 = 8;
pub const STRING: i32 = 9;
pub const LOGICALS: i32 = 10;
pub const INTEGERS: i32 = 13;
pub const DOUBLES: i32 = 14;
pub const COMPLEXES: i32 = 15;
pub const STRINGS: i32 = 16;
pub const DOTS: i32 = 17;
pub const LIST: i32 = 19;
pub const EXPRESSIONS: i32 = 20;
pub const BYTECODE: i32 = 21;
pub const POINTER: i32 = 22;
pub const WEAK_REFERENCE: i32 = 23;
pub const RAWS: i32 = 24;
pub const OBJECT: i32 = 25;

pub const ALTREP_ITEM: i32 = 238;
pub const PAIRLIST_WITH_ATTRIBUTES: i32 = 239;
pub const CALL_WITH_ATTRIBUTES: i32 = 240;
pub const BASE_ENVIRONMENT: i32 = 241;
pub const EMPTY_ENVIRONMENT: i32 = 242;
pub const SHARED_CELL_USE: i32 = 243;
pub const SHARED_CELL: i32 = 244;
pub const PERSISTENT: i32 = 247;
pub const PACKAGE: i32 = 248;
pub const NAMESPACE: i32 = 249;
pub const BASE_NAMESPACE: i32 = 250;
pub const MISSING_ARGUMENT: i32 = 251;
pub const UNBOUND: i32 = 252;
pub const GLOBAL_ENVIRONMENT: i32 = 253;
pub const NIL: i32 = 254;
pub const REFERENCE: i32 = 255;

pub const IS_OBJECT: i32 = 1 << 8;
pub const HAS_ATTRIBUTES: i32 = 1 << 9;
pub const HAS_TAG: i32 = 1 << 10;
pub const IS_S4: i32 = 1 << 16;

pub const IS_BYTES: i32 = 1 << 13;
pub const IS_LATIN1: i32 = 1 << 14;
pub const IS_UTF8: i32 = 1 << 15;
pub const IS_ASCII: i32 = 1 << 18;

pub const IS_MISSING: i32 = 15 << 12;
pub const IS_LOCKED: i32 = 1 << 26;
pub const IS_ACTIVE: i32 = 1 << 27;

/// The marks of a string's flags, in the order of R's `cetype_t`.
pub const ENCODING_MARKS: [i32; 4] = [0, IS_UTF8, IS_LATIN1, IS_BYTES];

/// The item that stands for a value which the reader of the stream supplies.
pub const PART: [i32; 3] = [PERSISTENT, 0, 0];

/// The first R that reads version 3 of the format.
pub const R_3_5_0: i32 = 0x03_05_00;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Flags(pub i32);

impl Flags {
    pub fn code(self) -> i32 {
        self.0 & 0xff
    }

    pub fn has(self, bits: i32) -> bool {
        self.0 & bits != 0
    }

    /// The code and the given bits, without the rest.
    pub fn only(self, bits: i32) -> i32 {
        self.0 & (0xff | bits)
    }
}

pub fn code_of(x: crate::r::Sexp) -> i32 {
    x.kind().0 as i32
}
