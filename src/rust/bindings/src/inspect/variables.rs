//! Environments and their variables. src/variables.c has what differs between versions of R.

use std::ffi::{c_int, c_void};

use super::parts::{symbols, CALL, ENVIRONMENT, SYMBOL};
use crate::error::Result;
use crate::r::{self, catch_jump, Held, Sexp};

#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq)]
#[allow(dead_code, reason = "C makes them")]
pub enum Form {
    Value,
    /// One that has not been forced.
    Promise,
    Active,
    Missing,
}

/// What a variable holds, or one element of `...`.
#[derive(Clone, Copy)]
pub struct Content {
    pub form: Form,
    /// Of an element of `...`.
    pub tag: Sexp,
    /// Or the function of an active binding.
    pub value: Sexp,
    /// Of a promise, forced or not, unless it is a constant.
    pub code: Sexp,
    /// In which a promise will be evaluated.
    pub env: Sexp,
}

type Visitor = unsafe extern "C" fn(*mut c_void, Form, Sexp, Sexp, Sexp, Sexp);

// SAFETY: R sets the statics before any package is loaded, and never again.
unsafe extern "C" {
    pub safe static R_GlobalEnv: Sexp;
    pub safe static R_BaseEnv: Sexp;
    pub safe static R_EmptyEnv: Sexp;
    fn R_IsNamespaceEnv(env: Sexp) -> c_int;
    fn R_IsPackageEnv(env: Sexp) -> c_int;
    fn R_EnvironmentIsLocked(env: Sexp) -> c_int;
    fn R_BindingIsLocked(name: Sexp, env: Sexp) -> c_int;
    fn R_lsInternal3(env: Sexp, all: c_int, sorted: c_int) -> Sexp;
    fn rmpi_parent(env: Sexp) -> Sexp;
    fn rmpi_visit_variable(env: Sexp, name: Sexp, visit: Visitor, data: *mut c_void);
}

/// Calls one of R's functions of an environment.
fn ask<T>(env: Sexp, question: impl FnOnce() -> T) -> Result<T> {
    assert!(env.kind() == ENVIRONMENT);
    catch_jump(question)
}

pub fn is_namespace(env: Sexp) -> Result<bool> {
    // SAFETY: `ask` checks the type.
    ask(env, || unsafe { R_IsNamespaceEnv(env) != 0 })
}

pub fn is_package(env: Sexp) -> Result<bool> {
    // SAFETY: `ask` checks the type.
    ask(env, || unsafe { R_IsPackageEnv(env) != 0 })
}

/// Whether only its name goes to another process.
pub fn travels_by_name(env: Sexp) -> Result<bool> {
    let is_basic = [R_GlobalEnv, R_BaseEnv, R_EmptyEnv].contains(&env);
    Ok(is_basic || is_namespace(env)? || is_package(env)?)
}

pub fn parent(env: Sexp) -> Result<Sexp> {
    // SAFETY: `ask` checks the type.
    ask(env, || unsafe { rmpi_parent(env) })
}

pub fn is_locked(env: Sexp) -> Result<bool> {
    // SAFETY: `ask` checks the type.
    ask(env, || unsafe { R_EnvironmentIsLocked(env) != 0 })
}

pub fn is_variable_locked(env: Sexp, name: Sexp) -> Result<bool> {
    // SAFETY: `ask` checks one type, and R the other.
    ask(env, || unsafe { R_BindingIsLocked(name, env) != 0 })
}

/// In no particular order.
pub fn names(env: Sexp) -> Result<Vec<Sexp>> {
    // SAFETY: `ask` checks the type.
    let names = ask(env, || unsafe { R_lsInternal3(env, 1, 0) })?.hold()?;
    symbols(names.get())
}

/// Empty if `env` has no such variable.
pub fn contents(env: Sexp, name: Sexp) -> Result<Vec<Content>> {
    unsafe extern "C" fn add(
        found: *mut c_void,
        form: Form,
        tag: Sexp,
        value: Sexp,
        code: Sexp,
        env: Sexp,
    ) {
        let null = Sexp::null();
        // Compiled code passes a constant as a value, and other code as a promise.
        let (form, value, code, env) = match form {
            _ if matches!(code.kind(), SYMBOL | CALL) => (form, value, code, env),
            Form::Promise => (Form::Value, code, null, null),
            _ => (form, value, null, null),
        };
        (*found.cast::<Vec<Content>>()).push(Content {
            form,
            tag,
            value,
            code,
            env,
        });
    }
    assert!(name.kind() == SYMBOL);
    let mut found = Vec::new();
    let data = (&raw mut found).cast();
    // SAFETY: both types are checked, and `add` gets the data that it expects.
    ask(env, || unsafe { rmpi_visit_variable(env, name, add, data) })?;
    Ok(found)
}

/// `contents`, for R code.
pub fn describe_variable(env: Sexp, name: Sexp) -> Result<Held> {
    r::list_of(contents(env, name)?, |content| {
        r::named_list! {
            "form": ["value", "promise", "active", "missing"][content.form as usize],
            "tag": content.tag,
            "value": content.value,
            "code": content.code,
            "env": content.env,
        }
    })
}
