# A script under the wrong launch is told which one it needs, and a correct one is left in peace.
#| launch: driver
#| mpi: any
#| needs: spawn

without_spmd <- function(path, ...) run_command(rmpirun(), c("-n", 2, path, ...))
times <- function(result, pattern) sum(grepl(pattern, result$output))

test("every kind of collective on a copy of the world in comm 1 is an error", {
  calls <- alist(
    mpi.barrier(), mpi.bcast(1, 2), mpi.allreduce(1), mpi.scan(1), mpi.gather(1, 2, 0),
    mpi.alltoall(1, 2, 0), mpi.ibarrier(), mpi.bcast.Robj(1), mpi.scatter.Robj(list(1)),
    mpi.allgather.Robj(1), mpi.allreduce.Robj(1, c), mpi.cat(1), mpi.share(1:3),
    mpi.crossprod(diag(2)), mpi.cart.create(1, 2, FALSE), mpi.send(1, 2, 1, 0)
  )
  result <- without_spmd(script({
    mpi.comm.dup(0, 1)
    stopifnot(mpi.comm.rank() == 0, mpi.comm.size() == 1)
    for (call in .(as.expression(calls))) {
      tryCatch(eval(call), mpi_comm_error = function(e) message(conditionMessage(e)))
    }
    mpi.allreduce(1)
  }))
  expect_job_fails(result, "Error: mpi.allreduce.*rmpirun --spmd -n 2")
  expect_identical(times(result, "--spmd"), length(calls) + 1L)
})

test("collectives on comm 0, and resilient ones, give one warning however the script ends", {
  example <- system.file("examples", "least-squares.R", package = "Rmpi.rs")
  results <- list(
    without_spmd(example, 50),
    without_spmd(script({
      mpi.checkpoint.load()
      for (i in 1:3) mpi.resilient.allreduce(1)
      mpi.quit()
    })),
    without_spmd(script({
      mpi.checkpoint.load()
      mpi.resilient.bcast(1)
      .Last <- function() if (mpi.comm.size(1) > 0) mpi.close.Rslaves()
    }))
  )
  for (result in results) {
    expect_job_succeeds(result, "warning: .*rmpirun --spmd -n 2")
    expect_identical(times(result, "--spmd"), 1L)
  }
})

test("a script that fails for want of other ranks is told too", {
  expect_job_fails(without_spmd(script(mpi.send(1, 2, 1, 0, comm = 0))), "`dest` is 1.*--spmd")
})

test("no alarm for a master that also works alone, or that has no work to give", {
  masters <- list(
    script({
      mpi.crossprod(diag(2), comm = 0)
      mpi.applyLB(1:2, sqrt)
      mpi.barrier(0)
    }),
    script({
      mpi.barrier(0)
      mpi.spawn.Rslaves(nslaves = 1, needlog = FALSE)
      mpi.close.Rslaves()
    }),
    script({
      mpi.checkpoint.load()
      mpi.checkpoint(c(mpi.comm.rank(0), mpi.comm.size(0)))
      mpi.hostinfo(0)
    })
  )
  for (path in masters) expect_no_match(expect_job_succeeds(without_spmd(path))$output, "spmd")
})

spawner <- script({
  library(Rmpi.rs)
  if (mpi.comm.rank(0) %in% commandArgs(TRUE)) {
    for (comm in c(1, 3)) mpi.spawn.Rslaves(nslaves = 1, comm = comm, needlog = FALSE, quiet = TRUE)
  }
  mpi.barrier(0)
  mpi.quit()
})

test("a script that spawns on every rank of mpiexec is warned once", {
  result <- expect_job_succeeds(run_script(spawner, ranks = 3, args = 0:2), "`rmpirun -n 3`")
  expect_identical(times(result, "rmpirun"), 1L)
})

test("no alarm where only rank 0 spawns, or under --spmd", {
  for (result in list(
    run_script(spawner, ranks = 2, args = 0),
    run_command(rmpirun(), c("--spmd", "-n", 2, spawner, 1))
  )) {
    expect_no_match(expect_job_succeeds(result)$output, "rmpirun")
  }
})
