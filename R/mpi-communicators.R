# Communicators, and the sizes of the three handle tables.

mpi.comm.size <- function(comm = 1) {
  size <- .Call(wrap__rs_comm_size, comm)
  if (is.null(size)) 0 else size
}

mpi.comm.rank <- function(comm = 1) .Call(wrap__rs_comm_rank, comm)

mpi.comm.is.null <- function(comm) rs_comm_is_null(comm)

mpi.comm.remote.size <- function(comm = 2) {
  size <- rs_comm_remote_size(comm)
  if (is.null(size)) raise("argument", "`comm` is not an intercommunicator")
  size
}

mpi.comm.test.inter <- function(comm = 2) as.integer(!is.null(rs_comm_remote_size(comm)))

mpi.comm.c2f <- function(comm = 1) rs_comm_c2f(comm)

mpi.comm.dup <- function(comm, newcomm) rs_comm_dup(comm, newcomm)

mpi.comm.free <- function(comm = 1) free_comm(comm, disconnects = FALSE)

mpi.comm.disconnect <- function(comm = 1) free_comm(comm, disconnects = TRUE)

free_comm <- function(comm, disconnects) {
  rs_comm_free(comm, disconnects)
  set_pool(comm, NULL)
  if (holds_adopted(comm)) state$adopted_comm <- NULL
  1L
}

mpi.comm.get.parent <- function(comm = 2) {
  rs_comm_get_parent(comm)
  if (!rs_comm_is_null(parent_comm)) rs_comm_move(parent_comm, comm)
  1L
}

mpi.intercomm.merge <- function(intercomm = 2, high = 0, comm = 1) {
  rs_intercomm_merge(intercomm, high, comm)
  if (holds_adopted(intercomm)) state$adopted_comm <- comm
  1L
}

# Every communicator returns its errors from the start, so only the slot is checked.
mpi.comm.set.errhandler <- function(comm = 1) {
  rs_comm_rank(comm)
  1L
}

mpi.comm.maxsize <- function() rs_table_sizes()[1L]

mpi.status.maxsize <- function() rs_table_sizes()[2L]

mpi.request.maxsize <- function() rs_table_sizes()[3L]

mpi.realloc.comm <- function(newmaxsize) grow_table(1L, newmaxsize)

mpi.realloc.status <- function(newmaxsize) grow_table(2L, newmaxsize)

mpi.realloc.request <- function(newmaxsize) grow_table(3L, newmaxsize)

grow_table <- function(table, size) invisible(if (rs_grow_table(table, size)) 1L)
