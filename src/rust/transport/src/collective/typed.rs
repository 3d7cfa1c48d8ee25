//! Collectives that move typed buffers. Each gives the number of bytes that it filled.

use rmpi_mpi::collective::Counts;
use rmpi_mpi::{Buffer, Bytes, Datatype, Op, Operation};

use super::agree::{agree, combine, confirm, is_small};
use super::messages::*;
use super::mixed::{self, either};
use super::part::{take_part, withdrawing};
use crate::call::{Call, Collective};
use crate::incoming::Deliver;
use crate::transfer::room_for;
use crate::{Comm, Error, Message, Result};

fn to_others<'a>(comm: &Comm, pieces: &[Buffer<'a>]) -> Vec<Message<'a>> {
    comm.other_ranks()
        .map(|rank| Message::plain(pieces[rank as usize]))
        .collect()
}

/// With the type of `data`, and its length unless that is only the room for a string.
fn into_room_like(call: Call, data: Buffer) -> Call {
    match data.datatype() {
        Datatype::Char => call.with_type(Datatype::Char),
        _ => call.of(data),
    }
}

/// Fails unless the `bytes` that `sender` has for this rank fill `room` exactly. A string may be shorter.
fn require_count(comm: &Comm, sender: i32, bytes: usize, room: Buffer) -> Result<()> {
    if bytes == room.bytes() || (bytes < room.bytes() && room.datatype() == Datatype::Char) {
        return Ok(());
    }
    Err(Error::comm(format!(
        "the counts differ between the ranks: rank {sender} sends {} elements, but rank {} expects \
         {} from it by its `rcounts`",
        bytes / room.datatype().extent(),
        comm.rank(),
        room.count()
    )))
}

pub fn broadcast(comm: &Comm, data: Buffer, root: i32) -> Result<usize> {
    if !comm.is_all_r() {
        return mixed::broadcast(comm, data, root);
    }
    let call = into_room_like(Call::rooted(Collective::Bcast, root), data);
    take_part(comm, call, |part| match comm.is_root(root) {
        true => send_broadcast(part, Message::plain(data)).map(|()| data.bytes()),
        false => receive_broadcast(part, root)?.body_into(data, "x"),
    })
}

/// Off the root, only the kind of `counts` matters.
pub fn gather(
    comm: &Comm,
    data: Buffer,
    into: Buffer,
    counts: &Counts,
    root: i32,
) -> Result<usize> {
    if !comm.is_all_r() {
        return mixed::gather(comm, data, into, counts, root);
    }
    let call = match counts {
        Counts::Equal(_) => into_room_like(Call::rooted(Collective::Gather, root), data),
        Counts::Varying(_) => Call::rooted(Collective::Gatherv, root).with_type(data.datatype()),
    };
    take_part(comm, call, |part| {
        if !comm.is_root(root) {
            return send_to(part, Message::plain(data), root).map(|()| 0);
        }
        let rooms = counts.cut(into, "rdata", comm.size())?;
        require_count(comm, root, data.bytes(), rooms[root as usize])?;
        let own = Bytes::copy_if_overlapping(data, into)?;
        gather_at_root(part, |mut incoming| {
            let (rank, bytes) = (incoming.source(), incoming.header().body_bytes());
            require_count(comm, rank, bytes, rooms[rank as usize])?;
            incoming.body_into(rooms[rank as usize], "rdata").map(drop)
        })?;
        rooms[root as usize].copy_from(either(data, &own).contents());
        Ok(rooms.iter().map(|room| room.bytes()).sum())
    })
}

/// `data` and the numbers in `counts` matter on the root only.
pub fn scatter(
    comm: &Comm,
    data: Buffer,
    counts: &Counts,
    into: Buffer,
    root: i32,
) -> Result<usize> {
    if !comm.is_all_r() {
        return mixed::scatter(comm, data, counts, into, root);
    }
    let call = match counts {
        Counts::Equal(_) => into_room_like(Call::rooted(Collective::Scatter, root), into),
        Counts::Varying(_) => Call::rooted(Collective::Scatterv, root).with_type(into.datatype()),
    };
    take_part(comm, call, |part| {
        if !comm.is_root(root) {
            return receive_from(part, root)?.body_into(into, "rdata");
        }
        let pieces = counts.cut(data, "x", comm.size())?;
        scatter_from_root(part, &to_others(comm, &pieces))?;
        let own = pieces[root as usize];
        room_for(into, own.bytes(), "rdata", root)?.copy_from(own.contents());
        Ok(own.bytes())
    })
}

pub fn allgather(comm: &Comm, data: Buffer, into: Buffer, counts: &Counts) -> Result<usize> {
    if !comm.is_all_r() {
        return mixed::allgather(comm, data, into, counts);
    }
    let (call, listed) = match counts {
        Counts::Equal(_) => (Call::new(Collective::Allgather).of(data), &[][..]),
        Counts::Varying(listed) => {
            let call = Call::new(Collective::Allgatherv).with_type(data.datatype());
            (call.with_counts(listed), &listed[..])
        }
    };
    let (ranges, extent) = (counts.ranges(comm.size()), data.datatype().extent());
    let (total, own) = (
        counts.total(comm.size()),
        ranges[comm.rank() as usize].clone(),
    );
    let is_small = is_small(comm, total.saturating_mul(extent), listed.len());
    let copy = withdrawing(comm, || -> Result<_> {
        mixed::require_promised(data, own.len())?;
        counts.cut(into, "rdata", comm.size())?;
        Ok(match is_small {
            true => Some(Bytes::zeros(total * extent)?),
            false => Bytes::copy_if_overlapping(data, into)?,
        })
    })?;
    if is_small {
        // Each rank's piece lies in its place among zeros.
        let whole = either(data, &copy);
        whole.slice(own).copy_from(data.contents());
        let or = Op::predefined(comm.mpi(), Operation::BOr, Datatype::Byte);
        let combine = || combine(comm, call, listed, whole, or);
        into.copy_from(&comm.process.trace.collective(data.bytes(), combine)?);
        return Ok(total * extent);
    }
    confirm(comm, call, listed)?;
    if total <= comm.mpi().largest_count() {
        return mixed::allgather(comm, either(data, &copy), into, counts);
    }
    // Displacements are `int`s in the built-in operation.
    into.slice(own).copy_from(data.contents());
    for (rank, range) in (0..).zip(ranges) {
        mixed::broadcast(comm, into.slice(range), rank)?;
    }
    Ok(total * extent)
}

pub fn alltoall(
    comm: &Comm,
    sent: (Buffer, &Counts),
    received: (Buffer, &Counts),
) -> Result<usize> {
    if !comm.is_all_r() {
        return mixed::alltoall(comm, sent, received);
    }
    let ((data, sent), (into, received)) = (sent, received);
    let call = match sent {
        Counts::Equal(_) => Call::new(Collective::Alltoall).of(data),
        Counts::Varying(_) => Call::new(Collective::Alltoallv).with_type(data.datatype()),
    };
    take_part(comm, call, |part| {
        sent.cut(data, "x", comm.size())?;
        let rooms = received.cut(into, "rdata", comm.size())?;
        let (copy, rank) = (Bytes::copy_if_overlapping(data, into)?, comm.rank());
        let pieces = sent.cut(either(data, &copy), "x", comm.size())?;
        let (kept, own_room) = (pieces[rank as usize], rooms[rank as usize]);
        require_count(comm, rank, kept.bytes(), own_room)?;
        let sends = post_to_each(part, &to_others(comm, &pieces))?;
        if call.collective == Collective::Alltoallv {
            // Only two ranks know each count, so all must hear that all have matched.
            for rank in comm.other_ranks() {
                require_count(comm, rank, part.await_header(rank)?, rooms[rank as usize])?;
            }
            agree(part, &[], None, false)?;
        }
        gather_at_root(part, |mut incoming| {
            let room = rooms[incoming.source() as usize];
            incoming.body_into(room, "rdata").map(drop)
        })?;
        part.deliver(sends)?;
        own_room.copy_from(kept.contents());
        Ok(rooms.iter().map(|room| room.bytes()).sum())
    })
}
