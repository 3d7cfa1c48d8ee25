//! Sorts the collectives' messages that have arrived: for a call to come, for the latest one, or
//! for one that is over. This is where a disagreement is found.

use std::collections::VecDeque;

use rmpi_mpi::Bytes;

use super::notice::{text_of, Kind, Notice};
use crate::call::{describe_difference, Call, Collective, COUNTS_SHOWN};
use crate::calls::{Calls, State};
use crate::trace::Kind as Event;
use crate::{Channel, Comm, Epoch, Error, Header, Incoming, Result, Tag};

/// A rank that never waits may have sent any number.
const READ_AT_ONCE: usize = 256;

#[derive(Clone, Copy)]
pub struct Inbox<'a> {
    pub channel: Channel<'a>,
    pub epoch: &'a Epoch,
}

/// What becomes of a header that has been looked at.
#[derive(PartialEq)]
enum Fate {
    Keep,
    /// It is for a later call, and so is all that follows it.
    Later,
    Discard,
}

impl Inbox<'_> {
    /// The next header from `source`, or from any rank, if one has arrived.
    #[inline]
    pub fn read(self, tag: Tag, source: Option<i32>) -> Result<Option<Header>> {
        let trace = &self.channel.comm.process.trace;
        let header = trace.unrecorded(|| self.channel.take(tag, source))?;
        Ok(header.inspect(|header| {
            if trace.is_on() && Kind::of(header).is_data() {
                trace.message(Event::Receive, header.source, header.bytes.len());
            }
        }))
    }

    /// Reads and sorts what has arrived under `tags`.
    #[inline]
    pub fn collect(self, tags: &[Tag]) -> Result<()> {
        for &tag in tags {
            for _ in 0..READ_AT_ONCE {
                let Some(header) = self.read(tag, None)? else {
                    break;
                };
                self.keep(header, VecDeque::push_back);
            }
        }
        self.sort();
        Ok(())
    }

    pub fn collect_all(self) -> Result<()> {
        self.collect(&[Tag::COLLECTIVE, Tag::AGREEMENT])
    }

    /// `push` says at which end of its sender's queue it belongs.
    pub fn keep(self, mut header: Header, push: fn(&mut VecDeque<Header>, Header)) {
        let (calls, source) = (&mut *self.channel.comm.calls.borrow_mut(), header.source);
        // Scratch memory may be far larger than its contents.
        header.bytes = Bytes::from(header.bytes.to_vec());
        calls.has_news = true;
        match Kind::of(&header) {
            Kind::Question => drop(calls.questions.insert(source, header)),
            Kind::Retraction => drop(calls.questions.remove(&source)),
            Kind::GivenUp => calls.note_given_up(header.stamp().number, text_of(&header)),
            _ => push(calls.kept.entry((header.tag, source)).or_default(), header),
        }
    }

    #[inline]
    pub fn number_of(self, calls: &mut Calls, header: &Header) -> Option<u64> {
        calls
            .numbering
            .number_of(header.source, header.first_command(), header.stamp())
    }

    /// Takes the data that `source` sent for the call with `number`.
    pub fn take(self, calls: &mut Calls, from: (Tag, i32), number: u64) -> Option<Header> {
        let index = self.find(calls, from, number)?;
        let queue = calls.kept.get_mut(&from)?;
        let header = queue.remove(index);
        if queue.is_empty() {
            calls.kept.remove(&from);
        }
        header
    }

    pub fn find(self, calls: &mut Calls, from: (Tag, i32), number: u64) -> Option<usize> {
        let Calls {
            kept, numbering, ..
        } = calls;
        let numbers = kept.get(&from)?.iter().map(|header| {
            let number = numbering.number_of(from.1, header.first_command(), header.stamp());
            number.map(|number| (number, Kind::of(header).is_data()))
        });
        let mut numbers = numbers.take_while(|found| found.is_some_and(|found| found.0 <= number));
        numbers.position(|found| found == Some((number, true)))
    }

    #[inline]
    pub fn sort(self) {
        let calls = &mut *self.channel.comm.calls.borrow_mut();
        let has_news = calls.numbering.enter(self.epoch) | std::mem::take(&mut calls.has_news);
        if has_news && !(calls.kept.is_empty() && calls.questions.is_empty()) {
            self.sort_all(calls);
        }
    }

    fn sort_all(self, calls: &mut Calls) {
        let mut kept = std::mem::take(&mut calls.kept);
        for queue in kept.values_mut() {
            let mut index = 0;
            while let Some(header) = queue.get(index) {
                match self.look_at(calls, header) {
                    Fate::Later => break,
                    Fate::Keep => index += 1,
                    // Its segments come after those of the header before it.
                    Fate::Discard if index > 0 && header.has_segments() => break,
                    Fate::Discard => {
                        let header = queue.remove(index).expect("it was just there");
                        drop(Incoming::new(self.channel, header));
                    }
                }
            }
        }
        kept.retain(|_, queue| !queue.is_empty());
        let mut questions = std::mem::take(&mut calls.questions);
        questions.retain(|_, question| self.look_at(calls, question) != Fate::Discard);
        (calls.kept, calls.questions) = (kept, questions);
    }

    fn look_at(self, calls: &mut Calls, header: &Header) -> Fate {
        if self.epoch.is_void(header.first_command()) {
            return Fate::Discard;
        }
        let latest = calls.numbering.latest;
        let Some(number) = self
            .number_of(calls, header)
            .filter(|&number| number <= latest)
        else {
            return Fate::Later;
        };
        match calls.latest.state {
            // The next call may get this number.
            State::Unfinished { .. } if number == latest => Fate::Later,
            State::UnderWay if number == latest => self.compare_with_latest(calls, header),
            _ => self.compare_with_past(calls, header, number),
        }
    }

    fn compare_with_latest(self, calls: &mut Calls, header: &Header) -> Fate {
        let kind = Kind::of(header);
        if let Some(failure) = failure_in(header) {
            calls.latest.failures.insert(header.source, failure);
            return Fate::Discard;
        }
        let own = calls.numbering.record(calls.numbering.latest);
        let own = own.expect("the latest call is remembered").call;
        if Call::from_label(header.label()) != own && calls.latest.disagreement.is_none() {
            calls.latest.disagreement = Some(self.describe(header, own, &calls.latest.counts));
        }
        // A question stays, since the call may yet be left unfinished.
        match kind {
            Kind::Answer => Fate::Discard,
            _ => Fate::Keep,
        }
    }

    fn compare_with_past(self, calls: &mut Calls, header: &Header, number: u64) -> Fate {
        let (comm, kind) = (self.channel.comm, Kind::of(header));
        let theirs = Call::from_label(header.label());
        let record = calls.numbering.record(number).map(|record| *record);
        let failure = failure_in(header);
        let is_other = failure.is_none() && record.is_some_and(|own| own.call != theirs);
        let difference = record.filter(|_| is_other);
        let difference = difference.map(|own| self.describe(header, own.call, &[]));
        if kind == Kind::Question {
            self.answer(calls, header.source, number, is_other);
        }
        if let Some(barrier) = calls
            .barrier
            .as_mut()
            .filter(|it| it.stamp.number == number)
        {
            let failure = failure.or(difference.map(Error::comm));
            barrier.failure = barrier.failure.take().or(failure);
            return match kind.is_data() && barrier.failure.is_none() {
                true => Fate::Keep,
                false => Fate::Discard,
            };
        }
        if let (Some(own), Some(difference)) = (record.filter(|own| !own.has_failed), difference) {
            calls
                .numbering
                .record(number)
                .into_iter()
                .for_each(|own| own.has_failed = true);
            // That call had no need to wait for the other rank, and has returned.
            let name = own.call.collective.name();
            let line = format!("Rmpi.rs: warning about an earlier call of {name}: {difference}");
            (comm.process.host.get().inform)(&line);
            if own.is_reused && !comm.serves_master.get() {
                put_out_of_step(
                    self.channel.comm,
                    calls,
                    calls.numbering.latest,
                    &difference,
                );
            }
        }
        Fate::Discard
    }

    fn answer(self, calls: &mut Calls, rank: i32, number: u64, is_other: bool) {
        let comm = self.channel.comm;
        let forgotten = format!("rank {} made another collective call here", comm.rank());
        let (kind, call, text) = match calls.numbering.record(number) {
            // Every rank has been told of a call that failed before it began.
            Some(own) if !is_other || own.call.collective == Collective::Unknown => return,
            Some(own) => (Kind::Answer, own.call, ""),
            // If it was the same call, its data is ahead of this.
            None => (Kind::Failure, Call::new(Collective::Unknown), &*forgotten),
        };
        let notice = Notice {
            kind,
            call,
            number,
            text,
        };
        notice.send(comm, calls, [rank]);
    }

    fn describe(self, header: &Header, own: Call, counts: &[u64]) -> String {
        // Counts end the body of an agreement's message.
        let body = header
            .inline_body()
            .filter(|_| header.tag == Tag::AGREEMENT);
        let bytes = 8 * counts.len().min(COUNTS_SHOWN);
        let theirs =
            body.and_then(|body| Some(body.slice(body.bytes().checked_sub(bytes)?..body.bytes())));
        let theirs = Vec::from_iter(theirs.into_iter().flat_map(|theirs| theirs.items::<u64>()));
        describe_difference(
            (self.channel.comm.rank(), own, counts),
            (header.source, Call::from_label(header.label()), &theirs),
        )
    }
}

fn failure_in(header: &Header) -> Option<Error> {
    match Kind::of(header) {
        Kind::Failure => Some(Error::comm(text_of(header))),
        Kind::WorkerFailure => Some(Error::worker(text_of(header))),
        _ => None,
    }
}

/// Refuses the calls from `number` on, on every rank.
pub fn put_out_of_step(comm: &Comm, calls: &mut Calls, number: u64, cause: &str) {
    calls.note_given_up(number, cause.into());
    let notice = Notice {
        kind: Kind::GivenUp,
        call: Call::new(Collective::Unknown),
        number,
        text: cause,
    };
    notice.send(comm, calls, comm.other_ranks());
}
