# Ranks that disagree about a collective get an error with both values, and can go on.
#| launch: ranks 2 3 4 7
#| quick: 2 openmpi4=4 openmpi5=3
source(fixture("each-collective.R"))
source(fixture("disagreement.R"))

test("one rank differs in one term", {
  for (seed in seeds) expect_identical(try_disagreement(seed), NULL)
})

test("grids of different shapes", {
  expect_error(
    mpi.cart.create(1, size, periods = me == 1), "element 2 is 0 on rank \\d, but 1|is 1 on rank 1"
  )
})

test("ranks that all only send are told later, since none had to wait", {
  told <- capture.output(type = "message", {
    expect_identical(mpi.bcast(me, 1, rank = me), me)
    for (round in 1:2) mpi.allgather.Robj(mpi.allreduce(1))
  })
  expect_match(told[1], "earlier call of mpi.bcast..: the root differs")
})

test("a rank that waits for one which is busy with other messages is answered", {
  mpi.barrier()
  if (me == size - 1) {
    expect_error(mpi.scatter.Robj(root = 0), "mpi.gather.Robj.. on rank \\d, but mpi.scatter.Robj")
    mpi.send(1, 2, 0, 0)
  } else {
    try(mpi.gather.Robj(1, root = 1), silent = TRUE)
    if (me == 0) mpi.recv(0, 2, size - 1, 0)
  }
  expect_identical(mpi.allreduce(1), size + 0)
})
