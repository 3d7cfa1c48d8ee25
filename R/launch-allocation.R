# The hosts and cores that a batch scheduler has allocated.

in_slurm_allocation <- function() nzchar(Sys.getenv("SLURM_JOB_ID"))

# Whether srun started this process or an ancestor, as it does the shell of `srun --pty bash`.
in_slurm_step <- function() any(nzchar(Sys.getenv(c("SLURM_STEP_ID", "SLURM_SRUN_COMM_PORT"))))

# How many processes to start: as the scheduler allows, or else one for each core that this process
# may use. A spawn from plain R may not know PBS's other hosts, or a Slurm job's other parts.
available_slots <- function(on_any_host = FALSE) {
  if ((count <- slurm_slots(on_any_host)) > 0L) return(count)
  hosts <- pbs_slots()
  count <- if (on_any_host) length(hosts) else sum(hosts == hosts[1L])
  # Without `mpiprocs`, PBS lists a host once, whatever cores it has given.
  if (count > 1L) count else rs_cores()
}

# The tasks of the allocation; 0 outside one. A single task is a request for its CPUs.
slurm_slots <- function(in_every_part) {
  parts <- slurm_parts()
  if (!in_every_part) parts <- parts[1L, ]
  tasks <- sum(parts$tasks)
  if (tasks == 1L) max(1L, parts$task_cpus, na.rm = TRUE) else tasks
}

# A row for each part of a heterogeneous job, or else one for the job. It has the `nodes`, `cpus`
# and `tasks`, which are 0 if unknown, and `task_cpus`, which is NA unless the user asked for some.
slurm_parts <- function() do.call(rbind, lapply(part_suffixes(), slurm_part))

# What the names of each part's variables end in.
part_suffixes <- function() {
  count <- sum(slurm_numbers("SLURM_HET_SIZE"))
  if (count > 1L) paste0("_HET_GROUP_", seq_len(count) - 1L) else ""
}

slurm_part <- function(suffix) {
  numbers <- function(name) slurm_numbers(paste0(name, suffix))
  cpus <- numbers("SLURM_JOB_CPUS_PER_NODE")
  task_cpus <- c(numbers("SRUN_CPUS_PER_TASK"), numbers("SLURM_CPUS_PER_TASK"), NA)[1L]
  tasks <- sum(numbers("SLURM_NTASKS"))
  if (tasks == 0L) tasks <- sum(numbers("SLURM_TASKS_PER_NODE"))
  if (length(cpus)) {
    # A job inherits the variables of the one that submitted it, and they may not fit.
    task_cpus <- min(task_cpus, max(cpus))
    room <- sum(cpus %/% max(1L, task_cpus, na.rm = TRUE))
    # In a step, the tasks are the step's own. A shell's single one says nothing about the job.
    is_shell <- tasks == 1L && suffix == "" && in_slurm_step()
    is_too_many <- tasks > room && !nzchar(Sys.getenv("SLURM_OVERCOMMIT"))
    if (tasks == 0L || is_shell || is_too_many) tasks <- room
  }
  # A step may have changed SLURM_JOB_NUM_NODES to its own count.
  nodes <- if (length(cpus)) length(cpus) else sum(numbers("SLURM_JOB_NUM_NODES"))
  data.frame(nodes = nodes, cpus = sum(cpus), tasks = tasks, task_cpus = task_cpus)
}

# The positive numbers in a variable. Slurm writes two nodes of 16 CPUs and one of 8 as "16(x2),8".
slurm_numbers <- function(name) {
  groups <- strsplit(Sys.getenv(name), ",", fixed = TRUE)[[1L]]
  pattern <- "^([1-9][0-9]{0,6})([(]x([0-9]{1,6})[)])?$"
  if (!all(grepl(pattern, groups))) return(integer())
  times <- as.integer(sub(pattern, "\\3", groups))
  rep(as.integer(sub(pattern, "\\1", groups)), replace(times, is.na(times), 1L))
}

# The names of the allocation's nodes, in a vector for each of its parts. None outside one.
allocated_nodes <- function() {
  if (!in_slurm_allocation()) return(list(unique(pbs_slots())))
  lapply(unname(Sys.getenv(paste0("SLURM_JOB_NODELIST", part_suffixes()))), function(nodes) {
    if (!nzchar(nodes)) return(character())
    names <- run_program(c("scontrol", "show", "hostnames", nodes), stdout = TRUE, timeout = 20)
    if (!is.null(attr(names, "status"))) raise("library", "scontrol cannot list the nodes ", nodes)
    names
  })
}

# The host of each slot, starting with this one. Only the allocation's first host has the file.
pbs_slots <- function() {
  path <- Sys.getenv("PBS_NODEFILE")
  if (file.access(path, 4L) != 0L || dir.exists(path)) return(character())
  scan(path, "", quote = "", comment.char = "#", flush = TRUE, quiet = TRUE)
}
