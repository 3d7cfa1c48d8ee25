//! Reading users' small arguments. Every refusal names the argument.

use std::ffi::CString;
use std::time::Duration;

use crate::error::{Error, Result};
use crate::r::{self, Kind, Sexp};

/// What an entry point can take. `name` is the argument's.
pub trait FromR: Sized {
    fn from_r(value: Sexp, name: &'static str) -> Result<Self>;
}

/// Implements `FromR`, for lines of `Type => fn(value, name)`.
macro_rules! readers {
    ($($type:ty => $read:expr,)+) => {$(
        impl $crate::arguments::FromR for $type {
            #[inline(always)]
            fn from_r(value: Sexp, name: &'static str) -> Result<Self> {
                $read(value, name)
            }
        }
    )+};
}

readers! {
    Sexp => |value, _| Ok(value),
    bool => flag,
    i32 => int,
    Vec<i32> => ints,
    &[u8] => string,
    String => text,
    Vec<CString> => c_strings,
    Option<Duration> => duration,
}

/// `NULL` is `None`.
impl<T: FromR> FromR for Option<T> {
    fn from_r(value: Sexp, name: &'static str) -> Result<Self> {
        let given = (!value.is_null()).then(|| T::from_r(value, name));
        given.transpose()
    }
}

#[cold]
pub fn refusal(name: &str, expected: &str, value: Sexp) -> Error {
    match r::call(c"describe_value", &[value]).and_then(|shown| text(shown, name)) {
        Ok(shown) => Error::argument(format!("`{name}` must be {expected}, not {shown}")),
        Err(error) => error,
    }
}

fn whole(number: Option<f64>, range: std::ops::RangeInclusive<f64>) -> Option<f64> {
    number.filter(|number| range.contains(number) && (*number as i64) as f64 == *number)
}

fn as_int(number: Option<f64>) -> Option<i32> {
    whole(number, -f64::from(i32::MAX)..=i32::MAX.into()).map(|number| number as i32)
}

#[inline]
pub fn int(value: Sexp, name: &str) -> Result<i32> {
    match value.plain_int() {
        Some(number) => Ok(number),
        None => unusual_int(value, name),
    }
}

#[cold]
fn unusual_int(value: Sexp, name: &str) -> Result<i32> {
    as_int(value.lone_number()?).ok_or_else(|| refusal(name, "one whole number", value))
}

pub fn ints(value: Sexp, name: &str) -> Result<Vec<i32>> {
    let element =
        |index| as_int(value.number(index)?).ok_or_else(|| refusal(name, "whole numbers", value));
    (0..value.len()).map(element).collect()
}

/// One count for each of `ranks`.
pub fn counts(value: Sexp, name: &str, ranks: i32) -> Result<Vec<usize>> {
    let refuse = || refusal(name, &format!("{ranks} counts, one for each rank"), value);
    if value.len() != ranks as usize {
        return Err(refuse());
    }
    let count = |index| whole(value.number(index)?, 0.0..=2f64.powi(52)).ok_or_else(refuse);
    (0..value.len()).map(|at| Ok(count(at)? as usize)).collect()
}

/// `None` for a time that never ends. R has checked that it is a number.
fn duration(seconds: Sexp, _name: &str) -> Result<Option<Duration>> {
    let seconds = seconds.number(0)?;
    Ok(seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds.max(0.0)).ok()))
}

pub fn flag(value: Sexp, name: &str) -> Result<bool> {
    Ok(as_int(value.lone_number()?).ok_or_else(|| refusal(name, "TRUE or FALSE", value))? != 0)
}

/// The bytes of one string.
pub fn string<'a>(value: Sexp, name: &str) -> Result<&'a [u8]> {
    let is_one = value.kind() == Kind::STRING && value.len() == 1;
    let bytes = if is_one { value.string_bytes(0)? } else { None };
    bytes.ok_or_else(|| refusal(name, "one string", value))
}

pub fn text(value: Sexp, name: &str) -> Result<String> {
    Ok(String::from_utf8_lossy(string(value, name)?).into())
}

pub fn c_strings(value: Sexp, name: &str) -> Result<Vec<CString>> {
    let element = |index| {
        let bytes = (value.kind() == Kind::STRING).then(|| value.string_bytes(index));
        let bytes = bytes.transpose()?.flatten();
        let string = bytes.and_then(|bytes| CString::new(bytes).ok());
        string.ok_or_else(|| refusal(name, "strings", value))
    };
    (0..value.len()).map(element).collect()
}
