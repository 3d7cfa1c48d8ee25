//! Filling the gaps with R's serializer, still without copying large vectors.
//!
//! R writes all the gaps as one list, so that they share their environments. The list starts with
//! the symbols that the message has numbered already, which makes R's numbers the message's. A
//! marker before and after each gap says where the plain data goes.
//!
//! R hands over bytes in pieces and does not say whose they are; some are temporaries. So a piece
//! is borrowed only if it starts a vector that a walk from the gaps has reached.

use std::ffi::c_void;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Gap, ACTION};
use crate::codec::api::*;
use crate::codec::format::*;
use crate::codec::guard::guarded;
use crate::codec::refusal::Checked;
use crate::codec::stream::{serialize, Sink};
use crate::codec::{Block, Encoded, SMALLEST_BLOCK};
use crate::error::Result;
use crate::r::{Kind, Sexp};

/// R writes a vector in pieces of 8,096 elements, so a shorter piece starts no block.
const SMALLEST_PIECE: usize = 8000;

pub fn fill(mut plain: Encoded, gaps: &[Gap], symbols: &FxHashMap<Sexp, i32>) -> Result<Encoded> {
    let mut encoded = Encoded::new();
    encoded.lenders = std::mem::take(&mut plain.lenders);
    let mut splicer = Splicer {
        encoded,
        skeleton: plain.skeleton(),
        blocks: plain.blocks(),
        gaps,
        done: 0,
        marker: std::ptr::null(),
        lent: (&[], 0),
        walk: Walk::default(),
    };
    gaps.iter().for_each(|gap| splicer.walk.add(gap.value));
    // SAFETY: the splicer owns all that the body uses. The list has a place for each index, and
    // protects the marker.
    unsafe {
        guarded(ACTION, || {
            let (start, end) = (symbols.len(), symbols.len() + 2 * gaps.len());
            let list = Rf_protect(Rf_allocVector(Kind::LIST.0, end as isize + 1));
            let marker = SET_VECTOR_ELT(list, end as isize, Rf_allocVector(Kind::RAW.0, 1));
            splicer.marker = elements_of::<u8>(marker, 1).cast();
            for (&symbol, &number) in symbols {
                SET_VECTOR_ELT(list, number as isize - 1, symbol);
            }
            let places = (start as isize..end as isize).step_by(2);
            for (index, gap) in places.clone().zip(gaps) {
                SET_VECTOR_ELT(list, index, marker);
                SET_VECTOR_ELT(list, index + 1, gap.value);
            }
            serialize(list, &mut splicer);
            // R would copy a vector before changing it if the list still counted as a user.
            places.for_each(|index| _ = SET_VECTOR_ELT(list, index + 1, marker));
            Rf_unprotect(1);
            match splicer.gaps.is_empty() && splicer.done == splicer.skeleton.len() {
                true => Ok(()),
                false => Err("this version of R writes raw vectors in an unknown way"),
            }
        })?;
    }
    Ok(splicer.encoded)
}

struct Splicer<'a> {
    encoded: Encoded,
    /// The plain data, of which `done` bytes are written, and its blocks and gaps that are to come.
    skeleton: &'a [u8],
    blocks: &'a [Block],
    gaps: &'a [Gap],
    done: usize,
    /// The one byte of the marker.
    marker: *const u8,
    /// The block that R is writing, if any, and how many of its bytes R has handed over.
    lent: (&'a [u8], usize),
    walk: Walk<'a>,
}

impl Sink for Splicer<'_> {
    #[inline(always)]
    unsafe fn write(&mut self, bytes: &[u8]) -> Checked {
        let (lent, seen) = self.lent;
        if seen < lent.len() {
            if bytes.as_ptr() == lent[seen..].as_ptr() && seen + bytes.len() <= lent.len() {
                self.lent.1 += bytes.len();
                return Ok(());
            }
            // A block is a whole vector, so pieces that stop short of that are copied after all.
            self.lent = (&[], 0);
            self.encoded.blocks.pop();
            self.encoded.skeleton.bytes(&lent[..seen])?;
        }
        if bytes.len() == 1 && bytes.as_ptr() == self.marker {
            return self.plain_data();
        }
        if bytes.len() >= SMALLEST_PIECE {
            if let Some((lender, whole)) = self.walk.vector_that_starts_with(bytes) {
                self.encoded.lend(lender, whole);
                self.lent = (whole, bytes.len());
                return Ok(());
            }
        }
        self.encoded.skeleton.bytes(bytes)
    }

    fn meet(&mut self, object: Sexp) {
        self.walk.pending.push(object);
    }
}

impl Splicer<'_> {
    /// Writes what lies before the next gap, in place of a marker.
    #[inline(never)]
    fn plain_data(&mut self) -> Checked {
        const FLAGS_AND_LENGTH: usize = 8;
        let out = &mut self.encoded.skeleton;
        // Before the first marker, R wrote only a header and the symbols.
        let start = match self.done {
            0 => 0,
            _ => out.len() - FLAGS_AND_LENGTH,
        };
        let gap = self.gaps.split_off_first();
        let end = gap.map_or(self.skeleton.len(), |gap| gap.at);
        out.0.truncate(start);
        out.bytes(&self.skeleton[self.done..end])?;
        while let Some((block, later)) = self.blocks.split_first().filter(|b| b.0.at <= end) {
            let at = start + block.at - self.done;
            self.encoded.blocks.push(Block { at, ..*block });
            self.blocks = later;
        }
        self.done = end;
        Ok(())
    }
}

/// Finds the large vectors that the gaps keep alive. Most objects never need it.
#[derive(Default)]
struct Walk<'a> {
    pending: Vec<Sexp>,
    seen: FxHashSet<Sexp>,
    found: FxHashMap<*const u8, (Sexp, &'a [u8])>,
}

impl<'a> Walk<'a> {
    /// Leaves out an environment or a pointer: the splicer meets those whose contents travel.
    fn add(&mut self, x: Sexp) {
        if !matches!(code_of(x), ENVIRONMENT | POINTER) {
            self.pending.push(x);
        }
    }

    #[cold]
    unsafe fn vector_that_starts_with(&mut self, piece: &[u8]) -> Option<(Sexp, &'a [u8])> {
        unsafe extern "C" fn add(_name: Sexp, x: Sexp, walk: *mut c_void) -> *const c_void {
            (*walk.cast::<Walk>()).add(x);
            std::ptr::null()
        }
        while let Some(x) = self.pending.pop() {
            let may_recur = x.is_altrep() || matches!(code_of(x), ENVIRONMENT | POINTER);
            if may_recur && !self.seen.insert(x) {
                continue;
            }
            let size = x.kind().width().map(|width| x.len().saturating_mul(width));
            if let Some(size @ SMALLEST_BLOCK..) = size {
                let start = DATAPTR_OR_NULL(x).cast::<u8>();
                if !start.is_null() {
                    // A wrapper is visited before the vector inside it, which is the true owner.
                    let bytes = std::slice::from_raw_parts(start, size);
                    self.found.insert(start, (x, bytes));
                }
            }
            rmpi_each_part(x, add, std::ptr::from_mut(self).cast());
        }
        let found = self.found.get(&piece.as_ptr()).copied();
        found.filter(|(_, whole)| piece.len() <= whole.len())
    }
}
