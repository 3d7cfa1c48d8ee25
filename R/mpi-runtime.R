# The MPI library, and MPI's start and end.

# What the pool must hear of, handed down by .onLoad(): `before_finalize()`, `after_free(comm)` and
# `after_merge(intercomm, comm)`.
hooks <- new.env(parent = emptyenv())

has_company <- function() isTRUE(rs_launcher()$has_company)

start_mpi <- function() {
  rs_comm_size(0L)
  1L
}

mpi.library <- function() {
  library <- rs_library()
  if (is.null(library$mpiexec)) library$mpiexec <- NA_character_
  library
}

mpi.wtime <- function() .Call(wrap__rs_clock)

mpi.finalize <- function() {
  if (rs_is_running()) hooks$before_finalize()
  rs_finalize()
  1L
}

mpi.exit <- function() {
  cat("MPI has ended, and cannot start again in this R process.\n")
  mpi.finalize()
  for (name in intersect(c("package:Rmpi", "package:Rmpi.rs"), search())) {
    detach(name, character.only = TRUE, force = TRUE)
  }
  invisible()
}

mpi.quit <- function(save = "no") {
  check_string(save)
  # An adopted rank goes back to waiting for the next script.
  if (rs_is_running()) tryInvokeRestart("mpi_end_of_script")
  mpi.finalize()
  quit(save = save, runLast = FALSE)
}

mpi.abort <- function(comm = 1) rs_abort(comm)
