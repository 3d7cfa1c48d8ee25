# Workers that fall silent in a task with a time limit, or die under rmpirun --survive, and what
# becomes of their tasks. `job` is the scheduler's.

# In place of a worker's rank, a reply has this and then the rank of one that has died.
death_notice <- 0L

raise_death <- function(rank) raise("worker", "rank ", rank, " has died", data = list(rank = rank))

warn_of_death <- function(rank, ...) {
  warn("worker", "rank ", rank, " has died", ..., data = list(rank = rank))
}

time_to_deadline <- function(job) max(0.05, min(job$deadlines) - rs_clock())

# Stops waiting for a worker, and returns the tasks that it had.
write_off <- function(job, rank) {
  worker <- job$crew[[rank]]
  batch <- worker$batch
  worker$batch <- NULL
  worker$is_stuck <- TRUE
  job$deadlines[rank] <- Inf
  job$idle <- setdiff(job$idle, rank)
  job$left <- job$left - length(batch)
  batch
}

note_silence <- function(job) {
  rank <- which.min(job$deadlines)
  task <- write_off(job, rank)
  are_all_stuck <- all(vapply(job$crew, `[[`, NA, "is_stuck"))
  job$map$give_up(task, rank, is_hopeless = are_all_stuck && job$left > 0)
}

leave_out_the_dead <- function(job) {
  job$dead <- rs_lost_workers(job$comm)
  if (length(job$dead) == job$workers) raise("worker", "every worker has died")
  for (rank in job$dead) write_off(job, rank)
}

note_death <- function(job, rank) {
  batch <- write_off(job, rank)
  if (!length(batch)) {
    warn_of_death(rank, "; the other workers go on")
  } else if (batch[1L] %in% job$suspects) {
    warn_of_death(rank, ", the second worker to die in one task, which is given up")
    fail_tasks(job, batch, "the task killed two workers, and was not tried again", rank)
  } else {
    warn_of_death(rank, "; what it had not finished runs on another worker")
    isolate_suspects(job, batch)
  }
  job$dead <- union(job$dead, rank)
  if (length(job$dead) == job$workers) {
    fail_tasks(job, queued_tasks(job), "every worker has died, so the task could not run", rank)
    job$left <- 0
  }
}

# The tasks run again one at a time, and a chunk as new tasks of one element each, so that a second
# death shows which one is to blame.
isolate_suspects <- function(job, batch) {
  again <- if (job$chunked) unlist(lapply(batch, cut_into_pieces, job)) else batch
  job$suspects <- c(job$suspects, again)
  job$isolated <- c(job$isolated, again)
  job$left <- job$left + length(again)
}

cut_into_pieces <- function(index, job) {
  pieces <- length(job$tasks) + seq_along(job$tasks[[index]])
  job$tasks[pieces] <- lapply(job$tasks[[index]], list)
  job$pieces_of <- c(job$pieces_of, list(list(index = index, pieces = pieces)))
  pieces
}

fail_tasks <- function(job, indices, text, rank) {
  failure <- lost_task("worker", text, rank)
  job$failures <- c(job$failures, list(list(indices = indices, failure = failure)))
  for (index in indices) {
    if (!is.null(job$map)) job$map$fail(index, failure)
    if (!is.null(job$on_results)) job$on_results(index, list(failure), rank)
  }
}

# One result for each task that the job began with.
with_losses <- function(job, results) {
  for (loss in job$failures) {
    value_of <- function(task) {
      if (job$chunked) rep(list(loss$failure), length(task)) else loss$failure
    }
    results[loss$indices] <- lapply(job$tasks[loss$indices], value_of)
  }
  for (cut in job$pieces_of) results[cut$index] <- list(do.call(c, results[cut$pieces]))
  results[seq_len(job$count)]
}

# As ask_all(), for a job in which workers may die. The answer of a dead one is a try-error.
await_survivors <- function(count, comm) {
  answers <- vector("list", count)
  is_due <- rep(TRUE, count)
  is_answered <- logical(count)
  is_due[rs_lost_workers(comm)] <- FALSE
  while (any(is_due)) {
    reply <- rs_next_reply(Inf, comm)
    if (reply[[1L]] == death_notice) {
      is_due[reply[[2L]]] <- FALSE
      warn_of_death(reply[[2L]], "; the other workers go on")
    } else {
      answers[reply[[1L]]] <- reply[2L]
      is_due[reply[[1L]]] <- FALSE
      is_answered[reply[[1L]]] <- TRUE
    }
  }
  for (rank in which(!is_answered)) {
    answers[[rank]] <- lost_task("worker", paste("rank", rank, "has died"), rank)
  }
  answers
}
