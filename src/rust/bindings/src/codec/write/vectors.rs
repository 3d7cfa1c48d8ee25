//! Writing vectors, in their plain and their ALTREP forms.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::Writer;
use crate::codec::altrep::{is_plain, sequence_in, Class};
use crate::codec::api::*;
use crate::codec::format::*;
use crate::codec::refusal::Checked;
use crate::codec::SMALLEST_BLOCK;
use crate::r::{Kind, Sexp};

/// Up to this length, a sequence's elements take less room than its compact form.
const SHORT_SEQUENCE: usize = 16;
/// Up to this length, a wrapper costs more to rebuild than its record of order could save.
const SHORT_WRAPPER: usize = 4096;
/// From this length up, a vector's repeated strings are worth remembering.
const MANY_STRINGS: usize = 256;
const MOST_REMEMBERED: usize = 8192;

/// Where a string was last written.
#[derive(Clone, Copy)]
pub struct Written {
    string: Sexp,
    start: usize,
    size: usize,
}

impl Writer {
    /// Writes `flags`, and then the length and the elements of `vector`, which is not ALTREP.
    #[inline]
    pub(super) fn elements(&mut self, vector: Sexp, flags: Flags) -> Checked {
        // SAFETY: it is a vector.
        let (kind, count) = (Kind(flags.code() as _), unsafe { XLENGTH(vector) } as usize);
        self.out().vector(flags.0, count)?;
        if let Some(width) = kind.width() {
            // SAFETY: it has so many bytes, and keeps them alive.
            unsafe {
                let bytes = &*elements_of(vector, count * width);
                if bytes.len() < SMALLEST_BLOCK {
                    return self.out().bytes(bytes);
                }
                self.encoded.lend(vector, bytes);
            }
            return Ok(());
        }
        // SAFETY: the other vectors hold R values.
        let items = unsafe { &*elements_of::<Sexp>(vector, count) };
        match kind {
            Kind::STRING => self.strings(items),
            _ => items.iter().try_for_each(|&item| self.item(item)),
        }
    }

    /// An element of a string vector, or the name of a symbol.
    #[inline]
    pub(super) fn string(&mut self, string: Sexp) -> Checked {
        // SAFETY: it is such an element.
        let (text, mark) = unsafe {
            match text_of(string) {
                _ if string == R_NaString => return self.out().words([STRING, -1]),
                text if text.is_ascii() => (text, IS_ASCII),
                text => (text, ENCODING_MARKS[Rf_getCharCE(string) as usize % 4]),
            }
        };
        self.out().words([STRING | mark, text.len() as i32])?;
        self.out().bytes(text)
    }

    #[inline(never)]
    fn strings(&mut self, strings: &[Sexp]) -> Checked {
        if strings.len() < MANY_STRINGS {
            return strings.iter().try_for_each(|&string| self.string(string));
        }
        // R keeps one copy of each string, so equal addresses mean equal bytes.
        let places = strings.len().min(MOST_REMEMBERED).next_power_of_two();
        if self.recent_strings.len() < places {
            let (string, start, size) = (Sexp::null(), 0, 0);
            self.recent_strings = vec![
                Written {
                    string,
                    start,
                    size
                };
                places
            ];
        }
        let mask = self.recent_strings.len() - 1;
        for &string in strings {
            let place = FxBuildHasher.hash_one(string) as usize & mask;
            // Each string has two possible places, so that two which share one can both stay.
            let found = [self.recent_strings[place], self.recent_strings[place ^ 1]];
            let written = found[usize::from(found[0].string != string)];
            if written.string == string {
                self.out().repeat(written.start, written.size)?;
            } else {
                let start = self.out().len();
                self.string(string)?;
                let size = self.out().len() - start;
                if found[0].size != 0 {
                    self.recent_strings[place ^ 1] = found[0];
                }
                self.recent_strings[place] = Written {
                    string,
                    start,
                    size,
                };
            }
        }
        Ok(())
    }

    /// Only the classes of base R: the others alone know their state.
    #[inline(never)]
    pub(super) fn altrep(&mut self, x: Sexp, flags: Flags) -> Checked {
        // SAFETY: `x` is an ALTREP vector.
        let (names, first, second) = unsafe {
            let names = [rmpi_altrep_name(x), rmpi_altrep_package(x)];
            (names, R_altrep_data1(x), R_altrep_data2(x))
        };
        // SAFETY: the names are symbols, and any value may be tried as a sequence.
        let (class, sequence) = unsafe { (Class::named(names[0], names[1]), sequence_in(first)) };
        let is_contents = |vector: Sexp| code_of(vector) == flags.code() && !vector.is_altrep();
        match (class, sequence) {
            (Some(Class::Sequence), Some(sequence)) if x.len() <= SHORT_SEQUENCE => {
                self.short_sequence(sequence, flags)?;
            }
            (Some(Class::DeferredStrings), _) if first.is_null() && is_contents(second) => {
                self.elements(second, flags)?;
            }
            (Some(Class::Wrapper), _)
                if is_contents(first) && (x.len() <= SHORT_WRAPPER || knows_nothing(second)) =>
            {
                self.elements(first, flags)?;
            }
            (Some(Class::Wrapper), _) if code_of(first) == flags.code() => {
                return self.compact(x, flags, names, &[first, second]);
            }
            (Some(Class::Sequence), Some(_)) => return self.compact(x, flags, names, &[first]),
            (Some(Class::DeferredStrings), _) if code_of(first) == PAIRLIST => {
                return self.compact(x, flags, names, &[first]);
            }
            _ => {
                self.leave_to_r(x);
                return Ok(());
            }
        }
        self.attributes(x, flags)
    }

    /// `state` is one value, or the two halves of a pair.
    fn compact(&mut self, x: Sexp, flags: Flags, names: [Sexp; 2], state: &[Sexp]) -> Checked {
        self.out()
            .word(ALTREP_ITEM | flags.0 & (IS_OBJECT | IS_S4))?;
        for name in names {
            self.out().word(PAIRLIST)?;
            self.symbol(name)?;
        }
        self.out()
            .words([PAIRLIST, INTEGERS, 1, flags.code(), NIL])?;
        if state.len() == 2 {
            self.out().word(PAIRLIST)?;
        }
        state.iter().try_for_each(|&part| self.item(part))?;
        self.attribute_list(x)
    }

    fn short_sequence(&mut self, [count, first, step]: [f64; 3], flags: Flags) -> Checked {
        self.out().vector(flags.0, count as usize)?;
        let mut numbers = (0..count as u32).map(|index| first + f64::from(index) * step);
        numbers.try_for_each(|number| match flags.code() {
            INTEGERS => self.out().word(number as i32),
            _ => self.out().bytes(&number.to_ne_bytes()),
        })
    }
}

/// Whether a wrapper records neither an order nor the absence of `NA`.
fn knows_nothing(facts: Sexp) -> bool {
    const UNKNOWN_ORDER: i32 = i32::MIN;
    // SAFETY: it is a plain vector of two integers.
    is_plain(facts, Kind::INTEGER, 2)
        && unsafe { *elements_of::<i32>(facts, 2) == [UNKNOWN_ORDER, 0] }
}
