//! Checking attributes, and setting them exactly as they were stored.

use crate::codec::api::*;
use crate::codec::format::*;
use crate::codec::refusal::{damaged, Checked};
use crate::r::{Kind, Sexp};

/// Whether `cell` starts a pairlist, perhaps empty, with a symbol for each tag.
pub unsafe fn is_named_pairlist(mut cell: Sexp) -> bool {
    while code_of(cell) == PAIRLIST && code_of(TAG(cell)) == SYMBOL {
        cell = CDR(cell);
    }
    cell.is_null()
}

/// Visits the names and values of such a pairlist.
pub unsafe fn each(mut cell: Sexp, mut visit: impl FnMut(Sexp, Sexp) -> Checked) -> Checked {
    while !cell.is_null() {
        visit(TAG(cell), CAR(cell))?;
        cell = CDR(cell);
    }
    Ok(())
}

/// `setAttrib` would rewrite names, dimensions and row names; assigning a slot stores any value.
#[inline(never)]
pub unsafe fn set(x: Sexp, flags: Flags, name: Sexp, value: Sexp) -> Checked {
    check(x, flags, name, value)?;
    if name == R_ClassSymbol && flags.has(IS_OBJECT) {
        // Only `setAttrib` sets the object bit. It refuses a factor of the wrong type, R does not.
        let is_factor = |index| text_of(STRING_ELT(value, index)) == b"factor";
        if flags.code() == INTEGERS || !(0..XLENGTH(value)).any(is_factor) {
            Rf_setAttrib(x, name, value);
            return Ok(());
        }
        Rf_setAttrib(x, name, Rf_protect(Rf_mkString(c"object".as_ptr())));
        Rf_unprotect(1);
    }
    if name != R_NamesSymbol && text_of(PRINTNAME(name)) == b".Data" {
        Rf_setAttrib(x, name, value);
    } else if !value.is_null() {
        R_do_slot_assign(x, name, value);
    }
    Ok(())
}

/// Refuses an attribute that would lead R's own code to read outside a vector.
#[inline]
pub unsafe fn check(x: Sexp, flags: Flags, name: Sexp, value: Sexp) -> Checked {
    let is_vector = matches!(flags.code(), LOGICALS..=STRINGS | LIST | EXPRESSIONS | RAWS);
    let fits = if name == R_ClassSymbol {
        value.kind() == Kind::STRING && is_walkable(value)
    } else if !is_vector || flags.has(IS_S4) {
        // A slot may have any name and any value.
        true
    } else if name == R_NamesSymbol {
        value.kind() == Kind::STRING && XLENGTH(value) >= XLENGTH(x)
    } else if name == R_DimSymbol {
        cell_count(value) == Some(x.len()) && labels_fit(Rf_getAttrib(x, R_DimNamesSymbol), value)
    } else if name == R_DimNamesSymbol {
        labels_fit(value, Rf_getAttrib(x, R_DimSymbol))
    } else {
        true
    };
    match fits {
        true => Ok(()),
        false => damaged!("a class, names or dimensions that do not fit their object"),
    }
}

/// Whether the reader may look at every element. A compact vector claims any length in a few bytes.
fn is_walkable(vector: Sexp) -> bool {
    const LONGEST_COMPACT: usize = 1024;
    !vector.is_altrep() || vector.len() <= LONGEST_COMPACT
}

unsafe fn cell_count(extents: Sexp) -> Option<usize> {
    if extents.kind() != Kind::INTEGER || extents.len() == 0 || !is_walkable(extents) {
        return None;
    }
    (0..XLENGTH(extents)).try_fold(1usize, |count, index| {
        Some(count.saturating_mul(INTEGER_ELT(extents, index).try_into().ok()?))
    })
}

/// Either may be `NULL`, as either may come first.
unsafe fn labels_fit(labels: Sexp, extents: Sexp) -> bool {
    if labels.is_null() || extents.is_null() {
        return labels.is_null() || labels.kind() == Kind::LIST;
    }
    (extents.kind(), labels.kind(), labels.len()) == (Kind::INTEGER, Kind::LIST, extents.len())
        && (0..XLENGTH(labels)).all(|index| {
            let (names, extent) = (VECTOR_ELT(labels, index), INTEGER_ELT(extents, index));
            names.len() == 0 || (names.kind(), names.len()) == (Kind::STRING, extent as usize)
        })
}
