//! Everything that a master and its workers say to each other. Each enum has a tag of its own, and
//! travels in a header's label. The header also has the number of the command that it belongs to.

use std::ops::RangeInclusive;
use std::time::Duration;

use rmpi_transport::{Error, Label, Result, Tag};

pub trait Protocol: Sized {
    const TAG: Tag;

    fn label(&self) -> Label;

    fn read(label: Label) -> Option<Self>;

    fn of(label: Label) -> Result<Self> {
        Self::read(label).ok_or_else(|| Error::comm("a rank runs another version of Rmpi.rs"))
    }
}

/// From the master. The message's body is the host's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Command {
    /// An expression for the worker's own loop to evaluate.
    Evaluate,
    /// A function and its arguments, whose value goes to the worker's own loop.
    Call,
    /// An expression or a call, with a reply and without one.
    Execute,
    ExecuteUnanswered,
    /// Values for the global environment: in the body, and in a broadcast that follows.
    Assign,
    AssignBroadcast,
    /// One of the package's functions, with a reply and without one.
    Ask,
    Join,
    /// A script for a rank that is waiting to be adopted.
    Adopt,
    /// The function of a map's tasks, a number of those tasks, and the map's end.
    OpenMap,
    Batch(usize),
    CloseMap,
    Stop,
}

/// With the names by which the host knows them.
const COMMANDS: [(Command, &str); 13] = [
    (Command::Evaluate, "evaluate"),
    (Command::Call, "call"),
    (Command::Execute, "execute"),
    (Command::ExecuteUnanswered, "execute_unanswered"),
    (Command::Assign, "assign"),
    (Command::AssignBroadcast, "assign_broadcast"),
    (Command::Ask, "ask"),
    (Command::Join, "join"),
    (Command::Adopt, "adopt"),
    (Command::OpenMap, "open_map"),
    (Command::Batch(0), "batch"),
    (Command::CloseMap, "close_map"),
    (Command::Stop, "stop"),
];

impl Command {
    pub fn named(name: &[u8]) -> Option<Self> {
        Some(COMMANDS.iter().find(|known| known.1.as_bytes() == name)?.0)
    }

    pub fn name(self) -> &'static str {
        COMMANDS[self.label()[0] as usize].1
    }

    pub fn has_reply(self) -> bool {
        matches!(self, Self::Execute | Self::Ask | Self::Batch(_))
    }

    /// Whether the master counts on the worker to be there afterwards, with an answer.
    pub fn is_task(self) -> bool {
        self.has_reply() || self == Self::OpenMap
    }
}

impl Protocol for Command {
    const TAG: Tag = Tag::of_client(0);

    fn label(&self) -> Label {
        let (kind, size) = match *self {
            Self::Batch(size) => (Self::Batch(0), size),
            kind => (kind, 0),
        };
        let place = COMMANDS.iter().position(|known| known.0 == kind);
        [
            place.expect("every command is listed") as u64,
            size as u64,
            0,
        ]
    }

    fn read([kind, size, _]: Label) -> Option<Self> {
        Some(match COMMANDS.get(kind as usize)?.0 {
            Self::Batch(_) => Self::Batch(size as usize),
            command => command,
        })
    }
}

/// From a worker, to a command that has one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reply {
    Value,
    /// The results of the first tasks of a batch, and how long they took.
    Batch(usize, Duration),
    /// Only this many of the batch's tasks will be run. Their results follow.
    HandBack(usize),
    /// This many warnings had the text that is the body. The results follow.
    Warnings(usize),
}

impl Protocol for Reply {
    const TAG: Tag = Tag::of_client(1);

    fn label(&self) -> Label {
        match *self {
            Self::Value => [0; 3],
            Self::Batch(finished, time) => [1, finished as u64, time.as_nanos() as u64],
            Self::HandBack(kept) => [2, kept as u64, 0],
            Self::Warnings(count) => [3, count as u64, 0],
        }
    }

    fn read([kind, count, time]: Label) -> Option<Self> {
        let (count, time) = (count as usize, Duration::from_nanos(time));
        [
            Self::Value,
            Self::Batch(count, time),
            Self::HandBack(count),
            Self::Warnings(count),
        ]
        .get(kind as usize)
        .copied()
    }
}

/// From a worker, about how it fares. Nobody waits for one to be received. The body is a text.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Report {
    /// The command failed, and nothing else will say so.
    Failed,
    /// The command failed, and its reply says so.
    FailedOpenly,
    Idle,
    Blocked,
    Unblocked,
    /// It serves no longer; the text completes "rank 3 ...".
    Left,
    /// The script that it was adopted for has ended.
    ScriptEnded,
}

impl Protocol for Report {
    const TAG: Tag = Tag::of_client(2);

    fn label(&self) -> Label {
        [*self as u64, 0, 0]
    }

    fn read([kind, ..]: Label) -> Option<Self> {
        use Report::*;
        [
            Failed,
            FailedOpenly,
            Idle,
            Blocked,
            Unblocked,
            Left,
            ScriptEnded,
        ]
        .get(kind as usize)
        .copied()
    }
}

/// From the master, to call a worker back. Nobody waits for one to be received.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Cancel {
    pub commands: RangeInclusive<u64>,
    /// Whether to spare a command that is computing rather than waiting.
    pub only_if_blocked: bool,
}

impl Protocol for Cancel {
    const TAG: Tag = Tag::of_client(3);

    fn label(&self) -> Label {
        [
            self.only_if_blocked.into(),
            *self.commands.start(),
            *self.commands.end(),
        ]
    }

    fn read([only_if_blocked, first, last]: Label) -> Option<Self> {
        let (commands, only_if_blocked) = (first..=last, only_if_blocked == 1);
        Some(Self {
            commands,
            only_if_blocked,
        })
    }
}

#[cfg(test)]
#[path = "../tests/unit/protocol.rs"]
mod tests;
