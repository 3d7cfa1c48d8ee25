# Checkpoints, from which a job resumes after a failure.

mpi.checkpoint <- function(global, local = NULL) {
  # Either may draw random numbers, or make resilient calls.
  force(global)
  force(local)
  rs_is_replaying()
  rs_checkpoint(global, local, current_seed())
}

mpi.checkpoint.load <- function() {
  found <- rs_checkpoint_load()
  restore_seed(found$seed)
  found[c("version", "global", "local")]
}

mpi.checkpoint.version <- function() rs_checkpoint_version()

# Rust calls this.
warn_of_checkpoint <- function(text) warn("checkpoint", text)
