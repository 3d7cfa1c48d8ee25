//! The steps of an agreement, as messages.
//!
//! A call that is given up stays unfinished. The rank's next call may be a second try at it or the
//! one after it, and a wrong guess would mix two calls' data. So only a pool resumes it: there an
//! agreement carries no data, as a failed command may leave its messages behind.

use std::time::Duration;

use rmpi_mpi::collective::{self as mpi, reduce_local};
use rmpi_mpi::{Buffer, Bytes, Op};

use super::expected::Expected;
use super::messages::next_header;
use crate::agreement::{Agreement, Call, Collective, Step, Verdict};
use crate::{Channel, Comm, Epoch, Error, Message, Peer, Result, Sends, Tag, Wait, WaitKind};

/// With its header, this much fits in what is `Expected`, and in what MPI sends without asking.
const SMALL_BYTES: usize = 3900;
/// A rank that has confirmed a call stays this long, since the others may be about to block in it.
const CONFIRMING: Duration = Duration::from_millis(700);

/// Whether this much data travels with the agreement itself. Past that, MPI's algorithms move less.
#[inline]
pub(super) fn is_small(comm: &Comm, bytes: usize) -> bool {
    let most = SMALL_BYTES.min(comm.mpi().largest_count());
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

/// MPI's nonblocking barrier goes on by itself after an interrupt, but can never be taken back. So
/// ranks that a master may call back make an agreement instead.
pub fn barrier(comm: &Comm) -> Result<()> {
    match (comm.is_all_r(), comm.serves_master.get()) {
        (true, true) => agree(comm, Collective::Barrier, 0, None).map(drop),
        (true, false) => comm.await_all(&comm.barrier, WaitKind::Blocked),
        (false, _) => Ok(mpi::barrier(comm)?),
    }
}

/// Goes before one of MPI's blocking collectives, which nothing can stop, and in which Open MPI
/// would write past the shorter buffers. Between R processes it returns once all are about to make
/// the same call.
pub fn confirm(comm: &Comm, collective: Collective, shape: u64) -> Result<()> {
    if comm.is_all_r() {
        let trace = &comm.process.trace;
        trace.collective(0, || agree(comm, collective, shape, None))?;
    }
    Ok(())
}

/// Gives every rank's `own` data, combined. All get the same bits.
pub(super) fn agree(
    comm: &Comm,
    collective: Collective,
    shape: u64,
    own: Option<(Buffer, Op)>,
) -> Result<Bytes> {
    let is_confirmed = own.is_none() && collective != Collective::Barrier;
    let call = Call {
        collective,
        shape,
        is_confirmed,
    };
    let (channel, epoch) = (Channel::of(comm)?, comm.epoch());
    let (data, op) = own.map_or((&[][..], None), |(data, op)| (data.contents(), Some(op)));
    let (unfinished, is_in_pool) = (&channel.private.unfinished, comm.serves_master.get());
    let earlier = unfinished.take();
    let mut agreement = match earlier.filter(|earlier| !epoch.is_void(earlier.command)) {
        None => Agreement::new(call, epoch.command.get(), Bytes::copy_of(data)?),
        Some(earlier) if is_in_pool && earlier.call == call => earlier,
        earlier => {
            unfinished.replace(earlier);
            epoch.is_torn.set(true);
            return Err(Error::comm(
                "an earlier collective on `comm` was given up half-way, so its ranks are out of step",
            ));
        }
    };
    if let Err(error) = advance(channel, &epoch, &mut agreement, op) {
        agreement.has_left = true;
        unfinished.replace(Some(agreement));
        return Err(error);
    }
    Err(Error::comm(match agreement.verdict {
        Verdict::Agreed | Verdict::Resumed => return Ok(agreement.total),
        Verdict::OtherShape => "the length of `x`, or the counts, differ between the ranks",
        Verdict::OtherCollective => "the ranks are in different collective calls",
    }))
}

fn advance(
    channel: Channel,
    epoch: &Epoch,
    agreement: &mut Agreement,
    op: Option<Op>,
) -> Result<()> {
    let (comm, mut sends) = (channel.comm, Sends::default());
    let steps = &channel.private.steps[usize::from(comm.serves_master.get())];
    loop {
        match steps.get(agreement.steps_taken) {
            None if agreement.begins_another_round() => continue,
            None => return sends.finish(Wait::in_collective(comm, Peer::Any)),
            Some(&Step::Send(rank)) => {
                let message = Message::plain(agreement.total.buffer());
                let (header, route) = (message.header(agreement.label(), epoch)?, channel.route());
                let tag = Tag::AGREEMENT.for_headers();
                sends.add(route.isend(&[header.buffer()], rank, tag)?)?;
            }
            Some(&step @ (Step::Combine(rank) | Step::Replace(rank))) => {
                let shortest = CONFIRMING * u32::from(agreement.is_confirming());
                let wait = Wait::in_agreement(comm, rank, shortest);
                let from = (Tag::AGREEMENT, rank);
                let mut expected = Expected::new(channel, from);
                let header = next_header(channel, epoch, from, wait, || expected.poll())?;
                agreement.hear(header.label());
                if let (Verdict::Agreed, Some(op)) = (agreement.verdict, op) {
                    let theirs = header.inline_body().expect("a small body");
                    merge(comm, step, theirs, agreement.total.buffer(), op)?;
                }
            }
        }
        agreement.steps_taken += 1;
    }
}

/// The lower rank's values always come first, since the order decides between `NA` and `NaN`.
#[inline]
fn merge(comm: &Comm, step: Step, theirs: Buffer, ours: Buffer, op: Op) -> Result<()> {
    match step {
        Step::Combine(rank) if rank < comm.rank() => {
            return Ok(reduce_local(comm.mpi(), theirs, ours, op)?)
        }
        Step::Combine(_) => reduce_local(comm.mpi(), ours, theirs, op)?,
        _ => {}
    }
    ours.copy_from(theirs.contents());
    Ok(())
}
