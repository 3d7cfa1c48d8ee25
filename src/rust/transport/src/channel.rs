//! A communicator's private duplicate, and the messages on it. They never match a user's receive.

use std::rc::Rc;

use rmpi_mpi::collective::{gather, Counts};
use rmpi_mpi::{Buffer, Bytes, Datatype};

use crate::comm::Private;
use crate::transfer::Route;
use crate::wakeup::Wakeup;
use crate::{Comm, Epoch, Header, Label, Message, Result, Sends, Tag, WaitKind};

/// A relay passes on one segment while the next arrives.
const SEGMENT_BYTES: usize = 4 << 20;

#[derive(Clone, Copy)]
pub struct Channel<'a> {
    pub comm: &'a Comm,
    pub(crate) private: &'a Private,
}

impl<'a> Channel<'a> {
    /// The first call on a communicator is collective.
    #[inline]
    pub fn of(comm: &'a Comm) -> Result<Self> {
        Self::awaited(comm, WaitKind::Blocked)
    }

    /// As `of`, with the kind of wait that the first call is.
    #[inline]
    pub fn awaited(comm: &'a Comm, kind: WaitKind) -> Result<Self> {
        let private = comm.private.get().map_or_else(|| open(comm, kind), Ok)?;
        Ok(Self { comm, private })
    }

    #[inline]
    pub(crate) fn route(self) -> Route<'a> {
        let (comm, on) = (self.comm, &*self.private.communicator);
        Route { comm, on }
    }

    pub(crate) fn segments(self, piece: Buffer<'_>) -> impl Iterator<Item = Buffer<'_>> {
        let bytes = SEGMENT_BYTES.min(self.comm.mpi().largest_count());
        piece.cast(Datatype::Byte).chunks(bytes)
    }

    /// Begins sending to each of `ranks`.
    #[inline]
    pub fn post<'m>(
        self,
        (tag, label, epoch): (Tag, Label, &Epoch),
        message: Message<'m>,
        ranks: impl IntoIterator<Item = i32>,
        sends: &mut Sends<'m>,
    ) -> Result<()> {
        let (header, route) = (message.header(label, epoch)?, self.route());
        for rank in ranks {
            sends.add(route.isend(&[header.buffer()], rank, tag.for_headers())?)?;
            for piece in message.pieces() {
                for segment in self.segments(piece) {
                    sends.add_borrowing(route.isend(&[segment], rank, tag.for_segments())?)?;
                }
            }
        }
        Ok(())
    }

    /// The next header from `source`, or from any rank, if one has arrived.
    #[inline]
    pub fn take(self, tag: Tag, source: Option<i32>) -> Result<Option<Header>> {
        let source = source.unwrap_or(self.comm.mpi().constants().any_source);
        let Some(message) = self.route().improbe(source, tag.for_headers())? else {
            return Ok(None);
        };
        let (source, bytes) = (message.status().source, self.route().read(message)?);
        Ok(Some(Header { source, tag, bytes }))
    }

    pub fn has_arrived(self, tag: Tag, source: i32) -> Result<bool> {
        Ok(self.route().iprobe(source, tag.for_headers())?.is_some())
    }

    pub fn discard_unread(self) -> Result<()> {
        self.route().discard_unread()
    }

    /// Says that messages may still come after the communicator has been let go.
    pub fn expect_more(self) {
        self.private.expects_more.set(true);
    }
}

#[cold]
fn open(comm: &Comm, kind: WaitKind) -> Result<&Private> {
    comm.require_intra()?;
    // The calls below cannot be interrupted, and burn a core, so first wait until all are here.
    comm.await_all(&comm.opening, kind)?;
    let (duplicate, own) = (Rc::new(comm.dup()?), comm.process.poller.sleeper.address());
    comm.note_connection(&duplicate);
    let own = Bytes::from(own.map(u64::to_ne_bytes).concat());
    let all = Bytes::zeros(own.len() * comm.size() as usize)?;
    gather(
        &duplicate,
        own.buffer(),
        all.buffer(),
        &Counts::Equal(own.len()),
        None,
    )?;
    let words: Vec<u64> = all.buffer().items().collect();
    let wakeups = words
        .as_chunks()
        .0
        .iter()
        .map(|address| Wakeup::open(*address));
    comm.is_all_r.set(true);
    Ok(comm
        .private
        .get_or_init(|| Private::new(duplicate, wakeups.collect())))
}
