# The hosts and cores that a batch scheduler has allocated.

in_slurm_allocation <- function() nzchar(Sys.getenv("SLURM_JOB_ID"))

# How many processes to start: as the scheduler allows, or else one for each core that this process
# may use. A spawn from plain R may not know PBS's other hosts.
available_slots <- function(on_any_host = FALSE) {
  if ((count <- slurm_slots()) > 0L) return(count)
  hosts <- pbs_slots()
  count <- if (on_any_host) length(hosts) else sum(hosts == hosts[1L])
  # Without `mpiprocs`, PBS lists a host once, whatever cores it has given.
  if (count > 1L) count else rs_cores()
}

# The tasks of the allocation, or else its CPUs; 0 outside one.
slurm_slots <- function() {
  tasks <- suppressWarnings(as.integer(Sys.getenv("SLURM_NTASKS")))
  if (isTRUE(tasks > 0L)) return(tasks)
  # Slurm writes two nodes of 16 cores and one of 8 as "16(x2),8".
  groups <- strsplit(Sys.getenv("SLURM_JOB_CPUS_PER_NODE"), ",", fixed = TRUE)[[1L]]
  numbers <- regmatches(groups, gregexpr("[0-9]+", groups))
  as.integer(sum(vapply(numbers, function(group) prod(as.integer(group)), 0)))
}

# The host of each slot, starting with this one. Only the allocation's first host has the file.
pbs_slots <- function() {
  path <- Sys.getenv("PBS_NODEFILE")
  if (file.access(path, 4L) != 0L || dir.exists(path)) return(character())
  scan(path, "", quote = "", comment.char = "#", flush = TRUE, quiet = TRUE)
}
