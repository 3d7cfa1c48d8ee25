//! Collectives on objects. A rank's own object stays as it is, and is not copied.

use std::rc::Rc;

use rmpi_transport::{collective, Comm};

use crate::arguments::text;
use crate::error::{Error, Result};
use crate::objects::{contribute, contribute_each, receive, receive_into, refuse};
use crate::r::{self, Held, IntoR, Kind, Sexp};
use crate::slots;

fn gather_at_root(comm: &Comm, own: Sexp) -> Result<Held> {
    let objects = r::new_list(comm.size() as usize)?;
    objects.get().set_element(comm.rank() as usize, own);
    collective::gather_at_root(comm, |incoming| receive_into(&objects, incoming))?;
    Ok(objects)
}

/// `pieces` is a list with an element for each rank, or the reason why there is none.
fn scatter_from_root(comm: &Comm, pieces: Sexp) -> Result<Sexp> {
    let list = match pieces.kind() {
        Kind::LIST => Ok(pieces),
        _ => Err(Error::argument(text(pieces, "obj")?)),
    };
    let tell = |reason| collective::scatter_from_root(comm, Err(reason));
    contribute_each(comm, list, tell, |messages| {
        Ok(collective::scatter_from_root(comm, Ok(messages))?)
    })?;
    Ok(pieces.element(comm.rank() as usize))
}

entry_points!(
    fn rs_is_root(rank: Sexp, name: String, comm: Rc<Comm>) -> Result<bool> {
        Ok(comm.is_root(slots::rank(&comm, rank, &name)?))
    }

    fn rs_send_broadcast(obj: Sexp, comm: Rc<Comm>) -> Result<()> {
        contribute(obj, |message| collective::send_broadcast(&comm, message))
    }

    fn rs_receive_broadcast(rank: Sexp, comm: Rc<Comm>) -> Result<Sexp> {
        let incoming = collective::receive_broadcast(&comm, slots::rank(&comm, rank, "rank")?)?;
        receive(incoming)
    }

    fn rs_send_scatter(obj: Sexp, comm: Rc<Comm>) -> Result<Sexp> {
        if obj.kind() == Kind::LIST && !obj.is_object() && obj.len() >= comm.size() as usize {
            return scatter_from_root(&comm, obj);
        }
        let size = comm.size().into_held()?;
        let pieces = r::call(c"scatter_pieces", &[obj, size.get()])?.hold()?;
        scatter_from_root(&comm, pieces.get())
    }

    fn rs_receive_scatter(root: Sexp, comm: Rc<Comm>) -> Result<Sexp> {
        let incoming = collective::receive_from_root(&comm, slots::rank(&comm, root, "root")?)?;
        receive(incoming)
    }

    /// `NULL` off the root.
    fn rs_gather_objects(obj: Sexp, root: Sexp, comm: Rc<Comm>) -> Result<Option<Held>> {
        let root = slots::rank(&comm, root, "root")?;
        if comm.is_root(root) {
            return gather_at_root(&comm, obj).map(Some);
        }
        contribute(obj, |own| collective::send_to_root(&comm, own, root)).map(|()| None)
    }

    fn rs_allgather_objects(obj: Sexp, comm: Rc<Comm>) -> Result<Sexp> {
        if !comm.is_root(0) {
            let sent = contribute(obj, |message| collective::send_to_root(&comm, message, 0));
            if !matches!(sent, Ok(()) | Err(Error::Condition { class: "comm", .. })) {
                sent?;
            }
            return receive(collective::receive_broadcast(&comm, 0)?);
        }
        let tell = |reason| collective::send_broadcast(&comm, Err(reason));
        let objects = gather_at_root(&comm, obj).map_err(|error| refuse(error, tell))?;
        contribute(objects.get(), |all| collective::send_broadcast(&comm, all))?;
        Ok(objects.get())
    }
);
