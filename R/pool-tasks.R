# Running a job's tasks on a worker.

# The function of one task.
prepare_job <- function(order, comm) {
  close_job(comm)
  FUN <- order$FUN
  # The extra arguments are bound here, once, where their names cannot meet ours.
  bind <- function(...) function(X) FUN(X, ...)
  run_task <- do.call(bind, as_data(order$args))
  if (!is.null(order$map)) return(open_map(order$map, run_task))
  if (!order$chunked) return(run_task)
  function(chunk) {
    position <- 0L
    size <- length(chunk)
    run_each(run_task, chunk, function() if (position < size) position <<- position + 1L else 0L)
  }
}

# `numbers` are the tasks' places in the job, and come only during a trace.
run_batch <- function(job, tasks, numbers, comm) {
  began <- .Call(wrap__rs_clock)
  .Call(wrap__rs_begin_batch, length(tasks), comm)
  if (is.null(job)) job <- function(task) raise("worker", "the function could not be received")
  next_index <- function() .Call(wrap__rs_next_task, comm)
  if (!is.null(numbers)) next_index <- traced(next_index, numbers)
  reply <- if (is.null(state$map)) {
    list(values = run_each(job, tasks, next_index))
  } else {
    run_map_batch(job, tasks, next_index)
  }
  reply$seconds <- .Call(wrap__rs_clock) - began
  .Call(wrap__rs_reply, reply, comm)
}

traced <- function(next_index, numbers) {
  force(next_index)
  function() {
    index <- next_index()
    .Call(wrap__rs_trace_task, numbers[index])
    index
  }
}

close_job <- function(comm) {
  rs_end_order(comm)
  if (!is.null(state$map)) close_map()
  NULL
}

# The results of tasks 1, 2, ... for as long as `next_index` gives their numbers rather than 0.
# Handlers cost more than a quick task, so they are set up again only after a failure.
run_each <- function(run_task, tasks, next_index, on_failure = NULL) {
  values <- vector("list", length(tasks))
  done <- 0L
  repeat {
    failure <- attempt(while ((index <- next_index()) > 0L) {
      done <- index
      values[index] <- list(forceAndCall(1L, run_task, tasks[[index]]))
    })
    if (is.null(failure)) break
    values[[done]] <- if (is.null(on_failure)) failure else on_failure(failure, done)
  }
  if (done < length(values)) values[seq_len(done)] else values
}
