//! This process's share of its host: which GPU, and how many threads.

use std::cell::{Cell, OnceCell};

/// A process's place among those of its job on one host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seat {
    pub rank: usize,
    pub ranks: usize,
}

#[derive(Default)]
pub struct Placement {
    assigned: Cell<Option<Seat>>,
    launched: OnceCell<Seat>,
    cores: OnceCell<Cores>,
}

impl Placement {
    /// For callers that have asked the other ranks. It counts if it finds more of them than the
    /// launcher knew of, as when a master computes beside the workers that it spawned.
    pub fn assign(&self, seat: Option<Seat>) {
        self.assigned.set(seat);
    }

    pub(crate) fn seat(&self) -> Seat {
        let from_launcher = || launcher_seat(|name| std::env::var(name).ok());
        let launched = *self.launched.get_or_init(from_launcher);
        let knows_more = |seat: &Seat| seat.ranks > launched.ranks;
        self.assigned.get().filter(knows_more).unwrap_or(launched)
    }

    /// `RMPI_THREADS`, or else an equal share of the job's cores on this host.
    pub fn threads(&self) -> usize {
        let cores = || self.cores.get_or_init(Cores::detect);
        match std::env::var("RMPI_THREADS").map(|text| text.parse()) {
            Ok(Ok(threads @ 1..=4096)) => threads,
            _ => cores().share(self.seat().ranks),
        }
    }
}

/// Slurm is last: under `mpiexec` in an allocation, its variables describe the launcher's daemon.
const LAUNCHER_VARIABLES: [(&str, &str); 5] = [
    ("OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"),
    ("MPI_LOCALRANKID", "MPI_LOCALNRANKS"),
    ("MV2_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_SIZE"),
    ("PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE"),
    ("SLURM_LOCALID", "SLURM_STEP_TASKS_PER_NODE"),
];

fn launcher_seat(variable: impl Fn(&str) -> Option<String>) -> Seat {
    let node = variable("SLURM_NODEID").map_or(0, |id| id.parse().unwrap_or(0));
    let found = LAUNCHER_VARIABLES.iter().find_map(|(rank, ranks)| {
        let (rank, ranks) = (variable(rank)?.parse().ok()?, variable(ranks)?);
        let ranks = ranks.parse().ok().or_else(|| tasks_on_node(&ranks, node))?;
        Some(Seat { rank, ranks })
    });
    found.unwrap_or(Seat { rank: 0, ranks: 1 })
}

/// Reads Slurm's list of counts, in which "4(x2),3" is 4, 4, 3.
fn tasks_on_node(list: &str, mut node: usize) -> Option<usize> {
    for item in list.split(',') {
        let repeated = item.trim_end_matches(')').split_once("(x");
        let (tasks, nodes) = repeated.unwrap_or((item, "1"));
        match node.checked_sub(nodes.parse().ok()?) {
            Some(later) => node = later,
            None => return tasks.parse().ok(),
        }
    }
    None
}

struct Cores {
    /// Those that this process may run on.
    mine: usize,
    /// Those that the launcher divides among the ranks.
    all: usize,
}

impl Cores {
    fn detect() -> Self {
        let mine = std::thread::available_parallelism().map_or(1, usize::from);
        let all = match (allowed_cores("self"), launcher_cores()) {
            // Fewer cores than the affinity allows means a quota, which the ranks share.
            (Some(allowed), Some(launcher)) if allowed == mine => launcher.max(mine),
            _ => mine,
        };
        Self { mine, all }
    }

    fn share(&self, ranks: usize) -> usize {
        (self.all / ranks.max(1)).clamp(1, self.mine)
    }
}

/// A shell that the launcher started for this rank is bound as the rank is, so it does not count.
fn launcher_cores() -> Option<usize> {
    let mut process = status_of("self", "PPid")?;
    while status_of(&process, "Name")? == "sh" {
        match status_of(&process, "PPid")? {
            none if none == "0" => break,
            parent => process = parent,
        }
    }
    allowed_cores(&process)
}

fn allowed_cores(process: &str) -> Option<usize> {
    let mask = status_of(process, "Cpus_allowed")?;
    let digits = mask.chars().filter_map(|digit| digit.to_digit(16));
    Some(digits.map(|digit| digit.count_ones() as usize).sum())
}

fn status_of(process: &str, field: &str) -> Option<String> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let mut fields = status.lines().filter_map(|line| line.split_once(':'));
    Some(fields.find(|(name, _)| *name == field)?.1.trim().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seat_with(variables: &[(&str, &str)]) -> (usize, usize) {
        let seat = launcher_seat(|name| {
            let found = variables.iter().find(|(known, _)| *known == name);
            found.map(|(_, value)| value.to_string())
        });
        (seat.rank, seat.ranks)
    }

    #[test]
    fn launchers_give_the_seat() {
        let slurm = [
            ("SLURM_LOCALID", "2"),
            ("SLURM_STEP_TASKS_PER_NODE", "4(x2),3"),
        ];
        let hydra = [("MPI_LOCALRANKID", "1"), ("MPI_LOCALNRANKS", "8")];
        assert_eq!(seat_with(&[]), (0, 1));
        assert_eq!(seat_with(&slurm), (2, 4));
        assert_eq!(
            seat_with(&[&slurm[..], &[("SLURM_NODEID", "2")]].concat()),
            (2, 3)
        );
        assert_eq!(seat_with(&[slurm, hydra].concat()), (1, 8));
        assert_eq!(seat_with(&[("MPI_LOCALRANKID", "x"), hydra[1]]), (0, 1));
    }

    #[test]
    fn ranks_never_take_more_cores_than_there_are() {
        let share = |mine, all, ranks| Cores { mine, all }.share(ranks);
        assert_eq!(share(32, 32, 1), 32);
        assert_eq!(share(32, 32, 5), 6);
        assert_eq!(share(16, 32, 8), 4, "bound to a socket");
        assert_eq!(share(8, 32, 4), 8, "bound to cores of its own");
        assert_eq!(share(1, 32, 2), 1, "bound to one core");
        assert_eq!(share(2, 2, 4), 1);
    }
}
