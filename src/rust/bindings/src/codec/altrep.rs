//! The ALTREP classes of base R, whose states the codec writes and checks itself.

use super::api::*;
use crate::r::{Kind, Sexp};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    /// Such as `1:n`. Its state is its length, first element and step.
    Sequence,
    /// Numbers not yet turned into strings. Its state pairs them with the `scipen` option.
    DeferredStrings,
    /// Its state pairs a vector with what is known of its order and its `NA`s.
    Wrapper,
}

impl Class {
    /// The class that these two symbols name.
    pub unsafe fn named(name: Sexp, package: Sexp) -> Option<Self> {
        match (text_of(PRINTNAME(package)), text_of(PRINTNAME(name))) {
            (b"base", b"compact_intseq" | b"compact_realseq") => Some(Self::Sequence),
            (b"base", b"deferred_string") => Some(Self::DeferredStrings),
            (b"base", name) if name.starts_with(b"wrap_") => Some(Self::Wrapper),
            _ => None,
        }
    }
}

/// R reads the parts of a state straight from their memory.
pub fn is_plain(x: Sexp, kind: Kind, count: usize) -> bool {
    x.kind() == kind && !x.is_altrep() && x.len() == count
}

/// The length, first element and step in the state of a sequence.
pub unsafe fn sequence_in(state: Sexp) -> Option<[f64; 3]> {
    is_plain(state, Kind::DOUBLE, 3).then(|| [0, 1, 2].map(|index| REAL_ELT(state, index)))
}
