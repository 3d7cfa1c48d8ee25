//! One map's tasks: which wait, in what order, and how many go in a batch.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;
use std::time::Duration;

use super::events::{Outcome, Plan, Rank, Task};

/// A batch is a single task, or as many quick ones as take about this long.
const BATCH_SECONDS: f64 = 0.002;
const BATCH_GROWTH: usize = 8;
/// Counts the size of a batch towards its cost, so that large elements travel alone.
const BYTES_PER_SECOND: f64 = 1e9;

#[derive(Default)]
pub struct Queue {
    plan: Plan,
    /// Suspects go first and alone, then what has been given back, then what nobody has had.
    isolated: VecDeque<Task>,
    returned: VecDeque<Task>,
    fresh: Range<usize>,
    /// Tasks whose worker has died.
    suspects: BTreeSet<Task>,
    failures: BTreeMap<Task, usize>,
    /// How many tasks each worker gets next, if it is known.
    batch_sizes: BTreeMap<Rank, usize>,
    /// Workers that have yet to say that they are ready.
    unready: BTreeSet<Rank>,
    pub unfinished: usize,
    pub batches_out: usize,
}

fn whole(index: usize) -> Task {
    let element = None;
    Task { index, element }
}

impl Queue {
    pub fn new(plan: Plan, workers: &[Rank]) -> Self {
        let (fresh, unfinished) = (0..plan.tasks, plan.tasks);
        let mut queue = Self {
            plan,
            fresh,
            unfinished,
            ..Self::default()
        };
        workers
            .iter()
            .for_each(|&worker| queue.ask_readiness(worker));
        queue
    }

    pub fn ask_readiness(&mut self, worker: Rank) {
        self.unready
            .extend(self.plan.awaits_readiness.then_some(worker));
    }

    pub fn patience(&self) -> Option<Duration> {
        self.plan.patience
    }

    pub fn waiting(&self) -> usize {
        self.isolated.len() + self.returned.len() + self.fresh.len()
    }

    /// Some task must be waiting.
    pub fn take_batch(&mut self, worker: Rank, workers: usize) -> Vec<Task> {
        self.batches_out += 1;
        if self.unready.remove(&worker) {
            return Vec::new();
        }
        if let Some(suspect) = self.isolated.pop_front() {
            return vec![suspect];
        }
        // Batches shrink towards the end, so that the workers finish together.
        let most = self.waiting() / (2 * workers);
        let size = self.batch_sizes.entry(worker).or_default();
        *size = most.min(*size).max(1);
        match self.returned.len() {
            0 => self.fresh.by_ref().take(*size).map(whole).collect(),
            returned => self.returned.drain(..returned.min(*size)).collect(),
        }
    }

    /// Slow tasks come in runs, so every worker starts again from single tasks.
    pub fn give_back(&mut self, tasks: Vec<Task>) {
        for task in tasks.into_iter().rev() {
            match self.suspects.contains(&task) {
                true => self.isolated.push_front(task),
                false => self.returned.push_front(task),
            }
            self.batch_sizes.clear();
        }
    }

    /// Leaves in `tasks` those that have been run, and gives the places of those to run again.
    pub fn finish(&mut self, worker: Rank, tasks: &mut Vec<Task>, outcome: Outcome) -> Vec<usize> {
        self.give_back(tasks.split_off(outcome.finished.min(tasks.len())));
        // Under a time limit tasks travel alone, so that a silent worker's task is known.
        if let (Some(size), None) = (self.batch_sizes.get_mut(&worker), self.plan.patience) {
            let seconds = outcome.time.as_secs_f64() + outcome.bytes as f64 / BYTES_PER_SECOND;
            let fitting = BATCH_SECONDS / seconds * tasks.len() as f64;
            *size = (BATCH_GROWTH * *size).min(fitting as usize);
        }
        let mut retried = outcome.failed;
        retried.retain(|&place| {
            let failures = self.failures.entry(tasks[place]).or_default();
            *failures += 1;
            *failures <= self.plan.retries
        });
        self.give_back(retried.iter().map(|&place| tasks[place]).collect());
        self.unfinished -= tasks.len() - retried.len();
        retried
    }

    pub fn is_suspect(&self, batch: &[Task]) -> bool {
        matches!(batch, [only] if self.suspects.contains(only))
    }

    /// The tasks run again one at a time, and a chunk as one task for each element, so that a
    /// second death shows which is to blame.
    pub fn isolate(&mut self, tasks: Vec<Task>) {
        for Task { index, .. } in tasks {
            let size = self
                .plan
                .chunk_sizes
                .get(index)
                .map_or(1, |&size| size.max(1));
            let element = |place| (size > 1).then_some(place);
            let pieces = (0..size).map(|place| Task {
                index,
                element: element(place),
            });
            self.suspects.extend(pieces.clone());
            self.isolated.extend(pieces);
            self.unfinished += size - 1;
        }
    }

    /// Takes out every task that waits.
    pub fn drain(&mut self) -> Vec<Task> {
        let earlier = self.isolated.drain(..).chain(self.returned.drain(..));
        earlier.chain(self.fresh.by_ref().map(whole)).collect()
    }
}
