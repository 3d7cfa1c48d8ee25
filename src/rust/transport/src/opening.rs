//! Making a communicator's private duplicate, without a call that blocks.

use std::rc::Rc;

use rmpi_mpi::collective::{iallreduce, ibarrier};
use rmpi_mpi::{Bytes, Communicator, Datatype, Duplication, Op, Operation};

use crate::comm::{has_unreachable_rank, Opening, Private};
use crate::wakeup::Wakeup;
use crate::{Comm, Peer, Result, Wait, WaitKind};

#[cold]
pub fn open(comm: &Comm, kind: WaitKind) -> Result<&Private> {
    let wait = Wait::in_collective(comm, Peer::All).of_kind(kind);
    // A wait of its own for the later steps begins with short naps again.
    let has_met = || !matches!(*comm.opening.borrow(), Some(Opening::Meeting(_)));
    wait.until(|| advance(comm).map(|_| has_met().then_some(())))?;
    wait.until(|| advance(comm))
}

/// Takes the steps that can be taken now.
pub fn advance(comm: &Comm) -> Result<Option<&Private>> {
    comm.require_intra()?;
    while !comm.is_open() {
        let mut opening = comm.opening.borrow_mut();
        *opening = match &mut *opening {
            // The caller's wait then ends, and names that rank.
            None | Some(Opening::Meeting(_)) if has_unreachable_rank(comm)? => break,
            None => Some(Opening::Meeting(ibarrier(comm)?)),
            // While a duplication is under way, MPI may hold up those of other communicators.
            Some(Opening::Meeting(barrier)) => match barrier.test()? {
                Some(_) => Some(Opening::Duplicating(Duplication::begin(comm)?)),
                None => break,
            },
            Some(Opening::Duplicating(duplication)) => match duplication.test()? {
                Some(duplicate) => Some(introduce(comm, duplicate.into())?),
                None => break,
            },
            Some(Opening::Introducing(duplicate, request, addresses)) => {
                if request.test()?.is_none() {
                    break;
                }
                finish(comm, duplicate.clone(), addresses);
                None
            }
        };
    }
    Ok(comm.private.get())
}

fn introduce(comm: &Comm, duplicate: Rc<Communicator>) -> Result<Opening> {
    comm.note_connection(&duplicate);
    let own = comm.process.poller.sleeper.address();
    let (length, start) = (size_of_val(&own), size_of_val(&own) * comm.rank() as usize);
    // Each rank's address lies in its place among zeros.
    let bytes = length * comm.size() as usize;
    let (mine, all) = (Bytes::zeros(bytes)?, Bytes::zeros(bytes)?);
    mine.buffer()
        .slice(start..start + length)
        .fill(own.into_iter());
    let or = Op::predefined(comm.mpi(), Operation::BOr, Datatype::Byte);
    let request = iallreduce(&duplicate, mine.buffer(), all.buffer(), or)?;
    Ok(Opening::Introducing(duplicate, request, all))
}

fn finish(comm: &Comm, duplicate: Rc<Communicator>, addresses: &Bytes) {
    let words: Vec<u64> = addresses.buffer().items().collect();
    let wakeups = words.as_chunks().0.iter().copied().map(Wakeup::open);
    comm.is_all_r.set(true);
    comm.is_surely_all_r.set(true);
    comm.private
        .get_or_init(|| Private::new(duplicate, wakeups.collect()));
}
