# Collectives that can be replayed for a rank that replaces a dead one.

mpi.resilient.allreduce <- function(x, op = "sum", prepare = NULL) {
  if (!is.character(op) || length(op) != 1L || !op %in% c("sum", "max", "min", bitwise_or)) {
    refuse("op", '"sum", "max", "min" or "bitor"', op)
  }
  is_replay <- .Call(wrap__rs_is_replaying)
  if (is.null(prepare)) {
    return(.Call(wrap__rs_resilient_allreduce, reducible(x, op), op, NULL, NULL))
  }
  check_function(prepare)
  if (is_replay) {
    replayed <- rs_replay_allreduce(op)
    restore_seed(replayed$seed)
    return(`attributes<-`(replayed$values, replayed$shape))
  }
  seed <- current_seed()
  made <- rs_resilient_calls()
  x <- reducible(prepare(), op, "prepare()")
  if (!identical(made, rs_resilient_calls())) {
    raise("checkpoint", "`prepare` made a resilient call, which a replay would skip")
  }
  # A replay skips `prepare`, and must still leave the generator where `prepare` did.
  new_seed <- if (!identical(seed, current_seed())) current_seed()
  .Call(wrap__rs_resilient_allreduce, x, op, attributes(x), new_seed)
}

bitwise_or <- c("bitor", "bor", "or")

reducible <- function(x, op, name = "x") {
  is_or <- op %in% bitwise_or
  if (is.factor(x) || !typeof(x) %in% c("double", "integer", "logical", if (is_or) "raw")) {
    refuse(name, "a numeric or logical vector, or for a bitwise or a raw one", x)
  }
  if (is_or && is.double(x)) as_bits(x, name) else x
}

as_bits <- function(x, name) {
  if (any(x != trunc(x) | abs(x) > .Machine$integer.max, na.rm = TRUE)) {
    refuse(name, "whole numbers in the range of an integer for a bitwise or", x)
  }
  `storage.mode<-`(x, "integer")
}

mpi.resilient.bcast <- function(obj, rank = 0) {
  last <- mpi.resilient.size() - 1L
  if (!is_whole(rank) || rank < 0 || rank > last) {
    refuse("rank", paste("a rank from 0 to", last), rank)
  }
  rs_is_replaying()
  # A replacement evaluates it too, since it may draw random numbers or make resilient calls.
  value <- if (rank == mpi.resilient.rank()) obj
  rs_resilient_broadcast(value, rank, rank == mpi.resilient.rank() && !rs_is_replaying())
}

mpi.resilient.rank <- function() rs_resilient_identity()[1L]

mpi.resilient.size <- function() rs_resilient_identity()[2L]

mpi.tracker.print <- function(text) {
  if (!is.atomic(text) || is.null(text)) refuse("text", "a string", text)
  line <- sub("\n$", "", paste(text, collapse = " "))
  # A rank's own output may be diverted to a log.
  if (is.null(rs_launcher())) cat(line, "\n", sep = "") else rs_print_line(enc2native(line))
  invisible()
}
