# What a pool's collective or map leaves behind when it is cut short never reaches a later call.
#| launch: workers 5
#| mpi: openmpi4 mpich5

expect_in_step <- function() {
  suppressWarnings(mpi.bcast.cmd(total <- mpi.allreduce(10)))
  expect_identical(mpi.allreduce(10), 60)
  expect_identical(unname(unlist(suppressWarnings(mpi.remote.exec(total)))), rep(60, 5))
}

test("one worker stays out of a reduction", {
  mpi.bcast.cmd(if (mpi.comm.rank() != 5) mpi.allreduce(1))
  expect_error(mpi.allreduce(1), "idle worker", "mpi_worker_error")
  expect_in_step()
})

test("one worker fails before a small or a large reduction", {
  for (count in c(1, 5000)) {
    reduce <- function(n) mpi.allreduce(if (mpi.comm.rank() == 3) stop("broken") else 1:n, 1)
    mpi.bcast.Robj2slave(reduce)
    mpi.bcast.cmd(reduce, count)
    expect_error(reduce(count), "rank 3.*broken", "mpi_worker_error")
    expect_in_step()
  }
})

test("the master skips a reduction that the workers have entered", {
  mpi.bcast.cmd(mpi.allreduce(100))
  suppressWarnings(mpi.remote.exec(1))
  for (round in 1:2) expect_in_step()
})

test("a worker skips a reduction among the workers, or gives it up and tries again", {
  sums <- function(x) {
    unname(unlist(suppressWarnings(mpi.remote.exec(function(x) mpi.allreduce(x, comm = 0), x))))
  }
  mpi.remote.exec(mpi.barrier(0))
  mpi.bcast.cmd(if (mpi.comm.rank() != 2) mpi.allreduce(100, comm = 0))
  suppressWarnings(mpi.remote.exec(1))
  expect_identical(sums(1), rep(5, 5))
  mpi.remote.exec(if (mpi.comm.rank() == 2) {
    options(mpi.timeout = 0.1)
    try(mpi.allreduce(100, comm = 0), silent = TRUE)
    options(mpi.timeout = NULL)
  })
  expect_identical(sums(2), rep(10, 5))
})

test("a handler that calls the workers ends the map with an error, and not with a wait", {
  call_workers <- function(condition) {
    mpi.remote.exec(1)
    invokeRestart("muffleMessage")
  }
  expect_error(
    withCallingHandlers(mpi.map(1:20, message), message = call_workers),
    "another call to the workers", "mpi_worker_error"
  )
  last <- withCallingHandlers(mpi.map(1, message), message = call_workers)
  expect_identical(last, list(NULL))
  expect_identical(mpi.map(1:20, sqrt), lapply(1:20, sqrt))
})
