//! The steps of an agreement, as messages.

use rmpi_mpi::collective::reduce_local;
use rmpi_mpi::{Buffer, Op};

use super::inbox::Inbox;
use super::notice::Kind;
use crate::agreement::{Agreement, Step};
use crate::call::Call;
use crate::header::Stamp;
use crate::{Comm, Header, Message, Result, Sends, Tag};

pub struct Steps<'a> {
    pub inbox: Inbox<'a>,
    pub call: Call,
    pub stamp: Stamp,
    /// How the first so many bytes of the bodies are combined.
    pub combination: Option<(usize, Op)>,
}

impl Steps<'_> {
    /// Goes on for as long as `receive` has a rank's message. Returns whether it has come to the end.
    #[inline]
    pub fn take(
        &self,
        agreement: &mut Agreement,
        sends: &mut Sends,
        mut receive: impl FnMut(i32, &Agreement) -> Result<Option<Header>>,
    ) -> Result<bool> {
        let (channel, comm) = (self.inbox.channel, self.inbox.channel.comm);
        let steps = &channel.private.steps[usize::from(comm.serves_master.get())];
        loop {
            match steps.get(agreement.steps_taken) {
                None if agreement.begins_another_round() => continue,
                None => return Ok(true),
                Some(&Step::Send(rank)) => {
                    let kind = [Kind::Data, Kind::ResumedData][usize::from(agreement.is_resumed)];
                    let (message, label) = (
                        Message::plain(agreement.body.buffer()),
                        self.call.label(kind as u8),
                    );
                    let header = message.header(label, self.inbox.epoch)?;
                    self.stamp.write_into(&header);
                    let tag = Tag::AGREEMENT.for_headers();
                    sends.add(rank, channel.route().isend(&[header.buffer()], rank, tag)?)?;
                }
                Some(&step @ (Step::Combine(rank) | Step::Replace(rank))) => {
                    let Some(header) = receive(rank, agreement)? else {
                        return Ok(false);
                    };
                    agreement.is_resumed |= Kind::of(&header) == Kind::ResumedData;
                    if let Some((bytes, op)) = self.combination {
                        let theirs = header.inline_body().expect("a small body");
                        let ours = agreement.body.buffer();
                        merge(comm, step, theirs.slice(0..bytes), ours.slice(0..bytes), op)?;
                    }
                }
            }
            agreement.steps_taken += 1;
        }
    }
}

/// The lower rank's values always come first, since the order decides between `NA` and `NaN`.
#[inline]
fn merge(comm: &Comm, step: Step, theirs: Buffer, ours: Buffer, op: Op) -> Result<()> {
    match step {
        Step::Combine(rank) if rank < comm.rank() => {
            return Ok(reduce_local(comm.mpi(), theirs, ours, op)?)
        }
        Step::Combine(_) => reduce_local(comm.mpi(), ours, theirs, op)?,
        _ => {}
    }
    ours.copy_from(theirs.contents());
    Ok(())
}
