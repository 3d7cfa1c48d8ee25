use std::collections::BTreeSet;
use std::fmt::Debug;

use super::*;

const COUNTS: [usize; 4] = [0, 1, u32::MAX as usize, usize::MAX];

fn assert_round_trips<T: Protocol + PartialEq + Debug>(values: impl IntoIterator<Item = T>) {
    for value in values {
        assert_eq!(T::of(value.label()).unwrap(), value);
    }
}

/// Shows that the list of values misses no kind, and that an unknown kind is an error.
fn assert_kinds<T: Protocol + Debug>(values: &[T]) {
    let kinds = BTreeSet::from_iter(values.iter().map(|value| value.label()[0] % 256));
    let count = kinds.len() as u64;
    assert_eq!(kinds, BTreeSet::from_iter(0..count));
    for unknown in [count, u64::MAX] {
        let error = T::of([unknown, 0, 0]).unwrap_err();
        assert!(error.message.contains("another version"), "{error}");
    }
}

fn commands() -> Vec<Command> {
    use Command::{Adopt, Ask, Assign, AssignBroadcast, Call, CloseMap, Evaluate, Execute};
    use Command::{ExecuteUnanswered, Join, OpenMap, RollCall, Stop};
    let mut all = vec![Evaluate, Call, Execute, ExecuteUnanswered, Assign, RollCall];
    all.extend([AssignBroadcast, Ask, Join, Adopt, OpenMap, CloseMap, Stop]);
    all.extend(
        [0, 1, u64::MAX >> 8]
            .into_iter()
            .flat_map(|map| [Command::KeepMap(map), Command::ForgetMap(map)]),
    );
    for size in [0, 1, u32::MAX] {
        for late_after in [0, 1, u32::MAX].map(NonZeroU32::new) {
            all.extend([false, true].map(|is_ahead| {
                Command::Batch(Batch {
                    map: size.into(),
                    size,
                    late_after,
                    is_ahead,
                    is_near: is_ahead == (size == 1),
                    needs_receipt: is_ahead == (size == 0),
                })
            }));
        }
    }
    all
}

#[test]
fn every_command_survives_its_label() {
    let orders = Vec::from_iter(
        commands()
            .into_iter()
            .map(|command| RootOrder(Order { command, after: 0 })),
    );
    assert_kinds(&orders);
    assert_round_trips(orders);
    for after in [0, 1, u64::MAX / 8] {
        assert_round_trips(
            commands()
                .into_iter()
                .map(|command| Order { command, after }),
        );
    }
}

#[test]
fn every_command_is_found_by_its_name() {
    for command in commands() {
        let expected = match command {
            Command::Batch(_) => Command::Batch(Batch::EMPTY),
            Command::KeepMap(_) => Command::KeepMap(0),
            Command::ForgetMap(_) => Command::ForgetMap(0),
            other => other,
        };
        assert_eq!(Command::named(command.name().as_bytes()), Some(expected));
    }
    assert_eq!(Command::named(b"exec"), None);
}

#[test]
fn every_reply_survives_its_label() {
    let mut all = vec![Reply::Value];
    for count in COUNTS {
        all.extend([Reply::HandBack, Reply::Warnings, Reply::Start].map(|kind| kind(count)));
        all.extend([0, 1, u64::MAX].map(|time| Reply::Batch(count, Duration::from_nanos(time))));
        all.push(Reply::Failed(count, count / 2));
    }
    assert_kinds(&all);
    assert_round_trips(all.iter().copied().map(BackgroundReply));
    assert_round_trips(all);
}

#[test]
fn every_report_survives_its_label() {
    use Report::*;
    let all = [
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
    ];
    assert_kinds(&all);
    assert_round_trips(all);
}

#[test]
fn every_cancel_survives_its_label() {
    for commands in [0..=0, 1..=2, 7..=u64::MAX] {
        assert_round_trips([false, true].map(|only_if_blocked| Cancel {
            commands: commands.clone(),
            only_if_blocked,
        }));
    }
}

#[test]
fn each_kind_of_message_has_its_own_tag() {
    let tags = [
        Order::TAG,
        RootOrder::TAG,
        Reply::TAG,
        BackgroundReply::TAG,
        Report::TAG,
        Cancel::TAG,
    ];
    assert_eq!(BTreeSet::from(tags).len(), tags.len());
}

#[test]
fn a_bookmark_holds_only_for_its_command() {
    for (command, place) in [(1, 0), (7, 30_000), (1 << 33 | 5, 2)] {
        let word = Bookmark { command, place }.word();
        assert_eq!(Bookmark::place_in(word, command), Some(place));
        assert_eq!(Bookmark::place_in(word, command + 1), None);
    }
}
