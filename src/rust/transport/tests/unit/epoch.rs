use super::*;

fn epoch(command: u64, void_through: u64) -> Epoch {
    let epoch = Epoch::default();
    epoch.command.set(command);
    epoch.first_command.set(command);
    epoch.void_through.set(void_through);
    epoch
}

fn void_commands(epoch: &Epoch) -> Vec<u64> {
    (0..10).filter(|&command| epoch.is_void(command)).collect()
}

#[test]
fn only_commands_up_to_the_mark_are_void() {
    assert_eq!(void_commands(&epoch(5, 0)), []);
    assert_eq!(void_commands(&epoch(5, 2)), [1, 2]);
}

#[test]
fn a_failed_command_becomes_void_once_the_next_begins() {
    let epoch = epoch(3, 0);
    epoch.void_the_command();
    assert_eq!(void_commands(&epoch), [1, 2]);
    epoch.move_on();
    assert_eq!(void_commands(&epoch), [1, 2, 3]);
}

#[test]
fn ranks_without_a_master_void_nothing() {
    let epoch = Epoch::default();
    epoch.void_the_command();
    assert_eq!(void_commands(&epoch), []);
}

#[test]
fn a_running_worker_is_left_behind_by_one_that_failed_its_command_and_moved_on() {
    let own = epoch(3, 0);
    assert!(!own.is_left_behind_by(4, 3), "it is not running");
    own.is_running.set(true);
    assert!(own.is_left_behind_by(4, 3));
    assert!(own.is_left_behind_by(6, 5));
    assert!(!own.is_left_behind_by(4, 2), "the other is only ahead");
    assert!(!own.is_left_behind_by(3, 3), "the other is still in it");
}
