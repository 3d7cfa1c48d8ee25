//! Copying an item for R's unserializer, and checking its form on the way. Nothing here calls R.
//!
//! The copy is a native stream of its own. Blocks, and what the message defined before the item,
//! stand in it as parts. It is a list: the item, and then each reference that the item defines, as
//! the rest of the message may use them.

#![forbid(unsafe_code)]

mod bytecode;

use rustc_hash::FxHashMap;

use super::input::Input;
use crate::codec::format::*;
use crate::codec::output::Output;
use crate::codec::refusal::{damaged, Checked, Depth};
use crate::r::{Kind, Sexp};

/// What the inspector is to do with the two items that follow it.
pub mod task {
    use super::MARKS_SHIFT;

    pub const BITS: i32 = 7 << MARKS_SHIFT;
    /// A bare vector, and its attributes.
    pub const VECTOR: i32 = 0;
    /// A list of a class and a state, and the attributes.
    pub const ALTREP: i32 = 1 << MARKS_SHIFT;
    /// For each of the rest, only the first item counts.
    pub const ATTRIBUTES: i32 = 2 << MARKS_SHIFT;
    pub const TABLE: i32 = 3 << MARKS_SHIFT;
    pub const INSTRUCTIONS: i32 = 4 << MARKS_SHIFT;
    pub const PRIMITIVE: i32 = 5 << MARKS_SHIFT;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Public,
    /// Only C code sees it, so a string may stand alone, and a pairlist have any tag and any tail.
    Private,
}

/// As much of an item's type as its holder may depend on.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Shape {
    Symbol,
    Environment,
    /// A pairlist, perhaps empty, with a symbol for each tag.
    Named,
    Other,
}

pub struct CheckedCopy {
    inspector: Sexp,
    out: Output,
    parts: Vec<Sexp>,
    part_numbers: FxHashMap<Sexp, i32>,
    /// The item's own symbols, environments and pointers, with their numbers in the copy.
    defined: Vec<(Shape, i32)>,
}

impl CheckedCopy {
    pub fn new(inspector: Sexp) -> Self {
        Self {
            inspector,
            out: Output::spare(),
            parts: Vec::new(),
            part_numbers: FxHashMap::default(),
            defined: Vec::new(),
        }
    }

    pub fn stream(&self) -> &[u8] {
        &self.out.0
    }

    pub fn parts(&self) -> &[Sexp] {
        &self.parts
    }

    /// Copies the item that starts with `flags`. R translates its strings from `encoding`, if any.
    pub fn make(
        &mut self,
        input: &mut Input,
        flags: Flags,
        place: Place,
        known: &[Sexp],
        depth: Depth,
        encoding: &[u8],
    ) -> Checked {
        self.out.0.clear();
        self.parts.clear();
        self.part_numbers.clear();
        self.defined.clear();
        self.out.header(R_3_5_0, encoding)?;
        self.out.words([LIST, 0])?;
        let start = self.out.len();
        let copy = &mut *self;
        Checker {
            input,
            copy,
            known,
            depth,
            place,
        }
        .item_from(flags)?;
        let length = self.defined.len() as i32 + 1;
        self.out.0[start - 4..start].copy_from_slice(&length.to_ne_bytes());
        let mut defined = self.defined.iter();
        defined.try_for_each(|&(_, number)| self.out.reference(number))
    }

    fn next_number(&self) -> i32 {
        (self.parts.len() + self.defined.len()) as i32 + 1
    }

    fn define(&mut self, shape: Shape) -> Shape {
        self.defined.push((shape, self.next_number()));
        shape
    }

    fn part(&mut self, value: Sexp) -> Checked {
        let next = self.next_number();
        match *self.part_numbers.entry(value).or_insert(next) {
            number if number < next => self.out.reference(number),
            _ => {
                self.parts.push(value);
                self.out.words(PART)
            }
        }
    }

    fn inspect(&mut self, task: i32) -> Checked {
        self.out.word(ALTREP_ITEM | task)?;
        self.part(self.inspector)
    }
}

struct Checker<'a, 'b> {
    input: &'a mut Input<'b>,
    copy: &'a mut CheckedCopy,
    /// The references that came before the item.
    known: &'a [Sexp],
    depth: Depth,
    place: Place,
}

/// The bits of an item's flags that R may see, beside its type.
const KEPT_BITS: i32 = IS_OBJECT | HAS_ATTRIBUTES | IS_S4;

impl Checker<'_, '_> {
    #[inline]
    fn word(&mut self, word: i32) -> Checked {
        self.copy.out.word(word)
    }

    #[inline]
    fn item(&mut self) -> Checked<Shape> {
        let flags = self.input.flags()?;
        self.item_from(flags)
    }

    #[inline]
    fn item_from(&mut self, flags: Flags) -> Checked<Shape> {
        match flags.code() {
            NIL => self.word(NIL).map(|()| Shape::Named),
            REFERENCE => self.reference(flags).map(|(_, shape)| shape),
            _ => self.new_item(flags),
        }
    }

    fn new_item(&mut self, flags: Flags) -> Checked<Shape> {
        self.depth.enter()?;
        let mut shape = Shape::Other;
        match flags.code() {
            code @ (GLOBAL_ENVIRONMENT | BASE_ENVIRONMENT | BASE_NAMESPACE | EMPTY_ENVIRONMENT) => {
                shape = Shape::Environment;
                self.word(code)?;
            }
            MISSING_ARGUMENT => self.word(MISSING_ARGUMENT)?,
            SYMBOL => {
                shape = self.copy.define(Shape::Symbol);
                self.word(SYMBOL)?;
                self.strings(1)?;
            }
            LOGICALS | INTEGERS..=STRINGS | RAWS | LIST | EXPRESSIONS => self.vector(flags)?,
            PAIRLIST | CALL | DOTS => shape = self.cells(flags)?,
            ENVIRONMENT => shape = self.environment(self.reference_count())?,
            NAMESPACE | PACKAGE => shape = self.named_environment(flags)?,
            CLOSURE | PROMISE => self.code_in_environment(flags)?,
            SPECIAL | BUILTIN => self.primitive(flags)?,
            ALTREP_ITEM => {
                self.copy
                    .inspect(task::ALTREP | flags.0 & (IS_OBJECT | IS_S4))?;
                self.copy.out.words([LIST, 2])?;
                self.item()?;
                self.private_item()?;
                self.named_cells(0)?;
            }
            code @ (BYTECODE | POINTER | WEAK_REFERENCE | OBJECT) => {
                self.word(flags.only(KEPT_BITS))?;
                if matches!(code, POINTER | WEAK_REFERENCE) {
                    self.copy.define(Shape::Other);
                }
                match code {
                    BYTECODE => self.bytecode()?,
                    POINTER => _ = (self.private_item()?, self.private_item()?),
                    _ => {}
                }
                self.attributes(flags)?;
            }
            STRING if self.place == Place::Private => self.string(flags)?,
            PERSISTENT => return Err("it was written with a refhook, or the message is damaged"),
            _ => return damaged!("an item of no known type"),
        }
        self.depth.leave();
        Ok(shape)
    }

    fn private_item(&mut self) -> Checked {
        let outside = std::mem::replace(&mut self.place, Place::Private);
        self.item()?;
        self.place = outside;
        Ok(())
    }

    fn reference_count(&self) -> usize {
        self.known.len() + self.copy.defined.len()
    }

    /// Returns its index in the message, too.
    fn reference(&mut self, flags: Flags) -> Checked<(usize, Shape)> {
        let index = self.input.index(flags, self.reference_count())?;
        let Some(&value) = self.known.get(index) else {
            let (shape, number) = self.copy.defined[index - self.known.len()];
            return self.copy.out.reference(number).map(|()| (index, shape));
        };
        let shape = match code_of(value) {
            SYMBOL => Shape::Symbol,
            ENVIRONMENT => Shape::Environment,
            _ => Shape::Other,
        };
        self.copy.part(value).map(|()| (index, shape))
    }

    fn string(&mut self, flags: Flags) -> Checked {
        let word = flags.only(IS_UTF8 | IS_LATIN1 | IS_BYTES | IS_ASCII);
        let text = self.input.string()?;
        let size = text.map_or(-1, |text| text.len() as i32);
        self.copy.out.words([word, size])?;
        self.copy.out.bytes(text.unwrap_or_default())
    }

    fn strings(&mut self, count: usize) -> Checked {
        (0..count).try_for_each(|_| {
            self.input
                .string_flags()
                .and_then(|flags| self.string(flags))
        })
    }

    /// Reads a count of at least one item, which R takes in one word.
    fn count(&mut self) -> Checked<usize> {
        match i32::try_from(self.input.item_count()?) {
            Ok(count @ 1..) => self.word(count).map(|()| count as usize),
            _ => damaged!("a count that R does not allow"),
        }
    }

    #[inline(never)]
    fn vector(&mut self, flags: Flags) -> Checked {
        let (code, kind) = (flags.code(), Kind(flags.code() as _));
        if flags.has(HAS_ATTRIBUTES | IS_S4) {
            self.copy
                .inspect(task::VECTOR | flags.0 & (IS_OBJECT | IS_S4))?;
        }
        if kind.width().is_some() {
            self.elements(kind)?;
        } else {
            let count = self.input.item_count()?;
            self.copy.out.vector(code, count)?;
            match code {
                STRINGS => self.strings(count)?,
                _ => (0..count).try_for_each(|_| self.item().map(drop))?,
            }
        }
        match flags.0 & (HAS_ATTRIBUTES | IS_S4) {
            0 => Ok(()),
            IS_S4 => self.word(NIL),
            _ => self.named_cells(0),
        }
    }

    fn elements(&mut self, kind: Kind) -> Checked {
        let count = self.input.length()?;
        if let Some(block) = self.input.block(kind, count)? {
            return self.copy.part(block);
        }
        let (size, out) = (self.input.size_of(kind, count)?, &mut self.copy.out);
        out.vector(kind.0 as i32, count)?;
        out.reserve(size)?;
        let start = out.len();
        out.0.resize(start + size, 0);
        self.input.elements(kind, &mut out.0[start..])
    }

    /// Those of anything but a vector.
    fn attributes(&mut self, flags: Flags) -> Checked {
        match flags.has(HAS_ATTRIBUTES) {
            true => self.attribute_list(),
            false => Ok(()),
        }
    }

    fn attribute_list(&mut self) -> Checked {
        if let first @ Some(_) = self.input.named_cell()? {
            self.copy.inspect(task::ATTRIBUTES)?;
            self.named_cells_from(first, 0)?;
        }
        self.word(NIL)
    }

    /// A chain of attributes or variables, whose flags keep the given `marks`.
    fn named_cells(&mut self, marks: i32) -> Checked {
        let first = self.input.named_cell()?;
        self.named_cells_from(first, marks)
    }

    fn named_cells_from(&mut self, mut cell: Option<Flags>, marks: i32) -> Checked {
        while let Some(flags) = cell {
            self.word(flags.only(HAS_TAG | marks))?;
            if self.item()? != Shape::Symbol {
                return damaged!("a name that is no symbol");
            }
            self.item()?;
            cell = self.input.named_cell()?;
        }
        self.word(NIL)
    }

    #[inline(never)]
    fn cells(&mut self, mut flags: Flags) -> Checked<Shape> {
        let mut shape = Shape::Named;
        while matches!(flags.code(), PAIRLIST | CALL | DOTS) {
            self.word(flags.only(KEPT_BITS | HAS_TAG))?;
            self.attributes(flags)?;
            let is_named = flags.has(HAS_TAG) && self.item()? == Shape::Symbol;
            if flags.has(HAS_TAG) && !is_named && self.place == Place::Public {
                return damaged!("a name that is no symbol");
            }
            if !is_named || flags.code() != PAIRLIST {
                shape = Shape::Other;
            }
            self.item()?;
            flags = self.input.flags()?;
        }
        match (flags.code(), self.place) {
            (NIL, _) => self.word(NIL).map(|()| shape),
            (_, Place::Private) => self.item_from(flags).map(|_| Shape::Other),
            (_, Place::Public) => damaged!("a pairlist with no end"),
        }
    }

    /// An environment's parent comes first, so the references from `first_child` up to this one are
    /// all its descendants.
    #[inline(never)]
    fn environment(&mut self, first_child: usize) -> Checked<Shape> {
        const MARKS: i32 = IS_MISSING | IS_LOCKED | IS_ACTIVE;
        let is_locked = self.input.word()? != 0;
        self.copy.out.words([ENVIRONMENT, is_locked.into()])?;
        self.copy.define(Shape::Environment);
        let parent = self.input.flags()?;
        let parent = match parent.code() {
            ENVIRONMENT => {
                self.depth.enter()?;
                self.environment(first_child)
                    .inspect(|_| self.depth.leave())?
            }
            REFERENCE => match self.reference(parent)? {
                (index, shape) if index < first_child => shape,
                _ => return damaged!("an environment that is its own ancestor"),
            },
            _ => self.item_from(parent)?,
        };
        if parent != Shape::Environment {
            return damaged!("the parent of an environment");
        }
        let frame = self.input.named_cell()?;
        self.named_cells_from(frame, MARKS)?;
        match (self.input.flags()?.only(HAS_ATTRIBUTES), frame) {
            (NIL, _) => {}
            (LIST, None) => {
                self.copy.inspect(task::TABLE)?;
                self.word(LIST)?;
                (0..self.count()?).try_for_each(|_| self.named_cells(MARKS))?;
            }
            _ => return damaged!("the table of an environment"),
        }
        self.word(NIL)?;
        self.attribute_list().map(|()| Shape::Environment)
    }

    /// R loads the package, or makes do with the global environment.
    fn named_environment(&mut self, flags: Flags) -> Checked<Shape> {
        if self.input.word()? != 0 {
            return damaged!("the name of a package");
        }
        self.copy.out.words([flags.code(), 0])?;
        let count = self.count()?;
        self.strings(count)?;
        Ok(self.copy.define(Shape::Environment))
    }

    /// An environment, then a closure's formals or a promise's value, then the code.
    #[inline(never)]
    fn code_in_environment(&mut self, flags: Flags) -> Checked {
        self.word(flags.only(KEPT_BITS | HAS_TAG))?;
        self.attributes(flags)?;
        let has_environment = flags.has(HAS_TAG) && self.item()? == Shape::Environment;
        let second = self.input.flags()?;
        let is_sound = match (flags.code(), second.code()) {
            (CLOSURE, _) => has_environment && self.item_from(second)? == Shape::Named,
            (_, UNBOUND) => self.word(UNBOUND).map(|()| has_environment)?,
            // A promise that has been forced needs no environment.
            _ => self
                .item_from(second)
                .map(|_| has_environment == flags.has(HAS_TAG))?,
        };
        match is_sound {
            true => self.item().map(drop),
            false => damaged!("the environment or the arguments of a function"),
        }
    }

    /// The inspector drops its attributes: R has one copy of each, which they would change for all.
    fn primitive(&mut self, flags: Flags) -> Checked {
        const LONGEST_NAME: usize = 64;
        self.copy.inspect(task::PRIMITIVE)?;
        let name = self.input.string()?.unwrap_or_default();
        if !(1..=LONGEST_NAME).contains(&name.len()) {
            return damaged!("the name of a primitive function");
        }
        self.copy.out.words([flags.code(), name.len() as i32])?;
        self.copy.out.bytes(name)?;
        match flags.has(HAS_ATTRIBUTES) {
            true => self.named_cells(0),
            false => self.word(NIL),
        }
    }
}
