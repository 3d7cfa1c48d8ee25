# The apply family. Every wait here is quiet, so the polling `i` forms are the same functions.
# Helpers take the user's `...` as the list `args`, where its names cannot meet theirs.

# The elements that lapply would visit, with their names.
as_tasks <- function(X) {
  if (is.function(X)) refuse("X", "a vector or a list", X)
  as.list(X)
}

balance <- function(tasks, FUN, args, comm, chunked = FALSE) {
  if (length(tasks) <= worker_count(comm)) advance_generator()
  results <- run_tasks(unname(tasks), FUN, args, comm, chunked)
  names(results) <- names(tasks)
  results
}

mpi.applyLB <- function(X, FUN, ..., apply.seq = NULL, comm = 1) {
  balance(as_tasks(X), check_function(FUN), list(...), comm)
}

mpi.iapplyLB <- function(X, FUN, ..., apply.seq = NULL, comm = 1, sleep = 0.01) {
  balance(as_tasks(X), check_function(FUN), list(...), comm)
}

apply_to_each_worker <- function(X, FUN, args, comm) {
  tasks <- as_tasks(X)
  workers <- worker_count(comm)
  if (length(tasks) > workers) {
    raise(
      "argument", "`X` has ", length(tasks), " elements, but there are only ", workers,
      " workers; mpi.applyLB() takes any number"
    )
  }
  balance(tasks, check_function(FUN), args, comm)
}

mpi.apply <- function(X, FUN, ..., comm = 1) apply_to_each_worker(X, FUN, list(...), comm)

mpi.iapply <- function(X, FUN, ..., comm = 1, sleep = 0.01) {
  apply_to_each_worker(X, FUN, list(...), comm)
}

# The indices 1 to `count` in `job.num` consecutive chunks.
chunk_indices <- function(count, job.num, comm) {
  worker_count(comm)
  .splitIndices(count, check_count(job.num))
}

lapply_in_chunks <- function(X, FUN, args, job.num, comm) {
  tasks <- as_tasks(X)
  elements <- unname(tasks)
  chunks <- lapply(chunk_indices(length(tasks), job.num, comm), function(chunk) elements[chunk])
  results <- unlist(balance(chunks, FUN, args, comm, chunked = TRUE), recursive = FALSE)
  names(results) <- names(tasks)
  results
}

mpi.parLapply <- function(X, FUN, ..., job.num = mpi.comm.size(comm) - 1, apply.seq = NULL,
                          comm = 1) {
  lapply_in_chunks(X, find_function(FUN, parent.frame()), list(...), job.num, comm)
}

mpi.iparLapply <- function(X, FUN, ..., job.num = mpi.comm.size(comm) - 1, apply.seq = NULL,
                           comm = 1, sleep = 0.01) {
  lapply_in_chunks(X, find_function(FUN, parent.frame()), list(...), job.num, comm)
}

sapply_in_chunks <- function(X, FUN, args, job.num, simplify, use_names, comm) {
  use_names <- check_flag(use_names, "USE.NAMES")
  results <- lapply_in_chunks(X, FUN, args, job.num, comm)
  if (use_names && is.character(X) && is.null(names(results))) names(results) <- X
  # Simplifying would turn a failure, and every number beside it, into a string.
  has_failure <- any(vapply(results, is.object, NA)) && any(vapply(results, is_failure, NA))
  if (has_failure) results else simplify_answers(results, simplify)
}

mpi.parSapply <- function(X, FUN, ..., job.num = mpi.comm.size(comm) - 1, apply.seq = NULL,
                          simplify = TRUE, USE.NAMES = TRUE, comm = 1) {
  FUN <- find_function(FUN, parent.frame())
  sapply_in_chunks(X, FUN, list(...), job.num, simplify, USE.NAMES, comm)
}

mpi.iparSapply <- function(X, FUN, ..., job.num = mpi.comm.size(comm) - 1, apply.seq = NULL,
                           simplify = TRUE, USE.NAMES = TRUE, comm = 1, sleep = 0.01) {
  FUN <- find_function(FUN, parent.frame())
  sapply_in_chunks(X, FUN, list(...), job.num, simplify, USE.NAMES, comm)
}

replicate_in_chunks <- function(n, expr, frame, job.num, simplify, comm) {
  FUN <- eval(call("function", formals(function(...) NULL), expr), frame)
  sapply_in_chunks(integer(check_count(n, least = 0)), FUN, list(), job.num, simplify, TRUE, comm)
}

mpi.parReplicate <- function(n, expr, job.num = mpi.comm.size(comm) - 1, apply.seq = NULL,
                             simplify = "array", comm = 1) {
  replicate_in_chunks(n, substitute(expr), parent.frame(), job.num, simplify, comm)
}

mpi.iparReplicate <- function(n, expr, job.num = mpi.comm.size(comm) - 1, apply.seq = NULL,
                              simplify = TRUE, comm = 1, sleep = 0.01) {
  replicate_in_chunks(n, substitute(expr), parent.frame(), job.num, simplify, comm)
}
