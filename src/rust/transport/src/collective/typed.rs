//! Collectives that move typed buffers. Each gives the number of bytes that it filled. A rank whose
//! buffer is too short still takes part, so that no peer hangs, and fails afterwards.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use rmpi_mpi::collective::{self as mpi, Counts};
use rmpi_mpi::{Buffer, Bytes, Datatype, Op, Operation};

use super::agree::{agree, built_in, confirm, is_small};
use super::messages::*;
use crate::agreement::Collective;
use crate::transfer::room_for;
use crate::{Comm, Error, Message, Result};

/// `data`, or the copy that stands in for it.
fn either<'a>(data: Buffer<'a>, copy: &'a Option<Bytes>) -> Buffer<'a> {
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

fn to_others<'a>(comm: &Comm, pieces: &[Buffer<'a>]) -> Vec<Message<'a>> {
    comm.other_ranks()
        .map(|rank| Message::plain(pieces[rank as usize]))
        .collect()
}

pub fn broadcast(comm: &Comm, data: Buffer, root: i32) -> Result<usize> {
    match (comm.is_all_r(), comm.is_root(root)) {
        (false, _) => mpi::bcast(comm, data, root)?,
        (true, true) => send_broadcast(comm, Ok(Message::plain(data)))?,
        (true, false) => return receive_broadcast(comm, root)?.body_into(data, "x"),
    }
    Ok(data.bytes())
}

/// Off the root, only the kind of `counts` matters.
pub fn gather(
    comm: &Comm,
    data: Buffer,
    into: Buffer,
    counts: Result<Counts>,
    root: i32,
) -> Result<usize> {
    if !comm.is_all_r() {
        let (counts, copy) = (counts?, Bytes::copy_if_overlapping(data, into)?);
        let data = either(data, &copy);
        let call = |into: Buffer| Ok(mpi::gather(comm, data, into, &counts, Some(root))?);
        return match comm.is_root(root) {
            true => with_room(comm, (into, "rdata"), &counts, call),
            false => call(into).map(|()| 0),
        };
    }
    if !comm.is_root(root) {
        return send_to_root(comm, Ok(Message::plain(data)), root).map(|()| 0);
    }
    let is_varying = matches!(counts, Ok(Counts::Varying(_)));
    let limit = if is_varying { "rcounts" } else { "rdata" };
    let rooms = counts.and_then(|counts| {
        let rooms = counts.cut(into, "rdata", comm.size())?;
        room_for(rooms[root as usize], data.bytes(), limit, root)?.copy_from(data.contents());
        Ok(rooms)
    });
    gather_at_root(comm, |mut incoming| match &rooms {
        Ok(rooms) => incoming
            .body_into(rooms[incoming.source() as usize], limit)
            .map(drop),
        Err(_) => incoming.body().map(drop),
    })?;
    Ok(rooms?.iter().map(|room| room.bytes()).sum())
}

/// `data` and the numbers in `counts` matter on the root only.
pub fn scatter(
    comm: &Comm,
    data: Buffer,
    counts: Result<Counts>,
    into: Buffer,
    root: i32,
) -> Result<usize> {
    if !comm.is_all_r() {
        let (counts, copy) = (counts?, Bytes::copy_if_overlapping(data, into)?);
        let call = |data: Buffer| Ok(mpi::scatter(comm, data, &counts, into, root)?);
        match comm.is_root(root) {
            true => drop(with_room(comm, (either(data, &copy), "x"), &counts, call)?),
            false => call(data)?,
        }
        return Ok(into.bytes());
    }
    if !comm.is_root(root) {
        return receive_from_root(comm, root)?.body_into(into, "rdata");
    }
    let pieces = counts.and_then(|counts| Ok(counts.cut(data, "x", comm.size())?));
    scatter_from_root(comm, pieces.clone().map(|pieces| to_others(comm, &pieces)))?;
    let own = pieces?[root as usize];
    room_for(into, own.bytes(), "rdata", root)?.copy_from(own.contents());
    Ok(own.bytes())
}

pub fn allgather(comm: &Comm, data: Buffer, into: Buffer, counts: &Counts) -> Result<usize> {
    let count = data.count();
    let promised = match counts {
        Counts::Varying(counts) if comm.remote_size().is_none() => counts[comm.rank() as usize],
        _ => count,
    };
    let mut stand_in = None;
    if promised != count || data.overlaps(into) {
        let copy = stand_in.insert(Bytes::zeros(
            promised.saturating_mul(data.datatype().extent()),
        )?);
        copy.buffer()
            .copy_from(data.slice(0..promised.min(count)).contents());
    }
    let call = |into: Buffer| allgather_into(comm, either(data, &stand_in), into, counts);
    let filled = with_room(comm, (into, "rdata"), counts, call)?;
    if promised != count {
        let text = format!("`x` has {count} elements, but `rcounts` gives this rank {promised}");
        return Err(Error::argument(text));
    }
    Ok(filled)
}

/// `data` is as long as `counts` says, and `into` has room.
fn allgather_into(comm: &Comm, data: Buffer, into: Buffer, counts: &Counts) -> Result<()> {
    let (ranges, extent) = (counts.ranges(comm.peer_count()), data.datatype().extent());
    let (total, own) = (ranges[ranges.len() - 1].end, || {
        ranges[comm.rank() as usize].clone()
    });
    let shape = BuildHasherDefault::<DefaultHasher>::default().hash_one((&ranges, extent));
    if is_small(comm, total * extent) {
        // Each rank's piece lies in its place among zeros.
        let zeros = Bytes::zeros(total * extent)?;
        let whole = zeros.buffer().cast(data.datatype());
        whole.slice(own()).copy_from(data.contents());
        let or = Op::predefined(comm.mpi(), Operation::BOr, Datatype::Byte);
        let combine = || agree(comm, Collective::Allgather, shape, Some((whole, or)));
        into.copy_from(&comm.process.trace.collective(data.bytes(), combine)?);
        return Ok(());
    }
    confirm(comm, Collective::Allgather, shape)?;
    if !comm.is_all_r() || total <= comm.mpi().largest_count() {
        return built_in(comm, data, || mpi::gather(comm, data, into, counts, None));
    }
    // Displacements are `int`s in the built-in operation.
    into.slice(own()).copy_from(data.contents());
    for (rank, range) in (0..).zip(ranges) {
        mpi::bcast(comm, into.slice(range), rank)?;
    }
    Ok(())
}

/// Both sides of one rank's all-to-all.
pub struct Exchange<'a> {
    pub data: Buffer<'a>,
    pub sent: Counts,
    pub into: Buffer<'a>,
    pub received: Counts,
}

/// Between R processes, a rank that has no exchange tells the others why.
pub fn alltoall(comm: &Comm, own: Result<Exchange>) -> Result<usize> {
    let checked = own.and_then(|own| {
        own.sent.cut(own.data, "x", comm.peer_count())?;
        let rooms = own.received.cut(own.into, "rdata", comm.peer_count())?;
        Ok((Bytes::copy_if_overlapping(own.data, own.into)?, rooms, own))
    });
    let (copy, rooms, own) = match checked {
        Err(error) if comm.is_all_r() => return exchange(comm, Err(error), |_| Ok(())).map(|()| 0),
        checked => checked?,
    };
    let data = either(own.data, &copy);
    let filled = rooms.iter().map(|room| room.bytes()).sum();
    if !comm.is_all_r() {
        let call = || mpi::alltoall(comm, (data, &own.sent), (own.into, &own.received));
        return built_in(comm, data, call).map(|()| filled);
    }
    let room = |rank: i32, bytes: usize| match rooms[rank as usize] {
        room if room.bytes() == bytes => Ok(room),
        room => Err(Error::comm(format!(
            "rank {rank} sent {} elements, but this rank expects {}",
            bytes / data.datatype().extent(),
            room.count()
        ))),
    };
    let pieces = own.sent.cut(data, "x", comm.size())?;
    exchange(comm, Ok(to_others(comm, &pieces)), |mut incoming| {
        let room = room(incoming.source(), incoming.header().body_bytes())?;
        incoming.body_into(room, "rdata").map(drop)
    })?;
    let kept = pieces[comm.rank() as usize];
    room(comm.rank(), kept.bytes())?.copy_from(kept.contents());
    Ok(filled)
}
