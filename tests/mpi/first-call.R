# Even a job's first call, which makes a communicator, obeys the time limit and tells the others.
#| launch: driver

test("a late rank hears that the first mpi.comm.dup was given up, and a barrier cures that", {
  path <- script({
    library(Rmpi.rs)
    report <- function(e) message("rank ", mpi.comm.rank(0), " ", class(e)[1])
    if (mpi.comm.rank(0) == 0) options(mpi.timeout = 0.2) else mpi.recv(0L, 1, 0, 0, comm = 0)
    tryCatch(mpi.comm.dup(0, 1), error = report)
    options(mpi.timeout = NULL)
    if (mpi.comm.rank(0) == 0) mpi.send(0L, 1, 1, 0, comm = 0)
    mpi.barrier(0)
    mpi.comm.dup(0, 1)
    message("sum ", mpi.allreduce(1))
  })
  job <- run_command(rmpirun(), c("--spmd", "-n", "2", path))
  for (line in c("rank 0 mpi_timeout_error", "rank 1 mpi_comm_error", "sum 2")) {
    expect_job_succeeds(job, line)
  }
})
