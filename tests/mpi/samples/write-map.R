# Wrote map-1. Run it in an empty folder: rmpirun -n 3 write-map.R

library(Rmpi.rs)
source(file.path(Sys.getenv("RMPI_ROOT"), "tests", "mpi", "samples", "values.R"))
compiler::enableJIT(0)
mpi.start.workers()

# Two runs, so that the folder has two logs.
for (failing in list(c(left_for_later, "large"), left_for_later)) {
  flags <- paste0("fail-", failing)
  file.create(flags)
  sample_map("map-1")
  unlink(flags)
}
mpi.close.Rslaves()
mpi.quit()
