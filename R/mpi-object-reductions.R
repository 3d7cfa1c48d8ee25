# Combining the ranks' objects.

#' Combine Objects Across Ranks
#'
#' Combine the ranks' objects with a function, in rank order, along a tree. Every rank of `comm`
#' must make the call.
#'
#' An error in `obj` or `FUN` is raised where it arose, and wherever the result was due.
#'
#' @param obj any object.
#' @param FUN a function of two objects, or its name. It must be associative, but need not be
#'   commutative.
#' @param root the rank that gets the result.
#' @param comm the slot of the communicator.
#' @return What `Reduce(FUN, objects)` gives. Off the root, `mpi.reduce.Robj` returns `NULL`.
#' @examples
#' \dontrun{
#' ## Run with: mpiexec -n 2 Rscript example.R
#' library(Rmpi.rs)
#' mpi.comm.dup(0, 1)
#' mpi.reduce.Robj(data.frame(rank = mpi.comm.rank(), draw = runif(1)), rbind)
#' mpi.allreduce.Robj(sample(letters, 3), union)
#' }
#' @export
mpi.reduce.Robj <- function(obj, FUN, root = 0, comm = 1) {
  is_root <- rs_is_root(root, "root", comm)
  frame <- parent.frame()
  part <- reduce_to_first(obj, find_function(FUN, frame), comm)
  if (root != 0) {
    if (rs_comm_rank(comm) == 0L) part <- pass_part(part, root, comm)
    if (is_root) part <- take_part(0L, comm, part)
  }
  if (is_root || !is.null(part$problem)) value_of_part(part) else invisible()
}

#' @rdname mpi.reduce.Robj
#' @export
mpi.allreduce.Robj <- function(obj, FUN, comm = 1) {
  frame <- parent.frame()
  part <- reduce_to_first(obj, find_function(FUN, frame), comm)
  if (rs_comm_rank(comm) == 0L) {
    rs_send_broadcast(travelling(part), comm)
    return(value_of_part(part))
  }
  whole <- rs_receive_broadcast(0L, comm)
  value_of_part(if (is.null(part$error)) whole else part)
}

# A part of a reduction has a `value` or a `problem`; where that arose, also the `error`.
# A problem travels on like a value, so that nobody is left waiting.
as_part <- function(expr, comm) {
  tryCatch(list(value = expr), error = function(e) {
    place <- paste0("the call failed on rank ", rs_comm_rank(comm), ": ")
    list(problem = paste0(place, conditionMessage(e)), error = e)
  })
}

travelling <- function(part) part[names(part) != "error"]

value_of_part <- function(part) {
  if (!is.null(part$error)) stop(part$error)
  if (!is.null(part$problem)) raise("comm", part$problem)
  part$value
}

# Each step joins two neighbouring runs of ranks, so FUN need not be commutative.
reduce_to_first <- function(obj, FUN, comm) {
  rank <- rs_comm_rank(comm)
  size <- rs_comm_size(comm)
  part <- as_part(if (is.function(FUN)) obj, comm)
  step <- 1
  while (step < size) {
    if (rank %% (2 * step) != 0) return(pass_part(part, rank - step, comm))
    if (rank + step < size) {
      right <- take_part(rank + step, comm, part)
      has_values <- is.null(right$problem)
      part <- if (has_values) as_part(FUN(part$value, right$value), comm) else right
    }
    step <- 2 * step
  }
  part
}

# The two sides of one message on the private channel, as a gather and a scatter send it.
send_privately <- function(value, rank, comm) rs_gather_objects(value, rank, comm)

receive_privately <- function(rank, comm) .Call(wrap__rs_receive_scatter, rank, comm)

pass_part <- function(part, rank, comm) {
  send_privately(travelling(part), rank, comm)
  part
}

# An earlier problem in `own` comes first.
take_part <- function(rank, comm, own) {
  part <- tryCatch(receive_privately(rank, comm), mpi_comm_error = function(e) {
    list(problem = conditionMessage(e), error = e)
  })
  if (is.null(own$problem)) part else own
}
