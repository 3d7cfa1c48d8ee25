# Collectives on objects. `obj` is evaluated only on the ranks that send it.

# What the other ranks are told of an error in evaluating `obj`.
message_line <- function(error) paste(conditionMessage(error), collapse = " ")

mpi.bcast.Robj <- function(obj = NULL, rank = 0, comm = 1) {
  if (.Call(wrap__rs_is_root, rank, "rank", comm)) {
    .Call(wrap__rs_evaluate_obj, environment(), "bcast", rank, comm)
    invisible(.Call(wrap__rs_send_broadcast, obj, comm))
  } else {
    .Call(wrap__rs_receive_broadcast, rank, comm)
  }
}

mpi.scatter.Robj <- function(obj = NULL, root = 0, comm = 1) {
  if (.Call(wrap__rs_is_root, root, "root", comm)) {
    .Call(wrap__rs_evaluate_obj, environment(), "scatter", root, comm)
    .Call(wrap__rs_send_scatter, obj, comm)
  } else {
    .Call(wrap__rs_receive_scatter, root, comm)
  }
}

# For Rust, when `obj` is no plain list that is long enough:
# a list with an element for each rank, or the reason why `obj` gives none.
scatter_pieces <- function(obj, size) {
  if (length(obj) < size) {
    return(sprintf("`obj` has %d elements, but there are %d ranks", length(obj), size))
  }
  tryCatch(
    lapply(seq_len(size), function(index) obj[[index]]),
    error = function(e) paste("`obj` cannot be split:", conditionMessage(e))
  )
}

mpi.gather.Robj <- function(obj = NULL, root = 0, comm = 1, ...) {
  .Call(wrap__rs_evaluate_obj, environment(), "gather", root, comm)
  objects <- .Call(wrap__rs_gather_objects, obj, root, comm)
  if (is.null(objects)) as.raw(0L) else simplify_answers(objects, ...)
}

mpi.allgather.Robj <- function(obj = NULL, comm = 1) {
  .Call(wrap__rs_evaluate_obj, environment(), "allgather", 0L, comm)
  simplify_answers(.Call(wrap__rs_allgather_objects, obj, comm))
}

mpi.alltoall.Robj <- function(obj, comm = 1) {
  .Call(wrap__rs_evaluate_obj, environment(), "alltoall", 0L, comm)
  .Call(wrap__rs_alltoall_objects, obj, comm)
}

# The last step of sapply.
simplify_answers <- function(answers, simplify = TRUE, ...) {
  if (isFALSE(simplify) || !length(answers)) return(answers)
  simplify2array(answers, higher = identical(simplify, "array"))
}
