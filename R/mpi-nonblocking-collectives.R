# Collectives that return at once, with a request to wait for.

mpi.ibarrier <- function(comm = 1, request = 0) invisible(.Call(wrap__rs_ibarrier, comm, request))

mpi.ibcast <- function(x, type, rank = 0, comm = 1, request = 0) {
  invisible(.Call(wrap__rs_ibcast, x, type, rank, comm, request))
}

mpi.iallreduce <- function(x, type = 2, rdata, op = "sum", comm = 1, request = 0) {
  if (missing(rdata)) raise("argument", "`rdata`, the vector to fill, is missing")
  invisible(.Call(wrap__rs_iallreduce, x, type, rdata, op, comm, request))
}
