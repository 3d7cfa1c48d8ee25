//! The tokens of R's text format. Each function consumes one from the front of `rest`.

use crate::codec::api::R_NaReal;
use crate::codec::refusal::{damaged, Checked, TRUNCATED};

/// R ends every token with a newline, so one that lacks it has been cut.
fn number<T>(rest: &mut &[u8], parse: impl FnOnce(&str) -> Option<T>) -> Checked<T> {
    let text = rest.trim_ascii_start();
    let end = text.iter().position(u8::is_ascii_whitespace);
    let (token, after) = text.split_at(end.ok_or(TRUNCATED)?);
    *rest = after;
    let value = std::str::from_utf8(token).ok().and_then(parse);
    value.map_or(damaged!("text where a number belongs"), Ok)
}

pub fn integer(rest: &mut &[u8]) -> Checked<i32> {
    number(rest, |token| match token {
        "NA" => Some(i32::MIN),
        digits => digits.parse().ok(),
    })
}

pub fn byte(rest: &mut &[u8]) -> Checked<u8> {
    number(rest, |digits| u8::from_str_radix(digits, 16).ok())
}

pub fn double(rest: &mut &[u8]) -> Checked<f64> {
    number(rest, |token| match token {
        "NA" => Some(R_NaReal),
        digits if digits.contains('x') => hexadecimal(digits),
        digits => digits.parse().ok(),
    })
}

/// What `serialize(ascii = NA)` writes, and Rust does not parse.
fn hexadecimal(digits: &str) -> Option<f64> {
    let terminated = std::ffi::CString::new(digits).ok()?;
    let mut end = std::ptr::null_mut();
    // SAFETY: the text ends in a nul.
    let value = unsafe { libc::strtod(terminated.as_ptr(), &mut end) };
    (end as usize - terminated.as_ptr() as usize == digits.len()).then_some(value)
}

/// A string of `size` bytes, written with the escapes of C.
pub fn string(rest: &mut &[u8], size: usize, bytes: &mut Vec<u8>) -> Checked {
    bytes.clear();
    if size > 0 {
        *rest = rest.trim_ascii_start();
    }
    while bytes.len() < size {
        let (byte, after) = match *rest {
            [b'\\', high @ b'0'..=b'3', middle @ b'0'..=b'7', low @ b'0'..=b'7', after @ ..] => {
                ((high & 7) << 6 | (middle & 7) << 3 | low & 7, after)
            }
            [b'\\', letter, after @ ..] => (unescape(*letter)?, after),
            [byte, after @ ..] => (*byte, after),
            [] => return Err(TRUNCATED),
        };
        bytes.push(byte);
        *rest = after;
    }
    // The newline after the string; an empty one still has the one after its length before it.
    match rest.len() > usize::from(size == 0) {
        true => Ok(()),
        false => Err(TRUNCATED),
    }
}

fn unescape(letter: u8) -> Checked<u8> {
    Ok(match letter {
        b'a' => 7,
        b'b' => 8,
        b't' => b'\t',
        b'n' => b'\n',
        b'v' => 11,
        b'f' => 12,
        b'r' => b'\r',
        b'0'..=b'9' => return damaged!("an escape in a string"),
        other => other,
    })
}
