# The worker's side of the pool. An order is a list whose first element names its kind.

stop_word <- "kaerb"

# The life of a spawned worker. Up to serve(), it does what a user's own script must do.
serve_parent <- function() {
  mpi.comm.get.parent(2L)
  mpi.intercomm.merge(2L, 1L, 1L)
  mpi.comm.disconnect(2L)
  nonblock <- as.logical(mpi.bcast(integer(1L), 1L))
  sleep <- mpi.bcast(double(1L), 2L)
  rs_comm_supervise(0L)
  serve(list(.nonblock = nonblock, .sleep = sleep), is_logging = nzchar(Sys.getenv("RMPI_LOG")))
  mpi.quit()
}

# Runs the master's commands on comm 1 until it says stop.
serve <- function(globals, is_logging) {
  state$worker_rank <- rs_comm_rank(1L)
  state$is_logging <- is_logging
  if (is_logging) {
    before <- options(warn = 1L)
    on.exit(options(before))
  }
  global <- globalenv()
  list2env(c(list(.comm = 1, .intercomm = 2, tmp.message = NULL), globals), global)
  while (!rs_comm_is_null(1L)) {
    command <- next_command(0L, 1L, answer_calls)
    if (is.null(command)) next
    global$tmp.message <- command
    if (identical(command, stop_word) || identical(command, quote(break))) {
      rs_comm_free(1L, FALSE)
    } else {
      tryCatch(
        run_unanswered(eval(command, global), 1L),
        mpi_abandoned = function(e) report_failure(conditionMessage(e), FALSE, 1L)
      )
    }
  }
  # An adopted rank lives on, and need not keep what this pool shared.
  state$shared <- NULL
}

# Serves one call of the master's, and returns what is left for the caller to evaluate.
next_command <- function(rank, comm, take_order = rs_next_order) {
  job <- NULL
  repeat {
    tryCatch(
      repeat {
        is_quiet <- TRUE
        order <- take_order(rank, comm)
        take_order <- rs_next_order
        if (is.null(order)) return(stop_word)
        is_quiet <- order[[1L]] != "call"
        switch(order[[1L]],
          command = return(order[[2L]]),
          call = return(enquote(run_unanswered(evaluate_order(order, globalenv()), comm))),
          exec = return(run_exec(order, comm)),
          assign = return(store_globals(order[[2L]], comm)),
          share = return(store_globals(rs_receive_broadcast(rank, comm), comm)),
          join = return(join_master(order, comm)),
          node = return(run_node_call(order[[2L]], comm)),
          job = job <- prepare_job(order, comm),
          batch = run_batch(job, order[[2L]], order[[3L]], comm),
          end = return(close_job(comm))
        )
      },
      mpi_abandoned = function(e) if (!is_quiet) report_failure(conditionMessage(e), FALSE, comm)
    )
  }
}

# Answers mpi.remote.exec() until another order comes, and returns that. Setting up the handlers
# for a failure costs more than a small call, so one set serves call after call.
answer_calls <- function(rank, comm) {
  global <- globalenv()
  repeat {
    is_at_work <- FALSE
    failure <- attempt(repeat {
      order <- .Call(wrap__rs_next_order, rank, comm)
      if (is.null(order) || order[[1L]] != "exec" || !order$ret) return(order)
      is_at_work <- TRUE
      value <- evaluate_order(order, global)
      is_at_work <- FALSE
      .Call(wrap__rs_reply, value, comm)
      order <- value <- NULL
    })
    if (!is_at_work) stop(attr(failure, "condition"))
    .Call(wrap__rs_reply, report_openly(failure, comm), comm)
  }
}

# Others may be left waiting for this worker in a collective, and the master must know why.
report_openly <- function(failure, comm) {
  report_failure(describe_failure(failure), TRUE, comm)
  failure
}

# `order$cmd` is an expression, or with `order$args` a function or its name.
evaluate_order <- function(order, frame) {
  cmd <- order$cmd
  if (is.null(order$args)) return(eval(cmd, frame))
  fun <- if (is.name(cmd) || is.character(cmd)) as.character(cmd) else eval(cmd, frame)
  do.call(fun, as_data(order$args), envir = frame)
}

run_exec <- function(order, comm) {
  if (!order$ret) {
    run_unanswered(evaluate_order(order, new.env(parent = globalenv())), comm)
    return(NULL)
  }
  value <- attempt(evaluate_order(order, globalenv()), function(failure) {
    report_openly(failure, comm)
  })
  .Call(wrap__rs_reply, value, comm)
}

# Takes the workers' part in one of the package's own collectives.
join_master <- function(order, comm) {
  run_unanswered(do.call(order[[2L]], c(order[[3L]], comm = comm)), comm)
  rs_end_order(comm)
}

run_unanswered <- function(expr, comm) {
  attempt(expr, function(failure) report_failure(describe_failure(failure), FALSE, comm))
}

report_failure <- function(text, is_in_reply, comm) {
  if (rs_is_running() && !rs_comm_is_null(comm)) rs_report_failure(text, is_in_reply, comm)
  NULL
}

store_globals <- function(values, comm) {
  run_unanswered(list2env(values, globalenv()), comm)
  rs_end_order(comm)
}
