# Collectives on typed buffers. They use .Call directly, as the point-to-point calls do.
# An optional argument goes to Rust in a list, so that a user's NULL is refused.

mpi.bcast <- function(x, type, rank = 0, comm = 1, buffunit = 100) {
  data <- coerce_to_type(x, type, "x")
  # Blocks only served to get past a 32-bit count, which no type is bound by here.
  if (type == 5) {
    check_count(buffunit)
    type <- 2L
  }
  .Call(wrap__rs_bcast, data, type, rank, comm)
}

mpi.barrier <- function(comm = 1) .Call(wrap__rs_barrier, comm)

mpi.gather <- function(x, type, rdata, root = 0, comm = 1) {
  .Call(wrap__rs_gather, x, type, rdata, NULL, root, comm)
}

mpi.gatherv <- function(x, type, rdata, rcounts, root = 0, comm = 1) {
  .Call(wrap__rs_gather, x, type, rdata, list(rcounts), root, comm)
}

mpi.scatter <- function(x, type, rdata, root = 0, comm = 1) {
  .Call(wrap__rs_scatter, x, NULL, type, rdata, root, comm)
}

mpi.scatterv <- function(x, scounts, type, rdata, root = 0, comm = 1) {
  .Call(wrap__rs_scatter, x, list(scounts), type, rdata, root, comm)
}

mpi.allgather <- function(x, type, rdata, comm = 1) {
  .Call(wrap__rs_allgather, x, type, rdata, NULL, comm)
}

mpi.allgatherv <- function(x, type, rdata, rcounts, comm = 1) {
  .Call(wrap__rs_allgather, x, type, rdata, list(rcounts), comm)
}

mpi.alltoall <- function(x, type, rdata, comm = 1) {
  .Call(wrap__rs_alltoall, x, NULL, type, rdata, NULL, comm)
}

mpi.alltoallv <- function(x, scounts, type, rdata, rcounts, comm = 1) {
  .Call(wrap__rs_alltoall, x, list(scounts), type, rdata, list(rcounts), comm)
}
