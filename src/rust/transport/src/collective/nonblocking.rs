//! Collectives that return at once.
//!
//! Where the channel is open, each begins as an `MPI_Iallgather` of one block, which is as long
//! whatever the call: its terms, and its data if that is small. MPI's own operation for larger data
//! is put off until the blocks have shown that the ranks agree.

use std::cell::RefCell;
use std::rc::Rc;

use rmpi_mpi::collective as mpi;
use rmpi_mpi::{Buffer, Bytes, Communicator, Operation, Request, Status};

use super::values::Values;
use crate::call::{describe_difference, Call, Collective};
use crate::{Comm, Error, Process, Result};

/// The call, and then how many blocking collectives came before it.
const LABEL_BYTES: usize = size_of::<crate::Label>() + 8;
const SMALL_BYTES: usize = 104;
const BLOCK_BYTES: usize = LABEL_BYTES + SMALL_BYTES;

/// What lies in a request slot.
pub enum Ongoing {
    Request(Request<'static>),
    /// It holds the request for the rest, if there is any, once the ranks' calls have been compared.
    Checked(&'static Process, Rc<RefCell<Option<Result<Rest>>>>),
}

type Rest = Option<Request<'static>>;

impl Ongoing {
    /// As `Request::test`.
    #[inline]
    pub fn test(&mut self) -> Result<Option<Status>> {
        let (process, outcome) = match self {
            Self::Request(request) => return Ok(request.test()?),
            Self::Checked(process, outcome) => (process, outcome),
        };
        match &mut *outcome.borrow_mut() {
            None => Ok(None),
            Some(Ok(Some(rest))) => Ok(rest.test()?),
            Some(Ok(None)) => Ok(Some(Status::empty(process.mpi.library()))),
            Some(Err(error)) => Err(error.clone()),
        }
    }

    pub fn is_finished(&self) -> bool {
        match self {
            Self::Request(request) => request.is_finished(),
            Self::Checked(_, outcome) => match &*outcome.borrow() {
                Some(Ok(Some(rest))) => rest.is_finished(),
                outcome => outcome.is_some(),
            },
        }
    }

    pub fn cancel(&mut self) -> Result<()> {
        match self {
            Self::Request(request) => Ok(request.cancel()?),
            Self::Checked(..) => Ok(()),
        }
    }
}

/// Sends this rank's block. Once all agree, `go_on` gets each rank's data, and the channel.
fn begin(
    comm: &Comm,
    call: Call,
    data: &[u8],
    go_on: impl FnOnce(&[Buffer], &Communicator) -> Result<Rest> + 'static,
) -> Result<Ongoing> {
    let before = blocking_calls_so_far(comm)?;
    let own = Bytes::zeros(BLOCK_BYTES)?;
    own.buffer().fill(call.label(0).into_iter().chain([before]));
    own.part(LABEL_BYTES..BLOCK_BYTES).buffer().copy_from(data);
    let all = Bytes::zeros(BLOCK_BYTES * comm.size() as usize)?;
    let mut request = mpi::iallgather(comm, own.buffer(), all.buffer())?;
    let channel = comm.private.get().expect("open").communicator.clone();
    let key = channel.clone();
    let (outcome, mut go_on) = (Rc::new(RefCell::new(None)), Some(go_on));
    let (place, keeper) = (outcome.clone(), comm.itself.upgrade().expect("in use"));
    comm.process.put_off(&key, move || {
        let Some(gathered) = request.test().transpose() else {
            return false;
        };
        let data = gathered
            .map_err(Error::from)
            .and_then(|_| require_aligned(&keeper, &all, before))
            .and_then(|()| compare(&all, call, channel.rank()));
        place.replace(Some(
            data.and_then(|data| go_on.take().expect("once")(&data, &channel)),
        ));
        true
    });
    Ok(Ongoing::Checked(comm.process, outcome))
}

/// In a pool the ranks' counts may differ.
fn blocking_calls_so_far(comm: &Comm) -> Result<u64> {
    let calls = comm.calls.borrow();
    match calls.out_of_step(calls.numbering.latest + 1) {
        Some(error) => Err(error),
        None if comm.serves_master.get() => Ok(0),
        None => Ok(calls.numbering.latest),
    }
}

/// If the ranks began a call at different points, one has made a call more, and MPI pairs each
/// later one with the wrong one too.
fn require_aligned(comm: &Comm, blocks: &Bytes, own: u64) -> Result<()> {
    let mut counts = blocks
        .buffer()
        .chunks(BLOCK_BYTES)
        .map(|block| block.items::<u64>().nth(3));
    let calls = &mut *comm.calls.borrow_mut();
    calls.is_misaligned |= counts.any(|count| count != Some(own));
    match calls.is_misaligned {
        false => Ok(()),
        true => Err(Error::comm(
            "the ranks have not begun their collectives on `comm` in the same order, so nonblocking \
             ones can no longer be used on it. Make another with mpi.comm.dup().",
        )),
    }
}

/// The data in each rank's block, if all have made the call that is this rank's `own`.
fn compare<'a>(blocks: &'a Bytes, own: Call, own_rank: i32) -> Result<Vec<Buffer<'a>>> {
    let data_of = |(rank, block): (i32, Buffer<'a>)| {
        let (mut words, data) = (block.items::<u64>(), block.slice(LABEL_BYTES..BLOCK_BYTES));
        match Call::from_label(std::array::from_fn(|_| words.next().unwrap_or(0))) {
            call if call == own => Ok(data),
            call if call.collective == Collective::Unknown => {
                let reason = String::from_utf8_lossy(data.contents());
                let reason = reason.trim_end_matches('\0');
                Err(Error::comm(format!(
                    "the call failed on rank {rank}: {reason}"
                )))
            }
            call => Err(Error::comm(describe_difference(
                (own_rank, own, &[]),
                (rank, call, &[]),
            ))),
        }
    };
    (0..)
        .zip(blocks.buffer().chunks(BLOCK_BYTES))
        .map(data_of)
        .collect()
}

/// Counts a call that this rank cannot begin, and tells the others why. In a pool the others
/// may never make the call, and MPI could not take this one back.
#[cold]
pub fn withdraw_nonblocking(comm: &Comm, reason: &str) {
    if comm.is_open() && !comm.serves_master.get() {
        let reason = &reason.as_bytes()[..reason.len().min(SMALL_BYTES)];
        let _ = begin(comm, Call::new(Collective::Unknown), reason, |_, _| {
            Ok(None)
        });
    }
}

pub fn ibarrier(comm: &Comm) -> Result<Ongoing> {
    match comm.is_open() {
        true => begin(comm, Call::new(Collective::Ibarrier), &[], |_, _| Ok(None)),
        false => Ok(Ongoing::Request(mpi::ibarrier(comm)?)),
    }
}

pub fn ibcast(comm: &Comm, data: Buffer, root: i32) -> Result<Ongoing> {
    if !comm.is_open() {
        return Ok(Ongoing::Request(mpi::ibcast(comm, data, root)?.pinned()));
    }
    let call = Call::rooted(Collective::Ibcast, root).of(data);
    let (memory, datatype, is_root) = (Bytes::pinning(data), data.datatype(), comm.is_root(root));
    if memory.len() > SMALL_BYTES {
        return begin(comm, call, &[], move |_, channel| {
            let data = memory.buffer().cast(datatype);
            Ok(Some(mpi::ibcast(channel, data, root)?.pinned()))
        });
    }
    begin(comm, call, data.contents(), move |all, _| {
        if !is_root {
            memory
                .buffer()
                .copy_from(&all[root as usize].contents()[..memory.len()]);
        }
        Ok(None)
    })
}

/// Copies `data` now, and has filled `into` when it is seen to have finished.
pub fn iallreduce(
    comm: &Comm,
    data: Buffer,
    into: Buffer,
    operation: Operation,
) -> Result<Ongoing> {
    let prepare = || {
        if i32::try_from(data.count()).is_err() {
            return Err(Error::argument(
                "`x` has 2^31 elements or more, which only mpi.allreduce() can take",
            ));
        }
        let values = Values::new(comm, data.datatype(), operation)?;
        let packed = values.pack(data)?;
        Ok((values, Bytes::scratch(packed.len())?, packed))
    };
    let (values, result, packed) =
        prepare().inspect_err(|error| withdraw_nonblocking(comm, &error.message))?;
    let call = Call::new(Collective::Iallreduce)
        .of(data)
        .with_operation(operation);
    let (into, bytes) = (Bytes::pinning(into), packed.len());
    if comm.is_open() && bytes <= SMALL_BYTES {
        return begin(comm, call, &packed, move |all, channel| {
            result.buffer().copy_from(&all[0].contents()[..bytes]);
            for one in &all[1..] {
                mpi::reduce_local(
                    channel.mpi(),
                    one.slice(0..bytes),
                    result.buffer(),
                    values.op,
                )?;
            }
            values.unpack(result.buffer(), into.buffer());
            Ok(None)
        });
    }
    let start = move |on: &Communicator| -> Result<_> {
        let request = mpi::iallreduce(on, packed.buffer(), result.buffer(), values.op)?;
        Ok(request.followed_by(move || values.unpack(result.buffer(), into.buffer())))
    };
    match comm.is_open() {
        true => begin(comm, call, &[], |_, channel| start(channel).map(Some)),
        false => start(comm).map(Ongoing::Request),
    }
}
