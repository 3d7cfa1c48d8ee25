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

mpi.get.processor.name <- function(short = TRUE) {
  check_flag(short)
  name <- rs_processor_name()
  if (short) short_host(name) else name
}

short_host <- function(name) sub("[.].*", "", name)

mpi.is.master <- function() {
  start_mpi()
  is.null(state$worker_rank) && !isTRUE(rs_launcher()$is_spawn) && rs_world_rank() == 0L
}

lamhosts <- function() {
  raise("library", "this needs LAM/MPI, which is gone; slave.hostinfo() lists the workers' hosts")
}

# For each rank, the lowest rank on its host.
first_on_host <- function(comm) {
  hosts <- unlist(rs_allgather_objects(rs_processor_name(), comm))
  match(hosts, hosts) - 1L
}
