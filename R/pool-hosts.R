# Where the workers run.

#' @rdname mpi.hostinfo
#' @export
slave.hostinfo <- function(comm = 1, short = TRUE) {
  check_flag(short)
  rs_comm_rank(comm)
  size <- mpi.comm.size(comm)
  if (size == 1L) return(mpi.hostinfo(comm))
  hosts <- mpi.remote.exec(Rmpi.rs::mpi.get.processor.name, short = short, comm = comm)
  hosts[vapply(hosts, is_failure, NA)] <- "nothing, since it has died"
  hosts <- c(mpi.get.processor.name(short), unlist(hosts))
  names <- c("master", paste0("slave", seq_len(size - 1L)))
  cat(host_line(names, seq_len(size) - 1L, comm, size, hosts), sep = "")
  invisible()
}
