//! All-to-all exchanges, and leaving an object collective without leaving the others waiting.

use rmpi_transport::collective::{self, Exchange};
use rmpi_transport::{Comm, Incoming};

use super::collectives::shares;
use crate::arguments::{refusal, string, text};
use crate::error::{Error, Result};
use crate::objects::{receive, refuse, Outgoing};
use crate::r::{self, Held, Kind, Sexp};
use crate::slots;
use crate::typed::{Target, Type, Vector};

fn discard(mut incoming: Incoming) -> rmpi_transport::Result<()> {
    incoming.body().map(drop)
}

fn exchange_objects(comm: &Comm, pieces: Sexp) -> Result<Held> {
    let size = comm.size() as usize;
    let encoded: Result<Vec<_>> = match pieces.kind() == Kind::LIST && pieces.len() == size {
        true => comm
            .other_ranks()
            .map(|rank| Outgoing::new(pieces.element(rank as usize)))
            .collect(),
        false => Err(refusal(
            "obj",
            &format!("a list with an element for each of the {size} ranks"),
            pieces,
        )),
    };
    let encoded = encoded.map_err(|error| {
        refuse(error, |reason| {
            collective::exchange(comm, Err(reason), discard)
        })
    })?;
    let blocks: Vec<_> = encoded.iter().map(Outgoing::blocks).collect();
    let messages = encoded
        .iter()
        .zip(&blocks)
        .map(|(piece, blocks)| piece.message(blocks))
        .collect();
    let objects = Sexp::allocate(Kind::LIST, size)?.hold()?;
    objects
        .get()
        .set_element(comm.rank() as usize, pieces.element(comm.rank() as usize));
    collective::exchange(comm, Ok(messages), |incoming| {
        let rank = incoming.source() as usize;
        receive(incoming).map(|object| objects.get().set_element(rank, object))
    })?;
    Ok(objects)
}

/// Does this rank's share of `collective` with `reason` in the place of its object.
fn withdraw(
    comm: &Comm,
    kind: &[u8],
    root: i32,
    reason: rmpi_transport::Error,
) -> rmpi_transport::Result<()> {
    match (kind, comm.is_root(root)) {
        (b"bcast", _) => collective::send_broadcast(comm, Err(reason)),
        (b"scatter", _) => collective::scatter_from_root(comm, Err(reason)),
        (b"alltoall", _) => collective::exchange(comm, Err(reason), discard),
        (b"gather", true) => collective::gather_at_root(comm, discard),
        (b"gather", false) => collective::send_to_root(comm, Err(reason), root),
        (_, is_root) => match withdraw(comm, b"gather", root, reason.clone()) {
            Err(error) if error.kind != rmpi_transport::ErrorKind::Comm => Err(error),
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
        comm: Sexp,
    ) -> Result<Sexp> {
        let comm = slots::comm(comm)?;
        let prepare = || {
            let data_type = Type::new(data_type, "type")?;
            let (data, target) = (
                Vector::coerced(x, data_type, "x")?,
                Target::new(rdata, data_type, "rdata")?,
            );
            let (count, ranks) = (data.buffer().count(), comm.peer_count() as usize);
            if scounts.is_null() && count % ranks != 0 {
                return Err(Error::argument(format!(
                    "`x` has {count} elements, which {ranks} ranks cannot share equally"
                )));
            }
            let sent = shares(&comm, count / ranks, (scounts, "scounts"), true)?;
            Ok((
                data,
                sent,
                target,
                shares(&comm, count / ranks, (rcounts, "rcounts"), true)?,
            ))
        };
        let (data, sent, target, received) = prepare().map_err(|error| {
            refuse(error, |reason| {
                collective::alltoall(&comm, Err(reason)).map(drop)
            })
        })?;
        let bytes = collective::alltoall(
            &comm,
            Ok(Exchange {
                data: data.buffer(),
                sent,
                into: target.buffer(),
                received,
            }),
        )?;
        target.filled(bytes)
    }

    fn rs_alltoall_objects(obj: Sexp, comm: Sexp) -> Result<Held> {
        exchange_objects(&*slots::comm(comm)?, obj)
    }

    /// Evaluates `obj` in `frame`. After an error in that, the other ranks fail too, rather than
    /// wait. `kind` is "bcast", "scatter", "gather", "allgather" or "alltoall".
    fn rs_evaluate_obj(frame: Sexp, kind: Sexp, root: Sexp, comm: Sexp) -> Result<()> {
        crate::promise::force(c"obj", frame, |error| {
            let comm = slots::comm(comm)?;
            let reason =
                rmpi_transport::Error::comm(text(r::call(c"message_line", &[error])?, "reason")?);
            match withdraw(
                &comm,
                string(kind, "kind")?,
                slots::rank(&comm, root, "root")?,
                reason,
            ) {
                Err(error) if error.kind != rmpi_transport::ErrorKind::Comm => Err(error.into()),
                // The reason comes back, and the caller has it already.
                _ => Ok(Sexp::null()),
            }
        })
    }
);
