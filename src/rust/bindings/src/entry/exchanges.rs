//! All-to-all exchanges, and leaving an object collective without leaving the others waiting.

use std::rc::Rc;

use rmpi_transport::collective::{self, Exchange};
use rmpi_transport::{self as transport, Comm, ErrorKind, Incoming};

use super::collectives::shares;
use crate::arguments::{refusal, string, text};
use crate::error::{Error, Result};
use crate::objects::{contribute_each, receive_into, refuse};
use crate::r::{self, Held, Kind, Sexp};
use crate::slots;
use crate::typed::{Target, Type, Vector};

fn discard(mut incoming: Incoming) -> transport::Result<()> {
    incoming.body().map(drop)
}

/// Does this rank's share of `collective` with `reason` in the place of its object.
fn withdraw(
    comm: &Comm,
    kind: &[u8],
    root: i32,
    reason: transport::Error,
) -> transport::Result<()> {
    match (kind, comm.is_root(root)) {
        (b"bcast", _) => collective::send_broadcast(comm, Err(reason)),
        (b"scatter", _) => collective::scatter_from_root(comm, Err(reason)),
        (b"alltoall", _) => collective::exchange(comm, Err(reason), discard),
        (b"gather", true) => collective::gather_at_root(comm, discard),
        (b"gather", false) => collective::send_to_root(comm, Err(reason), root),
        (_, is_root) => match withdraw(comm, b"gather", root, reason.clone()) {
            Err(error) if error.kind != ErrorKind::Comm => Err(error),
            _ if is_root => collective::send_broadcast(comm, Err(reason)),
            _ => collective::receive_broadcast(comm, root).map(drop),
        },
    }
}

entry_points!(
    /// The counts are both `NULL` for equal shares, or lists that hold the user's counts.
    fn rs_alltoall(
        x: Sexp,
        scounts: Sexp,
        data_type: Sexp,
        rdata: Sexp,
        rcounts: Sexp,
        comm: Rc<Comm>,
    ) -> Result<Sexp> {
        let prepare = || {
            let data_type = Type::new(data_type, "type")?;
            let data = Vector::coerced(x, data_type, "x")?;
            let target = Target::new(rdata, data_type, "rdata")?;
            let (count, ranks) = (data.buffer().count(), comm.peer_count() as usize);
            if scounts.is_null() && count % ranks != 0 {
                return Err(Error::argument(format!(
                    "`x` has {count} elements, which {ranks} ranks cannot share equally"
                )));
            }
            let sent = shares(&comm, count / ranks, (scounts, "scounts"), true)?;
            let received = shares(&comm, count / ranks, (rcounts, "rcounts"), true)?;
            Ok((data, sent, target, received))
        };
        let tell = |reason| collective::alltoall(&comm, Err(reason)).map(drop);
        let (data, sent, target, received) = prepare().map_err(|error| refuse(error, tell))?;
        let exchange = Exchange {
            data: data.buffer(),
            sent,
            into: target.buffer(),
            received,
        };
        let bytes = collective::alltoall(&comm, Ok(exchange))?;
        target.filled(bytes)
    }

    fn rs_alltoall_objects(obj: Sexp, comm: Rc<Comm>) -> Result<Held> {
        let (rank, size) = (comm.rank() as usize, comm.size() as usize);
        let pieces = if obj.kind() == Kind::LIST && obj.len() == size {
            Ok(obj)
        } else {
            let expected = format!("a list with an element for each of the {size} ranks");
            Err(refusal("obj", &expected, obj))
        };
        let objects = r::new_list(size)?;
        let keep = |incoming: Incoming| receive_into(&objects, incoming);
        let tell = |reason| collective::exchange(&comm, Err(reason), discard);
        contribute_each(&comm, pieces, tell, |messages| {
            collective::exchange(&comm, Ok(messages), keep)
        })?;
        objects.get().set_element(rank, obj.element(rank));
        Ok(objects)
    }

    /// Evaluates `obj` in `frame`. After an error in that, the other ranks fail too, rather than
    /// wait. `kind` is "bcast", "scatter", "gather", "allgather" or "alltoall".
    fn rs_evaluate_obj(frame: Sexp, kind: Sexp, root: Sexp, comm: Sexp) -> Result<()> {
        crate::promise::force(c"obj", frame, |error| {
            let comm = slots::comm(comm)?;
            let reason =
                transport::Error::comm(text(r::call(c"message_line", &[error])?, "reason")?);
            let (kind, root) = (string(kind, "kind")?, slots::rank(&comm, root, "root")?);
            match withdraw(&comm, kind, root, reason) {
                Err(error) if error.kind != ErrorKind::Comm => Err(error.into()),
                // The reason comes back, and the caller has it already.
                _ => Ok(Sexp::null()),
            }
        })
    }
);
