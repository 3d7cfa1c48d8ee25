use super::*;
use crate::protocol::Batch;
use Command::{CloseMap, Evaluate, Execute, RollCall};

fn after_command(command: u64, has_reply: bool) -> Workers {
    let mut workers = Workers::new(1..3, false);
    workers.call_began_at = command;
    let kind = if has_reply { Execute } else { Evaluate };
    (1..3).for_each(|rank| give(&mut workers, rank, command, kind));
    workers
}

fn give(workers: &mut Workers, rank: i32, number: u64, command: Command) {
    assert!(workers
        .note_command(rank, (number, command), false)
        .is_some());
}

fn batch(is_ahead: bool) -> Command {
    Command::Batch(Batch {
        is_ahead,
        ..Batch::EMPTY
    })
}

fn report(workers: &mut Workers, rank: i32, command: u64, report: Report) {
    workers.note_report(rank, command, report, "boom".into());
}

fn later() -> Instant {
    Instant::now() + STANDSTILL
}

#[test]
fn a_late_idle_report_does_not_make_a_busy_worker_idle() {
    let mut workers = after_command(2, false);
    report(&mut workers, 1, 2, Report::Idle);
    report(&mut workers, 2, 1, Report::Idle);
    assert_eq!(workers.standstill(later()), None);
    report(&mut workers, 2, 2, Report::Idle);
    assert_eq!(workers.standstill(later()), Some(vec![]));
    assert_eq!(workers.cause_of_standstill(later()), None);
}

#[test]
fn an_old_failure_explains_only_workers_that_it_stranded() {
    let mut workers = after_command(5, false);
    report(&mut workers, 1, 4, Report::Failed);
    report(&mut workers, 1, 5, Report::Idle);
    assert_eq!(workers.last_failure(1), None);
    report(&mut workers, 2, 5, Report::Blocked);
    assert_eq!(workers.cause_of_standstill(later()), None);
    report(&mut workers, 2, 4, Report::Blocked);
    assert_eq!(
        workers.cause_of_standstill(later()),
        Some(Obstacle::Failed(1, "boom".into()))
    );
}

#[test]
fn a_failed_task_explains_only_blocked_tasks_of_its_own_call() {
    let mut workers = after_command(5, false);
    give(&mut workers, 2, 6, batch(false));
    report(&mut workers, 1, 5, Report::TaskFailed);
    report(&mut workers, 1, 5, Report::Idle);
    report(&mut workers, 2, 4, Report::Blocked);
    assert_eq!(workers.cause_of_standstill(later()), None);
    report(&mut workers, 2, 6, Report::Blocked);
    assert_eq!(
        workers.cause_of_standstill(later()),
        Some(Obstacle::Failed(1, "boom".into()))
    );
    workers.call_began_at = 6;
    assert_eq!(workers.cause_of_standstill(later()), None);
}

#[test]
fn a_failed_task_does_not_hide_a_failure_that_no_reply_tells_of() {
    let mut workers = after_command(5, true);
    report(&mut workers, 1, 5, Report::Failed);
    workers.note_report(1, 5, Report::TaskFailed, "in a task".into());
    assert_eq!(
        workers.last_failure(1),
        Some(Obstacle::Failed(1, "boom".into()))
    );
}

#[test]
fn a_reply_counts_once_and_not_after_it_is_forgiven() {
    let mut workers = after_command(7, true);
    assert!(!workers.accept_reply(Lane::Call, 1, 6, true));
    assert!(
        workers.accept_reply(Lane::Call, 1, 7, false)
            && workers.accept_reply(Lane::Call, 1, 7, true)
    );
    assert!(!workers.accept_reply(Lane::Call, 1, 7, true));
    assert_eq!(workers.owed(Lane::Call).ranks(), [2]);
    assert_eq!(workers.owed_mut(Lane::Call).forgive(2), Some(7));
    assert!(!workers.accept_reply(Lane::Call, 2, 7, true));
}

#[test]
fn an_idle_worker_holds_up_a_collective_only_if_that_needs_it() {
    let mut workers = after_command(1, false);
    report(&mut workers, 2, 1, Report::Idle);
    assert!(workers.are_idle(Peer::Rank(2)));
    assert!(!workers.are_idle(Peer::Rank(1)) && !workers.are_idle(Peer::Any));
    report(&mut workers, 1, 1, Report::Idle);
    assert!(workers.are_idle(Peer::Any));
}

#[test]
fn a_worker_is_lost_once_if_it_dies_or_leaves_owing_a_reply() {
    let mut workers = Workers::new(1..4, false);
    give(&mut workers, 1, 1, Execute);
    (1..3).for_each(|rank| report(&mut workers, rank, 1, Report::Left));
    (0..2).for_each(|_| workers.count_losses(|rank| rank > 1));
    assert_eq!(
        (workers.lost(), &workers.unreported),
        (vec![1, 3], &[1, 3].into())
    );
    assert_eq!(workers.first_to_leave(), Some((2, "boom".into())));
    assert!(workers.owed(Lane::Call).is_empty());
    assert_eq!(workers.note_command(3, (2, Execute), false), None);
}

#[test]
fn the_end_of_a_script_holds_only_until_the_next_command() {
    let mut workers = after_command(2, false);
    report(&mut workers, 1, 1, Report::ScriptEnded);
    report(&mut workers, 2, 2, Report::ScriptEnded);
    assert_eq!(workers.ended(), [(2, "has ended its script".into())]);
    give(&mut workers, 2, 3, Evaluate);
    assert_eq!(workers.ended(), []);
}

#[test]
fn only_a_debtor_stuck_in_an_earlier_call_blocks_this_one() {
    let mut workers = after_command(3, true);
    workers.call_began_at = 3;
    report(&mut workers, 1, 2, Report::Blocked);
    assert_eq!(workers.blocking_the_call(later()), []);
    report(&mut workers, 2, 3, Report::Blocked);
    assert_eq!(workers.blocking_the_call(later()), [(1, 2)]);
}

#[test]
fn the_reply_to_a_batch_sent_ahead_is_due_after_the_first_unless_it_is_forgiven() {
    let mut workers = Workers::new(1..3, false);
    for rank in 1..3 {
        give(&mut workers, rank, 1, batch(false));
        give(&mut workers, rank, 2, batch(true));
    }
    assert_eq!(workers.owed_mut(Lane::Call).forgive_ahead(2), Some(2));
    assert!(
        workers.accept_reply(Lane::Call, 1, 1, true)
            && workers.accept_reply(Lane::Call, 2, 1, true)
    );
    assert!(
        workers.accept_reply(Lane::Call, 1, 2, true)
            && !workers.accept_reply(Lane::Call, 2, 2, true)
    );
    assert!(workers.owed(Lane::Call).is_empty());
}

#[test]
fn a_batch_sent_ahead_does_not_hide_the_failure_of_the_one_before() {
    let mut workers = Workers::new(1..2, false);
    give(&mut workers, 1, 1, batch(false));
    give(&mut workers, 1, 2, batch(true));
    report(&mut workers, 1, 1, Report::Failed);
    assert_eq!(
        workers.last_failure(1),
        Some(Obstacle::Failed(1, "boom".into()))
    );
}

#[test]
fn a_worker_listens_only_when_none_of_the_users_code_stands_before_the_next_command() {
    let mut workers = Workers::new(1..3, true);
    let listening = |workers: &Workers| [1, 2].map(|rank| workers.is_listening(rank));
    assert_eq!(listening(&workers), [true, true]);
    report(&mut workers, 1, 0, Report::Attentive);
    (1..3).for_each(|rank| give(&mut workers, rank, 1, Execute));
    assert_eq!(listening(&workers), [false, false]);
    (1..3).for_each(|rank| assert!(workers.accept_reply(Lane::Call, rank, 1, true)));
    assert_eq!(listening(&workers), [true, false]);
    give(&mut workers, 1, 2, CloseMap);
    give(&mut workers, 2, 2, RollCall);
    report(&mut workers, 2, 2, Report::Idle);
    assert_eq!(listening(&workers), [true, true]);
    give(&mut workers, 1, 3, Evaluate);
    give(&mut workers, 1, 4, CloseMap);
    report(&mut workers, 1, 3, Report::Idle);
    report(&mut workers, 2, 2, Report::Left);
    assert_eq!(listening(&workers), [false, false]);
}

#[test]
fn a_command_waits_for_whichever_could_come_later_than_it() {
    let mut workers = Workers::new(1..2, true);
    let ways = [
        (1, false),
        (2, false),
        (3, true),
        (4, true),
        (5, false),
        (6, false),
        (7, true),
    ];
    let afters =
        ways.map(|(number, is_relayed)| workers.note_command(1, (number, Evaluate), is_relayed));
    assert_eq!(afters, [0, 0, 2, 3, 4, 4, 6].map(Some));
}

#[test]
fn the_tree_is_broken_only_by_a_worker_that_leaves_before_its_relayed_command() {
    for (last_taken, is_broken) in [(4, true), (5, false)] {
        let mut workers = Workers::new(1..2, true);
        workers.note_command(1, (5, Evaluate), true);
        report(&mut workers, 1, last_taken, Report::Left);
        assert_eq!(workers.is_tree_broken, is_broken);
    }
}

fn background_batch() -> Command {
    Command::Batch(Batch {
        map: 3,
        ..Batch::EMPTY
    })
}

#[test]
fn a_call_waits_for_posted_calls_and_background_batches_and_for_nothing_else() {
    let mut workers = Workers::new(1..4, false);
    give(&mut workers, 1, 1, background_batch());
    (2..4).for_each(|rank| give(&mut workers, rank, 2, Execute));
    workers.note_posted(2);
    let at_own_work = |workers: &Workers| [1, 2, 3].map(|rank| workers.is_at_own_work(rank));
    assert_eq!(at_own_work(&workers), [true, true, false]);
    assert!(!workers.accept_reply(Lane::Call, 1, 1, false));
    assert!(workers.accept_reply(Lane::Background, 1, 1, true));
    assert!(workers.accept_reply(Lane::Call, 2, 2, true));
    give(&mut workers, 2, 3, Execute);
    assert_eq!(at_own_work(&workers), [false; 3]);
}

#[test]
fn a_worker_is_free_once_it_has_answered_or_is_idle_after_its_last_long_command() {
    let mut workers = after_command(4, false);
    give(&mut workers, 2, 5, Execute);
    assert_eq!(
        [1, 1, 2].map(|rank| workers.begin_roll_call(rank)),
        [true, false, false]
    );
    report(&mut workers, 1, 3, Report::Idle);
    assert!(!workers.is_free(1) && !workers.is_free(2));
    give(&mut workers, 1, 6, Command::ForgetMap(3));
    report(&mut workers, 1, 4, Report::Idle);
    workers.accept_reply(Lane::Call, 2, 5, true);
    assert!(workers.is_free(1) && workers.is_free(2));
}

#[test]
fn a_worker_is_mute_if_its_batch_has_failed_or_it_has_long_been_idle_after_it() {
    let (mut workers, before) = (Workers::new(1..4, false), Instant::now());
    (1..4).for_each(|rank| give(&mut workers, rank, 2, background_batch()));
    report(&mut workers, 1, 2, Report::Failed);
    report(&mut workers, 2, 2, Report::Idle);
    report(&mut workers, 3, 1, Report::Idle);
    let mute = |since| {
        Vec::from_iter(
            workers
                .mute(Lane::Background, since)
                .iter()
                .map(|one| one.0),
        )
    };
    assert_eq!((mute(before), mute(later())), (vec![1], vec![1, 2]));
}
