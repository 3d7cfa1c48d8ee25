//! The kinds of message in a collective, and the sending of those that carry no data.

use rmpi_mpi::Bytes;

use crate::call::Call;
use crate::calls::Calls;
use crate::{Channel, Comm, Header, Health, Message, Result, Tag};

/// Short enough to leave at once, so that two ranks can tell each other.
const LONGEST_TEXT: usize = 2000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Data,
    /// As `Data`, in an agreement that a rank has left and come back to.
    ResumedData,
    /// "I have long waited for you in this call. Is yours the same?"
    Question,
    /// "I wait no longer."
    Retraction,
    /// "My call was another: this one."
    Answer,
    /// The call has failed on the sender, for the reason in the body.
    Failure,
    /// The same, where it began on a worker.
    WorkerFailure,
    /// The sender gave the call up half-way, and nobody can know what its next call is meant for.
    GivenUp,
}

impl Kind {
    #[inline]
    pub fn of(header: &Header) -> Self {
        use Kind::*;
        let all = [
            Data,
            ResumedData,
            Question,
            Retraction,
            Answer,
            Failure,
            WorkerFailure,
            GivenUp,
        ];
        all[usize::from(header.label()[0] as u8)]
    }

    #[inline]
    pub fn is_data(self) -> bool {
        matches!(self, Self::Data | Self::ResumedData)
    }
}

pub fn text_of(header: &Header) -> String {
    let body = header.inline_body().expect("a short text");
    String::from_utf8_lossy(body.contents()).into()
}

/// A notice about this rank's call with `number`.
pub struct Notice<'a> {
    pub kind: Kind,
    pub call: Call,
    pub number: u64,
    pub text: &'a str,
}

impl Notice<'_> {
    /// It leaves as soon as the channel is open. Nothing waits for it.
    pub fn send(self, comm: &Comm, calls: &mut Calls, ranks: impl IntoIterator<Item = i32>) {
        let text = &self.text.as_bytes()[..self.text.len().min(LONGEST_TEXT)];
        let (text, label) = (Bytes::from(text.to_vec()), self.call.label(self.kind as u8));
        if let Ok(header) = Message::plain(text.buffer()).header(label, &comm.epoch()) {
            calls.numbering.stamp(self.number).write_into(&header);
            calls.unsent.push((header, ranks.into_iter().collect()));
        }
        let _ = send_unsent(comm, calls);
    }
}

pub fn send_unsent(comm: &Comm, calls: &mut Calls) -> Result<()> {
    if calls.unsent.is_empty() || !comm.is_open() || !comm.mpi().is_running() {
        return Ok(());
    }
    let channel = Channel::of(comm)?;
    for (bytes, ranks) in calls.unsent.drain(..) {
        let (source, tag) = (comm.rank(), Tag::COLLECTIVE);
        let header = Header { source, tag, bytes };
        let kinds = [Kind::Failure, Kind::WorkerFailure, Kind::GivenUp];
        calls.has_told_of_failure |= kinds.contains(&Kind::of(&header));
        let (data, tag) = ([header.bytes.buffer()], tag.for_headers());
        for rank in ranks {
            // A rank that cannot be told needs no telling.
            if comm.health(rank) == Health::Running {
                let send = || {
                    channel
                        .route()
                        .isend(&data, rank, tag)?
                        .test()
                        .map_err(Into::into)
                };
                let _: Result<_> = comm.process.trace.unrecorded(send);
            }
        }
    }
    Ok(())
}
