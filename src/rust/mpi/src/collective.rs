//! MPI's own collectives. Each checks this rank's buffers; that the ranks agree is the caller's care.

use std::ffi::c_int;
use std::ops::Range;
use std::rc::Rc;

use crate::abi::Handle;
use crate::layout::Layout;
use crate::{Buffer, Communicator, Error, Mpi, Op, Pin, Request, Result};

/// How many elements of a big buffer belong to each rank. They lie end to end, in rank order.
#[derive(Debug, Clone)]
pub enum Counts {
    Equal(usize),
    /// For the calls whose names end in `v`.
    Varying(Vec<usize>),
}

impl Counts {
    pub fn ranges(&self, ranks: i32) -> Vec<Range<usize>> {
        let mut end = 0usize;
        let next = |rank: i32| {
            let start = end;
            end = end.saturating_add(match self {
                Self::Equal(count) => *count,
                Self::Varying(counts) => counts[rank as usize],
            });
            start..end
        };
        (0..ranks).map(next).collect()
    }

    pub fn total(&self, ranks: i32) -> usize {
        self.ranges(ranks).last().map_or(0, |last| last.end)
    }

    /// The part of `whole`, which `argument` names, that belongs to each rank.
    pub fn cut<'a>(
        &self,
        whole: Buffer<'a>,
        argument: &str,
        ranks: i32,
    ) -> Result<Vec<Buffer<'a>>> {
        match (self.total(ranks), whole.count()) {
            (needed, room) if needed > room => Err(Error::Argument(format!(
                "`{argument}` has {room} elements, but the {ranks} ranks need {needed} between them"
            ))),
            _ => Ok(self
                .ranges(ranks)
                .into_iter()
                .map(|range| whole.slice(range))
                .collect()),
        }
    }
}

/// The big buffer of a collective, as MPI takes it.
enum Shares {
    /// The layout of one rank's share.
    Equal(Layout),
    /// Counts, displacements and the datatype.
    Varying(Vec<c_int>, Vec<c_int>, Handle),
}

impl Shares {
    /// Where `whole` does not matter, neither do the numbers in `counts`.
    fn new(comm: &Communicator, whole: Buffer, counts: &Counts, matters: bool) -> Result<Self> {
        let ranks = comm.peer_count();
        let ranges = if matters { counts } else { &Counts::Equal(0) }.ranges(ranks);
        let total = ranges[ranks as usize - 1].end;
        assert!(total <= whole.count());
        if let Counts::Equal(_) = counts {
            return Layout::of(comm.mpi(), whole.slice(ranges[0].clone())).map(Self::Equal);
        }
        if c_int::try_from(total).is_err() {
            return Err(Error::Argument(
                "the counts add up to 2^31 or more, which works only when every rank is an R process".into(),
            ));
        }
        let as_ints = |range: &Range<usize>| (range.len() as c_int, range.start as c_int);
        let (counts, places) = ranges.iter().map(as_ints).unzip();
        let datatype = whole.datatype().handle(comm.mpi().constants());
        Ok(Self::Varying(counts, places, datatype))
    }
}

pub fn barrier(comm: &Communicator) -> Result<()> {
    // SAFETY: the handle is live or null.
    unsafe { call!(comm.MPI_Barrier(comm.handle())) }
}

pub fn ibarrier(comm: &Communicator) -> Result<Request<'static>> {
    // SAFETY: the handle is live or null.
    Request::begin(comm.mpi(), (0, None), false, |new| unsafe {
        call!(comm.MPI_Ibarrier(comm.handle(), new))
    })
}

pub fn bcast(comm: &Communicator, data: Buffer, root: i32) -> Result<()> {
    let data = Layout::of(comm.mpi(), data)?;
    // SAFETY: the layout describes the buffer.
    unsafe { call!(comm.MPI_Bcast(data.start, data.count, data.datatype, root, comm.handle())) }
}

pub fn ibcast<'a>(comm: &Communicator, data: Buffer<'a>, root: i32) -> Result<Request<'a>> {
    let (all, on) = (Layout::of(comm.mpi(), data)?, comm.handle());
    // SAFETY: the layout describes the buffer, which the request keeps valid.
    Request::begin(
        comm.mpi(),
        (data.bytes(), Some(data.owner())),
        false,
        |new| unsafe { call!(comm.MPI_Ibcast(all.start, all.count, all.datatype, root, on, new)) },
    )
}

/// With no `root`, this is `MPI_Allgather` or `MPI_Allgatherv`.
pub fn gather(
    comm: &Communicator,
    data: Buffer,
    into: Buffer,
    counts: &Counts,
    root: Option<i32>,
) -> Result<()> {
    let shares = Shares::new(
        comm,
        into,
        counts,
        root.is_none_or(|root| comm.is_root(root)),
    )?;
    let (own, to, on) = (Layout::of(comm.mpi(), data)?, into.start(), comm.handle());
    let (from, n, of) = (own.start, own.count, own.datatype);
    // SAFETY: `into` holds every share.
    unsafe {
        match (&shares, root) {
            (Shares::Equal(one), Some(root)) => {
                call!(comm.MPI_Gather(from, n, of, to, one.count, one.datatype, root, on))
            }
            (Shares::Equal(one), None) => {
                call!(comm.MPI_Allgather(from, n, of, to, one.count, one.datatype, on))
            }
            (Shares::Varying(counts, places, all), Some(root)) => {
                let (counts, places) = (counts.as_ptr(), places.as_ptr());
                call!(comm.MPI_Gatherv(from, n, of, to, counts, places, *all, root, on))
            }
            (Shares::Varying(counts, places, all), None) => {
                let (counts, places) = (counts.as_ptr(), places.as_ptr());
                call!(comm.MPI_Allgatherv(from, n, of, to, counts, places, *all, on))
            }
        }
    }
}

/// `into` has room for as much as `data` from every rank.
pub fn iallgather(comm: &Communicator, data: Buffer, into: Buffer) -> Result<Request<'static>> {
    assert_eq!(into.bytes(), data.bytes() * comm.peer_count() as usize);
    let (own, to, on) = (Layout::of(comm.mpi(), data)?, into.start(), comm.handle());
    let (from, n, of) = (own.start, own.count, own.datatype);
    let both: Pin = Rc::new([data.owner().pin(), into.owner().pin()]);
    // SAFETY: `into` holds every share, and the request pins both buffers.
    Request::begin(
        comm.mpi(),
        (data.bytes(), Some(&both)),
        false,
        |new| unsafe { call!(comm.MPI_Iallgather(from, n, of, to, n, of, on, new)) },
    )
    .map(Request::pinned)
}

pub fn scatter(
    comm: &Communicator,
    data: Buffer,
    counts: &Counts,
    into: Buffer,
    root: i32,
) -> Result<()> {
    let (own, from, on) = (Layout::of(comm.mpi(), into)?, data.start(), comm.handle());
    let (to, n, of) = (own.start, own.count, own.datatype);
    match &Shares::new(comm, data, counts, comm.is_root(root))? {
        // SAFETY: `data` holds every share.
        Shares::Equal(one) => unsafe {
            call!(comm.MPI_Scatter(from, one.count, one.datatype, to, n, of, root, on))
        },
        // SAFETY: as above.
        Shares::Varying(counts, places, all) => unsafe {
            let (counts, places) = (counts.as_ptr(), places.as_ptr());
            call!(comm.MPI_Scatterv(from, counts, places, *all, to, n, of, root, on))
        },
    }
}

/// Both counts must be of one kind.
pub fn alltoall(
    comm: &Communicator,
    (data, sent): (Buffer, &Counts),
    (into, received): (Buffer, &Counts),
) -> Result<()> {
    let (from, to, on) = (data.start(), into.start(), comm.handle());
    let sent = Shares::new(comm, data, sent, true)?;
    match (&sent, &Shares::new(comm, into, received, true)?) {
        // SAFETY: each buffer holds every share.
        (Shares::Equal(a), Shares::Equal(b)) => unsafe {
            call!(comm.MPI_Alltoall(from, a.count, a.datatype, to, b.count, b.datatype, on))
        },
        // SAFETY: as above.
        (Shares::Varying(a, a_at, of), Shares::Varying(b, b_at, _)) => unsafe {
            let [a, a_at, b, b_at] = [a, a_at, b, b_at].map(|ints| ints.as_ptr());
            call!(comm.MPI_Alltoallv(from, a, a_at, *of, to, b, b_at, *of, on))
        },
        _ => unreachable!("both sides of an exchange have one kind of counts"),
    }
}

/// The count and the datatype of a reduction whose two buffers are equally long.
#[inline]
fn operands(mpi: &Mpi, data: Buffer, into: Buffer, op: Op) -> (c_int, Handle) {
    assert_eq!(data.bytes(), into.bytes());
    let count = data.cast(op.datatype()).count().try_into();
    let datatype = op.datatype().handle(mpi.constants());
    (count.expect("fewer than 2^31 elements"), datatype)
}

/// With no `root`, this is `MPI_Allreduce`. It is in place if the two buffers are the same.
pub fn reduce(
    comm: &Communicator,
    data: Buffer,
    into: Buffer,
    op: Op,
    root: Option<i32>,
) -> Result<()> {
    let ((count, of), on) = (operands(comm.mpi(), data, into, op), comm.handle());
    let (from, to) = match root.is_none_or(|root| comm.is_root(root)) {
        false => (data.start(), std::ptr::null_mut()),
        true if data.start() != into.start() => (data.start(), into.start()),
        true => (comm.mpi().constants().in_place as *mut u8, into.start()),
    };
    match root {
        // SAFETY: both buffers have `count` elements.
        Some(root) => unsafe { call!(comm.MPI_Reduce(from, to, count, of, op.handle, root, on)) },
        // SAFETY: as above.
        None => unsafe { call!(comm.MPI_Allreduce(from, to, count, of, op.handle, on)) },
    }
}

pub fn iallreduce(
    comm: &Communicator,
    data: Buffer,
    into: Buffer,
    op: Op,
) -> Result<Request<'static>> {
    let ((count, of), on) = (operands(comm.mpi(), data, into, op), comm.handle());
    let both: Pin = Rc::new([data.owner().pin(), into.owner().pin()]);
    // SAFETY: both buffers have `count` elements, and the request pins them.
    Request::begin(
        comm.mpi(),
        (data.bytes(), Some(&both)),
        false,
        |new| unsafe {
            call!(comm.MPI_Iallreduce(data.start(), into.start(), count, of, op.handle, on, new))
        },
    )
    .map(Request::pinned)
}

#[inline]
pub fn reduce_local(mpi: &Mpi, new: Buffer, total: Buffer, op: Op) -> Result<()> {
    let (count, of) = operands(mpi, new, total, op);
    // SAFETY: both buffers have `count` elements.
    unsafe { call!(mpi.MPI_Reduce_local(new.start(), total.start(), count, of, op.handle)) }
}

/// If `is_exclusive`, this is `MPI_Exscan`.
pub fn scan(
    comm: &Communicator,
    data: Buffer,
    into: Buffer,
    op: Op,
    is_exclusive: bool,
) -> Result<()> {
    let ((count, of), on) = (operands(comm.mpi(), data, into, op), comm.handle());
    let (from, to) = (data.start(), into.start());
    match is_exclusive {
        // SAFETY: both buffers have `count` elements.
        true => unsafe { call!(comm.MPI_Exscan(from, to, count, of, op.handle, on)) },
        // SAFETY: as above.
        false => unsafe { call!(comm.MPI_Scan(from, to, count, of, op.handle, on)) },
    }
}

pub fn reduce_scatter(
    comm: &Communicator,
    data: Buffer,
    into: Buffer,
    counts: &[usize],
    op: Op,
) -> Result<()> {
    let ((total, of), on) = (operands(comm.mpi(), data, data, op), comm.handle());
    assert!(counts.len() == comm.size() as usize && total as usize == counts.iter().sum());
    assert_eq!(
        into.cast(op.datatype()).count(),
        counts[comm.rank() as usize]
    );
    let counts: Vec<c_int> = counts.iter().map(|&count| count as c_int).collect();
    let (from, to) = (data.start(), into.start());
    // SAFETY: `data` has the elements of all counts, and `into` has room for this rank's.
    unsafe { call!(comm.MPI_Reduce_scatter(from, to, counts.as_ptr(), of, op.handle, on)) }
}
