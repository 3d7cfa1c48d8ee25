# Checkpoints, from which a job resumes after a failure.

#' Checkpoints for Long Jobs
#'
#' Let a script that every rank runs go on after a failure. A *checkpoint* is a saved copy of the
#' job's state, from which it can continue. Checkpoints are numbered from 1, and that number is
#' called the *version*.
#'
#' Every rank calls `mpi.checkpoint.load` once, at the start, and `mpi.checkpoint` at the end of
#' each round of work. Each rank's random-number state is saved and restored too. The same script
#' runs in one plain \R process, with no MPI. A master with workers counts as a job of one rank.
#'
#' With \command{rmpirun --spmd --checkpoint-dir DIR}, or with \env{RMPI_CHECKPOINT_DIR} under any
#' launcher, a version is on disk for all ranks when `mpi.checkpoint` returns. The last two are
#' kept, also after the job, so empty the folder to start afresh. \option{--restarts N} starts a
#' failed job again, and a job that is submitted again resumes. A damaged or partly written version
#' falls back to the one before, with a warning. Since all ranks start again together, such a job
#' may communicate with any of the package's functions.
#'
#' A job that resumes from a folder says so in one message on rank 0: which version it is, when that
#' was written, and whether the script's code or its arguments have changed since. It resumes even
#' if they have. Comments and layout do not count, nor do files that the script has finished reading
#' with [`source`].
#'
#' With \command{rmpirun --spmd --survive}, on Open MPI 5, a rank that dies is replaced and the
#' others do not roll back. The replacement runs the script from the top, loads the checkpoint, and
#' must then make the same calls as the dead rank made after it. For that, the ranks may communicate
#' only through [`mpi.resilient.allreduce`] and [`mpi.resilient.bcast`]. With those two options,
#' and only then, other calls such as [`mpi.sendrecv`] are errors.
#'
#' These raise an `mpi_checkpoint_error` on every rank, and destroy nothing: local state that
#' another number of ranks wrote, a newer format, a folder that another job uses, a full disk, two
#' damaged versions, and an object that could not be loaded again, such as one that is nested more
#' than 10,000 levels deep.
#'
#' @param global the state that is the same on every rank, such as a model. Any R object.
#' @param local this rank's own state, or `NULL`.
#' @return `mpi.checkpoint.load` gives `list(version, global, local)`. At version 0 both states are
#'   `NULL`, and the caller must initialise. The other two give the version, which is the number of
#'   checkpoints made.
#' @seealso [`mpi.run`], `vignette("surviving-failures", package = "Rmpi.rs")`
#' @examples
#' saved <- mpi.checkpoint.load()
#' total <- if (saved$version == 0) 0 else saved$global
#' while (mpi.checkpoint.version() < 3) {
#'   total <- total + mpi.resilient.allreduce(runif(1))
#'   mpi.checkpoint(total)
#' }
#' total
#' @export
mpi.checkpoint <- function(global, local = NULL) {
  # Either may draw random numbers, or make resilient calls.
  force(global)
  force(local)
  rs_is_replaying()
  .Call(wrap__rs_checkpoint, global, local, current_seed())
}

#' @rdname mpi.checkpoint
#' @export
mpi.checkpoint.load <- function() {
  found <- .Call(wrap__rs_checkpoint_load)
  restore_seed(found$seed)
  if (!is.null(found$notice)) {
    message(mpi_condition("checkpoint", "message", paste0(found$notice, "\n"), list()))
  }
  found[c("version", "global", "local")]
}

#' @rdname mpi.checkpoint
#' @export
mpi.checkpoint.version <- function() .Call(wrap__rs_checkpoint_version)

# Rust calls this.
warn_of_checkpoint <- function(text) warn("checkpoint", text)

# And this. An object that cannot be serialized is an mpi_comm_error in every call.
raise_unstorable <- function(text) raise(c("checkpoint", "comm"), text)
