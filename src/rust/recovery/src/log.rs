//! The results of the calls since the last checkpoint, for a replacement to be given again.

use rmpi_mpi::Bytes;
use rmpi_transport::{Error, Result};

use crate::numbers::{Combine, Number};
use crate::packing::{of_words, pack, text, unpack, words};

/// What an entry costs besides its contents.
const OVERHEAD: usize = 400;

/// What every rank must have in common to be in the same call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Call {
    Load,
    /// The numbers are unknown to a replay that has not prepared them.
    Allreduce(Combine, Option<(Number, usize)>),
    /// The root, and the length if every rank knows it.
    Broadcast(usize, Option<usize>),
    Checkpoint,
    End,
}

const COMBINES: [(Combine, &str); 4] = [
    (Combine::Max, "max"),
    (Combine::Min, "min"),
    (Combine::Sum, "sum"),
    (Combine::Or, "or"),
];
const NUMBERS: [(Number, &str); 11] = [
    (Number::I8, "char"),
    (Number::U8, "byte"),
    (Number::I32, "int"),
    (Number::U32, "unsigned int"),
    (Number::I64, "long"),
    (Number::U64, "unsigned long"),
    (Number::F32, "float"),
    (Number::F64, "C double"),
    (Number::RLogical, "logical"),
    (Number::RInteger, "integer"),
    (Number::RDouble, "double"),
];

impl Call {
    pub fn words(self) -> [u64; 4] {
        let words = match self {
            Self::Load => [0; 4],
            Self::Allreduce(how, None) => [1, how as usize, NUMBERS.len(), 0],
            Self::Allreduce(how, Some((number, count))) => {
                [1, how as usize, number as usize, count]
            }
            Self::Broadcast(root, None) => [2, root, 0, 0],
            Self::Broadcast(root, Some(length)) => [2, root, 1, length],
            Self::Checkpoint => [3, 0, 0, 0],
            Self::End => [4, 0, 0, 0],
        };
        words.map(|word| word as u64)
    }

    fn of_words(words: &[u64]) -> Self {
        let [kind, first, second, count] = [0, 1, 2, 3].map(|index| words[index] as usize);
        match kind {
            0 => Self::Load,
            1 => Self::Allreduce(
                COMBINES[first].0,
                NUMBERS.get(second).map(|number| (number.0, count)),
            ),
            2 => Self::Broadcast(first, (second == 1).then_some(count)),
            3 => Self::Checkpoint,
            _ => Self::End,
        }
    }

    pub fn describe(self) -> String {
        match self {
            Self::Load => "loading the checkpoint".into(),
            Self::Allreduce(combine, numbers) => {
                let how = COMBINES[combine as usize].1;
                let Some((number, count)) = numbers else {
                    return format!("an allreduce ({how})");
                };
                let kind = NUMBERS[number as usize].1;
                format!("an allreduce ({how}) of {count} {kind} values")
            }
            Self::Broadcast(root, None) => format!("a broadcast from rank {root}"),
            Self::Broadcast(root, Some(length)) => {
                format!("a broadcast of {length} bytes from rank {root}")
            }
            Self::Checkpoint => "a checkpoint".into(),
            Self::End => "the end of the script".into(),
        }
    }

    fn repeats(self, logged: Self) -> bool {
        match (self, logged) {
            (Self::Allreduce(combine, None), Self::Allreduce(earlier, _)) => combine == earlier,
            _ => self == logged,
        }
    }
}

#[derive(Clone, Default)]
pub struct Outcome {
    pub data: Bytes,
    /// See `Reduction`.
    pub shape: Bytes,
    /// Each rank's shape and seed, packed. Empty if all have this shape and no seed.
    pub extras: Bytes,
}

impl Outcome {
    pub fn plain(data: Bytes) -> Self {
        Self {
            data,
            ..Self::default()
        }
    }

    pub fn shape_and_seed(&self, rank: usize) -> (Bytes, Bytes) {
        match unpack(&self.extras).get(rank).map(unpack).as_deref() {
            Some([shape, seed]) => (shape.clone(), seed.clone()),
            _ => (self.shape.clone(), Bytes::default()),
        }
    }
}

pub struct Entry {
    pub call: Call,
    /// A script may catch an error and go on, so errors are replayed too.
    pub outcome: Result<Outcome>,
}

#[derive(Default)]
pub struct Log {
    entries: Vec<Entry>,
    bytes: usize,
    /// It is then empty, and of no use until the next checkpoint.
    pub has_overflowed: bool,
}

impl Log {
    pub fn has(&self, index: usize) -> bool {
        index < self.entries.len()
    }

    pub fn record(&mut self, entry: Entry, limit: usize) {
        let contents =
            |outcome: &Outcome| outcome.data.len() + outcome.shape.len() + outcome.extras.len();
        self.bytes += OVERHEAD + entry.outcome.as_ref().map_or(0, contents);
        self.entries.push(entry);
        self.has_overflowed |= self.bytes > limit;
        if self.has_overflowed {
            self.entries = Vec::new();
        }
    }

    /// The entry, if `call` is what was made there.
    pub fn replay(&self, index: usize, call: Call) -> Result<&Entry> {
        let entry = &self.entries[index];
        if call.repeats(entry.call) {
            return Ok(entry);
        }
        let (logged, made) = (entry.call.describe(), call.describe());
        Err(Error::checkpoint(format!(
            "a replayed call differs: call {index} since the checkpoint was {logged}, but this replacement \
             makes {made}. After loading a checkpoint, a script must make the calls that followed it."
        )))
    }

    pub fn packed(&self) -> Result<Bytes> {
        let fields = |entry: &Entry| {
            let head =
                of_words(&[&entry.call.words()[..], &[entry.outcome.is_ok().into()]].concat());
            let reason = |error: Error| Outcome::plain(error.message.into_bytes().into());
            let outcome = entry.outcome.clone().unwrap_or_else(reason);
            [head, outcome.data, outcome.shape, outcome.extras]
        };
        pack(&self.entries.iter().flat_map(fields).collect::<Vec<_>>())
    }

    pub fn unpacked(packed: &Bytes) -> Self {
        let mut log = Self::default();
        for fields in unpack(packed).chunks_exact(4) {
            let [head, data, shape, extras] = [0, 1, 2, 3].map(|index| fields[index].clone());
            let words = words(&head);
            let outcome = match words[4] {
                1 => Ok(Outcome {
                    data,
                    shape,
                    extras,
                }),
                _ => Err(Error::checkpoint(text(&data))),
            };
            let call = Call::of_words(&words);
            log.record(Entry { call, outcome }, usize::MAX);
        }
        log
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(call: Call, bytes: usize) -> Entry {
        let outcome = Ok(Outcome::plain(vec![7; bytes].into()));
        Entry { call, outcome }
    }

    #[test]
    fn every_call_survives_as_words() {
        for (combine, _) in COMBINES {
            for (number, _) in NUMBERS {
                let call = Call::Allreduce(combine, Some((number, 5)));
                assert_eq!(Call::of_words(&call.words()), call);
            }
        }
        for call in [
            Call::Load,
            Call::Broadcast(3, None),
            Call::Broadcast(0, Some(0)),
            Call::Checkpoint,
            Call::End,
        ] {
            assert_eq!(Call::of_words(&call.words()), call);
        }
    }

    #[test]
    fn a_log_that_has_travelled_replays_only_the_same_calls() {
        let sum = |count: Option<usize>| {
            Call::Allreduce(Combine::Sum, count.map(|count| (Number::U8, count)))
        };
        let mut log = Log::default();
        log.record(entry(sum(Some(3)), 3), 10_000);
        log.record(
            Entry {
                call: Call::Checkpoint,
                outcome: Err(Error::checkpoint("full")),
            },
            10_000,
        );
        let log = Log::unpacked(&log.packed().unwrap());
        let data = |index, call| {
            log.replay(index, call)?
                .outcome
                .clone()
                .map(|outcome| outcome.data.to_vec())
        };
        assert_eq!(data(0, sum(Some(3))).unwrap(), [7; 3]);
        assert_eq!(data(0, sum(None)).unwrap(), [7; 3]);
        assert!(data(0, sum(Some(4))).is_err() && data(0, Call::End).is_err());
        assert_eq!(data(1, Call::Checkpoint).unwrap_err().message, "full");
    }

    #[test]
    fn past_its_limit_a_log_holds_nothing() {
        let mut log = Log::default();
        log.record(entry(Call::Broadcast(0, None), 6000), 10_000);
        assert!(log.has(0) && !log.has_overflowed);
        log.record(entry(Call::Broadcast(0, None), 6000), 10_000);
        assert!(!log.has(0) && log.has_overflowed);
    }
}
