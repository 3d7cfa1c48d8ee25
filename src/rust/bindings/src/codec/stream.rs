//! R's own serializer and unserializer, on streams in memory.
//!
//! Both recurse with no check of their own, so the callbacks watch the C stack.

use std::ffi::{c_int, c_void};
use std::slice;

use super::format::R_3_5_0;
use super::guard::{new_depth, or_jump};
use super::refusal::{Checked, Depth, TRUNCATED};
use crate::r::Sexp;

/// Gets one of R's stream structures, whose first field is the caller's data.
type Transfer = unsafe extern "C" fn(*const *mut c_void, *mut u8, c_int);
type Hook = unsafe extern "C" fn(Sexp, *mut c_void) -> Sexp;

extern "C" {
    fn rmpi_serialize(object: Sexp, sink: *mut c_void, write: Transfer, hook: Hook);
    fn rmpi_unserialize(source: *mut c_void, read: Transfer, hook: Hook) -> Sexp;
}

/// Where `serialize` writes.
pub trait Sink {
    /// `bytes` may be a temporary.
    unsafe fn write(&mut self, bytes: &[u8]) -> Checked;

    /// R is about to write, or refer to, this environment, pointer or weak reference.
    fn meet(&mut self, object: Sexp);
}

pub unsafe fn serialize<S: Sink>(object: Sexp, sink: &mut S) {
    unsafe extern "C" fn write<S: Sink>(stream: *const *mut c_void, start: *mut u8, count: c_int) {
        let (sink, depth) = &mut *(*stream).cast::<(&mut S, Depth)>();
        or_jump(depth.check_stack());
        or_jump(match count {
            // Most calls are for one word, which is copied inline.
            4 => sink.write(slice::from_raw_parts(start, 4)),
            1.. => sink.write(slice::from_raw_parts(start, count as usize)),
            _ => Ok(()),
        });
    }
    unsafe extern "C" fn hook<S: Sink>(object: Sexp, data: *mut c_void) -> Sexp {
        (*data.cast::<(&mut S, Depth)>()).0.meet(object);
        Sexp::null()
    }
    let mut data = (sink, new_depth());
    rmpi_serialize(object, (&raw mut data).cast(), write::<S>, hook::<S>);
}

/// R's reading of a native stream, in which each `PART` stands for the next of the protected
/// `parts`. The stream must be well formed: R checks little.
pub unsafe fn unserialize(stream: &[u8], parts: &[Sexp]) -> Sexp {
    type Source<'a> = (&'a [u8], slice::Iter<'a, Sexp>, Depth);
    unsafe extern "C" fn read(stream: *const *mut c_void, place: *mut u8, count: c_int) {
        let (rest, _, depth) = &mut *(*stream).cast::<Source>();
        or_jump(depth.check_stack());
        match or_jump(rest.split_off(..count as usize).ok_or(TRUNCATED)) {
            word @ [_, _, _, _] => place.copy_from_nonoverlapping(word.as_ptr(), 4),
            bytes => place.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()),
        }
    }
    unsafe extern "C" fn hook(_name: Sexp, source: *mut c_void) -> Sexp {
        *or_jump((*source.cast::<Source>()).1.next().ok_or(TRUNCATED))
    }
    let mut source: Source = (stream, parts.iter(), new_depth());
    rmpi_unserialize((&raw mut source).cast(), read, hook)
}

/// As `unserialize`, for the words of one short item.
#[inline(never)]
pub unsafe fn assemble(item: &[&[i32]], parts: &[Sexp]) -> Sexp {
    let mut stream = [0; 96];
    stream[..2].copy_from_slice(b"B\n");
    let words = [2, R_3_5_0, 0].iter().chain(item.iter().copied().flatten());
    for (place, word) in stream[2..].chunks_exact_mut(4).zip(words) {
        place.copy_from_slice(&word.to_ne_bytes());
    }
    unserialize(&stream, parts)
}
