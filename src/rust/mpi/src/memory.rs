//! Memory for large messages. Page faults cost more than the transfer, so all here avoids them.

use std::ops::Range;

use crate::{Error, Result};

const HUGE_PAGE: usize = 2 << 20;
const WORTH_PREPARING: usize = 32 << 10;

fn huge_pages_within(memory: *mut [u8]) -> Option<Range<usize>> {
    let start = memory as *mut u8 as usize;
    let end = (start + memory.len()) / HUGE_PAGE * HUGE_PAGE;
    (memory.len() >= 2 * HUGE_PAGE).then(|| start.next_multiple_of(HUGE_PAGE)..end)
}

/// Asks for huge pages under new memory. Only a hint.
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
pub fn prefer_huge_pages(memory: *mut [u8]) {
    #[cfg(target_os = "linux")]
    if let Some(huge) = huge_pages_within(memory) {
        // SAFETY: this advice changes no contents, and fails harmlessly on a bad range.
        unsafe { libc::madvise(huge.start as *mut _, huge.len(), libc::MADV_HUGEPAGE) };
    }
}

/// For memory that is about to be filled to its end: huge pages where they fit, and the other
/// pages by one call rather than by a fault each.
#[inline]
pub fn prepare_to_fill(memory: *mut [u8]) {
    if memory.len() < WORTH_PREPARING {
        return;
    }
    prefer_huge_pages(memory);
    let start = memory as *mut u8 as usize;
    let end = start + memory.len();
    match huge_pages_within(memory) {
        Some(huge) => [start..huge.start, huge.end..end]
            .into_iter()
            .for_each(populate),
        None => populate(start..end),
    }
}

#[cfg(target_os = "linux")]
fn populate(addresses: Range<usize>) {
    // SAFETY: always allowed.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    let (first, end) = (
        addresses.start.next_multiple_of(page),
        addresses.end / page * page,
    );
    let mut state = 0;
    // SAFETY: neither call changes any contents, and both fail harmlessly on an old kernel.
    unsafe {
        // Memory that the allocator has reused is there already.
        let is_absent = first + page < end
            && libc::mincore((end - page) as *mut _, page, &mut state) == 0
            && state & 1 == 0;
        if is_absent {
            libc::madvise(first as *mut _, end - first, libc::MADV_POPULATE_WRITE);
        }
    }
}

#[cfg(not(target_os = "linux"))]
fn populate(_: Range<usize>) {}

pub(crate) fn untouched_zeros(length: usize) -> Result<Vec<u8>> {
    let refusal = || Error::Comm(format!("cannot allocate {length} bytes for a message"));
    let layout = std::alloc::Layout::array::<u8>(length).map_err(|_| refusal())?;
    // SAFETY: the caller asks for at least one byte.
    let start = unsafe { std::alloc::alloc_zeroed(layout) };
    if start.is_null() {
        return Err(refusal());
    }
    prefer_huge_pages(std::ptr::slice_from_raw_parts_mut(start, length));
    // SAFETY: the global allocator gave `length` initialised bytes with this layout.
    Ok(unsafe { Vec::from_raw_parts(start, length, length) })
}
