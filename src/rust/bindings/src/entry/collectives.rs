//! Collectives on typed buffers.

use rmpi_mpi::{collective::Counts, Operation};
use rmpi_transport::{collective, Comm};

use crate::arguments::{self, int, refusal};
use crate::error::{Error, Result};
use crate::r::{Kind, Sexp};
use crate::slots;
use crate::typed::{Target, Type, Vector};

const OPERATIONS: [(&str, Operation); 12] = [
    ("sum", Operation::Sum),
    ("prod", Operation::Prod),
    ("max", Operation::Max),
    ("min", Operation::Min),
    ("maxloc", Operation::MaxLoc),
    ("minloc", Operation::MinLoc),
    ("land", Operation::LAnd),
    ("lor", Operation::LOr),
    ("lxor", Operation::LXor),
    ("band", Operation::BAnd),
    ("bor", Operation::BOr),
    ("bxor", Operation::BXor),
];
/// The length of the default `op` in Rmpi's signatures.
const DEFAULT_CHOICES: usize = 6;

/// As `match.arg`, which costs more than a small reduction.
fn operation(op: Sexp) -> Result<Operation> {
    let is_default = op.kind() == Kind::STRING && op.len() == DEFAULT_CHOICES;
    if op.is_null() || (is_default && op.string_bytes(0)? == Some(b"sum")) {
        return Ok(Operation::Sum);
    }
    let given = arguments::string(op, "op")?;
    let exact = OPERATIONS.iter().find(|known| known.0.as_bytes() == given);
    let mut partial = OPERATIONS
        .iter()
        .filter(|known| known.0.as_bytes().starts_with(given));
    let found = exact.or_else(|| partial.next().filter(|_| partial.next().is_none()));
    let names = || format!("one of {}", OPERATIONS.map(|known| known.0).join(", "));
    Ok(found.ok_or_else(|| refusal("op", &names(), op))?.1)
}

/// What a reduction works on, and how.
#[inline]
pub(super) fn operands(x: Sexp, data_type: Sexp, op: Sexp) -> Result<(Vector, Operation)> {
    let (code, operation) = (int(data_type, "type")?, operation(op)?);
    let (is_logical, is_bitwise) = (operation.is_logical(), operation.is_bitwise());
    let data = match (code, x.kind()) {
        (1 | 2, Kind::LOGICAL) if is_logical => Vector::integers(x),
        (1 | 2, Kind::INTEGER) if is_logical || is_bitwise => Vector::integers(x),
        (1 | 2, _) if is_logical => Err(refusal("x", "a logical or integer vector", x)),
        (1 | 2, _) if is_bitwise => Err(refusal("x", "an integer vector", x)),
        (1, _) => Vector::exact(x, Type::INTEGER, "x"),
        (2, _) => Vector::exact(x, Type::DOUBLE, "x"),
        _ => Err(refusal("type", "1 (integer) or 2 (double)", data_type)),
    };
    Ok((data?, operation))
}

/// A new vector for the result of reducing `count` elements like those of `x`.
#[inline]
pub(super) fn room_for_result(x: Sexp, count: usize, operation: Operation) -> Result<Vector> {
    let result = Sexp::allocate(x.kind(), count * (1 + usize::from(operation.is_ranked())))?;
    let data_type = [Type::INTEGER, Type::DOUBLE][usize::from(x.kind() == Kind::DOUBLE)];
    Vector::held(result.hold()?, data_type)
}

/// `counts` is `NULL` for equal shares, or a list that holds the user's counts.
pub(super) fn shares(
    comm: &Comm,
    equal: usize,
    (counts, name): (Sexp, &str),
    matter: bool,
) -> Result<Counts> {
    let read = || arguments::counts(counts.element(0), name, comm.peer_count());
    Ok(match (counts.is_null(), matter) {
        (true, _) => Counts::Equal(equal),
        (false, true) => Counts::Varying(read()?),
        (false, false) => Counts::Varying(Vec::new()),
    })
}

/// A root with bad arguments still takes part, so their error goes along in place of the counts.
fn deferred(counts: Result<Counts>) -> Result<rmpi_transport::Result<Counts>> {
    match counts {
        Ok(counts) => Ok(Ok(counts)),
        Err(Error::Condition { message, .. }) => Ok(Err(rmpi_transport::Error::argument(message))),
        Err(Error::Jump) => Err(Error::Jump),
    }
}

/// Rmpi coerces `x` in some calls, and in others takes it only if it has the type.
fn data_to_send(x: Sexp, data_type: Type, is_coerced: bool) -> Result<Vector> {
    match is_coerced {
        true => Vector::coerced(x, data_type, "x"),
        false => Vector::exact(x, data_type, "x"),
    }
}

entry_points!(
    fn rs_barrier(comm: Sexp) -> Result<i32> {
        collective::barrier(&*slots::comm(comm)?)?;
        Ok(1)
    }

    /// `x` has the type, and no attributes.
    fn rs_bcast(x: Sexp, data_type: Sexp, rank: Sexp, comm: Sexp) -> Result<Sexp> {
        let (comm, data_type) = (slots::comm(comm)?, Type::new(data_type, "type")?);
        let root = slots::rank(&comm, rank, "rank")?;
        if comm.is_root(root) && data_type != Type::STRING {
            collective::broadcast(&comm, Vector::exact(x, data_type, "x")?.buffer(), root)?;
            return Ok(x);
        }
        let target = Target::new(x, data_type, "x")?;
        let bytes = collective::broadcast(&comm, target.buffer(), root)?;
        target.filled(bytes)
    }

    fn rs_gather(
        x: Sexp,
        data_type: Sexp,
        rdata: Sexp,
        rcounts: Sexp,
        root: Sexp,
        comm: Sexp,
    ) -> Result<Sexp> {
        let (comm, data_type) = (slots::comm(comm)?, Type::new(data_type, "type")?);
        let root = slots::rank(&comm, root, "root")?;
        let (data, mut target) = (data_to_send(x, data_type, rcounts.is_null())?, None);
        let (data, is_root, unused) =
            (data.buffer(), comm.is_root(root), Vector::unused(data_type));
        let mut prepare = || {
            target = is_root
                .then(|| Target::new(rdata, data_type, "rdata"))
                .transpose()?;
            shares(&comm, data.count(), (rcounts, "rcounts"), is_root)
        };
        let counts = deferred(prepare())?;
        let into = target.as_ref().map_or(unused.buffer(), Target::buffer);
        let bytes = collective::gather(&comm, data, into, counts, root)?;
        target.map_or(Ok(rdata), |target| target.filled(bytes))
    }

    fn rs_scatter(
        x: Sexp,
        scounts: Sexp,
        data_type: Sexp,
        rdata: Sexp,
        root: Sexp,
        comm: Sexp,
    ) -> Result<Sexp> {
        let (comm, data_type) = (slots::comm(comm)?, Type::new(data_type, "type")?);
        let root = slots::rank(&comm, root, "root")?;
        let (target, is_root) = (Target::new(rdata, data_type, "rdata")?, comm.is_root(root));
        let (into, mut data) = (target.buffer(), Vector::unused(data_type));
        let mut prepare = || {
            if is_root {
                data = Vector::coerced(x, data_type, "x")?;
            }
            shares(&comm, into.count(), (scounts, "scounts"), is_root)
        };
        let counts = deferred(prepare())?;
        let bytes = collective::scatter(&comm, data.buffer(), counts, into, root)?;
        target.filled(bytes)
    }

    fn rs_allgather(
        x: Sexp,
        data_type: Sexp,
        rdata: Sexp,
        rcounts: Sexp,
        comm: Sexp,
    ) -> Result<Sexp> {
        let (comm, data_type) = (slots::comm(comm)?, Type::new(data_type, "type")?);
        let data = data_to_send(x, data_type, !rcounts.is_null())?;
        let target = Target::new(rdata, data_type, "rdata")?;
        let shares = shares(&comm, data.buffer().count(), (rcounts, "rcounts"), true)?;
        let bytes = collective::allgather(&comm, data.buffer(), target.buffer(), &shares)?;
        target.filled(bytes)
    }

    /// `dest` is `NULL` to give every rank the result, or a list that holds the user's rank.
    fn rs_reduce(x: Sexp, data_type: Sexp, op: Sexp, dest: Sexp, comm: Sexp) -> Result<Sexp> {
        let (comm, (data, operation)) = (slots::comm(comm)?, operands(x, data_type, op)?);
        let root = (!dest.is_null())
            .then(|| slots::rank(&comm, dest.element(0), "dest"))
            .transpose()?;
        let result = room_for_result(x, x.len(), operation)?;
        collective::reduce(&comm, data.buffer(), result.buffer(), operation, root)?;
        Ok(result.value())
    }

    fn rs_scan(x: Sexp, data_type: Sexp, op: Sexp, is_exclusive: Sexp, comm: Sexp) -> Result<Sexp> {
        let (comm, (data, operation)) = (slots::comm(comm)?, operands(x, data_type, op)?);
        let result = room_for_result(x, x.len(), operation)?;
        let is_exclusive = arguments::flag(is_exclusive, "is_exclusive")?;
        collective::scan(
            &comm,
            data.buffer(),
            result.buffer(),
            operation,
            is_exclusive,
        )?;
        Ok(result.value())
    }

    fn rs_reduce_scatter(
        x: Sexp,
        data_type: Sexp,
        op: Sexp,
        rcounts: Sexp,
        comm: Sexp,
    ) -> Result<Sexp> {
        let (comm, (data, operation)) = (slots::comm(comm)?, operands(x, data_type, op)?);
        let counts = arguments::counts(rcounts, "rcounts", comm.size())?;
        let result = room_for_result(x, counts[comm.rank() as usize].min(x.len()), operation)?;
        collective::reduce_scatter(&comm, data.buffer(), result.buffer(), operation, counts)?;
        Ok(result.value())
    }
);
