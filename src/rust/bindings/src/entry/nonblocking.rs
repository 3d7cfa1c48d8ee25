//! Collectives that go on in a request slot.

use std::rc::Rc;

use rmpi_transport::collective::{iallreduce, ibarrier, ibcast};
use rmpi_transport::{Comm, Peer};

use super::collectives::operands;
use crate::arguments::refusal;
use crate::error::{Error, Result};
use crate::r::{Kind, Sexp};
use crate::slots::{self, fill_request, request_to_fill};
use crate::typed::{Target, Type, Vector};
use crate::withdrawal::Family::Nonblocking;

fn data_to_broadcast(x: Sexp, data_type: Sexp, is_root: bool) -> Result<Target> {
    match Type::new(data_type, "type")? {
        Type::STRING => Err(Error::argument(
            "`type` 3 cannot be broadcast without blocking; use type 4 and charToRaw()",
        )),
        // The root's is only read.
        data_type if is_root => Vector::exact(x, data_type, "x").map(Target::Vector),
        data_type => Target::in_place(x, data_type, "x"),
    }
}

fn room_for_result(rdata: Sexp, kind: Kind, length: usize) -> Result<Target> {
    if (rdata.kind(), rdata.len()) != (kind, length) {
        let expected = format!("a vector of the type of the result and of length {length}");
        return Err(refusal("rdata", &expected, rdata));
    }
    let data_type = [Type::INTEGER, Type::DOUBLE][usize::from(kind == Kind::DOUBLE)];
    Target::numbers_in_place(rdata, data_type, "rdata")
}

entry_points!(
    /// Evaluates the arguments with these `names` in the `frame` of a call on `comm`.
    fn rs_before_nonblocking(frame: Sexp, names: Sexp, comm: Sexp) -> Result<()> {
        Nonblocking.evaluate(frame, names, comm).map(drop)
    }

    fn rs_ibarrier(comm: Rc<Comm>, request: Sexp) -> Result<()> {
        let slot = Nonblocking.prepare(&comm, || request_to_fill(request))?;
        fill_request(slot, (&comm, Peer::All), ibarrier(&comm)?);
        Ok(())
    }

    fn rs_ibcast(
        x: Sexp,
        data_type: Sexp,
        rank: Sexp,
        comm: Rc<Comm>,
        request: Sexp,
    ) -> Result<()> {
        let (slot, root, data) = Nonblocking.prepare(&comm, || {
            let (slot, root) = (request_to_fill(request)?, slots::rank(&comm, rank, "rank")?);
            Ok((
                slot,
                root,
                data_to_broadcast(x, data_type, comm.is_root(root))?,
            ))
        })?;
        fill_request(
            slot,
            (&comm, Peer::All),
            ibcast(&comm, data.buffer(), root)?,
        );
        Ok(())
    }

    fn rs_iallreduce(
        x: Sexp,
        data_type: Sexp,
        rdata: Sexp,
        op: Sexp,
        comm: Rc<Comm>,
        request: Sexp,
    ) -> Result<()> {
        let (slot, target, data, operation) = Nonblocking.prepare(&comm, || {
            let (slot, (data, operation)) =
                (request_to_fill(request)?, operands(x, data_type, op)?);
            let length = x.len() * (1 + usize::from(operation.is_ranked()));
            Ok((
                slot,
                room_for_result(rdata, data.value().kind(), length)?,
                data,
                operation,
            ))
        })?;
        let ongoing = iallreduce(&comm, data.buffer(), target.buffer(), operation)?;
        fill_request(slot, (&comm, Peer::All), ongoing);
        Ok(())
    }
);
