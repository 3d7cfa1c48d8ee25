//! Reductions of R's integers and doubles, and of anything that has an operation of its own.

use rmpi_mpi::collective::{self as mpi, Counts};
use rmpi_mpi::{Buffer, Bytes, Op, Operation, Request, LARGE_BYTES};

use super::agree::{agree, built_in, confirm, is_small};
use super::messages::{gather_at_root, send_to_root};
use super::values::Values;
use crate::agreement::Collective;
use crate::{Comm, Error, Message, Result};

/// In steps of this size, MPI's temporary buffers stay in the cache and need no new pages.
const STEP_BYTES_PER_RANK: usize = 256 << 10;

/// Reduces to `root`, or to all. `into` is as long as `data`, or is `data` itself.
#[inline]
pub fn reduce_with(
    comm: &Comm,
    data: Buffer,
    into: Buffer,
    op: Op,
    root: Option<i32>,
) -> Result<()> {
    let bytes = data.bytes();
    if let Some(root) = root.filter(|_| comm.serves_master.get() && bytes < LARGE_BYTES) {
        return gather_and_fold(comm, data, into, op, root);
    }
    if is_small(comm, bytes) {
        let combine = || agree(comm, Collective::Reduce, bytes as u64, Some((data, op)));
        let total = comm.process.trace.collective(bytes, combine)?;
        if root.is_none_or(|root| comm.is_root(root)) {
            into.copy_from(&total);
        }
        return Ok(());
    }
    confirm(comm, Collective::Reduce, bytes as u64)?;
    let best = comm.size() as usize * STEP_BYTES_PER_RANK / op.datatype().extent();
    let step = match comm.is_all_r() {
        true => best.min(comm.mpi().largest_count()),
        false => i32::MAX as usize,
    };
    steps(data, into, op, step).try_for_each(|(data, into)| {
        built_in(comm, data, || mpi::reduce(comm, data, into, op, root))
    })
}

/// Both buffers in pieces of `step` elements.
fn steps<'a>(
    data: Buffer<'a>,
    into: Buffer<'a>,
    op: Op,
    step: usize,
) -> impl Iterator<Item = (Buffer<'a>, Buffer<'a>)> {
    let chunks = |buffer: Buffer<'a>| buffer.cast(op.datatype()).chunks(step);
    chunks(data).zip(chunks(into))
}

/// Among workers, a small contribution does not wait for the root, as scripts may rely on.
fn gather_and_fold(comm: &Comm, data: Buffer, into: Buffer, op: Op, root: i32) -> Result<()> {
    if !comm.is_root(root) {
        return send_to_root(comm, Ok(Message::plain(data)), root);
    }
    into.copy_from(data.contents());
    gather_at_root(comm, |mut incoming| match incoming.source() {
        rank if incoming.header().body_bytes() != data.bytes() => Err(Error::comm(format!(
            "`x` has another length on rank {rank}"
        ))),
        _ => Ok(mpi::reduce_local(comm.mpi(), incoming.body()?, into, op)?),
    })
}

/// Reduces R's values to `root`, or to all. Off the root, `into` gets zeros.
#[inline]
pub fn reduce(
    comm: &Comm,
    data: Buffer,
    into: Buffer,
    operation: Operation,
    root: Option<i32>,
) -> Result<()> {
    let values = Values::new(comm, data.datatype(), operation)?;
    let gets_result = root.is_none_or(|root| comm.is_root(root));
    if !gets_result {
        into.fill(std::iter::repeat(0u8));
    }
    if values.are_plain() {
        return reduce_with(comm, data, into, values.op, root);
    }
    let packed = values.pack(data)?;
    // Not in place on an intercommunicator, nor at a root other than rank 0, where MPICH 4.0 crashes.
    let result = match (gets_result && root > Some(0)) || comm.remote_size().is_some() {
        true => Bytes::scratch(packed.len())?,
        false => packed.clone(),
    };
    reduce_with(comm, packed.buffer(), result.buffer(), values.op, root)?;
    if gets_result {
        values.unpack(result.buffer(), into);
    }
    Ok(())
}

/// Reduces over the ranks up to this one. Where `is_exclusive` leaves none, `into` gets zeros.
pub fn scan(
    comm: &Comm,
    data: Buffer,
    into: Buffer,
    operation: Operation,
    is_exclusive: bool,
) -> Result<()> {
    comm.require_intra()?;
    let values = Values::new(comm, data.datatype(), operation)?;
    let (packed, op, step) = (values.pack(data)?, values.op, comm.mpi().largest_count());
    let result = Bytes::scratch(packed.len())?;
    confirm(comm, Collective::Scan, packed.len() as u64)?;
    for (data, into) in steps(packed.buffer(), result.buffer(), op, step) {
        built_in(comm, data, || mpi::scan(comm, data, into, op, is_exclusive))?;
    }
    match is_exclusive && comm.rank() == 0 {
        true => into.fill(std::iter::repeat(0u8)),
        false => values.unpack(result.buffer(), into),
    }
    Ok(())
}

/// Reduces, and gives each rank as many elements of the result as `counts` says.
pub fn reduce_scatter(
    comm: &Comm,
    data: Buffer,
    into: Buffer,
    operation: Operation,
    counts: Vec<usize>,
) -> Result<()> {
    comm.require_intra()?;
    let ranges = Counts::Varying(counts.clone()).ranges(comm.size());
    let (own, count, total) = (
        &ranges[comm.rank() as usize],
        data.count(),
        ranges[ranges.len() - 1].end,
    );
    if total != count {
        return Err(Error::argument(format!(
            "`x` has {count} elements, but `rcounts` adds up to {total}"
        )));
    }
    if count > comm.mpi().largest_count() {
        // Counts are `int`s in the built-in operation.
        let each = data.datatype().extent() * (1 + usize::from(operation.is_ranked()));
        let whole = Bytes::scratch(count * each)?;
        reduce(comm, data, whole.buffer(), operation, None)?;
        into.copy_from(&whole[own.start * each..own.end * each]);
        return Ok(());
    }
    let values = Values::new(comm, data.datatype(), operation)?;
    let (packed, op) = (values.pack(data)?, values.op);
    let part = Bytes::scratch(own.len() * op.datatype().extent())?;
    confirm(comm, Collective::ReduceScatter, packed.len() as u64)?;
    if count > 0 {
        let call = || mpi::reduce_scatter(comm, packed.buffer(), part.buffer(), &counts, op);
        built_in(comm, packed.buffer(), call)?;
    }
    values.unpack(part.buffer(), into);
    Ok(())
}

/// MPI's own, on any communicator. Copies `data` now, and fills `into` when the request is seen to
/// have finished.
pub fn iallreduce(
    comm: &Comm,
    data: Buffer,
    into: Buffer,
    operation: Operation,
) -> Result<Request<'static>> {
    if i32::try_from(data.count()).is_err() {
        return Err(Error::argument(
            "`x` has 2^31 elements or more, which only mpi.allreduce() can take",
        ));
    }
    let values = Values::new(comm, data.datatype(), operation)?;
    let (packed, into) = (values.pack(data)?, Bytes::pinning(into));
    let result = Bytes::scratch(packed.len())?;
    let request = mpi::iallreduce(comm, packed.buffer(), result.buffer(), values.op)?;
    Ok(request.followed_by(move || values.unpack(result.buffer(), into.buffer())))
}
