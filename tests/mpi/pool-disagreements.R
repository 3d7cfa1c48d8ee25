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

test("a master that lags, after an unrelated failure, still pairs each call with its own", {
  mpi.remote.exec(stop("unrelated"))
  for (value in 1:2) {
    mpi.bcast.cmd(function(value) mpi.gather.Robj(c(Sys.sleep(0.2 * (me == 1)), value)), value)
  }
  mpi.bcast.cmd(mpi.allreduce(1))
  for (value in 1:2) expect_identical(mpi.gather.Robj(value), rep(value, size))
  expect_identical(mpi.allreduce(1), size + 0)
})

test("a slip of the master's, in a call that the workers never make, costs nothing", {
  expect_error(mpi.bcast.Robj(no_such_thing), "not found", "error")
  mpi.bcast.cmd(got <- mpi.bcast.Robj())
  mpi.bcast.Robj(7)
  expect_identical(unname(unlist(mpi.remote.exec(got))), rep(7, size - 1))
  terms <- terms_of("iallreduce", 3)
  expect_true(inherits(outcome_of(terms, no_such_thing), "error"))
  mpi.bcast.cmd(outcome_of, terms)
  expect_true(is_right(outcome_of(terms), terms))
})

test("after a slip, a broadcast that goes before its command ends in an error, not a wait", {
  expect_error(mpi.bcast.Robj(no_such_thing), "not found", "error")
  mpi.bcast.Robj(7)
  for (answer in mpi.remote.exec(mpi.bcast.Robj())) expect_match(answer, "no_such_thing")
  mpi.bcast.cmd(mpi.allreduce(1))
  expect_identical(mpi.allreduce(1), size + 0)
})
