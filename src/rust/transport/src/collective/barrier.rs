//! The barrier. One that is given up goes on by itself, and the next resumes it. It is also the one
//! call that ranks which are out of step can make, and it brings them back.

use rmpi_mpi::collective as mpi;
use rmpi_mpi::{Bytes, Datatype, Op, Operation};

use super::agree::agree;
use super::background::{advance_barrier, attend};
use super::inbox::Inbox;
use super::part::take_part;
use crate::call::{Call, Collective};
use crate::calls::Latest;
use crate::{Channel, Comm, ErrorKind, Peer, Result, Wait};

pub fn barrier(comm: &Comm) -> Result<()> {
    if !comm.is_all_r() {
        return Ok(mpi::barrier(comm)?);
    }
    let is_pending = comm.calls.borrow().barrier.is_some() && {
        attend(comm)?;
        let pending = &mut comm.calls.borrow_mut().barrier;
        pending.take_if(|pending| pending.failure.is_some());
        pending.is_some()
    };
    let call = Call::new(Collective::Barrier);
    let outcome = match is_pending {
        true => resume(comm),
        false => take_part(comm, call, |part| agree(part, &[], None, false).map(drop)),
    };
    match outcome {
        Err(error) if error.kind == ErrorKind::Comm && !comm.serves_master.get() => {
            // What a rank sent before it gave up looks like a disagreement, until its notice is read.
            attend(comm)?;
            let calls = comm.calls.borrow();
            let is_out_of_step = calls.out_of_step(calls.numbering.latest + 1).is_some();
            drop(calls);
            match is_out_of_step {
                true => restart(comm),
                false => Err(error),
            }
        }
        outcome => outcome,
    }
}

#[cold]
fn resume(comm: &Comm) -> Result<()> {
    let (channel, epoch) = (Channel::of(comm)?, &*comm.epoch());
    let inbox = Inbox { channel, epoch };
    Wait::in_collective(comm, Peer::All).until(|| {
        inbox.collect_all()?;
        let calls = &mut *comm.calls.borrow_mut();
        let number = calls
            .barrier
            .as_ref()
            .map_or(0, |pending| pending.stamp.number);
        match (advance_barrier(inbox, calls)?, calls.out_of_step(number)) {
            (false, error) => error.map_or(Ok(None), Err),
            (true, _) => {
                let failure = calls.barrier.take().and_then(|pending| pending.failure);
                failure.map_or(Ok(Some(())), Err)
            }
        }
    })
}

/// All ranks go on after the highest number that any has used, so that every earlier message is
/// for a call that is over.
#[cold]
fn restart(comm: &Comm) -> Result<()> {
    let channel = Channel::of(comm)?;
    attend(comm)?;
    // Nonblocking collectives must begin in one order on every rank.
    let is_next = || Ok((!comm.process.has_put_off(&channel.private.communicator)).then_some(()));
    Wait::in_collective(comm, Peer::All).until(is_next)?;
    let pending = comm.calls.borrow_mut().restart.take();
    let (mut request, highest) = match pending {
        Some(pending) => pending,
        None => {
            let (own, highest) = (Bytes::zeros(8)?, Bytes::zeros(8)?);
            let latest = comm.calls.borrow().numbering.latest as f64;
            own.buffer().fill(std::iter::once(latest));
            let (on, max) = (
                channel.route().on,
                Op::predefined(comm.mpi(), Operation::Max, Datatype::Double),
            );
            (
                mpi::iallreduce(on, own.buffer(), highest.buffer(), max)?,
                highest,
            )
        }
    };
    let outcome = Wait::in_collective(comm, Peer::All).until(|| Ok(request.test()?));
    let calls = &mut *comm.calls.borrow_mut();
    if let Err(error) = outcome {
        calls.restart = Some((request, highest));
        return Err(error);
    }
    let highest = highest.buffer().items::<f64>().sum::<f64>() as u64;
    calls.numbering.restart_after(highest);
    calls.given_up.retain(|&number, _| number > highest);
    (calls.restarted_after, calls.barrier, calls.latest) = (highest, None, Latest::default());
    Ok(())
}
