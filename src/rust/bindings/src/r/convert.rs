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

fn numbers<const WIDTH: usize>(
    kind: Kind,
    each: impl ExactSizeIterator<Item = [u8; WIDTH]>,
) -> Result<Sexp> {
    let vector = Sexp::allocate(kind, each.len())?;
    for (place, bytes) in vector.bytes_mut()?.as_chunks_mut().0.iter_mut().zip(each) {
        *place = bytes;
    }
    Ok(vector)
}

impl IntoR for Vec<i32> {
    fn into_r(self) -> Result<Sexp> {
        numbers(Kind::INTEGER, self.into_iter().map(i32::to_ne_bytes))
    }
}

impl IntoR for Vec<f64> {
    fn into_r(self) -> Result<Sexp> {
        numbers(Kind::DOUBLE, self.into_iter().map(f64::to_ne_bytes))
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
        let list = new_list(2)?;
        list.get().set_element(0, self.0.into_r()?);
        list.get().set_element(1, self.1.into_r()?);
        list.into_r()
    }
}

pub fn new_list(length: usize) -> Result<Held> {
    Sexp::allocate(Kind::LIST, length)?.hold()
}

/// Each item is put in its place before the next is made, so it may be unprotected.
pub fn list_of<T, U: IntoR>(
    items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
    make: impl Fn(T) -> Result<U>,
) -> Result<Held> {
    let items = items.into_iter();
    let list = new_list(items.len())?;
    for (index, item) in items.enumerate() {
        list.get().set_element(index, make(item)?.into_r()?);
    }
    Ok(list)
}

/// A named list, as in `named_list! { "size": 2, "name": "two" }`.
macro_rules! named_list {
    ($($name:literal: $value:expr),+ $(,)?) => {
        $crate::r::with_names(&[$(($name, $crate::r::IntoR::into_held($value)?)),+])
    };
}
pub(crate) use named_list;

pub fn with_names(fields: &[(&str, Held)]) -> Result<Sexp> {
    let list = new_list(fields.len())?;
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
