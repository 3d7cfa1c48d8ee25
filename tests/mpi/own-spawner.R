# A package may start workers itself, on slots of its own choice, after asking about empty ones.
#| launch: driver

# A test double of such a package, as doMPI is. Its workers loop on plain messages.
worker <- script({
  library(Rmpi.rs)
  mpi.comm.get.parent(1004)
  mpi.intercomm.merge(1004, 1, 1003)
  mpi.comm.set.errhandler(1003)
  mpi.comm.disconnect(1004)
  while (!is.null(task <- mpi.recv.Robj(0, 10, 1003))) {
    mpi.send.Robj(task * mpi.comm.rank(1003), 0, 11, 1003)
  }
  mpi.comm.disconnect(1003)
  mpi.quit()
})

master <- script({
  library(Rmpi.rs)
  stopifnot(identical(mpi.comm.size(3), 0), identical(mpi.comm.rank(3), NA_integer_))
  mpi.comm.spawn(file.path(R.home("bin"), "Rscript"), .(worker), 2, intercomm = 1002)
  mpi.intercomm.merge(1002, 0, 3)
  mpi.comm.set.errhandler(3)
  mpi.comm.disconnect(1002)
  for (rank in 1:2) mpi.send.Robj(10, rank, 10, 3)
  cat("answers", vapply(1:2, mpi.recv.Robj, 0, 11, 3), "\n")
  for (rank in 1:2) mpi.send.Robj(NULL, rank, 10, 3)
  mpi.comm.disconnect(3)

  mpi.spawn.Rslaves(nslaves = 1, intercomm = 3000, comm = 100000, quiet = TRUE)
  cat("pool", unlist(mpi.applyLB(1:2, `-`, comm = 100000)), "\n")
  mpi.close.Rslaves(comm = 100000)
  mpi.quit()
})

test("its workers answer and end, and a pool then opens on a slot past the table's end", {
  expect_job_succeeds(run_master(master, workers = 2), "answers 10 20.*pool -1 -2")
})
