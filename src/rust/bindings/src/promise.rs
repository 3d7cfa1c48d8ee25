//! Evaluating an argument under a calling handler, at a fraction of `withCallingHandlers()`'s cost.

use std::ffi::{c_void, CStr};

use crate::boundary;
use crate::error::Result;
use crate::r::sys::*;
use crate::r::{catch_jump, Sexp};

/// Evaluates the variable `name` in `frame`. `on_error` sees an error before it goes on its way.
pub fn force<F: Fn(Sexp) -> Result<Sexp>>(name: &CStr, frame: Sexp, on_error: F) -> Result<()> {
    extern "C" fn evaluate(data: *mut c_void) -> Sexp {
        // SAFETY: `data` is the pair below, which outlives this call.
        unsafe {
            let (name, frame) = *data.cast::<(&CStr, Sexp)>();
            Rf_eval(Rf_install(name.as_ptr()), frame)
        }
    }
    extern "C" fn handle<F: Fn(Sexp) -> Result<Sexp>>(error: Sexp, data: *mut c_void) -> Sexp {
        // SAFETY: `data` is `on_error`, which outlives this call.
        boundary::enter(|| unsafe { (*data.cast::<F>())(error) })
    }
    let mut variable = (name, frame);
    let variable = (&raw mut variable).cast();
    let on_error = (&raw const on_error).cast_mut().cast();
    // SAFETY: each function gets the data of the type that it expects.
    catch_jump(|| unsafe { R_withCallingErrorHandler(evaluate, variable, handle::<F>, on_error) })
        .map(drop)
}
