# Everyday MPI that Rmpi lacks, on typed buffers. As in collectives.R, .Call is used directly.

mpi.alltoall <- function(x, type, rdata, comm = 1) {
  .Call(wrap__rs_alltoall, x, NULL, type, rdata, NULL, comm)
}

mpi.alltoallv <- function(x, scounts, type, rdata, rcounts, comm = 1) {
  .Call(wrap__rs_alltoall, x, list(scounts), type, rdata, list(rcounts), comm)
}

mpi.scan <- function(x, type = 2, op = "sum", comm = 1) {
  .Call(wrap__rs_scan, x, type, op, FALSE, comm)
}

mpi.exscan <- function(x, type = 2, op = "sum", comm = 1) {
  .Call(wrap__rs_scan, x, type, op, TRUE, comm)
}

mpi.reduce.scatter <- function(x, type = 2, op = "sum", rcounts = NULL, comm = 1) {
  if (is.null(rcounts)) {
    size <- mpi.comm.size(comm)
    rcounts <- length(x) %/% size + (seq_len(size) <= length(x) %% size)
  }
  .Call(wrap__rs_reduce_scatter, x, type, op, rcounts, comm)
}

mpi.ibarrier <- function(comm = 1, request = 0) invisible(.Call(wrap__rs_ibarrier, comm, request))

mpi.ibcast <- function(x, type, rank = 0, comm = 1, request = 0) {
  invisible(.Call(wrap__rs_ibcast, x, type, rank, comm, request))
}

mpi.iallreduce <- function(x, type = 2, rdata, op = "sum", comm = 1, request = 0) {
  if (missing(rdata)) raise("argument", "`rdata`, the vector to fill, is missing")
  invisible(.Call(wrap__rs_iallreduce, x, type, rdata, op, comm, request))
}

mpi.wtime <- function() .Call(wrap__rs_clock)

mpi.comm.split <- function(comm, color, key = 0, newcomm) {
  if (missing(newcomm)) raise("argument", "`newcomm` is missing")
  if (is.atomic(color) && length(color) == 1L && is.na(color)) color <- NULL
  if (is.logical(color)) color <- as.integer(color)
  if (!is.null(color)) check_count(color, least = 0)
  rs_comm_split(comm, color, key, newcomm)
}

mpi.comm.split.host <- function(comm, newcomm, key = 0) {
  if (missing(newcomm)) raise("argument", "`newcomm` is missing")
  rs_comm_split(comm, first_on_host(comm)[rs_comm_rank(comm) + 1L], key, newcomm)
}
