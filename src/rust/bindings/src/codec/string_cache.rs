//! The strings and symbols that were read lately.
//!
//! R looks every new string up in a table of all strings, which is most of the cost of reading one.

use std::cell::Cell;
use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::api::*;
use crate::r::{Kind, Sexp};

const PLACES: usize = 1 << 14;

/// Equal keys mean equal strings of up to 16 bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Key {
    /// The first and the last eight bytes; for a longer string, a hash instead of the first.
    ends: (u64, u64),
    size_and_encoding: u32,
}

impl Key {
    const EXACT: usize = 16;

    #[inline(always)]
    fn new(text: &[u8], encoding: i32) -> Self {
        fn ends<const N: usize>(text: &[u8]) -> Option<(u64, u64)> {
            let widen = |bytes: &[u8; N]| {
                let mut wide = [0; 8];
                wide[..N].copy_from_slice(bytes);
                u64::from_ne_bytes(wide)
            };
            Some((widen(text.first_chunk()?), widen(text.last_chunk()?)))
        }
        let mut ends = (ends::<8>(text).or_else(|| ends::<4>(text)))
            .or_else(|| ends::<2>(text).or_else(|| ends::<1>(text)))
            .unwrap_or_default();
        if text.len() > Self::EXACT {
            ends.0 = FxBuildHasher.hash_one(text);
        }
        let size_and_encoding = (text.len() as u32) << 2 | encoding as u32;
        Self {
            ends,
            size_and_encoding,
        }
    }

    #[inline(always)]
    fn place(self) -> usize {
        const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
        let mixed = self.ends.0.wrapping_mul(ODD).rotate_left(29) ^ self.ends.1;
        let mixed = (mixed ^ mixed >> 32).wrapping_mul(ODD);
        (mixed >> (64 - PLACES.ilog2())) as usize
    }
}

#[derive(Clone, Copy)]
pub struct Entry {
    key: Key,
    pub string: Sexp,
    /// `NULL` until the string has named a symbol.
    pub symbol: Sexp,
}

#[derive(Clone, Copy)]
pub struct StringCache {
    entries: &'static [Cell<Entry>; PLACES],
    /// Protects the string of each entry.
    strings: Sexp,
}

impl StringCache {
    /// The cache keeps its strings alive, so it takes no long ones.
    pub const LONGEST: usize = 128;

    #[cold]
    pub unsafe fn new() -> Self {
        let strings = Rf_allocVector(Kind::STRING.0, PLACES as isize);
        R_PreserveObject(strings);
        let vacant = Entry {
            key: Key {
                ends: (0, 0),
                size_and_encoding: u32::MAX,
            },
            string: Sexp::null(),
            symbol: Sexp::null(),
        };
        let entries = vec![Cell::new(vacant); PLACES].leak().first_chunk();
        let entries = entries.expect("there are as many entries as places");
        Self { entries, strings }
    }

    /// The entry for a short string, and whether it was there before. It has two possible places.
    #[inline(always)]
    pub unsafe fn entry(self, text: &[u8], encoding: i32) -> (&'static Cell<Entry>, bool) {
        let key = Key::new(text, encoding);
        let place = key.place();
        for cell in [&self.entries[place], &self.entries[place ^ 1]] {
            let entry = cell.get();
            if entry.key == key && (text.len() <= Key::EXACT || text_of(entry.string) == text) {
                return (cell, true);
            }
        }
        (self.insert(place, key, new_string(text, encoding)), false)
    }

    /// What had the first place moves to the second, so two strings that share it can both stay.
    #[inline(never)]
    unsafe fn insert(self, place: usize, key: Key, string: Sexp) -> &'static Cell<Entry> {
        let symbol = Sexp::null();
        let displaced = self.entries[place].replace(Entry {
            key,
            string,
            symbol,
        });
        if !displaced.string.is_null() {
            SET_STRING_ELT(self.strings, place as isize ^ 1, displaced.string);
            self.entries[place ^ 1].set(displaced);
        }
        SET_STRING_ELT(self.strings, place as isize, string);
        &self.entries[place]
    }
}
