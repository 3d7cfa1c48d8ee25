# The same as disagreements.R, between a master and its workers.
#| launch: workers 1 3 6
#| quick: 1 openmpi4=3
for (file in c("each-collective.R", "disagreement.R")) {
  mpi.bcast.cmd(source, fixture(file))
  source(fixture(file))
}

complaints <- NULL
expect_no_complaints <- function(own) {
  force(own)
  expect_identical(unlist(c(own, mpi.remote.exec(complaints, simplify = FALSE))), NULL)
}

test("each trial in a command of its own", {
  for (seed in seeds[seeds %% 2 == 0]) {
    mpi.bcast.cmd(function(seed) complaints <<- try_disagreement(seed), seed)
    expect_no_complaints(try_disagreement(seed))
  }
})

test("all trials in one command", {
  mpi.bcast.cmd(complaints <- lapply(seeds[seeds %% 2 == 1], try_disagreement))
  expect_no_complaints(lapply(seeds[seeds %% 2 == 1], try_disagreement))
})

test("workers that do not catch the error", {
  for (lengths in list(c(0, 5000), c(5000, 1), c(1, 2))) {
    suppressWarnings(mpi.bcast.cmd(function(n) mpi.reduce(rep(1, n)), lengths[2]))
    expect_error(mpi.reduce(double(lengths[1])), paste(lengths[1], "on rank 0, but", lengths[2]))
    suppressWarnings(mpi.bcast.cmd(mpi.reduce(1)))
    expect_identical(mpi.reduce(1), size + 0)
  }
})

test("calls pair in their order, also across commands and after a failure", {
  for (round in 1:2) {
    suppressWarnings(mpi.bcast.cmd(first <- mpi.bcast.Robj()))
    mpi.bcast.cmd(second <- c(first, mpi.bcast.Robj(), mpi.allreduce(1)))
    for (value in c(10, 20)) mpi.bcast.Robj(value)
    expect_identical(mpi.allreduce(1), size + 0)
    for (value in 1:2) mpi.bcast.cmd(function(value) mpi.gather.Robj(value * sum(second)), value)
    from_each <- c(0, rep(30 + size, size - 1))
    for (value in 1:2) expect_identical(mpi.gather.Robj(0), value * from_each)
    mpi.remote.exec(stop("unrelated"))
  }
})
