//! A part's messages, and its waits, which end if the call cannot succeed.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::{Cause, Part};
use crate::call::Call;
use crate::calls::Calls;
use crate::collective::expected::Expected;
use crate::collective::notice::Kind;
use crate::incoming::Deliver;
use crate::{Error, Header, Message, Peer, Result, Sends, Tag, Wait};

const POLLS_PER_LOOK: u32 = 32;
/// After this long, a rank asks the one that it waits for whether they make the same call.
const ASKING: Duration = Duration::from_millis(100);

/// The looks of one wait at what the other ranks have sent.
#[derive(Default)]
struct Looks {
    polls: u32,
    first: Option<Instant>,
    is_long: bool,
}

impl Part<'_> {
    /// Begins sending to each of `ranks`.
    #[inline]
    pub(in crate::collective) fn post<'m>(
        &self,
        message: Message<'m>,
        ranks: impl IntoIterator<Item = i32>,
        sends: &mut Sends<'m>,
    ) -> Result<()> {
        let header = message.header(self.call.label(Kind::Data as u8), &self.epoch)?;
        self.stamp.write_into(&header);
        self.has_sent.set(true);
        let channel = self.inbox().channel;
        channel.post_with((Tag::COLLECTIVE, &header), message, ranks, sends)
    }

    /// Waits for the call's next header from a rank, and takes it.
    #[inline]
    pub(in crate::collective) fn next_header(
        &self,
        from: (Tag, i32),
        wait: Wait,
    ) -> Result<Header> {
        let header = self.find_header(from, wait)?;
        let command = header.first_command();
        if self.their_command.get().is_none() || command == self.epoch.first_command.get() {
            self.their_command.set(Some(command));
        }
        Ok(header)
    }

    /// Waits until `source` has sent, and leaves that unread. Gives the length of its body.
    pub(in crate::collective) fn await_header(&self, source: i32) -> Result<usize> {
        let wait = Wait::in_collective(self.comm, Peer::Rank(source));
        let header = self.find_header((Tag::COLLECTIVE, source), wait)?;
        let (bytes, calls) = (header.body_bytes(), &mut self.comm.calls.borrow_mut());
        let queue = calls.kept.entry((Tag::COLLECTIVE, source)).or_default();
        queue.push_front(header);
        Ok(bytes)
    }

    #[inline]
    fn find_header(&self, from: (Tag, i32), wait: Wait) -> Result<Header> {
        let (inbox, mut looks) = (self.inbox(), Looks::default());
        let mut expected = Expected::new(inbox, from);
        self.until(wait, || loop {
            inbox.sort();
            if !expected.is_posted() {
                if let Some(header) = self.take_kept(from)? {
                    return Ok(Some(header));
                }
            }
            self.require_hope(&self.comm.calls.borrow(), from)?;
            let arrival = match from.0 {
                Tag::AGREEMENT => expected.poll()?,
                _ => inbox.read(from.0, Some(from.1))?,
            };
            let Some(header) = arrival else {
                if looks.is_long && !self.comm.calls.borrow().kept.contains_key(&from) {
                    // Whatever else that rank has sent by now, it sent in the place of our message.
                    for tag in [Tag::COLLECTIVE, Tag::AGREEMENT] {
                        self.pair_by_order((tag, from.1), |_| true)?;
                    }
                }
                self.look_around(&mut looks, Some(from.1))?;
                return Ok(None);
            };
            if self.is_awaited(&header) {
                return Ok(Some(header));
            }
            // What the inbox got while the receive was posted came later, and what it had is older.
            inbox.keep(header, insert_in_order);
        })
    }

    /// Whether a header is this call's data, and none that is kept must be dealt with first.
    #[inline]
    fn is_awaited(&self, header: &Header) -> bool {
        let calls = &mut *self.comm.calls.borrow_mut();
        Kind::of(header).is_data()
            && Call::from_label(header.label()) == self.call
            && !self.epoch.is_void(header.first_command())
            && !self
                .epoch
                .is_left_behind_by(header.first_command(), header.void_through())
            && self.inbox().number_of(calls, header) == Some(self.stamp.number)
    }

    #[inline]
    fn take_kept(&self, from: (Tag, i32)) -> Result<Option<Header>> {
        if self.comm.calls.borrow().kept.is_empty() {
            return Ok(None);
        }
        self.pair_by_order(from, |_| true)?;
        if from.0 != Tag::COLLECTIVE {
            self.pair_by_order((Tag::COLLECTIVE, from.1), |kind| !kind.is_data())?;
        }
        let calls = &mut *self.comm.calls.borrow_mut();
        let is_sound = calls.latest.disagreement.is_none();
        Ok(is_sound
            .then(|| self.inbox().take(calls, from, self.stamp.number))
            .flatten())
    }

    /// Where no number says which call a rank's first message belongs to, it is this one.
    fn pair_by_order(&self, from: (Tag, i32), is_due: fn(Kind) -> bool) -> Result<()> {
        let mut calls = self.comm.calls.borrow_mut();
        let first = calls.kept.get(&from).and_then(VecDeque::front);
        let Some(first) = first.filter(|first| is_due(Kind::of(first))) else {
            return Ok(());
        };
        let (source, command, stamp) = (from.1, first.first_command(), first.stamp());
        if self.epoch.is_left_behind_by(command, first.void_through()) {
            let text = format!("rank {source} gave up this command before it made this call");
            let error = Error::worker(text);
            return self.end_with(Cause::Heard(error.kind), error);
        }
        if calls.numbering.number_of(source, command, stamp).is_none() {
            calls.numbering.pair(source, stamp, self.stamp.number);
            calls.has_news = true;
            drop(calls);
            self.inbox().sort();
        }
        Ok(())
    }

    /// Fails if a wait for `source` is known to be in vain.
    #[inline]
    fn require_hope(&self, calls: &Calls, (tag, source): (Tag, i32)) -> Result<()> {
        self.require_agreement(calls)?;
        let failures = &calls.latest.failures;
        let needs_all = tag == Tag::AGREEMENT || self.call.needs_all();
        let failure = failures
            .get(&source)
            .or(failures.values().next().filter(|_| needs_all));
        failure.map_or(Ok(()), |error| {
            self.end_with(Cause::Heard(error.kind), error.clone())
        })
    }

    #[inline]
    fn require_agreement(&self, calls: &Calls) -> Result<()> {
        self.require_in_step(calls)?;
        match &calls.latest.disagreement {
            Some(text) => self.end_with(Cause::Disagreement, Error::comm(text)),
            None => Ok(()),
        }
    }

    /// Now and then in a wait: reads what any rank has sent, and asks the one that is `awaited`.
    #[inline]
    fn look_around(&self, looks: &mut Looks, awaited: Option<i32>) -> Result<()> {
        looks.polls += 1;
        let is_long = looks.first.is_some_and(|first| first.elapsed() >= ASKING);
        if !looks.polls.is_multiple_of(POLLS_PER_LOOK) && !is_long {
            return Ok(());
        }
        looks.is_long = is_long;
        looks.first.get_or_insert_with(Instant::now);
        self.inbox().collect_all()?;
        let mut asked = self.asked.borrow_mut();
        if let Some(rank) = awaited.filter(|rank| is_long && asked.last() != Some(rank)) {
            asked.push(rank);
            let question = self.notice(Kind::Question, "");
            question.send(self.comm, &mut self.comm.calls.borrow_mut(), [rank]);
        }
        Ok(())
    }

    /// As `Wait::until`. An error that did not come from the call's own messages gives the call up.
    #[inline]
    fn until<T>(&self, wait: Wait, poll: impl FnMut() -> Result<Option<T>>) -> Result<T> {
        wait.until(poll).map_err(|error| match self.cause.get() {
            Cause::Own => self.give_up(error),
            _ => error,
        })
    }
}

impl Deliver for Part<'_> {
    #[inline]
    fn deliver(&self, mut sends: Sends) -> Result<()> {
        let Some(rank) = sends.awaited() else {
            return Ok(());
        };
        let is_to_one = self.comm.size() == 2 || self.call.root == rank;
        let peer = if is_to_one {
            Peer::Rank(rank)
        } else {
            Peer::Any
        };
        let mut looks = Looks::default();
        self.until(Wait::in_collective(self.comm, peer), || {
            if sends.are_finished()? {
                return Ok(Some(()));
            }
            self.look_around(&mut looks, sends.awaited())?;
            self.inbox().sort();
            let calls = self.comm.calls.borrow();
            sends.abandon(|rank| calls.latest.failures.contains_key(&rank));
            self.require_agreement(&calls).map(|()| None)
        })
    }
}

fn insert_in_order(queue: &mut VecDeque<Header>, header: Header) {
    let number = header.stamp().number;
    let place = match header.tag {
        Tag::AGREEMENT => queue.partition_point(|kept| kept.stamp().number < number),
        _ => queue.len(),
    };
    queue.insert(place, header);
}
