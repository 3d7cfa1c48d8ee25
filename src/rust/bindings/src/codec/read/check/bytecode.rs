//! Copying bytecode, which spells its calls in a form of its own so that they can share cells.

use super::{task, Checker, Shape};
use crate::codec::format::*;
use crate::codec::refusal::{damaged, Checked};
use crate::r::Kind;

/// The cells that one piece of bytecode uses more than once.
struct SharedCells {
    is_complete: Vec<bool>,
    /// Those whose tails are still being read.
    open: Vec<usize>,
}

impl Checker<'_, '_> {
    #[inline(never)]
    pub(super) fn bytecode(&mut self) -> Checked {
        let (is_complete, open) = (vec![false; self.count()?], Vec::new());
        self.instructions(&mut SharedCells { is_complete, open })
    }

    #[inline]
    fn copy_word(&mut self) -> Checked<i32> {
        let word = self.input.word()?;
        self.word(word).map(|()| word)
    }

    /// Instructions and their constants.
    fn instructions(&mut self, shared: &mut SharedCells) -> Checked {
        self.depth.enter()?;
        if self.input.flags()?.only(HAS_ATTRIBUTES) != INTEGERS {
            return damaged!("compiled code");
        }
        self.copy.inspect(task::INSTRUCTIONS)?;
        self.elements(Kind::INTEGER)?;
        self.word(NIL)?;
        for _ in 0..self.count()? {
            match self.copy_word()? {
                BYTECODE => self.instructions(shared)?,
                code => self.constant(code, shared)?,
            }
        }
        self.depth.leave();
        Ok(())
    }

    fn constant(&mut self, mut code: i32, shared: &mut SharedCells) -> Checked {
        self.depth.enter()?;
        let (open, mut is_tail) = (shared.open.len(), false);
        loop {
            let is_shared = matches!(code, SHARED_CELL | SHARED_CELL_USE);
            if is_shared {
                let (index, is_use) = (self.copy_word()? as usize, code == SHARED_CELL_USE);
                // A cell that is used before its end would contain itself.
                if shared.is_complete.get(index) != Some(&is_use) {
                    return damaged!("a shared part of compiled code");
                }
                if is_use {
                    break;
                }
                shared.open.push(index);
                code = self.copy_word()?;
            }
            match code {
                CALL | PAIRLIST => {}
                CALL_WITH_ATTRIBUTES | PAIRLIST_WITH_ATTRIBUTES => self.attribute_list()?,
                _ if is_shared => return damaged!("a shared part of compiled code"),
                _ if !is_tail => break self.item().map(drop)?,
                0 if self.copy_word()? == NIL => break,
                _ => return damaged!("a call in compiled code"),
            }
            let tag = self.input.flags()?;
            if self.item_from(tag)? != Shape::Symbol && tag.code() != NIL {
                return damaged!("a name that is no symbol");
            }
            let head = self.copy_word()?;
            self.constant(head, shared)?;
            (code, is_tail) = (self.copy_word()?, true);
        }
        for index in shared.open.drain(open..) {
            shared.is_complete[index] = true;
        }
        self.depth.leave();
        Ok(())
    }
}
