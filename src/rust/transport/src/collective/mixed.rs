//! MPI's own typed collectives, for a communicator that may hold other programs. A rank whose buffer
//! is too short still takes part, so that no peer hangs, and fails afterwards.

use rmpi_mpi::collective::{self as mpi, Counts};
use rmpi_mpi::{Buffer, Bytes};

use super::agree::built_in;
use crate::{Comm, Error, Result};

/// `data`, or the copy that stands in for it.
pub fn either<'a>(data: Buffer<'a>, copy: &'a Option<Bytes>) -> Buffer<'a> {
    copy.as_ref()
        .map_or(data, |copy| copy.buffer().cast(data.datatype()))
}

/// Runs `call` on `whole`, or on scratch space if that is too short for the counts.
fn with_room(
    comm: &Comm,
    (whole, argument): (Buffer, &str),
    counts: &Counts,
    call: impl FnOnce(Buffer) -> Result<()>,
) -> Result<usize> {
    let bytes = counts
        .total(comm.peer_count())
        .saturating_mul(whole.datatype().extent());
    let Err(error) = counts.cut(whole, argument, comm.peer_count()) else {
        return call(whole).map(|()| bytes);
    };
    let scratch = Bytes::scratch(bytes).map_err(|_| error.clone())?;
    call(scratch.buffer().cast(whole.datatype())).and(Err(error.into()))
}

pub fn broadcast(comm: &Comm, data: Buffer, root: i32) -> Result<usize> {
    mpi::bcast(comm, data, root)?;
    Ok(data.bytes())
}

pub fn gather(
    comm: &Comm,
    data: Buffer,
    into: Buffer,
    counts: &Counts,
    root: i32,
) -> Result<usize> {
    let copy = Bytes::copy_if_overlapping(data, into)?;
    let data = either(data, &copy);
    let call = |into: Buffer| Ok(mpi::gather(comm, data, into, counts, Some(root))?);
    match comm.is_root(root) {
        true => with_room(comm, (into, "rdata"), counts, call),
        false => call(into).map(|()| 0),
    }
}

pub fn scatter(
    comm: &Comm,
    data: Buffer,
    counts: &Counts,
    into: Buffer,
    root: i32,
) -> Result<usize> {
    let copy = Bytes::copy_if_overlapping(data, into)?;
    let call = |data: Buffer| Ok(mpi::scatter(comm, data, counts, into, root)?);
    match comm.is_root(root) {
        true => drop(with_room(comm, (either(data, &copy), "x"), counts, call)?),
        false => call(data)?,
    }
    Ok(into.bytes())
}

pub fn require_promised(data: Buffer, promised: usize) -> Result<()> {
    match data.count() {
        count if count == promised => Ok(()),
        count => Err(Error::argument(format!(
            "`x` has {count} elements, but `rcounts` gives this rank {promised}"
        ))),
    }
}

pub fn allgather(comm: &Comm, data: Buffer, into: Buffer, counts: &Counts) -> Result<usize> {
    let count = data.count();
    let promised = match counts {
        Counts::Varying(counts) if comm.remote_size().is_none() => counts[comm.rank() as usize],
        _ => count,
    };
    let mut stand_in = None;
    if promised != count || data.overlaps(into) {
        let bytes = promised.saturating_mul(data.datatype().extent());
        let copy = stand_in.insert(Bytes::zeros(bytes)?).buffer();
        copy.copy_from(data.slice(0..promised.min(count)).contents());
    }
    let own = either(data, &stand_in);
    let call = |into: Buffer| built_in(comm, own, || mpi::gather(comm, own, into, counts, None));
    let filled = with_room(comm, (into, "rdata"), counts, call)?;
    require_promised(data, promised).map(|()| filled)
}

pub fn alltoall(
    comm: &Comm,
    (data, sent): (Buffer, &Counts),
    (into, received): (Buffer, &Counts),
) -> Result<usize> {
    sent.cut(data, "x", comm.peer_count())?;
    let rooms = received.cut(into, "rdata", comm.peer_count())?;
    let copy = Bytes::copy_if_overlapping(data, into)?;
    let data = either(data, &copy);
    built_in(comm, data, || {
        mpi::alltoall(comm, (data, sent), (into, received))
    })?;
    Ok(rooms.iter().map(|room| room.bytes()).sum())
}
