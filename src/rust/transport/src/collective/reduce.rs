//! Reductions of R's integers and doubles, and of anything that has an operation of its own.

use rmpi_mpi::collective::{self as mpi, Counts};
use rmpi_mpi::{Buffer, Bytes, Op, Operation, LARGE_BYTES};

use super::agree::{built_in, combine, confirm, is_small};
use super::messages::{gather_at_root, send_to};
use super::part::{take_part, withdrawing, Part};
use super::values::Values;
use crate::call::{Call, Collective};
use crate::{Comm, Error, Message, Result};

/// In steps of this size, MPI's temporary buffers stay in the cache and need no new pages.
const STEP_BYTES_PER_RANK: usize = 256 << 10;

/// Gives every rank the result. `into` is as long as `data`.
pub fn reduce_with(comm: &Comm, data: Buffer, into: Buffer, op: Op) -> Result<()> {
    let call = Call::new(Collective::Allreduce).of(data.cast(op.datatype()));
    reduce_packed(comm, (call, &[]), data, into, op)
}

/// `into` is as long as `data`, or is `data` itself.
#[inline]
fn reduce_packed(
    comm: &Comm,
    (call, counts): (Call, &[usize]),
    data: Buffer,
    into: Buffer,
    op: Op,
) -> Result<()> {
    let (bytes, root) = (
        data.bytes(),
        (call.collective == Collective::Reduce).then_some(call.root),
    );
    if root.is_some() && comm.serves_master.get() && bytes < LARGE_BYTES {
        return take_part(comm, call, |part| gather_and_fold(part, data, into, op));
    }
    if is_small(comm, bytes, counts.len()) {
        let combine = || combine(comm, call, counts, data, op);
        let total = comm.process.trace.collective(bytes, combine)?;
        if root.is_none_or(|root| comm.is_root(root)) {
            into.copy_from(&total);
        }
        return Ok(());
    }
    confirm(comm, call, counts)?;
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
fn gather_and_fold(part: &Part, data: Buffer, into: Buffer, op: Op) -> Result<()> {
    let (comm, root) = (part.comm, part.call.root);
    if !comm.is_root(root) {
        return send_to(part, Message::plain(data), root);
    }
    into.copy_from(data.contents());
    gather_at_root(part, |mut incoming| {
        Ok(mpi::reduce_local(comm.mpi(), incoming.body()?, into, op)?)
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
    let call = root.map_or(Call::new(Collective::Allreduce), |root| {
        Call::rooted(Collective::Reduce, root)
    });
    reduce_values(
        comm,
        (call.of(data).with_operation(operation), &[]),
        data,
        into,
        operation,
    )
}

#[inline]
fn reduce_values(
    comm: &Comm,
    (call, counts): (Call, &[usize]),
    data: Buffer,
    into: Buffer,
    operation: Operation,
) -> Result<()> {
    let values = Values::new(comm, data.datatype(), operation)?;
    let gets_result = call.collective != Collective::Reduce || comm.is_root(call.root);
    if !gets_result {
        into.fill(std::iter::repeat(0u8));
    }
    if values.are_plain() {
        return reduce_packed(comm, (call, counts), data, into, values.op);
    }
    let (packed, result) = withdrawing(comm, || -> Result<_> {
        let packed = values.pack(data)?;
        // Not in place on an intercommunicator, nor at a root other than rank 0, where MPICH 4.0 crashes.
        Ok(
            match (gets_result && call.root > 0) || comm.remote_size().is_some() {
                true => (packed.clone(), Bytes::scratch(packed.len())?),
                false => (packed.clone(), packed),
            },
        )
    })?;
    reduce_packed(
        comm,
        (call, counts),
        packed.buffer(),
        result.buffer(),
        values.op,
    )?;
    if gets_result {
        values.unpack(result.buffer(), into);
    }
    Ok(())
}

/// `data` as it travels, and room for so many `elements` of a result.
fn pack(comm: &Comm, values: Values, data: Buffer, elements: usize) -> Result<(Bytes, Bytes)> {
    let bytes = elements * values.op.datatype().extent();
    withdrawing(comm, || Ok((values.pack(data)?, Bytes::scratch(bytes)?)))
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
    let (packed, result) = pack(comm, values, data, data.count())?;
    let (op, step) = (values.op, comm.mpi().largest_count());
    let call = Call::new([Collective::Scan, Collective::Exscan][usize::from(is_exclusive)]);
    confirm(comm, call.of(data).with_operation(operation), &[])?;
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
    let (own, count) = (&ranges[comm.rank() as usize], data.count());
    withdrawing(comm, || match ranges[ranges.len() - 1].end {
        total if total == count => Ok(()),
        total => Err(Error::argument(format!(
            "`x` has {count} elements, but `rcounts` adds up to {total}"
        ))),
    })?;
    let call = Call::new(Collective::ReduceScatter).of(data);
    let call = call.with_operation(operation).with_counts(&counts);
    if count > comm.mpi().largest_count() {
        // Counts are `int`s in the built-in operation.
        let each = data.datatype().extent() * (1 + usize::from(operation.is_ranked()));
        let whole = withdrawing(comm, || Bytes::scratch(count * each))?;
        reduce_values(comm, (call, &counts), data, whole.buffer(), operation)?;
        into.copy_from(&whole[own.start * each..own.end * each]);
        return Ok(());
    }
    let values = Values::new(comm, data.datatype(), operation)?;
    let ((packed, part), op) = (pack(comm, values, data, own.len())?, values.op);
    confirm(comm, call, &counts)?;
    if count > 0 {
        let call = || mpi::reduce_scatter(comm, packed.buffer(), part.buffer(), &counts, op);
        built_in(comm, packed.buffer(), call)?;
    }
    values.unpack(part.buffer(), into);
    Ok(())
}
