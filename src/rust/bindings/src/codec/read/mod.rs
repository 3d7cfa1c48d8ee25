//! Reading plain data item by item, and checking it on the way.
//!
//! R's unserializer builds every other item. It trusts its input, so it gets only a checked copy.

mod altrep;
mod attributes;
mod check;
mod input;
mod inspect;
mod strings;
mod text;

use super::altrep::Class;
use super::api::*;
use super::format::*;
use super::guard::{guarded, new_depth};
use super::kept::Kept;
use super::refusal::{damaged, Checked, Depth};
use super::stream::unserialize;
use crate::error::Result;
use crate::r::{Kind, Sexp};
use check::{CheckedCopy, Place};
use input::Input;

/// Its methods run only inside `guarded`, own nothing, and return values that are not protected.
struct Reader<'a> {
    kept: &'static Kept,
    input: Input<'a>,
    /// Each symbol, environment and pointer read so far.
    references: Vec<Sexp>,
    /// A protected cell, followed by lists that keep the references alive.
    alive: Sexp,
    depth: Depth,
    /// The writer's native encoding, if that is not ours.
    foreign_encoding: Vec<u8>,
    copy: Option<CheckedCopy>,
}

pub fn read(stream: &[u8], blocks: &[(usize, Sexp)]) -> Result<Sexp> {
    let kept = Kept::get();
    let mut reader = Reader {
        kept,
        input: Input::new(stream, blocks),
        references: kept.references.take(),
        alive: Sexp::null(),
        depth: Depth::default(),
        foreign_encoding: Vec::new(),
        copy: None,
    };
    // SAFETY: the reader owns all that the body uses.
    let object = unsafe {
        guarded("read the object received", || {
            reader.depth = new_depth();
            match reader.input.header()? {
                Some(name) if name != native_encoding() => reader.foreign_encoding.extend(name),
                _ => {}
            }
            reader.alive = Rf_protect(Rf_cons(R_NilValue, R_NilValue));
            let object = reader.item()?;
            Rf_unprotect(1);
            reader.input.finish().map(|()| object)
        })
    };
    if reader.references.capacity() <= 1 << 16 {
        reader.references.clear();
        kept.references.set(reader.references);
    }
    object
}

impl Reader<'_> {
    #[inline(always)]
    fn item(&mut self) -> Checked<Sexp> {
        let flags = self.input.flags()?;
        match flags.code() {
            NIL => Ok(Sexp::null()),
            REFERENCE => Ok(self.references[self.input.index(flags, self.references.len())?]),
            _ => self.new_item(flags),
        }
    }

    fn new_item(&mut self, flags: Flags) -> Checked<Sexp> {
        self.depth.enter()?;
        let item = match flags.code() {
            LOGICALS | INTEGERS | DOUBLES | COMPLEXES | RAWS => self.plain_vector(flags),
            STRINGS | LIST | EXPRESSIONS => self.vector_of_items(flags),
            SYMBOL => self.new_symbol(),
            PAIRLIST | CALL => self.cells(flags),
            ALTREP_ITEM => self.altrep(flags),
            // SAFETY: R makes a new object, whose S4 bit is left to the flags.
            OBJECT => self.finish(unsafe { Rf_asS4(Rf_allocS4Object(), 0, 0) }, flags),
            CLOSURE => self.closure(flags),
            GLOBAL_ENVIRONMENT => Ok(R_GlobalEnv),
            BASE_ENVIRONMENT => Ok(R_BaseEnv),
            BASE_NAMESPACE => Ok(R_BaseNamespace),
            EMPTY_ENVIRONMENT => Ok(R_EmptyEnv),
            MISSING_ARGUMENT => Ok(R_MissingArg),
            _ => self.leave_to_r(flags, Place::Public),
        };
        self.depth.leave();
        item
    }

    #[inline(never)]
    fn leave_to_r(&mut self, flags: Flags, place: Place) -> Checked<Sexp> {
        // SAFETY: it takes no arguments.
        let inspector = unsafe { inspect::inspector() };
        let copy = self.copy.get_or_insert_with(|| CheckedCopy::new(inspector));
        let (known, encoding) = (&self.references, &self.foreign_encoding);
        copy.make(&mut self.input, flags, place, known, self.depth, encoding)?;
        // SAFETY: the copy is a well-formed list of the item and its new references. Its parts are
        // blocks and earlier references, which are protected.
        unsafe {
            let list = unserialize(copy.stream(), copy.parts());
            SETCDR(self.alive, Rf_cons(list, CDR(self.alive)));
            let references = &*elements_of::<Sexp>(list, list.len());
            self.references.extend(&references[1..]);
            let item = VECTOR_ELT(list, 0);
            SET_VECTOR_ELT(list, 0, R_NilValue);
            Ok(item)
        }
    }

    #[inline]
    fn tag(&mut self) -> Checked<Sexp> {
        match self.item()? {
            tag if code_of(tag) == SYMBOL => Ok(tag),
            _ => damaged!("a name that is no symbol"),
        }
    }

    /// Gives a new value what its flags promise: the S4 bit, and the attributes that come next.
    #[inline]
    fn finish(&mut self, x: Sexp, flags: Flags) -> Checked<Sexp> {
        match flags.has(HAS_ATTRIBUTES | IS_S4) {
            true => self.attributes(x, flags),
            false => Ok(x),
        }
    }

    #[inline(never)]
    fn attributes(&mut self, x: Sexp, flags: Flags) -> Checked<Sexp> {
        // SAFETY: `x` is new, and it and each value are protected while R allocates.
        unsafe {
            let x = Rf_protect(attributes::with_s4_bit(x, flags));
            while flags.has(HAS_ATTRIBUTES) && self.input.named_cell()?.is_some() {
                let name = self.tag()?;
                attributes::set(x, flags, name, Rf_protect(self.item()?))?;
                Rf_unprotect(1);
            }
            Rf_unprotect(1);
            Ok(x)
        }
    }

    #[inline(never)]
    fn plain_vector(&mut self, flags: Flags) -> Checked<Sexp> {
        let (kind, count) = (Kind(flags.code() as _), self.input.length()?);
        if let Some(block) = self.input.block(kind, count)? {
            return self.finish(block, flags);
        }
        let size = self.input.size_of(kind, count)?;
        // SAFETY: the new vector has `size` bytes, and R allocates nothing while they are filled.
        let (vector, place) = unsafe {
            let vector = Rf_allocVector(kind.0, count as isize);
            (vector, &mut *elements_of(vector, size))
        };
        rmpi_mpi::prepare_to_fill(place);
        self.input.elements(kind, place)?;
        self.finish(vector, flags)
    }

    #[inline(never)]
    fn vector_of_items(&mut self, flags: Flags) -> Checked<Sexp> {
        let count = self.input.item_count()?;
        // SAFETY: the vector is protected while it is filled, and has a place for each index.
        let vector = unsafe {
            let vector = Rf_protect(Rf_allocVector(flags.code() as _, count as isize));
            if flags.code() == STRINGS {
                self.strings(vector, count)?;
            } else {
                for index in 0..count as isize {
                    SET_VECTOR_ELT(vector, index, self.item()?);
                }
            }
            Rf_unprotect(1);
            vector
        };
        self.finish(vector, flags)
    }

    #[inline(never)]
    fn cells(&mut self, mut flags: Flags) -> Checked<Sexp> {
        let nil = Sexp::null();
        let (mut first, mut last) = (nil, nil);
        // SAFETY: the first cell is protected, and each later one is linked to it before it is filled.
        unsafe {
            while flags.code() != NIL {
                let cell = match flags.code() {
                    PAIRLIST => self.finish(Rf_cons(nil, nil), flags)?,
                    CALL => self.finish(Rf_lcons(nil, nil), flags)?,
                    DOTS => {
                        SETCDR(last, self.new_item(flags)?);
                        break;
                    }
                    _ => return damaged!("a pairlist with no end"),
                };
                if first == nil {
                    first = Rf_protect(cell);
                } else {
                    SETCDR(last, cell);
                }
                last = cell;
                if flags.has(HAS_TAG) {
                    SET_TAG(cell, self.tag()?);
                }
                SETCAR(cell, self.item()?);
                flags = self.input.flags()?;
            }
            Rf_unprotect(1);
        }
        Ok(first)
    }

    #[inline(never)]
    fn closure(&mut self, flags: Flags) -> Checked<Sexp> {
        // SAFETY: the parts are protected, and have the types that a closure needs.
        unsafe {
            // The attributes come first, before there is a closure to carry them.
            let carrier = Rf_protect(self.finish(Rf_cons(R_NilValue, R_NilValue), flags)?);
            // An environment is a reference, and so stays alive.
            let environment = self.item()?;
            let formals = Rf_protect(self.item()?);
            let has_environment = flags.has(HAS_TAG) && code_of(environment) == ENVIRONMENT;
            if !has_environment || !attributes::is_named_pairlist(formals) {
                return damaged!("the environment or the arguments of a function");
            }
            let body = Rf_protect(self.item()?);
            let closure = Rf_protect(rmpi_new_closure(formals, body, environment));
            SHALLOW_DUPLICATE_ATTRIB(closure, carrier);
            Rf_unprotect(4);
            Ok(closure)
        }
    }

    #[inline(never)]
    fn altrep(&mut self, flags: Flags) -> Checked<Sexp> {
        // SAFETY: each part is protected before the next is read.
        unsafe {
            let description = altrep::Description::of(self.item()?)?;
            let start = self.input.flags()?;
            let state = match (description.class, start.only(HAS_TAG | HAS_ATTRIBUTES)) {
                (Some(Class::Sequence), DOUBLES) => self.new_item(start)?,
                (Some(_), PAIRLIST) => {
                    let pair = Rf_protect(Rf_cons(self.item()?, R_NilValue));
                    SETCDR(pair, self.item()?);
                    Rf_unprotect(1);
                    pair
                }
                _ => self.leave_to_r(start, Place::Private)?,
            };
            Rf_protect(state);
            let vector = description.build(flags, state, Rf_protect(self.item()?));
            Rf_unprotect(2);
            vector
        }
    }
}
