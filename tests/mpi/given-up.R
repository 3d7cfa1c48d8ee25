# In an every-rank script, a collective that one rank gives up leaves the ranks in step.
#| launch: ranks 3

me <- mpi.comm.rank()
mpi.barrier()

# Every other rank makes `call` only once `early` has given it up.
give_up_on <- function(early, call) {
  if (me != early) return(mpi.recv(0L, 1, early, 0))
  before <- options(mpi.timeout = 0.1)
  on.exit(options(before))
  expect_error(call(), "one or more of ranks", "mpi_timeout_error")
  for (rank in setdiff(0:2, me)) mpi.send(0L, 1, rank, 0)
}

test("the same call resumes it", {
  cases <- list(
    list(mpi.barrier, 1L),
    list(function() mpi.allreduce(me + 1), 6),
    list(function() mpi.allreduce(rep(me + 1, 5000)), rep(6, 5000)),
    list(function() mpi.allgather(me, 1, integer(3)), 0:2),
    list(function() mpi.scan(1L, 1), me + 1L),
    list(function() mpi.comm.dup(1, 4), 1L)
  )
  for (case in cases) {
    for (early in 0:2) {
      give_up_on(early, case[[1]])
      expect_identical(case[[1]](), case[[2]])
    }
  }
})

test("another call finishes a small one, whose values the others get", {
  for (early in 0:2) {
    give_up_on(early, function() mpi.allreduce(me + 1))
    if (me != early) expect_identical(mpi.allreduce(me + 1), 6)
    expect_identical(mpi.allreduce(10), 30)
  }
})

test("another call makes a large one fail on the others", {
  large <- function() mpi.allreduce(double(5000))
  for (early in 0:2) {
    give_up_on(early, large)
    if (me != early) expect_error(large(), "gave up this call", "mpi_comm_error")
    expect_identical(mpi.allreduce(rep(10, 5000)), rep(30, 5000))
  }
})

test("ranks that make different calls all fail, and stay in step", {
  for (odd in 0:2) {
    expect_error(if (me == odd) mpi.barrier() else mpi.allreduce(1), "different collective")
    counts <- if (me == odd) c(2, 1, 1) else c(1, 1, 2)
    expect_error(mpi.allgatherv(double(counts[me + 1]), 2, double(4), counts), "counts, differ")
    expect_identical(mpi.allreduce(1), 3)
  }
})

test("NA and NaN give every rank the same bits", {
  total <- mpi.allreduce(c(NA, NaN, 1)[c(me, me + 1, me + 2) %% 3 + 1])
  copies <- mpi.allgather.Robj(list(writeBin(total, raw())))
  expect_identical(unique(copies), copies[1])
})
