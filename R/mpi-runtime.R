# The MPI library, and MPI's start and end.

# What the package remembers between calls.
state <- new.env(parent = emptyenv())
state$workers_may_die <- FALSE

.onLoad <- function(libname, pkgname) {
  rs_attach()
  # The shim would hide the routines of a real Rmpi that is loaded already.
  if (!"Rmpi" %in% names(getLoadedDLLs())) {
    dyn.load(file.path(libname, pkgname, "libs", .Platform$r_arch, "Rmpi.so"))
  }
  # The other ranks cannot start MPI until this one does.
  tryCatch(
    {
      state$workers_may_die <- rs_resilient_attach()
      if (has_company()) start_mpi()
    },
    mpi_error = function(e) state$start_failure <- e
  )
}

.onAttach <- function(libname, pkgname) {
  if (!is.null(state$start_failure)) {
    packageStartupMessage("Rmpi.rs: ", conditionMessage(state$start_failure))
  }
}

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

mpi.any.source <- function() .Call(wrap__rs_constants)[1L]

mpi.any.tag <- function() .Call(wrap__rs_constants)[2L]

mpi.proc.null <- function() .Call(wrap__rs_constants)[3L]

.mpi.undefined <- function() .Call(wrap__rs_constants)[4L]

mpi.get.processor.name <- function(short = TRUE) {
  check_flag(short)
  name <- rs_processor_name()
  if (short) short_host(name) else name
}

short_host <- function(name) sub("[.].*", "", name)

mpi.is.master <- function() {
  start_mpi()
  is.null(state$worker_rank) && !isTRUE(rs_launcher()$is_spawn) && rs_world_rank() == 0L
}

mpi.universe.size <- function() {
  if (can_adopt()) return(rs_comm_size(home_comm))
  offered <- rs_universe_size()
  if (is.null(offered)) max(available_slots(), rs_comm_size(0L)) else offered
}

mpi.finalize <- function() {
  if (rs_is_running()) for (comm in pool_comms()) close_pool(comm, dellog = FALSE)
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
