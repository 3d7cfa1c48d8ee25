# The trials of mpi.doctor(). Each prints its last line only if MPI has really done its part.
library(Rmpi.rs)
trial <- commandArgs(TRUE)
if (trial == "start") {
  cat("The trial has begun.\n")
  has_worked <- mpi.comm.size(0) == 1
} else if (trial == "exchange") {
  ranks <- mpi.allgather.Robj(mpi.comm.rank(0), comm = 0)
  hosts <- unique(mpi.allgather.Robj(mpi.get.processor.name(), comm = 0))
  has_worked <- length(ranks) > 1 && identical(ranks, seq_len(mpi.comm.size(0)) - 1L)
  nodes <- paste(length(hosts), if (length(hosts) == 1) "node" else "nodes")
  if (mpi.is.master()) cat("The trial has ", length(ranks), " ranks on ", nodes, "\n", sep = "")
} else {
  options(mpi.start.timeout = as.numeric(Sys.getenv("RMPI_TRIAL_SECONDS")))
  mpi.spawn.Rslaves(nslaves = 1, needlog = FALSE, quiet = TRUE)
  has_worked <- identical(mpi.applyLB(list(20), function(x) x + 1), list(21))
}
if (has_worked && mpi.is.master()) cat("The trial has worked.\n")
mpi.quit()
