//! All that the codec keeps from one message to the next.
//!
//! R code can run in the middle of a message and start another, so nothing here is ever borrowed
//! for long: a user takes what it needs, and puts it back.

use std::cell::{Cell, OnceCell, RefCell};

use rustc_hash::FxHashMap;

use super::refusal::Depth;
use super::string_cache::StringCache;
use crate::r::Sexp;

#[derive(Default)]
pub struct Kept {
    /// Empty, and kept for their memory.
    pub buffers: RefCell<Vec<Vec<u8>>>,
    pub symbol_numbers: Cell<FxHashMap<Sexp, i32>>,
    pub references: Cell<Vec<Sexp>>,
    /// Got from R on first use.
    pub strings: OnceCell<StringCache>,
    pub depth: OnceCell<Depth>,
    pub operand_counts: OnceCell<&'static [i32]>,
}

impl Kept {
    #[inline]
    pub fn get() -> &'static Self {
        thread_local! {
            // Never dropped: a message may outlive the thread's other variables.
            static KEPT: &'static Kept = Box::leak(Box::default());
        }
        KEPT.with(|&kept| kept)
    }
}

/// As `OnceCell::get_or_init`, for a `make` that may leave by a long jump or fill the cell itself.
#[inline]
pub fn once<T: Copy>(cell: &OnceCell<T>, make: impl FnOnce() -> T) -> T {
    cell.get().copied().unwrap_or_else(|| {
        let value = make();
        *cell.get_or_init(|| value)
    })
}
