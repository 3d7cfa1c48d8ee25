//! Evaluating arguments under a calling handler, at a fraction of `withCallingHandlers()`'s cost.

use std::ffi::c_void;

use crate::boundary;
use crate::error::Result;
use crate::r::sys::*;
use crate::r::{catch_jump, Kind, Sexp};

/// The values of up to five arguments, which their frame keeps from the collector.
pub type Values = [Sexp; 5];

/// Evaluates the variables in `names`, which is a call such as `c(x, type)`, in `frame`. `on_error`
/// sees an error before it goes on its way.
#[inline]
pub fn force<F: Fn(Sexp) -> Result<()>>(names: Sexp, frame: Sexp, on_error: F) -> Result<Values> {
    extern "C" fn evaluate(data: *mut c_void) -> Sexp {
        // SAFETY: `data` is the triple below, which outlives this call.
        unsafe {
            let (names, frame, values) = &mut *data.cast::<(Sexp, Sexp, Values)>();
            let mut rest = CDR(*names);
            for value in values {
                // The CAR and the CDR of NULL are NULL.
                *value = Rf_eval(CAR(rest), *frame);
                rest = CDR(rest);
            }
            R_NilValue
        }
    }
    extern "C" fn handle<F: Fn(Sexp) -> Result<()>>(error: Sexp, data: *mut c_void) -> Sexp {
        // SAFETY: `data` is `on_error`, which outlives this call.
        boundary::enter(|| unsafe { (*data.cast::<F>())(error) })
    }
    let mut variables = (names, frame, [Sexp::null(); 5]);
    assert!(names.kind() == Kind::CALL);
    let data = (&raw mut variables).cast();
    let on_error = (&raw const on_error).cast_mut().cast();
    // SAFETY: each function gets the data of the type that it expects.
    catch_jump(|| unsafe { R_withCallingErrorHandler(evaluate, data, handle::<F>, on_error) })?;
    Ok(variables.2)
}
