# A worker's loop that never looks for the stop word, and hides every error, ends with its pool.
#| launch: driver

test("the loop is left, wherever it stands, and the script goes on after it", {
  result <- run_script(ranks = 2, script({
    library(Rmpi.rs)
    in_a_function <- compiler::cmpfun(function() {
      repeat try(eval(mpi.bcast.cmd(rank = 0, comm = 1), envir = .GlobalEnv), TRUE)
    })
    use <- function(ending) {
      stopifnot(mpi.remote.exec(mpi.comm.rank()) == 1)
      ending
    }
    is_master <- mpi.comm.rank(0) == 0
    mpi.comm.dup(0, 1)
    if (is_master) use(mpi.close.Rslaves())
    if (!is_master) repeat try(eval(mpi.bcast.cmd(rank = 0, comm = 1)))
    mpi.comm.dup(0, 1)
    if (is_master) use(mpi.close.Rslaves()) else in_a_function()
    mpi.comm.dup(0, 1)
    if (is_master) use(mpi.bcast.cmd(mpi.comm.free(1))) else in_a_function()
    if (!is_master) cat(paste("left", "three loops\n"))

    # Here no loop can be left, and the master does not close.
    mpi.comm.dup(0, 1)
    take <- function() mpi.bcast.cmd(rank = 0, comm = 1)
    if (is_master) use(NULL) else repeat try(eval(take()))
  }))
  expect_job_succeeds(result, "left three loops")
  expect_no_match(result$output, "Error")
})

test("the master ends without ever giving a command", {
  expect_job_succeeds(pattern = "rank 0 has finished.*went on", run_script(ranks = 2, script({
    library(Rmpi.rs)
    mpi.comm.dup(0, 1)
    mpi.bcast.Robj(1, comm = 0)
    if (mpi.comm.rank(0) == 0) mpi.quit()
    repeat try(eval(mpi.bcast.cmd(rank = 0, comm = 1)))
    message("went ", "on")
  })))
})
