//! The checks that need values, made while R's unserializer builds an item.
//!
//! R shows its caller nothing until it has finished, but it hands an ALTREP class the state and the
//! attributes of a vector, and takes any value in return. So a checked copy disguises each part that
//! needs a look as a vector of a class of ours, with a task in its flags.

use std::ffi::{c_char, c_int};

use super::altrep::{Description, INSPECTOR};
use super::attributes;
use super::check::task;
use crate::codec::api::*;
use crate::codec::format::*;
use crate::codec::guard::or_jump;
use crate::codec::kept::{once, Kept};
use crate::codec::refusal::{damaged, Checked};
use crate::codec::stream::assemble;
use crate::r::Sexp;

/// The description of that class, which is never freed.
pub unsafe fn inspector() -> Sexp {
    unsafe extern "C" fn method(_: Sexp, x: Sexp, list: Sexp, object: c_int, marks: c_int) -> Sexp {
        let flags = Flags(code_of(x) | (object * IS_OBJECT) | marks << MARKS_SHIFT);
        or_jump(inspect(x, list, flags))
    }
    once(&Kept::get().inspector, || {
        let description = rmpi_new_unserializing_class(INSPECTOR.as_ptr(), method);
        R_PreserveObject(description);
        description
    })
}

/// R protects `x` and `list`.
unsafe fn inspect(x: Sexp, list: Sexp, flags: Flags) -> Checked<Sexp> {
    match flags.0 & task::BITS {
        task::VECTOR => {
            let x = Rf_protect(attributes::with_s4_bit(x, flags));
            attributes::each(list, |name, value| attributes::set(x, flags, name, value))?;
            Rf_unprotect(1);
            return Ok(x);
        }
        task::ALTREP => {
            return Description::of(VECTOR_ELT(x, 0))?.build(flags, VECTOR_ELT(x, 1), list)
        }
        task::ATTRIBUTES => {
            attributes::each(x, |name, value| attributes::check(x, flags, name, value))?
        }
        task::TABLE => rehash(x),
        task::INSTRUCTIONS => check_instructions(&*elements_of(x, x.len()))?,
        task::PRIMITIVE if !x.is_null() => {}
        _ => return damaged!("a primitive function that this R does not have"),
    }
    Ok(x)
}

/// Moves each variable whose name was translated or damaged to the chain where R will look for it.
unsafe fn rehash(table: Sexp) {
    let size = XLENGTH(table);
    for index in 0..size {
        let (mut last, mut cell) = (None, VECTOR_ELT(table, index));
        while !cell.is_null() {
            let next = CDR(cell);
            let home = hash(text_of(PRINTNAME(TAG(cell)))) as isize % size;
            if home == index {
                last = Some(cell);
            } else {
                match last {
                    Some(last) => SETCDR(last, next),
                    None => SET_VECTOR_ELT(table, index, next),
                };
                SETCDR(cell, VECTOR_ELT(table, home));
                SET_VECTOR_ELT(table, home, cell);
            }
            cell = next;
        }
    }
}

/// Weinberger's hash. R cannot change it, since every saved environment depends on it.
fn hash(name: &[u8]) -> u32 {
    name.iter().fold(0, |hash: u32, &byte| {
        let sum = (hash << 4).wrapping_add(byte as c_char as u32);
        (sum ^ sum >> 28 << 4) & 0x0fff_ffff
    })
}

/// R accepts a last instruction that has lost operands, and then writes past a buffer when it
/// serializes that bytecode.
unsafe fn check_instructions(code: &[i32]) -> Checked {
    let Some((&version, mut rest)) = code.split_first() else {
        return damaged!("compiled code");
    };
    let counts = operand_counts();
    while let Some((&opcode, after)) = rest.split_first() {
        let count = counts.get(opcode as usize);
        match count.and_then(|&count| after.get(count as usize..)) {
            Some(later) => rest = later,
            None if r_keeps(version) => return damaged!("an instruction in compiled code"),
            None => break,
        }
    }
    Ok(())
}

/// R drops the instructions of a version that it cannot run, unread, and keeps their expression.
#[cold]
unsafe fn r_keeps(version: i32) -> bool {
    let (start, instructions, constants) = ([BYTECODE, 1], [INTEGERS, 1, version], [1, 0, NIL]);
    code_of(assemble(&[&start, &instructions, &constants], &[])) == BYTECODE
}

/// By opcode, from the table that this R's disassembler uses.
unsafe fn operand_counts() -> &'static [i32] {
    once(&Kept::get().operand_counts, || {
        let call = Rf_lang3(symbol(c":::"), symbol(c"compiler"), symbol(c"Opcodes.argc"));
        let table = Rf_coerceVector(Rf_protect(evaluate(call)), INTEGERS as _);
        Rf_unprotect(1);
        (*elements_of::<i32>(table, table.len())).to_vec().leak()
    })
}
