# A wait on a process that is known to have ended is an error, on any communicator that holds it.
#| launch: driver

# Each wait takes a moment to be sure, so the MPIs share them out.
waits <- list(
  quote(mpi.recv(1, 2, peer, 0, comm)),
  quote(mpi.probe(mpi.any.source(), 0, comm)),
  quote(mpi.send(double(1e6), 2, peer, 0, comm)),
  quote({
    mpi.irecv(double(1), 2, peer, 0, comm, request = 0)
    mpi.wait(0)
  }),
  quote(mpi.recv.Robj(mpi.any.source(), mpi.any.tag(), comm))
)
turn <- match(Sys.getenv("RMPI_TEST_MPI"), all_mpis()$name)
wait_in_turn <- function(shift) waits[[(turn + shift) %% length(waits) + 1]]

prelude <- quote({
  library(Rmpi.rs)
  options(mpi.timeout = 40)
  expect_ended <- function(wait, peer, comm) {
    error <- tryCatch(eval(wait), mpi_worker_error = conditionMessage)
    stopifnot(grepl(paste("rank", peer, "has (ended|finished).*would never end"), error))
  }
})

test("children with which there was never a collective, spawned or adopted", {
  child <- script({
    library(Rmpi.rs)
    mpi.comm.get.parent(2)
    mpi.intercomm.merge(2, 1, 1)
    mpi.send.Robj("last words", 0, 7, 1)
    mpi.quit()
  })
  expect_job_succeeds(pattern = "all refused", run_master(workers = 1, timeout = 100, script({
    .(prelude)
    mpi.comm.spawn(.(rscript()), .(child), 1, intercomm = 3)
    mpi.intercomm.merge(3, 0, 4)
    expect_ended(quote(.(wait_in_turn(0))), 0, 3)
    stopifnot(identical(mpi.recv.Robj(1, 7, 4), "last words"))
    expect_ended(quote(.(wait_in_turn(1))), 1, 4)
    cat(paste("all", "refused\n"))
  })))
})

if (this_mpi()$name %in% c("openmpi5", "mpich5")) {
  test("a spawned process that waits for its sibling", {
    child <- script({
      .(prelude)
      mpi.comm.get.parent(2)
      if (mpi.comm.rank(0) == 1) mpi.quit()
      expect_ended(quote(.(wait_in_turn(3))), 1, 0)
      mpi.send(1, 2, 0, 0, 2)
      mpi.quit()
    })
    expect_job_succeeds(run_script(timeout = 100, script({
      .(prelude)
      mpi.comm.spawn(.(rscript()), .(child), 2)
      stopifnot(mpi.recv(0, 2, mpi.any.source(), 0, 2) == 1)
    })))
  })
}

test("what one communicator knows holds on the others, and a living peer keeps a wait open", {
  expect_job_succeeds(pattern = "all refused", run_script(ranks = 3, timeout = 100, script({
    .(prelude)
    rank <- mpi.comm.rank(0)
    mpi.comm.split(0, if (rank != 1) 0, -rank, 3)
    mpi.comm.dup(0, 4)
    mpi.bcast.Robj(1, comm = 0)
    if (rank == 1) {
      mpi.recv(1, 2, 0, 1, 4)
      Sys.sleep(1)
      mpi.send(1, 2, 0, 1, 4)
    }
    if (rank > 0) mpi.quit()
    expect_ended(quote(.(wait_in_turn(2))), 0, 3)
    mpi.irecv(double(1), 2, 0, 1, 3, request = 0)
    mpi.irecv(double(1), 2, 1, 1, 4, request = 1)
    mpi.send(1, 2, 1, 1, 4)
    stopifnot(mpi.waitany(2) == 1)
    mpi.irecv(double(1), 2, 1, 1, 4, request = 1)
    expect_ended(quote(mpi.waitany(2)), 0, 3)
    cat(paste("all", "refused\n"))
  })))
})
