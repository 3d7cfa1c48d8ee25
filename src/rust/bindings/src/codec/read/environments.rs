//! Reading environments: R makes one around empty cells or a table, which are then filled here.
//!
//! R's unserializer would recurse for every variable, and so end long before the limit on nesting.
//! Defining the variables would change their order, and forget missing arguments.

use std::ffi::c_char;

use super::Reader;
use crate::codec::api::*;
use crate::codec::format::*;
use crate::codec::refusal::{damaged, Checked};
use crate::codec::stream::assemble;
use crate::r::{Kind, Sexp};

/// R fixes it on creation, but a stream gives it only after the parent.
#[derive(Clone, Copy)]
pub enum Layout {
    /// A chain of cells, the first with these flags.
    Frame(Option<Flags>),
    Table(usize),
}

impl Reader<'_> {
    /// A parent comes first, so the references from `first_child` up to this one are all its
    /// descendants.
    #[inline(never)]
    pub(super) unsafe fn environment(&mut self, first_child: usize) -> Checked<Sexp> {
        let (index, is_locked) = (self.references.len(), self.input.word()? != 0);
        self.references.push(Sexp::null());
        let known = self.layouts.get(&index).copied();
        let early = known.map(|layout| self.create(index, is_locked, R_EmptyEnv, layout));
        let (parent, layout) = (self.parent(first_child)?, self.layout()?);
        let store = early.unwrap_or_else(|| self.create(index, is_locked, parent, layout));
        let environment = self.references[index];
        if early.is_some() {
            evaluate(Rf_lang3(symbol(c"parent.env<-"), environment, parent));
        }
        match layout {
            Layout::Frame(None) => {}
            Layout::Frame(Some(_)) => {
                self.variables(store)?;
                if self.input.flags()?.code() != NIL {
                    return damaged!("the table of an environment");
                }
            }
            Layout::Table(size) => {
                for place in 0..size as isize {
                    if let Some(flags) = self.input.named_cell()? {
                        self.variables(SET_VECTOR_ELT(store, place, new_variable(flags)))?;
                    }
                }
                rehash(store);
                // A table records how full it is, to know when to grow. R counts on reading one.
                new_environment(false, R_EmptyEnv, layout, store);
            }
        }
        self.attributes(environment, Flags(ENVIRONMENT | IS_OBJECT | HAS_ATTRIBUTES))
    }

    /// A parent may hold its child, which cannot be made yet. It gets a stand-in, and the message
    /// is read again once the child's layout is known.
    #[inline]
    pub(super) unsafe fn reference(&mut self, index: usize) -> Sexp {
        if self.references[index].is_null() {
            self.create(index, false, R_EmptyEnv, Layout::Frame(None));
        }
        self.references[index]
    }

    #[inline]
    unsafe fn parent(&mut self, first_child: usize) -> Checked<Sexp> {
        let flags = self.input.flags()?;
        let parent = match flags.code() {
            ENVIRONMENT => {
                self.depth.enter()?;
                let parent = self.environment(first_child)?;
                self.depth.leave();
                parent
            }
            REFERENCE => match self.input.index(flags, self.references.len())? {
                index if index < first_child => self.reference(index),
                _ => return damaged!("an environment that is its own ancestor"),
            },
            _ => self.item_from(flags)?,
        };
        match code_of(parent) {
            ENVIRONMENT => Ok(parent),
            _ => damaged!("the parent of an environment"),
        }
    }

    fn layout(&mut self) -> Checked<Layout> {
        if let first @ Some(_) = self.input.named_cell()? {
            return Ok(Layout::Frame(first));
        }
        match self.input.flags()?.only(HAS_ATTRIBUTES) {
            NIL => Ok(Layout::Frame(None)),
            LIST => Ok(Layout::Table(self.input.count()? as usize)),
            _ => damaged!("the table of an environment"),
        }
    }

    /// Makes the reference at `index`, and returns its frame or its table.
    #[inline(never)]
    unsafe fn create(
        &mut self,
        index: usize,
        is_locked: bool,
        parent: Sexp,
        layout: Layout,
    ) -> Sexp {
        if !self.references[index].is_null() {
            self.layouts.insert(index, layout);
        }
        let store = Rf_protect(match layout {
            Layout::Frame(first) => first.map_or(Sexp::null(), |flags| new_variable(flags)),
            Layout::Table(size) => Rf_allocVector(Kind::LIST.0, size as isize),
        });
        self.references[index] = self.keep(new_environment(is_locked, parent, layout, store));
        Rf_unprotect(1);
        store
    }

    /// Fills a chain from its first cell, which is protected.
    #[inline]
    unsafe fn variables(&mut self, mut cell: Sexp) -> Checked {
        loop {
            SET_TAG(cell, self.tag()?);
            SETCAR(cell, self.item()?);
            match self.input.named_cell()? {
                Some(flags) => cell = SETCDR(cell, new_variable(flags)),
                None => return Ok(()),
            }
        }
    }
}

#[inline(never)]
unsafe fn new_environment(is_locked: bool, parent: Sexp, layout: Layout, store: Sexp) -> Sexp {
    let (frame, table): (&[i32], &[i32]) = match layout {
        Layout::Frame(_) => (&PART, &[NIL]),
        Layout::Table(_) => (&[NIL], &PART),
    };
    let start = [ENVIRONMENT, is_locked.into()];
    assemble(&[&start, &PART, frame, table, &[NIL]], &[parent, store])
}

#[inline(never)]
unsafe fn new_variable(flags: Flags) -> Sexp {
    match flags.only(IS_MISSING | IS_LOCKED | IS_ACTIVE) {
        PAIRLIST => Rf_cons(R_NilValue, R_NilValue),
        marked => assemble(&[&[marked, NIL, NIL]], &[]),
    }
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
