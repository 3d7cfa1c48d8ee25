//! Collectives on objects. A rank's own object stays as it is, and is not copied.

use rmpi_transport::{collective, Comm};

use crate::arguments::text;
use crate::error::{Error, Result};
use crate::objects::{contribute, receive, refuse, Outgoing};
use crate::r::{self, Held, IntoR, Kind, Sexp};
use crate::slots;

fn gather_at_root(comm: &Comm, own: Sexp) -> Result<Held> {
    let objects = Sexp::allocate(Kind::LIST, comm.size() as usize)?.hold()?;
    objects.get().set_element(comm.rank() as usize, own);
    collective::gather_at_root(comm, |incoming| {
        let rank = incoming.source() as usize;
        receive(incoming).map(|object| objects.get().set_element(rank, object))
    })?;
    Ok(objects)
}

/// `pieces` is a list with an element for each rank, or the reason why there is none.
fn scatter_from_root(comm: &Comm, pieces: Sexp) -> Result<Sexp> {
    let encoded: Result<Vec<_>> = match pieces.kind() {
        Kind::LIST => comm
            .other_ranks()
            .map(|rank| Outgoing::new(pieces.element(rank as usize)))
            .collect(),
        _ => Err(Error::argument(text(pieces, "obj")?)),
    };
    let encoded = encoded.map_err(|error| {
        refuse(error, |reason| {
            collective::scatter_from_root(comm, Err(reason))
        })
    })?;
    let blocks: Vec<_> = encoded.iter().map(Outgoing::blocks).collect();
    collective::scatter_from_root(
        comm,
        Ok(encoded
            .iter()
            .zip(&blocks)
            .map(|(piece, blocks)| piece.message(blocks))
            .collect()),
    )?;
    Ok(pieces.element(comm.rank() as usize))
}

entry_points!(
    fn rs_is_root(rank: Sexp, name: Sexp, comm: Sexp) -> Result<bool> {
        let comm = slots::comm(comm)?;
        Ok(comm.is_root(slots::rank(&comm, rank, &text(name, "name")?)?))
    }

    fn rs_send_broadcast(obj: Sexp, comm: Sexp) -> Result<()> {
        let comm = slots::comm(comm)?;
        contribute(obj, |message| collective::send_broadcast(&comm, message))
    }

    fn rs_receive_broadcast(rank: Sexp, comm: Sexp) -> Result<Sexp> {
        let comm = slots::comm(comm)?;
        let incoming = collective::receive_broadcast(&comm, slots::rank(&comm, rank, "rank")?)?;
        receive(incoming)
    }

    fn rs_send_scatter(obj: Sexp, comm: Sexp) -> Result<Sexp> {
        let comm = slots::comm(comm)?;
        if obj.kind() == Kind::LIST && !obj.is_object() && obj.len() >= comm.size() as usize {
            return scatter_from_root(&comm, obj);
        }
        let size = comm.size().into_held()?;
        let pieces = r::call(c"scatter_pieces", &[obj, size.get()])?.hold()?;
        scatter_from_root(&comm, pieces.get())
    }

    fn rs_receive_scatter(root: Sexp, comm: Sexp) -> Result<Sexp> {
        let comm = slots::comm(comm)?;
        let incoming = collective::receive_from_root(&comm, slots::rank(&comm, root, "root")?)?;
        receive(incoming)
    }

    /// `NULL` off the root.
    fn rs_gather_objects(obj: Sexp, root: Sexp, comm: Sexp) -> Result<Option<Held>> {
        let comm = slots::comm(comm)?;
        let root = slots::rank(&comm, root, "root")?;
        match comm.is_root(root) {
            true => gather_at_root(&comm, obj).map(Some),
            false => contribute(obj, |message| {
                collective::send_to_root(&comm, message, root)
            })
            .map(|()| None),
        }
    }

    fn rs_allgather_objects(obj: Sexp, comm: Sexp) -> Result<Sexp> {
        let comm = slots::comm(comm)?;
        if !comm.is_root(0) {
            let sent = contribute(obj, |message| collective::send_to_root(&comm, message, 0));
            if !matches!(sent, Ok(()) | Err(Error::Condition { class: "comm", .. })) {
                sent?;
            }
            return receive(collective::receive_broadcast(&comm, 0)?);
        }
        let objects = gather_at_root(&comm, obj).map_err(|error| {
            refuse(error, |reason| {
                collective::send_broadcast(&comm, Err(reason))
            })
        })?;
        contribute(objects.get(), |message| {
            collective::send_broadcast(&comm, message)
        })?;
        Ok(objects.get())
    }
);
