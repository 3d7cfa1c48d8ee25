//! Rust values as R values.

use std::ffi::c_int;

use super::sys::*;
use super::{catch_jump, Held, Kind, Sexp};
use crate::error::{Error, Result};

/// The result is unprotected.
pub trait IntoR: Sized {
    fn into_r(self) -> Result<Sexp>;

    fn into_held(self) -> Result<Held> {
        self.into_r()?.hold()
    }
}

impl IntoR for Sexp {
    fn into_r(self) -> Result<Sexp> {
        Ok(self)
    }
}

impl IntoR for Held {
    fn into_r(self) -> Result<Sexp> {
        Ok(self.get())
    }
}

impl IntoR for () {
    fn into_r(self) -> Result<Sexp> {
        Ok(Sexp::null())
    }
}

impl<T: IntoR> IntoR for Option<T> {
    fn into_r(self) -> Result<Sexp> {
        self.map_or(Ok(Sexp::null()), T::into_r)
    }
}

impl IntoR for bool {
    fn into_r(self) -> Result<Sexp> {
        // SAFETY: returns one of R's constants.
        Ok(unsafe { Rf_ScalarLogical(self.into()) })
    }
}

impl IntoR for i32 {
    fn into_r(self) -> Result<Sexp> {
        // SAFETY: only allocates.
        catch_jump(|| unsafe { Rf_ScalarInteger(self) })
    }
}

impl IntoR for f64 {
    fn into_r(self) -> Result<Sexp> {
        // SAFETY: only allocates.
        catch_jump(|| unsafe { Rf_ScalarReal(self) })
    }
}

/// An integer where it fits, as R's `length()`.
impl IntoR for usize {
    fn into_r(self) -> Result<Sexp> {
        i32::try_from(self).map_or_else(|_| (self as f64).into_r(), i32::into_r)
    }
}

impl IntoR for Vec<i32> {
    fn into_r(self) -> Result<Sexp> {
        let vector = Sexp::allocate(Kind::INTEGER, self.len())?;
        for (place, value) in vector.bytes_mut()?.chunks_exact_mut(4).zip(self) {
            place.copy_from_slice(&value.to_ne_bytes());
        }
        Ok(vector)
    }
}

fn element_of_strings(bytes: &[u8], encoding: c_int) -> Result<Sexp> {
    let length = c_int::try_from(bytes.len())
        .map_err(|_| Error::comm("an R string cannot hold 2^31 bytes or more"))?;
    // SAFETY: `bytes` has `length` bytes.
    catch_jump(|| unsafe { Rf_mkCharLenCE(bytes.as_ptr().cast(), length, encoding) })
}

fn one_string(bytes: &[u8], encoding: c_int) -> Result<Sexp> {
    let element = element_of_strings(bytes, encoding)?;
    // SAFETY: Rf_ScalarString protects its argument.
    catch_jump(|| unsafe { Rf_ScalarString(element) })
}

impl IntoR for &str {
    fn into_r(self) -> Result<Sexp> {
        one_string(self.replace('\0', "\\0").as_bytes(), CE_UTF8)
    }
}

impl IntoR for String {
    fn into_r(self) -> Result<Sexp> {
        self.as_str().into_r()
    }
}

/// A string with no mark of its encoding, such as a path.
impl IntoR for &std::ffi::OsStr {
    fn into_r(self) -> Result<Sexp> {
        one_string(self.as_encoded_bytes(), CE_NATIVE)
    }
}

/// A list of two. Neither may be an unprotected `Sexp`.
impl<A: IntoR, B: IntoR> IntoR for (A, B) {
    fn into_r(self) -> Result<Sexp> {
        let list = Sexp::allocate(Kind::LIST, 2)?.hold()?;
        list.get().set_element(0, self.0.into_r()?);
        list.get().set_element(1, self.1.into_r()?);
        list.into_r()
    }
}

/// Each item is put in its place before the next is made, so it may be unprotected.
pub fn list_of(items: impl ExactSizeIterator<Item = Result<Sexp>>) -> Result<Held> {
    let list = Sexp::allocate(Kind::LIST, items.len())?.hold()?;
    for (index, item) in items.enumerate() {
        list.get().set_element(index, item?);
    }
    Ok(list)
}

/// A named list, from values that are protected.
pub fn named_list(fields: &[(&str, Held)]) -> Result<Sexp> {
    let list = Sexp::allocate(Kind::LIST, fields.len())?.hold()?;
    let names = Sexp::allocate(Kind::STRING, fields.len())?.hold()?;
    for (index, (name, value)) in fields.iter().enumerate() {
        list.get().set_element(index, value.get());
        let name = element_of_strings(name.as_bytes(), CE_UTF8)?;
        // SAFETY: `names` is a string vector with an element for each field.
        unsafe { SET_STRING_ELT(names.get(), index as isize, name) };
    }
    // SAFETY: both values are held.
    catch_jump(|| unsafe { Rf_setAttrib(list.get(), R_NamesSymbol, names.get()) })?;
    list.into_r()
}
