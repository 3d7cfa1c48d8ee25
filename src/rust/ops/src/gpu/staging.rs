//! Copies between host doubles and GPU memory, through two page-locked buffers: while the bus
//! empties or fills one, the host's threads convert into or out of the other.

use std::cell::Cell;
use std::ffi::c_void;
use std::ops::Range;
use std::ptr::null_mut;
use std::rc::Rc;
use std::slice;

use super::driver::{Context, Event, Stream};
use super::library::driver;
use super::{pieces, Buffer, Gpu};
use crate::element::Element;
use crate::Result;

pub const SLOT_BYTES: usize = 32 << 20;

struct Slot {
    context: Rc<Context>,
    memory: *mut c_void,
    /// Follows the last copy that involved the slot.
    idle: Event,
}

impl Slot {
    fn new(context: &Rc<Context>) -> Result<Self> {
        let (idle, mut memory) = (Event::new(context)?, null_mut());
        // SAFETY: it writes one pointer.
        unsafe { driver!(cuMemHostAlloc(&mut memory, SLOT_BYTES, 0))? };
        Ok(Self {
            context: context.clone(),
            memory,
            idle,
        })
    }

    /// Waits until the bus has finished with the slot, and lends its start to `work`.
    fn with<T: Element>(&self, length: usize, work: impl FnOnce(&mut [T])) -> Result<()> {
        assert!(length * size_of::<T>() <= SLOT_BYTES);
        self.idle.wait()?;
        // SAFETY: the memory is page-aligned and long enough, and no copy is using it.
        work(unsafe { slice::from_raw_parts_mut(self.memory.cast(), length) });
        Ok(())
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        // SAFETY: every session ends by waiting for the streams, so no copy is under way.
        self.context
            .release(|| unsafe { driver!(cuMemFreeHost(self.memory)) });
    }
}

pub struct Staging {
    pub uploads: Stream,
    pub downloads: Stream,
    slots: [Slot; 2],
    turn: Cell<usize>,
}

impl Staging {
    pub fn new(context: &Rc<Context>) -> Result<Self> {
        Ok(Self {
            uploads: Stream::new(context)?,
            downloads: Stream::new(context)?,
            slots: [Slot::new(context)?, Slot::new(context)?],
            turn: Cell::new(0),
        })
    }

    fn next_slot(&self) -> &Slot {
        self.turn.set(1 - self.turn.get());
        &self.slots[self.turn.get()]
    }

    /// Queues the copy of one range of `from` to the same range of `to`.
    pub fn upload<T: Element>(
        &self,
        gpu: &Gpu,
        from: &[f64],
        to: &mut Buffer<T>,
        range: Range<usize>,
    ) -> Result<()> {
        for piece in pieces(range, piece_length::<T>(gpu)) {
            let (slot, bytes) = (self.next_slot(), piece.len() * size_of::<T>());
            slot.with(piece.len(), |staged| {
                gpu.host
                    .in_pieces(&from[piece.clone()], staged, T::from_doubles)
            })?;
            // SAFETY: both ranges are checked, and both owners wait for the copy before reuse.
            unsafe {
                driver!(cuMemcpyHtoDAsync_v2(
                    to.at(piece) as _,
                    slot.memory,
                    bytes,
                    self.uploads.raw
                ))?
            };
            slot.idle.record(&self.uploads)?;
        }
        Ok(())
    }

    /// Copies one range of `from` to the same range of `to`, after what `downloads` waits for.
    pub fn download<T: Element>(
        &self,
        gpu: &Gpu,
        from: &Buffer<T>,
        to: &mut [f64],
        range: Range<usize>,
    ) -> Result<()> {
        let mut collect = |(slot, piece): (&Slot, Range<usize>)| {
            slot.with(piece.len(), |staged| {
                gpu.host.in_pieces(staged, &mut to[piece], T::to_doubles)
            })
        };
        let mut under_way = None;
        for piece in pieces(range, piece_length::<T>(gpu)) {
            let (slot, bytes) = (self.next_slot(), piece.len() * size_of::<T>());
            slot.idle.wait()?;
            let address = from.at(piece.clone());
            // SAFETY: a piece fits a slot, which is idle, and the range is checked.
            unsafe {
                driver!(cuMemcpyDtoHAsync_v2(
                    slot.memory,
                    address as _,
                    bytes,
                    self.downloads.raw
                ))?
            };
            slot.idle.record(&self.downloads)?;
            under_way
                .replace((slot, piece))
                .map(&mut collect)
                .transpose()?;
        }
        under_way.map_or(Ok(()), collect)
    }
}

fn piece_length<T>(gpu: &Gpu) -> usize {
    gpu.limits.get().staged_bytes.min(SLOT_BYTES) / size_of::<T>()
}
