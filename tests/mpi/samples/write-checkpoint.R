# Wrote checkpoint-1. Run it in an empty folder:
# rmpirun -n 2 --spmd --checkpoint-dir checkpoint-1 write-checkpoint.R

library(Rmpi.rs)
source(file.path(Sys.getenv("RMPI_ROOT"), "tests", "mpi", "samples", "values.R"))
compiler::enableJIT(0)

mpi.checkpoint.load()
rank <- mpi.resilient.rank()
set.seed(100 + rank)
mpi.checkpoint("first")
mpi.checkpoint("second", local = rank)
runif(3)
mpi.checkpoint(
  lapply(makers, function(make) make()),
  local = list(rank = rank, closures = makers$closures())
)
