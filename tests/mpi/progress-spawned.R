# As progress.R, for a spawned worker, which Intel MPI reaches through the network on any host.
#| launch: workers 1
#| mpi: intel
#| env: I_MPI_SHM_SPIN_RATIO=100000

test("the worker starts, and answers after the master has begun to nap", {
  options(mpi.timeout = 30)
  late_root <- function(x) {
    Sys.sleep(0.05)
    sqrt(x)
  }
  expect_identical(mpi.map(list(4, rep(9, 1e5)), late_root), list(2, rep(3, 1e5)))
})
