//! Broadcast, gather, scatter and all-to-all of messages. A rank with nothing to give sends the
//! reason instead, so that no peer is left waiting.

use rmpi_mpi::Bytes;

use crate::agreement::tree;
use crate::{
    Channel, Comm, Epoch, Error, Header, Incoming, Label, Message, Peer, Result, Sends, Tag, Wait,
};

const DATA: Label = [0; 3];
const REFUSAL: Label = [1, 0, 0];
/// Short enough to leave at once, so that two ranks can refuse each other.
const LONGEST_REASON: usize = 2000;

#[inline]
fn post_or_refuse<'a>(
    comm: &Comm,
    message: &Result<Message<'a>>,
    ranks: &[i32],
    sends: &mut Sends<'a>,
) -> Result<()> {
    let (channel, epoch, ranks) = (Channel::of(comm)?, comm.epoch(), ranks.iter().copied());
    let reason = match message {
        Ok(message) => {
            return channel.post((Tag::COLLECTIVE, DATA, &epoch), *message, ranks, sends)
        }
        Err(error) => error.message.as_bytes(),
    };
    let reason = Bytes::copy_of(&reason[..reason.len().min(LONGEST_REASON)])?;
    let (message, mut sends) = (Message::plain(reason.buffer()), Sends::default());
    channel.post(
        (Tag::COLLECTIVE, REFUSAL, &epoch),
        message,
        ranks,
        &mut sends,
    )?;
    sends.finish(Wait::in_collective(comm, Peer::Any))
}

#[inline]
fn deliver(comm: &Comm, message: Result<Message>, ranks: &[i32]) -> Result<()> {
    let mut sends = Sends::default();
    post_or_refuse(comm, &message, ranks, &mut sends)?;
    sends.finish(Wait::in_collective(comm, Peer::among(ranks)))?;
    message.map(drop)
}

/// The next header that is not left over from a command which failed.
#[inline]
pub(super) fn next_header(
    channel: Channel,
    epoch: &Epoch,
    (tag, source): (Tag, i32),
    wait: Wait,
    mut take: impl FnMut() -> Result<Option<Header>>,
) -> Result<Header> {
    let private = channel.private;
    let mut early = private.early.borrow_mut().remove(&(tag, source));
    let header = wait.until(|| {
        match if early.is_some() {
            early.take()
        } else {
            take()?
        } {
            Some(header) if epoch.is_void(header.command()) => {
                drop(Incoming::new(channel, header));
                Ok(None)
            }
            header => Ok(header),
        }
    });
    let is_torn = header.is_err() || private.unfinished.borrow().is_some();
    epoch.is_torn.set(is_torn);
    let header = header?;
    if epoch.is_left_behind_by(header.command(), header.void_through()) {
        private.early.borrow_mut().insert((tag, source), header);
        epoch.void_the_command();
        return Err(Error::worker(format!(
            "rank {source} gave up this command before it made this call"
        )));
    }
    Ok(header)
}

#[inline]
fn header_from(comm: &Comm, source: i32) -> Result<Header> {
    let wait = Wait::in_collective(comm, Peer::Rank(source));
    let (channel, from) = (Channel::of(comm)?, (Tag::COLLECTIVE, source));
    let take = || channel.take(Tag::COLLECTIVE, Some(source));
    next_header(channel, &comm.epoch(), from, wait, take)
}

#[inline]
fn open(comm: &Comm, header: Header, relays: Vec<i32>, sender: i32) -> Result<Incoming<'_>> {
    let mut incoming = Incoming::new(Channel::of(comm)?, header);
    incoming.relay_to(relays)?;
    if incoming.header().label() == DATA {
        return Ok(incoming);
    }
    let text = format!("the call failed on rank {sender}: {}", incoming.text()?);
    Err(match comm.carries_commands.get() && sender != 0 {
        true => Error::worker(text),
        false => Error::comm(text),
    })
}

/// The root's side of a broadcast.
pub fn send_broadcast(comm: &Comm, message: Result<Message>) -> Result<()> {
    deliver(
        comm,
        message,
        &tree(comm.rank(), comm.size(), comm.rank()).1,
    )
}

pub fn receive_broadcast(comm: &Comm, root: i32) -> Result<Incoming<'_>> {
    let (parent, children) = tree(comm.rank(), comm.size(), root);
    open(comm, header_from(comm, parent)?, children, root)
}

/// The side of a gather that is not the root.
pub fn send_to_root(comm: &Comm, message: Result<Message>, root: i32) -> Result<()> {
    deliver(comm, message, &[root])
}

fn await_headers(comm: &Comm) -> Result<()> {
    let early = &Channel::of(comm)?.private.early;
    comm.other_ranks().try_for_each(|rank| {
        let header = header_from(comm, rank)?;
        early.borrow_mut().insert((Tag::COLLECTIVE, rank), header);
        Ok(())
    })
}

/// The root's side of a gather. It reads nothing until all have sent, so that an interrupted
/// gather can be repeated, and it takes every message even if one is bad.
pub fn gather_at_root<E: From<Error>>(
    comm: &Comm,
    mut read: impl FnMut(Incoming) -> std::result::Result<(), E>,
) -> std::result::Result<(), E> {
    await_headers(comm)?;
    let (early, mut outcome) = (&Channel::of(comm)?.private.early, Ok(()));
    for rank in comm.other_ranks() {
        let header = early.borrow_mut().remove(&(Tag::COLLECTIVE, rank));
        let incoming = open(comm, header.expect("all have sent"), Vec::new(), rank);
        outcome = outcome.and_then(|()| read(incoming?));
    }
    outcome
}

fn post_to_each<'a>(comm: &Comm, messages: &Result<Vec<Message<'a>>>) -> Result<Sends<'a>> {
    let mut sends = Sends::default();
    for (index, rank) in comm.other_ranks().enumerate() {
        let message = messages.as_ref().map(|messages| messages[index]);
        post_or_refuse(comm, &message.map_err(Error::clone), &[rank], &mut sends)?;
    }
    Ok(sends)
}

/// The root's side of a scatter: one message for each other rank, in order.
pub fn scatter_from_root(comm: &Comm, messages: Result<Vec<Message>>) -> Result<()> {
    post_to_each(comm, &messages)?.finish(Wait::in_collective(comm, Peer::Any))?;
    messages.map(drop)
}

pub fn receive_from_root(comm: &Comm, root: i32) -> Result<Incoming<'_>> {
    open(comm, header_from(comm, root)?, Vec::new(), root)
}

/// Every rank sends a message to each other rank, in order, and reads theirs.
pub fn exchange<E: From<Error>>(
    comm: &Comm,
    messages: Result<Vec<Message>>,
    read: impl FnMut(Incoming) -> std::result::Result<(), E>,
) -> std::result::Result<(), E> {
    let sends = post_to_each(comm, &messages)?;
    await_headers(comm)?;
    let outcome = gather_at_root(comm, read);
    sends.finish(Wait::in_collective(comm, Peer::Any))?;
    messages.map_err(E::from).and(outcome)
}

#[cfg(test)]
#[path = "../../tests/unit/messages.rs"]
mod tests;
