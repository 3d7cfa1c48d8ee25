# In an every-rank script, a collective that one rank gives up is never mixed with a later one.
#| launch: ranks 3

me <- mpi.comm.rank()
mpi.allreduce(1)

# Every other rank goes on only once `early` has given `call` up.
give_up_on <- function(early, call) {
  if (me != early) return(mpi.recv(0L, 1, early, 0))
  before <- options(mpi.timeout = 0.1)
  on.exit(options(before))
  expect_error(call(), "one or more of ranks", "mpi_timeout_error")
  for (rank in setdiff(0:2, me)) mpi.send(0L, 1, rank, 0)
}

test("a barrier is resumed by the next, and meanwhile goes on by itself", {
  for (early in 0:2) {
    give_up_on(early, mpi.barrier)
    expect_identical(mpi.barrier(), 1L)
    give_up_on(early, mpi.barrier)
    if (me != early) mpi.barrier()
    expect_identical(mpi.bcast(me + 0L, 1, (early + 1) %% 3), (early + 1L) %% 3L)
    if (me == early) mpi.barrier()
  }
})

test("after any other, that communicator refuses to mix two calls, and the others work", {
  calls <- list(
    function() mpi.allreduce(1, comm = 4), function() mpi.allreduce(double(5000), comm = 4),
    function() mpi.allgather(me, 1, integer(3), 4), function() mpi.scan(1, comm = 4),
    function() mpi.comm.dup(4, 5)
  )
  for (call in calls) {
    mpi.comm.dup(1, 4)
    mpi.allreduce(1, comm = 4)
    give_up_on(1, call)
    if (me == 1) expect_error(call(), "out of step", "mpi_comm_error")
    expect_identical(mpi.allreduce(10), 30)
  }
})

test("ranks that make different calls all fail, and stay in step", {
  for (odd in 0:2) {
    expect_error(if (me == odd) mpi.scan(1) else mpi.allreduce(1), "different collective")
    counts <- if (me == odd) c(2, 1, 1) else c(1, 1, 2)
    expect_error(mpi.allgatherv(double(counts[me + 1]), 2, double(4), counts), "counts differ")
    expect_identical(mpi.allreduce(1), 3)
  }
})

test("NA and NaN give every rank the same bits", {
  total <- mpi.allreduce(c(NA, NaN, 1)[c(me, me + 1, me + 2) %% 3 + 1])
  copies <- mpi.allgather.Robj(list(writeBin(total, raw())))
  expect_identical(unique(copies), copies[1])
})
