//! Telling a task of srun's from a process that has only inherited a step's variables.

use std::{env, fs, process};

/// What Linux tells of a process.
#[derive(Debug, PartialEq, Eq)]
struct Process {
    parent: u32,
    has_terminal: bool,
}

impl Process {
    fn read(pid: u32) -> Option<Self> {
        Self::parse(&fs::read_to_string(format!("/proc/{pid}/stat")).ok()?)
    }

    /// After the name, which may hold anything, come state, parent, group, session and terminal.
    fn parse(stat: &str) -> Option<Self> {
        let fields: Vec<_> = stat.rsplit_once(')')?.1.split_whitespace().collect();
        Some(Self {
            parent: fields.get(1)?.parse().ok()?,
            has_terminal: *fields.get(4)? != "0",
        })
    }

    /// Its parent then has a title such as `slurmstepd: [12.batch]`.
    fn is_batch_script(&self) -> bool {
        fs::read(format!("/proc/{}/cmdline", self.parent)).is_ok_and(|title| {
            title.starts_with(b"slurmstepd") && String::from_utf8_lossy(&title).contains(".batch")
        })
    }
}

/// Whether the step that the environment describes does not count this process as a rank: it was
/// started from the step's interactive shell, or by a batch script that was submitted from a step.
/// `SLURM_PTY_PORT` alone does not show this, since the tasks of a further srun inherit it.
pub(crate) fn is_bystander() -> bool {
    let number = |name| env::var(name).ok()?.parse::<u32>().ok();
    let Some(tasks) = number("SLURM_STEP_NUM_TASKS") else {
        return false;
    };
    let task_pid = number("SLURM_TASK_PID");
    let task = task_pid.and_then(Process::read);
    if task.as_ref().is_some_and(Process::is_batch_script) {
        return true;
    }
    // As in `srun --mpi=pmix --pty R`, whose other tasks wait for this one.
    let is_first_of_ranks = task_pid == Some(process::id()) && tasks > 1 && serves_pmi();
    env::var_os("SLURM_PTY_PORT").is_some()
        && !is_first_of_ranks
        && task
            .or_else(|| Process::read(process::id()))
            .is_none_or(|task| task.has_terminal)
}

/// Whether the step has an MPI plugin, through which its tasks find each other.
pub(crate) fn serves_pmi() -> bool {
    env::var_os("SLURM_MPI_TYPE").is_some_and(|plugin| plugin != "none")
}

/// A spawn reaches other nodes through a daemon on each, which srun starts. That must neither wait
/// for the step that we are in, nor be held to its CPUs.
pub(crate) fn prepare_for_spawning() {
    if env::var_os("SLURM_SRUN_COMM_PORT").is_some() {
        env::set_var("SLURM_OVERLAP", "1");
        // With this, Slurm 22.05 refuses a step the memory that another holds, even so.
        env::remove_var("SLURM_MEM_PER_CPU");
        for suffix in ["", "_LIST", "_TYPE", "_VERBOSE"] {
            env::remove_var(format!("SLURM_CPU_BIND{suffix}"));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Process;

    #[test]
    fn a_name_with_spaces_and_brackets_does_not_shift_the_fields() {
        let process = |parent, has_terminal| {
            Some(Process {
                parent,
                has_terminal,
            })
        };
        assert_eq!(
            Process::parse("9 (a) S 1) S 7 9 9 34816 9"),
            process(7, true)
        );
        assert_eq!(Process::parse("9 (R) R 8 9 9 0 -1"), process(8, false));
        assert_eq!(Process::parse("9 (R) R 8"), None);
    }
}
