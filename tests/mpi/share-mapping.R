# mpi.share() keeps to the rule of macOS: an object of shm_open cannot be mapped privately.
#| launch: driver
#| mpi: openmpi4

source(fixture("modules.R"), local = TRUE)

test("a change is private under a test double of that rule", {
  double <- shared_object("libshm-double.so", fixture("shm-double.c"))
  expect_job_succeeds(run_script(ranks = 2, env = c(LD_PRELOAD = double), script({
    library(Rmpi.rs)
    x <- mpi.share(c(1, 2), comm = 0)
    if (mpi.comm.rank(0) == 1) x[1] <- 5
    stopifnot(identical(mpi.allgather.Robj(x[1], comm = 0), c(1, 5)))
  })))
})
