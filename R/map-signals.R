# Ending a map that has a `resume` folder at Ctrl-C, or when a batch system signals the job. All
# ranks hold such a signal (src/rust/mpi/src/termination.rs) until the last results are stored.

# That of termination.rs.
stopped_status <- 75L

# The seconds after which a signal ends a rank, whatever it is doing.
worker_grace <- 4L
master_grace <- 20L

# Evaluates `tasks`, which fill the map's store. After a signal it does not return.
stop_at_signal <- function(tasks, handle) {
  end_job <- function() {
    report_stored(handle, "stopped by a signal", "Run the job again to carry on.")
    tell_rmpirun("stopped")
    # Workers that have had no signal would report the master's end as a death.
    try(rs_offer_command("ask", list("await_end", worker_grace), handle$comm), silent = TRUE)
    quit(save = "no", status = stopped_status, runLast = FALSE)
  }
  if (rs_hold_signals(master_grace)) {
    on.exit(if (rs_release_signals()) tell_rmpirun("") else end_job())
    tell_rmpirun("running")
  }
  is_interrupted <- FALSE
  on.exit(add = TRUE, if (is_interrupted) {
    report_stored(handle, "interrupted", "The same call computes the rest.")
  })
  withCallingHandlers(
    tasks,
    # The signal may have killed a worker, or a program that a task ran.
    mpi_error = function(error) if (rs_is_signalled()) end_job(),
    interrupt = function(condition) is_interrupted <<- TRUE
  )
  # A handler may have resumed the map.
  is_interrupted <- FALSE
  if (rs_is_signalled()) end_job()
}

# Not a message(), which the script's handlers could hide or leave by.
report_stored <- function(handle, cause, advice) {
  handle$store$close()
  handle$bar$clear()
  cat(file = stderr(), as_message(
    handle$kind$name, "(): ", cause, ", with ", handle$ledger$counts()[["done"]], " of ",
    handle$count, " results stored in ", handle$store$folder, ". ", advice, "\n"
  ))
}

# inst/bin/rmpirun makes this file, on its own host.
tell_rmpirun <- function(word) {
  path <- Sys.getenv("RMPI_MAP_STATE")
  if (file.access(path, 2L) == 0L) cat(word, file = path)
}

# Under mpiexec, Slurm's warning may reach only the ranks on other hosts.
heed_warning <- function() if (!rs_is_signalled()) tools::pskill(Sys.getpid(), tools::SIGUSR1)

await_end <- function(grace) {
  rs_hold_signals(grace)
  heed_warning()
  rs_await_end()
}

# open_map(), for a worker of such a map.
open_stored_map <- function(run_task, terms) {
  rs_hold_signals(worker_grace)
  make_reply <- open_map(run_task, terms)
  close <- state$after_tasks
  state$holds_signals <- TRUE
  state$after_tasks <- function() {
    state$holds_signals <- FALSE
    if (!rs_release_signals()) rs_await_end()
    close()
  }
  function(tasks, next_index, comm) {
    reply <- make_reply(tasks, next_index, comm)
    if (rs_is_warned()) reply$is_warned <- TRUE
    reply
  }
}
