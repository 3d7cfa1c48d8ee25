# Communicators.

# Slots that no number reaches.
home_comm <- as.raw(0L)
spare_comm <- as.raw(1L)
group_comm <- as.raw(2L)
parent_comm <- as.raw(3L)

mpi.comm.size <- function(comm = 1) {
  size <- .Call(wrap__rs_comm_size, comm)
  if (is.null(size)) 0 else size
}

mpi.comm.rank <- function(comm = 1) .Call(wrap__rs_comm_rank, comm)

mpi.comm.is.null <- function(comm) rs_comm_is_null(comm)

mpi.comm.c2f <- function(comm = 1) rs_comm_c2f(comm)

mpi.comm.dup <- function(comm, newcomm) rs_comm_dup(comm, newcomm)

mpi.comm.free <- function(comm = 1) free_comm(comm, disconnects = FALSE)

mpi.comm.disconnect <- function(comm = 1) free_comm(comm, disconnects = TRUE)

free_comm <- function(comm, disconnects) {
  rs_comm_free(comm, disconnects)
  hooks$after_free(comm)
  1L
}

# Every communicator returns its errors from the start, so only the slot is checked.
mpi.comm.set.errhandler <- function(comm = 1) {
  rs_comm_rank(comm)
  1L
}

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
