//! Everything that a master and its workers say to each other. Each enum has a tag of its own, and
//! travels in a header's label. The header also has the number of the command that it belongs to.

use std::mem::discriminant;
use std::num::NonZeroU32;
use std::ops::RangeInclusive;
use std::time::Duration;

use rmpi_transport::{Error, Label, Result, Tag};

use crate::scheduler::MapId;

/// The map of the call under way. Those in the background have the other numbers.
pub const MAP_OF_CALL: MapId = 0;

/// Replies to a call and to background maps have different readers, and so travel apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lane {
    Call,
    Background,
}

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
    /// The function of a map's tasks, some of those tasks, and the map's end.
    OpenMap,
    Batch(Batch),
    CloseMap,
    /// The function of a background map, for whenever its batches come, and that map's end.
    KeepMap(MapId),
    ForgetMap(MapId),
    /// Asks for a report that the worker is idle. The host never sees it.
    RollCall,
    Stop,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Batch {
    pub map: MapId,
    pub size: u32,
    /// After this many milliseconds the worker hands back the tasks that it has not started.
    pub late_after: Option<NonZeroU32>,
    /// Whether it was sent while the worker had another, and so goes back with the rest of that.
    pub is_ahead: bool,
    /// Whether the master is on the worker's host, and can read the memory that it shares.
    pub is_near: bool,
    /// Whether the worker says when it has all of it, since its time limit counts only from then.
    pub needs_receipt: bool,
}

impl Batch {
    pub const EMPTY: Self = Self {
        map: MAP_OF_CALL,
        size: 0,
        late_after: None,
        is_ahead: false,
        is_near: false,
        needs_receipt: false,
    };
}

/// With the names by which the host knows them.
const COMMANDS: [(Command, &str); 16] = [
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
    (Command::Batch(Batch::EMPTY), "batch"),
    (Command::CloseMap, "close_map"),
    (Command::KeepMap(0), "keep_map"),
    (Command::ForgetMap(0), "forget_map"),
    (Command::RollCall, "roll_call"),
    (Command::Stop, "stop"),
];

impl Command {
    pub fn named(name: &[u8]) -> Option<Self> {
        Some(COMMANDS.iter().find(|known| known.1.as_bytes() == name)?.0)
    }

    pub fn name(self) -> &'static str {
        COMMANDS[self.place()].1
    }

    fn place(self) -> usize {
        let is_it = |known: &(Self, _)| discriminant(&known.0) == discriminant(&self);
        let place = COMMANDS.iter().position(is_it);
        place.expect("every command is listed")
    }

    /// The background map that it belongs to.
    pub fn map(self) -> Option<MapId> {
        match self {
            Self::KeepMap(map) | Self::ForgetMap(map) | Self::Batch(Batch { map, .. }) => {
                (map != MAP_OF_CALL).then_some(map)
            }
            _ => None,
        }
    }

    pub fn lane(self) -> Lane {
        self.map().map_or(Lane::Call, |_| Lane::Background)
    }

    pub fn is_ahead(self) -> bool {
        matches!(self, Self::Batch(batch) if batch.is_ahead)
    }

    /// Whether it runs none of the user's code, and waits for no rank.
    pub fn is_brief(self) -> bool {
        matches!(self, Self::Assign | Self::CloseMap | Self::RollCall) || self.is_bookkeeping()
    }

    /// Whether it may come between a worker's batches, and must never be cut short.
    pub fn is_bookkeeping(self) -> bool {
        matches!(self, Self::KeepMap(_) | Self::ForgetMap(_))
    }

    pub fn has_reply(self) -> bool {
        matches!(self, Self::Execute | Self::Ask | Self::Batch(_))
    }

    /// Whether the master counts on the worker to be there afterwards, with an answer.
    pub fn is_task(self) -> bool {
        self.has_reply() || self == Self::OpenMap
    }
}

/// A command, with the number of an earlier one that comes first, though it may arrive later.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Order {
    pub command: Command,
    pub after: u64,
}

impl Protocol for Order {
    const TAG: Tag = Tag::of_client(0);

    fn label(&self) -> Label {
        let batch = match self.command {
            Command::Batch(batch) => batch,
            _ => Batch::EMPTY,
        };
        let late_after = batch.late_after.map_or(0, NonZeroU32::get);
        [
            self.command.map().unwrap_or(MAP_OF_CALL) << 8 | self.command.place() as u64,
            u64::from(late_after) << 32 | u64::from(batch.size),
            self.after << 3
                | u64::from(batch.needs_receipt) << 2
                | u64::from(batch.is_near) << 1
                | u64::from(batch.is_ahead),
        ]
    }

    fn read([kind, batch, order]: Label) -> Option<Self> {
        let map = kind >> 8;
        let command = match COMMANDS.get(usize::from(kind as u8))?.0 {
            Command::KeepMap(_) => Command::KeepMap(map),
            Command::ForgetMap(_) => Command::ForgetMap(map),
            Command::Batch(_) => Command::Batch(Batch {
                map,
                size: batch as u32,
                late_after: NonZeroU32::new((batch >> 32) as u32),
                is_ahead: order & 1 != 0,
                is_near: order & 2 != 0,
                needs_receipt: order & 4 != 0,
            }),
            command => command,
        };
        let after = order >> 3;
        Some(Self { command, after })
    }
}

/// From rank 0, which alone sends commands down a tree. So these may come from any rank, and have a
/// tag of their own. If one is relayed, its header's trailer lists the workers that it is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct RootOrder(pub Order);

impl Protocol for RootOrder {
    const TAG: Tag = Tag::of_client(4);

    fn label(&self) -> Label {
        self.0.label()
    }

    fn read(label: Label) -> Option<Self> {
        Order::read(label).map(Self)
    }
}

/// From a worker, to a command that has one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reply {
    Value,
    /// The results of the first tasks of a batch, and how long they took.
    Batch(usize, Duration),
    /// Only this many of the batch's tasks will be run, and none sent ahead. Their results follow.
    HandBack(usize),
    /// This many warnings had the text that is the body. The results follow.
    Warnings(usize),
    /// The task at this place of the batch starts now. Only under a time limit, and to another
    /// host: on its own, the worker leaves a `Bookmark`. For place 0 it is the batch's receipt.
    Start(usize),
    /// From this place of a background batch on, so many tasks have failed. The results follow.
    Failed(usize, usize),
}

impl Protocol for Reply {
    const TAG: Tag = Tag::of_client(1);

    fn label(&self) -> Label {
        match *self {
            Self::Value => [0; 3],
            Self::Batch(finished, time) => [1, finished as u64, time.as_nanos() as u64],
            Self::HandBack(kept) => [2, kept as u64, 0],
            Self::Warnings(count) => [3, count as u64, 0],
            Self::Start(place) => [4, place as u64, 0],
            Self::Failed(first, count) => [5, first as u64, count as u64],
        }
    }

    fn read([kind, count, last]: Label) -> Option<Self> {
        let (count, time) = (count as usize, Duration::from_nanos(last));
        [
            Self::Value,
            Self::Batch(count, time),
            Self::HandBack(count),
            Self::Warnings(count),
            Self::Start(count),
            Self::Failed(count, last as usize),
        ]
        .get(kind as usize)
        .copied()
    }
}

/// A reply in the background lane.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct BackgroundReply(pub Reply);

impl Protocol for BackgroundReply {
    const TAG: Tag = Tag::of_client(5);

    fn label(&self) -> Label {
        self.0.label()
    }

    fn read(label: Label) -> Option<Self> {
        Reply::read(label).map(Self)
    }
}

/// The task that a worker has started last, in the word that it shares with its host.
pub struct Bookmark {
    pub command: u64,
    pub place: usize,
}

impl Bookmark {
    pub fn word(self) -> u64 {
        self.command << 32 | self.place as u64
    }

    /// The place that `word` gives, if it is about `command`.
    pub fn place_in(word: u64, command: u64) -> Option<usize> {
        (word >> 32 == u64::from(command as u32)).then_some(word as u32 as usize)
    }
}

/// From a worker, about how it fares. Nobody waits for one to be received. The body is a text.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Report {
    /// The command failed, and nothing else will say so.
    Failed,
    /// The command failed, and its reply says so.
    FailedOpenly,
    /// A task has failed in this command's call, and its result says so.
    TaskFailed,
    Idle,
    Blocked,
    Unblocked,
    /// It serves no longer; the text completes "rank 3 ...".
    Left,
    /// The script that it was adopted for has ended.
    ScriptEnded,
    /// From now on it goes straight from one command to the next, as the package's own loop does.
    Attentive,
    /// From now on the user's code may run between its commands.
    Inattentive,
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
            TaskFailed,
            Idle,
            Blocked,
            Unblocked,
            Left,
            ScriptEnded,
            Attentive,
            Inattentive,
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
