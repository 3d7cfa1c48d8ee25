//! Memory that keeps itself alive, to be shared between transfers, logs and checkpoints.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::ops::{Deref, Range};
use std::rc::Rc;

use crate::memory::untouched_zeros;
use crate::{Buffer, Datatype, Owner, Pin, Result};

const SMALL: usize = 4096;
/// Larger scratch memory goes back to the system rather than waiting for the next message.
const LARGEST_KEPT: usize = 64 << 20;

thread_local! {
    /// An allocator's lists, which still serve at the exit: small buffers, then a large one, which a
    /// small message must not take. One is free when the list is its only owner.
    static SPARE: ManuallyDrop<[RefCell<Vec<Bytes>>; 2]> =
        const { ManuallyDrop::new([const { RefCell::new(Vec::new()) }; 2]) };
}

/// A clone shares the memory.
#[derive(Clone)]
pub struct Bytes {
    memory: *const [u8],
    pin: Pin,
}

impl Bytes {
    /// # Safety
    /// As `Buffer::new`, with `pin` for the owner.
    pub unsafe fn lent(memory: *const [u8], pin: Pin) -> Self {
        Self { memory, pin }
    }

    /// The buffer's own memory.
    pub fn pinning(buffer: Buffer) -> Self {
        let (memory, pin) = (buffer.memory(), buffer.owner().pin());
        Self { memory, pin }
    }

    /// With arbitrary contents, for a short life: it may occupy far more than `length`.
    #[inline]
    pub fn scratch(length: usize) -> Result<Self> {
        let is_large = length > SMALL;
        SPARE.with(|lists| {
            let mut list = lists[usize::from(is_large)].borrow_mut();
            let is_free = |kept: &&Self| Rc::strong_count(&kept.pin) == 1 && kept.len() >= length;
            if let Some(kept) = list.iter().find(is_free) {
                return Ok(kept.part(0..length));
            }
            let new = Self::zeros(length.max(SMALL))?;
            if length <= LARGEST_KEPT {
                list.truncate(if is_large { 0 } else { 15 });
                list.push(new.clone());
            }
            Ok(new.part(0..length))
        })
    }

    /// In scratch memory.
    #[inline]
    pub fn copy_of(bytes: &[u8]) -> Result<Self> {
        Self::scratch(bytes.len()).inspect(|copy| copy.buffer().copy_from(bytes))
    }

    /// A copy of `data` if it overlaps `other`, which MPI forbids within one call.
    pub fn copy_if_overlapping(data: Buffer, other: Buffer) -> Result<Option<Self>> {
        let copy = data.overlaps(other).then(|| Self::copy_of(data.contents()));
        copy.transpose()
    }

    pub fn zeros(length: usize) -> Result<Self> {
        // The allocator aligns this much for any number.
        let mut owner = untouched_zeros(length.max(16))?;
        let memory = &raw mut owner[..length];
        Ok(Self {
            memory,
            pin: Rc::new(owner),
        })
    }

    #[inline]
    pub fn part(&self, range: Range<usize>) -> Self {
        let (memory, pin) = (self.buffer().slice(range).memory(), self.pin.clone());
        Self { memory, pin }
    }

    #[inline]
    pub fn buffer(&self) -> Buffer<'_> {
        // SAFETY: the pin keeps the memory.
        unsafe { Buffer::new(self.memory, Datatype::Byte, self) }
    }
}

impl Default for Bytes {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl From<Vec<u8>> for Bytes {
    fn from(mut owner: Vec<u8>) -> Self {
        let memory = &raw mut owner[..];
        Self {
            memory,
            pin: Rc::new(owner),
        }
    }
}

impl Deref for Bytes {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        self.buffer().contents()
    }
}

impl Owner for Bytes {
    fn pin(&self) -> Pin {
        self.pin.clone()
    }
}
