//! Who runs which task. A pure state machine: `Event`s in, `Action`s out, with no MPI, clock or R.
//!
//! A worker has one batch at a time, of one map. Several maps share the workers evenly, and workers
//! may come and go at any time. Every task ends in exactly one `Finish` or `Fail`, unless its map
//! is cancelled, and every map ends in one `Close`.

mod events;
mod queue;

use std::collections::BTreeMap;

pub use events::{Action, Cause, Event, MapId, Outcome, Plan, Rank, Task};
use queue::Queue;

enum State {
    /// With its key in `idle`.
    Idle(u64),
    /// With no tasks, it has been asked to say when it is ready for the map.
    Busy(MapId, Vec<Task>),
    /// Past its deadline. Its task has been given up, and it gets no other until it answers.
    Silent(MapId),
}

#[derive(Default)]
pub struct Scheduler {
    maps: BTreeMap<MapId, Queue>,
    workers: BTreeMap<Rank, State>,
    /// In the order in which they became idle.
    idle: BTreeMap<u64, Rank>,
    silent: usize,
    actions: Vec<Action>,
}

impl Scheduler {
    /// An event about a worker or a map that is not there, or not in that state, changes nothing.
    pub fn handle(&mut self, event: Event) -> Vec<Action> {
        let mut last_worker = None;
        match event {
            Event::Submit(map, plan) => {
                let workers = Vec::from_iter(self.workers.keys().copied());
                self.maps.insert(map, Queue::new(plan, &workers));
                self.actions.push(Action::Open(map, workers));
            }
            Event::Cancel(map) => self.close(map),
            Event::Join(worker) => self.join(worker),
            Event::Reply(worker, outcome) => self.finish(worker, outcome),
            Event::HandBack(worker, kept) => {
                if let Some(State::Busy(map, tasks)) = self.workers.get_mut(&worker) {
                    let rest = tasks.split_off(kept.min(tasks.len()));
                    self.maps.get_mut(map).expect("an open map").give_back(rest);
                }
            }
            Event::Deadline(worker) | Event::Death(worker) | Event::Leave(worker) => {
                last_worker = Some(worker);
                match event {
                    Event::Deadline(_) => self.give_up_on(worker),
                    _ => self.remove(worker, matches!(event, Event::Death(_))),
                }
            }
        }
        self.close_finished_maps(last_worker);
        self.dispatch();
        std::mem::take(&mut self.actions)
    }

    fn join(&mut self, worker: Rank) {
        if !self.workers.contains_key(&worker) {
            self.make_idle(worker);
            for (&map, queue) in &mut self.maps {
                queue.ask_readiness(worker);
                self.actions.push(Action::Open(map, vec![worker]));
            }
        }
    }

    /// Puts a worker into a state, or with `None` out of the pool. Gives the batch that it had.
    fn change(&mut self, worker: Rank, state: Option<State>) -> Option<(MapId, Vec<Task>)> {
        self.silent += usize::from(matches!(state, Some(State::Silent(_))));
        let before = match state {
            Some(state) => self.workers.insert(worker, state),
            None => self.workers.remove(&worker),
        };
        match before? {
            State::Idle(turn) => drop(self.idle.remove(&turn)),
            State::Silent(_) => self.silent -= 1,
            State::Busy(map, tasks) => {
                self.maps.get_mut(&map)?.batches_out -= 1;
                return Some((map, tasks));
            }
        }
        None
    }

    fn make_idle(&mut self, worker: Rank) -> Option<(MapId, Vec<Task>)> {
        let turn = self.idle.last_key_value().map_or(0, |(last, _)| last + 1);
        self.idle.insert(turn, worker);
        self.change(worker, Some(State::Idle(turn)))
    }

    fn queue(&mut self, map: MapId) -> &mut Queue {
        self.maps.get_mut(&map).expect("an open map")
    }

    fn finish(&mut self, worker: Rank, outcome: Outcome) {
        if matches!(self.workers.get(&worker), None | Some(State::Idle(_))) {
            return;
        }
        let batch = self.make_idle(worker);
        if let Some((map, mut tasks)) = batch.filter(|batch| !batch.1.is_empty()) {
            let retried = self.queue(map).finish(worker, &mut tasks, outcome);
            self.actions.push(Action::Finish {
                map,
                worker,
                tasks,
                retried,
            });
        }
    }

    fn fail(&mut self, map: MapId, worker: Option<Rank>, tasks: Vec<Task>, cause: Cause) {
        self.queue(map).unfinished -= tasks.len();
        self.actions.push(Action::Fail {
            map,
            worker,
            tasks,
            cause,
        });
    }

    /// Its task is not tried again, since it would take the next worker with it.
    fn give_up_on(&mut self, worker: Rank) {
        let map = match self.workers.get(&worker) {
            Some(State::Busy(map, tasks)) if !tasks.is_empty() => *map,
            _ => return,
        };
        let (_, tasks) = self
            .change(worker, Some(State::Silent(map)))
            .expect("it was busy");
        let is_last = self.silent == self.workers.len() && self.queue(map).unfinished > tasks.len();
        self.fail(map, Some(worker), tasks, Cause::Silence { is_last });
    }

    fn remove(&mut self, worker: Rank, has_died: bool) {
        let batch = self
            .change(worker, None)
            .filter(|batch| !batch.1.is_empty());
        let is_second = |(map, tasks): &(MapId, Vec<Task>)| self.maps[map].is_suspect(tasks);
        let is_given_up = batch.as_ref().map(is_second);
        self.actions.extend(has_died.then_some(Action::Death {
            worker,
            is_given_up,
        }));
        match batch {
            Some((map, tasks)) if !has_died => self.queue(map).give_back(tasks),
            Some((map, tasks)) if is_given_up == Some(false) => self.queue(map).isolate(tasks),
            Some((map, tasks)) => self.fail(map, Some(worker), tasks, Cause::SecondDeath),
            None => {}
        }
    }

    fn close_finished_maps(&mut self, last_worker: Option<Rank>) {
        let is_hopeless = self.silent == self.workers.len();
        let over = self
            .maps
            .iter()
            .filter(|(_, queue)| is_hopeless || queue.unfinished == 0);
        for map in Vec::from_iter(over.map(|(map, _)| *map)) {
            let tasks = self.queue(map).drain();
            if !tasks.is_empty() {
                self.fail(map, last_worker, tasks, Cause::NoWorker);
            }
            self.close(map);
        }
    }

    fn close(&mut self, map: MapId) {
        if self.maps.remove(&map).is_none() {
            return;
        }
        let is_held = |state: &State| matches!(state, State::Busy(own, _) | State::Silent(own) if *own == map);
        let held = self.workers.iter().filter(|(_, state)| is_held(state));
        let recalled = Vec::from_iter(held.map(|(worker, _)| *worker));
        for &worker in &recalled {
            self.make_idle(worker);
            // It may be in code that cannot be interrupted.
            self.maps
                .values_mut()
                .for_each(|queue| queue.ask_readiness(worker));
        }
        self.actions.push(Action::Close(map, recalled));
    }

    /// Each idle worker goes to the map that has the fewest, and among those to the oldest.
    fn dispatch(&mut self) {
        while let Some((_, &worker)) = self.idle.first_key_value() {
            let waiting = self
                .maps
                .iter_mut()
                .filter(|(_, queue)| queue.waiting() > 0);
            let Some((&map, queue)) = waiting.min_by_key(|(_, queue)| queue.batches_out) else {
                return;
            };
            let tasks = queue.take_batch(worker, self.workers.len());
            let patience = queue.patience().filter(|_| !tasks.is_empty());
            self.idle.pop_first();
            self.workers.insert(worker, State::Busy(map, tasks.clone()));
            self.actions.push(Action::Send {
                map,
                worker,
                tasks,
                patience,
            });
        }
    }
}
