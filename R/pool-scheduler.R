# Sharing out tasks. A worker has one batch at a time: a single task, or as many quick ones as take
# about `batch_seconds`. When a batch runs late, the worker hands back what it has not started.

batch_seconds <- 0.002
batch_growth <- 8
# Counts the size of a batch towards its cost, so that large elements travel alone.
bytes_per_second <- 1e9

# Runs FUN(task, <args>) for each element of the list `tasks`; with `chunked`, for each element of
# each task. The first tasks go to the workers in order. `on_results(indices, values, rank)` sees
# each reply. Returns the results in order, with a try-error for each task that failed.
# `map` holds what mpi.map() adds: see supervise_map().
run_tasks <- function(tasks, FUN, args, comm, chunked = FALSE, on_results = NULL, map = NULL) {
  workers <- worker_count(comm)
  if (!length(tasks)) return(list())
  order <- list("job", FUN = FUN, args = args, chunked = chunked, map = map$terms)
  job <- new_job(tasks, workers, comm, chunked, on_results, map)
  # Not part of `job`, where R would copy it at every change.
  results <- vector("list", length(tasks))
  rs_begin_call(comm)
  on.exit(end_job(comm))
  open_job(job, order)
  while (job$left > 0) {
    send_batches(job)
    reply <- .Call(wrap__rs_next_reply, if (job$is_timed) time_to_deadline(job) else Inf, comm)
    if (is.null(reply)) {
      note_silence(job)
    } else if (reply[[1L]] > 0L) {
      batch <- finish_batch(job, job$crew[[reply[[1L]]]], reply[[2L]])
      results[batch] <- reply[[2L]]$values
    } else if (reply[[1L]] == death_notice) {
      note_death(job, reply[[2L]])
    } else {
      shorten_batch(job, job$crew[[-reply[[1L]]]], reply[[2L]])
    }
  }
  warn_of_failures(rs_take_failures(comm))
  if (length(job$dead)) with_losses(job, results) else results
}

# The master's account of a job.
new_job <- function(tasks, workers, comm, chunked, on_results, map) {
  count <- length(tasks)
  list2env(parent = emptyenv(), list(
    tasks = tasks, workers = workers, comm = comm, chunked = chunked, on_results = on_results,
    map = map, left = count, is_traced = !is.null(state$trace),
    # Under a time limit tasks travel alone, so that a silent worker's task is known.
    is_timed = !is.null(map) && is.finite(map$patience),
    # The queue: `isolated` go first and alone, then `returned`, then the last `fresh` of `count`.
    isolated = NULL, returned = NULL, fresh = count, count = count,
    crew = lapply(seq_len(workers), new_worker), idle = NULL,
    # For pool-losses.R.
    deadlines = rep(Inf, workers), dead = NULL, suspects = NULL, pieces_of = NULL, failures = NULL
  ))
}

# `batch` is the tasks that it has, `bytes` their size, and `size` how many it gets next.
new_worker <- function(rank) {
  as.environment(list(rank = rank, batch = NULL, bytes = 0, size = 0, is_stuck = FALSE))
}

# The workers of a map first answer an empty batch, so that one which is busy, stuck or still
# loading packages holds up no task.
open_job <- function(job, order) {
  if (is.null(job$map)) {
    rs_order(order, NULL, FALSE, job$comm)
    job$idle <- seq_len(job$workers)
  } else {
    rs_offer(order, FALSE, job$comm)
    rs_offer(list("batch", list(), NULL), TRUE, job$comm)
  }
  if (state$workers_may_die) leave_out_the_dead(job)
}

# Also after an interrupt or a failure, when the workers drop what they were doing.
end_job <- function(comm) {
  tryCatch(
    {
      rs_abandon_call(comm)
      rs_offer(list("end"), FALSE, comm)
    },
    mpi_error = function(e) NULL
  )
}

send_batches <- function(job) {
  for (rank in job$idle) {
    worker <- job$crew[[rank]]
    waiting <- job$fresh + length(job$returned)
    if (length(job$isolated)) {
      batch <- take_first(job, "isolated", 1L)
    } else if (waiting == 0) {
      break
    } else {
      # Batches shrink towards the end, so that the workers finish together.
      worker$size <- size <- max(1, min(worker$size, waiting %/% (2 * job$workers)))
      if (waiting > job$fresh) {
        batch <- take_first(job, "returned", size)
      } else {
        batch <- job$count - waiting + seq_len(size)
        job$fresh <- waiting - size
      }
    }
    job$idle <- job$idle[-1L]
    worker$batch <- batch
    order <- list("batch", job$tasks[batch], if (job$is_traced) batch)
    worker$bytes <- .Call(wrap__rs_order, order, rank, TRUE, job$comm)
    if (job$is_timed) job$deadlines[rank] <- rs_clock() + job$map$patience
  }
}

take_first <- function(job, queue, most) {
  batch <- job[[queue]][seq_len(min(most, length(job[[queue]])))]
  job[[queue]] <- job[[queue]][-seq_along(batch)]
  batch
}

queued_tasks <- function(job) {
  c(job$isolated, job$returned, job$count - job$fresh + seq_len(job$fresh))
}

# Slow tasks come in runs, so every worker starts again from single tasks.
give_back <- function(job, indices) {
  job$returned <- c(indices, job$returned)
  for (worker in job$crew) worker$size <- 0
}

# Leaves a worker the first `kept` tasks of its batch, and returns those.
shorten_batch <- function(job, worker, kept) {
  if (kept < length(worker$batch)) give_back(job, worker$batch[-seq_len(kept)])
  worker$batch <- utils::head(worker$batch, kept)
}

# Returns the tasks whose values `reply` holds.
finish_batch <- function(job, worker, reply) {
  batch <- worker$batch
  job$idle <- c(job$idle, worker$rank)
  if (is.null(batch)) {
    # The worker is ready for its first task, or is back from one that was given up.
    worker$is_stuck <- FALSE
    return(NULL)
  }
  kept <- length(reply$values)
  if (kept < length(batch)) batch <- shorten_batch(job, worker, kept)
  worker$batch <- NULL
  if (job$is_timed) {
    job$deadlines[worker$rank] <- Inf
  } else {
    seconds <- (reply$seconds + worker$bytes / bytes_per_second) / kept
    worker$size <- min(batch_growth * worker$size, floor(batch_seconds / seconds))
  }
  again <- if (!is.null(job$map)) job$map$review(batch, reply, worker$rank)
  if (length(again)) give_back(job, again)
  job$left <- job$left - kept + length(again)
  if (!is.null(job$on_results)) job$on_results(batch, reply$values, worker$rank)
  batch
}
