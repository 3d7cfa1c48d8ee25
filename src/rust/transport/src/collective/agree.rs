//! Agreements: all ranks hear that all have made the same call, and may combine a little data.

use std::time::Duration;

use rmpi_mpi::{Buffer, Bytes, Op};

use super::part::{take_part, Part};
use super::steps::Steps;
use crate::agreement::Agreement;
use crate::call::{Call, COUNTS_SHOWN};
use crate::incoming::Deliver;
use crate::{Comm, Result, Sends, Tag, Wait};

/// With its header, this much fits in what is `Expected`, and in what MPI sends without asking.
const SMALL_BYTES: usize = 3900;
/// A rank that has confirmed a call stays this long, since the others may be about to block in it.
const CONFIRMING: Duration = Duration::from_millis(700);

/// Whether this much data travels with the agreement itself, beside so many counts. Past that, MPI's
/// algorithms move less. In a pool none does, so that a call which is resumed has its own data.
#[inline]
pub(super) fn is_small(comm: &Comm, bytes: usize, counts: usize) -> bool {
    let most = (SMALL_BYTES - 8 * counts.min(COUNTS_SHOWN)).min(comm.mpi().largest_count());
    comm.is_all_r() && !comm.serves_master.get() && bytes <= most
}

/// Makes a call of MPI's to which this rank contributes `data`, and records it in the trace.
pub(super) fn built_in(
    comm: &Comm,
    data: Buffer,
    call: impl FnOnce() -> rmpi_mpi::Result<()>,
) -> Result<()> {
    Ok(comm.process.trace.collective(data.bytes(), call)?)
}

/// Goes before one of MPI's blocking collectives, which nothing can stop, and in which Open MPI
/// would write past the shorter buffers. Between R processes it returns once all are about to make
/// the same call.
pub fn confirm(comm: &Comm, call: Call, counts: &[usize]) -> Result<()> {
    if !comm.is_all_r() {
        return Ok(());
    }
    let agree = || take_part(comm, call, |part| agree(part, counts, None, true));
    comm.process.trace.collective(0, agree).map(drop)
}

/// Gives every rank's `data`, combined. All get the same bits.
#[inline]
pub(super) fn combine(
    comm: &Comm,
    call: Call,
    counts: &[usize],
    data: Buffer,
    op: Op,
) -> Result<Bytes> {
    take_part(comm, call, |part| {
        agree(part, counts, Some((data, op)), false)
    })
}

#[inline]
pub(super) fn agree(
    part: &Part,
    counts: &[usize],
    own: Option<(Buffer, Op)>,
    is_confirmed: bool,
) -> Result<Bytes> {
    let (comm, data) = (part.comm, own.map_or(&[][..], |own| own.0.contents()));
    let mut state = part.agreement.borrow_mut();
    let shown = counts.iter().take(COUNTS_SHOWN).map(|&count| count as u64);
    comm.calls.borrow_mut().latest.counts.extend(shown.clone());
    let agreement = match &mut *state {
        Some(resumed) => {
            resumed.has_left = true;
            resumed
        }
        None => {
            let body = Bytes::scratch(data.len() + 8 * shown.len())?;
            body.buffer().copy_from(data);
            body.buffer().slice(data.len()..body.len()).fill(shown);
            state.insert(Agreement::new(body, is_confirmed))
        }
    };
    let steps = Steps {
        inbox: part.inbox(),
        call: part.call,
        stamp: part.stamp,
        combination: own.map(|(data, op)| (data.bytes(), op)),
    };
    let mut sends = Sends::default();
    steps.take(agreement, &mut sends, |rank, agreement| {
        let shortest = CONFIRMING * u32::from(agreement.is_confirming());
        let wait = Wait::in_agreement(comm, rank, shortest);
        part.next_header((Tag::AGREEMENT, rank), wait).map(Some)
    })?;
    part.deliver(sends)?;
    Ok(agreement.body.part(0..data.len()))
}
