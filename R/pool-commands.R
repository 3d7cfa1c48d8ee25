# The master's commands to all workers.

# Sends an order that has no reply.
order_all <- function(order, comm) {
  .Call(wrap__rs_begin_call, comm)
  failures <- .Call(wrap__rs_take_failures, comm)
  .Call(wrap__rs_order, order, NULL, FALSE, comm)
  warn_of_failures(failures)
  invisible()
}

mpi.remote.exec <- function(cmd, ..., simplify = TRUE, comm = 1, ret = TRUE) {
  if (missing(cmd)) raise("argument", "`cmd` is missing")
  count <- worker_count(comm)
  if (!missing(simplify)) check_flag(simplify)
  if (!missing(ret)) check_flag(ret)
  order <- list("exec", cmd = substitute(cmd), args = if (...length()) list(...), ret = ret)
  advance_generator()
  if (!ret) return(order_all(order, comm))
  tabulate_answers(ask_all(order, count, comm), simplify)
}

mpi.bcast.cmd <- function(cmd = NULL, ..., rank = 0, comm = 1, nonblock = FALSE, sleep = 0.1) {
  if (!.Call(wrap__rs_is_root, rank, "rank", comm)) return(next_command(rank, comm))
  cmd <- substitute(cmd)
  order <- if (...length()) list("call", cmd = cmd, args = list(...)) else list("command", cmd)
  order_all(order, comm)
}

# Every worker's reply to one order, by rank.
ask_all <- function(order, count, comm) {
  .Call(wrap__rs_begin_call, comm)
  on.exit(rs_abandon_call(comm))
  .Call(wrap__rs_order, order, NULL, TRUE, comm)
  if (state$workers_may_die) {
    answers <- await_survivors(count, comm)
  } else {
    answers <- vector("list", count)
    for (i in seq_len(count)) {
      reply <- .Call(wrap__rs_next_reply, Inf, comm)
      answers[reply[[1L]]] <- reply[2L]
    }
  }
  on.exit()
  warn_of_failures(.Call(wrap__rs_take_failures, comm))
  answers
}

# Whether all are integer, all double or all raw, with no class.
are_plain_alike <- function(answers) {
  type <- typeof(answers[[1L]])
  for (answer in answers) if (typeof(answer) != type || is.object(answer)) return(FALSE)
  type == "double" || type == "integer" || type == "raw"
}

tabulate_answers <- function(answers, simplify) {
  ranks <- seq_along(answers)
  rows <- length(answers[[1L]])
  is_table <- FALSE
  if (are_plain_alike(answers)) {
    is_table <- simplify
    for (rank in ranks) {
      if (!is.null(attributes(answers[[rank]]))) attributes(answers[[rank]]) <- NULL
      if (length(answers[[rank]]) != rows) is_table <- FALSE
    }
  }
  attributes(answers) <- if (is_table) {
    columns <- if (length(ranks) == 1L) "out" else sprintf("X%d", ranks)
    list(names = columns, class = "data.frame", row.names = .set_row_names(rows))
  } else {
    list(names = sprintf("slave%d", ranks))
  }
  answers
}
