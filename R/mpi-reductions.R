# Reductions on typed buffers. As in mpi-collectives.R, .Call is used directly.

mpi.reduce <- function(x, type = 2, op = c("sum", "prod", "max", "min", "maxloc", "minloc"),
                       dest = 0, comm = 1) {
  .Call(wrap__rs_reduce, x, type, op, list(dest), comm)
}

mpi.allreduce <- function(x, type = 2, op = c("sum", "prod", "max", "min", "maxloc", "minloc"),
                          comm = 1) {
  .Call(wrap__rs_reduce, x, type, op, NULL, comm)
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
