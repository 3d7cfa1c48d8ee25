//! Collectives that go on in a request slot.

use rmpi_mpi::collective::{ibarrier, ibcast};
use rmpi_mpi::Request;
use rmpi_transport::{collective::iallreduce, Comm, Peer};

use super::collectives::operands;
use crate::arguments::refusal;
use crate::error::{Error, Result};
use crate::r::{Kind, Sexp};
use crate::slots;
use crate::typed::{Target, Type, Vector};

fn begin(
    comm: Sexp,
    slot: Sexp,
    start: impl FnOnce(&Comm) -> Result<Request<'static>>,
) -> Result<()> {
    let comm = slots::comm(comm)?;
    slots::begin_request(slot, (&comm, Peer::All), || start(&comm))
}

entry_points!(
    fn rs_ibarrier(comm: Sexp, request: Sexp) -> Result<()> {
        begin(comm, request, |comm| Ok(ibarrier(comm)?))
    }

    fn rs_ibcast(x: Sexp, data_type: Sexp, rank: Sexp, comm: Sexp, request: Sexp) -> Result<()> {
        begin(comm, request, |comm| {
            let root = slots::rank(comm, rank, "rank")?;
            let data_type = Type::new(data_type, "type")?;
            if data_type == Type::STRING {
                return Err(Error::argument(
                    "`type` 3 cannot be broadcast without blocking; use type 4 and charToRaw()",
                ));
            }
            Ok(match comm.is_root(root) {
                true => ibcast(comm, Vector::exact(x, data_type, "x")?.buffer(), root)?.pinned(),
                false => {
                    ibcast(comm, Target::in_place(x, data_type, "x")?.buffer(), root)?.pinned()
                }
            })
        })
    }

    fn rs_iallreduce(
        x: Sexp,
        data_type: Sexp,
        rdata: Sexp,
        op: Sexp,
        comm: Sexp,
        request: Sexp,
    ) -> Result<()> {
        begin(comm, request, |comm| {
            let (data, operation) = operands(x, data_type, op)?;
            let (kind, length) = (
                data.value().kind(),
                x.len() * (1 + usize::from(operation.is_ranked())),
            );
            if (rdata.kind(), rdata.len()) != (kind, length) {
                let expected = format!("a vector of the type of the result and of length {length}");
                return Err(refusal("rdata", &expected, rdata));
            }
            let data_type = match kind {
                Kind::DOUBLE => Type::DOUBLE,
                _ => Type::INTEGER,
            };
            let target = Target::numbers_in_place(rdata, data_type, "rdata")?;
            Ok(iallreduce(comm, data.buffer(), target.buffer(), operation)?)
        })
    }
);
