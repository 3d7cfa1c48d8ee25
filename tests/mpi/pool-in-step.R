# Collectives among many workers pass through other workers, and maps call R in their middle.
#| launch: workers 5
#| mpi: openmpi4 mpich5

expect_in_step <- function() {
  suppressWarnings(mpi.bcast.cmd(total <- mpi.allreduce(10)))
  expect_identical(mpi.allreduce(10), 60)
  expect_identical(unname(unlist(suppressWarnings(mpi.remote.exec(total)))), rep(60, 5))
}

test("a worker that the master does not hear from directly stays out of a reduction", {
  mpi.bcast.cmd(if (mpi.comm.rank() != 5) mpi.allreduce(1))
  expect_error(mpi.allreduce(1), "idle worker", "mpi_worker_error")
  expect_in_step()
})

test("such a worker fails before a small or a large reduction", {
  for (count in c(1, 5000)) {
    reduce <- function(count) mpi.allreduce(if (mpi.comm.rank() == 3) stop("broken") else 1:count, 1)
    mpi.bcast.Robj2slave(reduce)
    mpi.bcast.cmd(reduce, count)
    expect_error(reduce(count), "rank 3.*broken", "mpi_worker_error")
    expect_in_step()
  }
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
  expect_identical(mpi.map(1:20, sqrt), lapply(1:20, sqrt))
})
