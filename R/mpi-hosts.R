# Who runs where.

host_line <- function(name, rank, comm, size, host) {
  form <- "%s (rank %d, comm %d) of size %d is running on: %s\n"
  sprintf(form, format(name), rank, comm, size, host)
}

mpi.hostinfo <- function(comm = 1) {
  rank <- mpi.comm.rank(comm)
  cat(host_line("process", rank, comm, mpi.comm.size(comm), mpi.get.processor.name()))
  invisible()
}

slave.hostinfo <- function(comm = 1, short = TRUE) {
  check_flag(short)
  mpi.comm.rank(comm)
  size <- mpi.comm.size(comm)
  if (size == 1L) return(mpi.hostinfo(comm))
  hosts <- mpi.remote.exec(Rmpi.rs::mpi.get.processor.name, short = short, comm = comm)
  hosts[vapply(hosts, is_failure, NA)] <- "nothing, since it has died"
  hosts <- c(mpi.get.processor.name(short), unlist(hosts))
  names <- c("master", paste0("slave", seq_len(size - 1L)))
  cat(host_line(names, seq_len(size) - 1L, comm, size, hosts), sep = "")
  invisible()
}

lamhosts <- function() {
  raise("library", "this needs LAM/MPI, which is gone; slave.hostinfo() lists the workers' hosts")
}

# For each rank, the lowest rank on its host.
first_on_host <- function(comm) {
  hosts <- unlist(rs_allgather_objects(rs_processor_name(), comm))
  match(hosts, hosts) - 1L
}
