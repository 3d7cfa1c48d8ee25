//! Broadcast, gather, scatter and all-to-all of messages. A rank that only sends a small one does
//! not wait for the others, as scripts rely on.

use super::part::Part;
use crate::agreement::tree;
use crate::incoming::{Deliver, Relay};
use crate::{Error, Incoming, Message, Peer, Result, Sends, Tag, Wait};

#[inline]
fn send(part: &Part, message: Message, ranks: impl IntoIterator<Item = i32>) -> Result<()> {
    let mut sends = Sends::default();
    part.post(message, ranks, &mut sends)?;
    part.deliver(sends)
}

#[inline]
pub fn send_to(part: &Part, message: Message, rank: i32) -> Result<()> {
    send(part, message, [rank])
}

#[inline]
pub fn receive_from<'a>(part: &'a Part, source: i32) -> Result<Incoming<'a>> {
    let wait = Wait::in_collective(part.comm, Peer::Rank(source));
    let header = part.next_header((Tag::COLLECTIVE, source), wait)?;
    Ok(Incoming::new(part.inbox().channel, header))
}

/// The root's side of a broadcast.
#[inline]
pub fn send_broadcast(part: &Part, message: Message) -> Result<()> {
    let comm = part.comm;
    send(part, message, tree(comm.rank(), comm.size(), comm.rank()).1)
}

#[inline]
pub fn receive_broadcast<'a>(part: &'a Part, root: i32) -> Result<Incoming<'a>> {
    let (parent, ranks) = tree(part.comm.rank(), part.comm.size(), root);
    let mut incoming = receive_from(part, parent)?;
    if !ranks.is_empty() {
        part.stamp.write_into(&incoming.header().bytes);
        incoming.relay(Relay {
            ranks,
            sender: part,
        })?;
    }
    Ok(incoming)
}

/// The root's side of a gather. It reads nothing until all have sent, so that it can be resumed.
pub fn gather_at_root<E: From<Error>>(
    part: &Part,
    mut read: impl FnMut(Incoming) -> std::result::Result<(), E>,
) -> std::result::Result<(), E> {
    let mut others = part.comm.other_ranks();
    if part.comm.size() > 2 {
        others
            .clone()
            .try_for_each(|rank| part.await_header(rank).map(drop))?;
    }
    others.try_for_each(|rank| read(receive_from(part, rank)?))
}

/// Begins sending one message to each other rank, in order.
pub(super) fn post_to_each<'a>(part: &Part, messages: &[Message<'a>]) -> Result<Sends<'a>> {
    let mut sends = Sends::default();
    for (rank, &message) in part.comm.other_ranks().zip(messages) {
        part.post(message, [rank], &mut sends)?;
    }
    Ok(sends)
}

/// The root's side of a scatter: one message for each other rank, in order.
pub fn scatter_from_root(part: &Part, messages: &[Message]) -> Result<()> {
    part.deliver(post_to_each(part, messages)?)
}

/// Every rank sends a message to each other rank, in order, and reads theirs.
pub fn exchange<E: From<Error>>(
    part: &Part,
    messages: &[Message],
    read: impl FnMut(Incoming) -> std::result::Result<(), E>,
) -> std::result::Result<(), E> {
    let sends = post_to_each(part, messages)?;
    gather_at_root(part, read)?;
    Ok(part.deliver(sends)?)
}

#[cfg(test)]
#[path = "../../tests/unit/messages.rs"]
mod tests;
