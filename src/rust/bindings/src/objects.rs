//! R objects as messages, with their large vectors left where they lie.

use std::rc::Rc;

use rmpi_mpi::{Buffer, Datatype, Owner, Pin};
use rmpi_pool::Master;
use rmpi_transport::{self as transport, Block, Comm, Incoming, Message};

use crate::codec::{self, Encoded};
use crate::error::{Error, Result};
use crate::r::{Held, Kind, Sexp};

/// An encoded object. The caller keeps the object protected.
pub struct Outgoing {
    object: Sexp,
    encoded: Rc<Encoded>,
}

impl Owner for Outgoing {
    fn pin(&self) -> Pin {
        Rc::new((self.encoded.clone(), self.object.hold().ok()))
    }
}

impl Outgoing {
    pub fn new(object: Sexp) -> Result<Self> {
        Ok(Self {
            object,
            encoded: Rc::new(codec::encode(object)?),
        })
    }

    fn buffer(&self, memory: *const [u8]) -> Buffer<'_> {
        // SAFETY: the memory is the encoding's or the object's, and a pin keeps both.
        unsafe { Buffer::new(memory, Datatype::Byte, self) }
    }

    fn skeleton(&self) -> Buffer<'_> {
        self.buffer(self.encoded.skeleton())
    }

    /// Calls `send` with pieces that, end to end, are what `unserialize()` reads.
    #[inline]
    pub fn with_pieces<T>(&self, send: impl FnOnce(&[Buffer]) -> T) -> T {
        let (skeleton, blocks) = (self.skeleton(), self.encoded.blocks());
        if blocks.is_empty() {
            return send(&[skeleton]);
        }
        let (mut pieces, mut done) = (Vec::new(), 0);
        for block in blocks {
            pieces.extend([skeleton.slice(done..block.at), self.buffer(block.bytes)]);
            done = block.at;
        }
        pieces.push(skeleton.slice(done..skeleton.bytes()));
        send(&pieces)
    }

    fn blocks(&self) -> Vec<Block<Buffer<'_>>> {
        let lend = |block: &codec::Block| Block {
            at: block.at,
            kind: block.kind.0,
            data: self.buffer(block.bytes),
        };
        self.encoded.blocks().iter().map(lend).collect()
    }

    fn message<'a>(&'a self, blocks: &'a [Block<Buffer<'a>>]) -> Message<'a> {
        Message {
            body: self.skeleton(),
            blocks,
        }
    }

    pub fn with_message<T>(&self, send: impl FnOnce(Message) -> T) -> T {
        send(self.message(&self.blocks()))
    }
}

/// Calls `visit` with the object's bytes, in pieces.
pub fn with_stream<T>(object: Sexp, visit: impl FnOnce(&[&[u8]]) -> Result<T>) -> Result<T> {
    Outgoing::new(object)?.with_pieces(|pieces| {
        let contents: Vec<_> = pieces.iter().map(|piece| piece.contents()).collect();
        visit(&contents)
    })
}

/// Takes part in a collective with `object`, or with the reason why there is none to give.
pub fn contribute(
    object: Sexp,
    send: impl FnOnce(transport::Result<Message>) -> transport::Result<()>,
) -> Result<()> {
    match Outgoing::new(object) {
        Ok(outgoing) => Ok(outgoing.with_message(|message| send(Ok(message)))?),
        Err(error) => Err(refuse(error, |reason| send(Err(reason)))),
    }
}

/// As `contribute`, with an element of the list `pieces` for each other rank.
pub fn contribute_each(
    comm: &Comm,
    pieces: Result<Sexp>,
    tell: impl FnOnce(transport::Error) -> transport::Result<()>,
    send: impl FnOnce(Vec<Message>) -> Result<()>,
) -> Result<()> {
    let encoded: Result<Vec<_>> = pieces.and_then(|pieces| {
        let encode = |rank| Outgoing::new(pieces.element(rank as usize));
        comm.other_ranks().map(encode).collect()
    });
    let encoded = encoded.map_err(|error| refuse(error, tell))?;
    let blocks: Vec<_> = encoded.iter().map(Outgoing::blocks).collect();
    let pairs = encoded.iter().zip(&blocks);
    send(pairs.map(|(piece, blocks)| piece.message(blocks)).collect())
}

/// Tells the peers of `error`, and gives it back. An interrupt or a time limit is only ours.
pub fn refuse(error: Error, tell: impl FnOnce(transport::Error) -> transport::Result<()>) -> Error {
    let Error::Condition {
        class: "argument" | "comm" | "worker",
        message,
    } = &error
    else {
        return error;
    };
    match tell(transport::Error::comm(message)) {
        Err(failure) if failure.kind == transport::ErrorKind::Interrupted => Error::Jump,
        _ => error,
    }
}

/// Receives each block into a new vector, and builds the object around them.
pub fn receive(mut incoming: Incoming) -> Result<Sexp> {
    incoming.body()?;
    let mut vectors: Vec<(usize, Rc<Held>)> = Vec::new();
    while let Some(block) = incoming.header().block(vectors.len()) {
        let kind = Kind(block.kind);
        let unknown = || Error::comm("a block of an unknown kind arrived");
        let width = kind.width().ok_or_else(unknown)?;
        let vector = Rc::new(Sexp::allocate(kind, block.data / width)?.hold()?);
        let pin: Pin = vector.clone();
        // SAFETY: the vector is new, and the pin holds it.
        incoming.read_next(unsafe { Buffer::new(vector.get().memory()?, Datatype::Byte, &pin) })?;
        vectors.push((block.at, vector));
    }
    let blocks = Vec::from_iter(vectors.iter().map(|(at, vector)| (*at, vector.get())));
    codec::decode(incoming.body()?.contents(), &blocks)
}

/// Receives an object into its sender's place in the list `objects`.
pub fn receive_into(objects: &Held, incoming: Incoming) -> Result<()> {
    let rank = incoming.source() as usize;
    receive(incoming).map(|object| objects.get().set_element(rank, object))
}

/// `None` if the worker died in the middle of its answer, of which the master hears next.
pub fn receive_unless_lost(master: &Master, incoming: Incoming) -> Result<Option<Held>> {
    let rank = incoming.source();
    match receive(incoming) {
        Err(Error::Condition { .. }) if master.lost()?.contains(&rank) => Ok(None),
        outcome => outcome?.hold().map(Some),
    }
}
