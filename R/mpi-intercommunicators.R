# Intercommunicators, which join a process to those that it spawned.

#' @rdname mpi.comm.spawn
#' @export
mpi.comm.get.parent <- function(comm = 2) {
  .Call(wrap__rs_comm_get_parent, comm)
  if (!rs_comm_is_null(parent_comm)) rs_comm_move(parent_comm, comm)
  1L
}

#' @rdname mpi.comm.spawn
#' @export
mpi.intercomm.merge <- function(intercomm = 2, high = 0, comm = 1) {
  .Call(wrap__rs_intercomm_merge, intercomm, high, comm)
  hooks$after_merge(intercomm, comm)
  1L
}

#' @rdname mpi.comm.spawn
#' @export
mpi.comm.remote.size <- function(comm = 2) {
  size <- rs_comm_remote_size(comm)
  if (is.null(size)) raise("argument", "`comm` is not an intercommunicator")
  size
}

#' @rdname mpi.comm.spawn
#' @export
mpi.comm.test.inter <- function(comm = 2) as.integer(!is.null(rs_comm_remote_size(comm)))
