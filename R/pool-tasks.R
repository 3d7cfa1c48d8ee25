# Running a map's tasks on a worker.

# On the master: all that a worker must know in order to run a map's `tasks`. See run_tasks().
task_setup <- function(tasks, FUN, args, chunked, open, terms, comm) {
  setup <- list(FUN = FUN, args = args, chunked = chunked, open = open, terms = terms)
  setup$pointers <- note_pointers(setup, tasks)
  if (is_isolated(comm)) setup$is_isolated <- TRUE
  setup
}

# Returns the function that makes the reply to a batch.
open_tasks <- function(setup, comm) {
  if (!is.null(setup$copy)) return(open_copied_tasks(setup, comm))
  close_tasks(comm)
  if (is.null(setup$is_isolated)) open_here(setup) else open_isolated(setup)
}

# The same, for tasks that run in this process.
open_here <- function(setup) {
  if (!is.null(setup$pointers)) setup <- mend_setup(setup)
  with_pointer_care(open_batches(setup), setup)
}

open_batches <- function(setup) {
  FUN <- setup$FUN
  # The extra arguments are bound here, once, where their names cannot meet ours.
  bind <- function(...) function(X) FUN(X, ...)
  run_task <- do.call(bind, as_data(setup$args))
  if (!is.null(setup$open)) return(get(setup$open)(run_task, setup$terms))
  run_chunk <- function(chunk) {
    position <- 0L
    size <- length(chunk)
    run_each(run_task, chunk, function() if (position < size) position <<- position + 1L else 0L)
  }
  plain_batches(if (setup$chunked) run_chunk else run_task)
}

plain_batches <- function(run_task) {
  function(tasks, next_index, comm) list(values = run_each(run_task, tasks, next_index))
}

# `numbers` are the tasks' places in the map, and come only during a trace.
run_batch <- function(make_reply, tasks, numbers, comm) {
  if (is.null(make_reply)) {
    make_reply <- plain_batches(function(task) {
      raise("worker", "the function could not be received")
    })
  }
  timeout <- state$map$timeout
  next_index <- if (is.null(timeout)) {
    function() .Call(wrap__rs_next_task, comm)
  } else {
    function() .Call(wrap__rs_next_timed_task, timeout, comm)
  }
  if (!is.null(numbers)) next_index <- traced(next_index, numbers)
  .Call(wrap__rs_reply, make_reply(tasks, next_index, comm), comm)
}

traced <- function(next_index, numbers) {
  force(next_index)
  structure(numbers = numbers, function() {
    index <- next_index()
    .Call(wrap__rs_trace_task, numbers[index])
    index
  })
}

# Whatever prepared the worker leaves its undoing in `state$after_tasks`.
close_tasks <- function(comm) {
  rs_end_command(comm)
  if (!is.null(state$coming)) forget_setup()
  undo_tasks()
}

undo_tasks <- function() {
  undo <- state$after_tasks
  state$after_tasks <- NULL
  if (!is.null(undo)) undo()
  NULL
}

# The results of tasks 1, 2, ... for as long as `next_index` gives their numbers rather than 0.
# Handlers cost more than a quick task, so they are set up again only after a failure.
# `timeout` is that of a `next_index` which starts the clock of each task of the batch on `comm`.
# One for only a part of a batch has the attribute `started`, a function that gives its last number.
run_each <- function(run_task, tasks, next_index, on_failure = NULL, timeout = NULL, comm = NULL) {
  values <- vector("list", length(tasks))
  done <- 0L
  repeat {
    failure <- until_signal(next_index, attempt(until_late(timeout, {
      while ((index <- next_index()) > 0L) {
        done <- index
        values[index] <- list(forceAndCall(1L, run_task, tasks[[index]]))
      }
    })))
    if (is.null(failure)) break
    # A task's time may be over before the loop has noted its start.
    started <- attr(next_index, "started")
    if (!is.null(started)) {
      done <- started()
    } else if (!is.null(timeout)) {
      done <- max(done, rs_tasks_started(comm))
    }
    rs_note_failed_task(failure[[1L]])
    values[[done]] <- if (is.null(on_failure)) failure else on_failure(failure, done)
  }
  if (done < length(values)) values[seq_len(done)] else values
}

# While signals are held, one ends the task under way, and the batch keeps its earlier results.
until_signal <- function(next_index, tasks) {
  if (!state$holds_signals) return(tasks)
  withRestarts(tasks, mpi_signalled = function() {
    # This disowns the task.
    next_index()
    NULL
  })
}

# For polled_events.rs.
leave_batch <- function() tryInvokeRestart("mpi_signalled")
