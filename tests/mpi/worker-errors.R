# Errors on workers reach the master, and never leave it waiting.
#| launch: workers 2

inner <- function() stop("disk is ", "full")
outer <- function() inner()
mpi.bcast.Rfun2slave()
expect_pool_works <- function() {
  expect_identical(mpi.remote.exec(mpi.comm.rank()), data.frame(X1 = 1L, X2 = 2L))
}

test("a collective that the workers were never told to join is an error", {
  pattern <- "idle worker.*mpi.bcast.cmd"
  expect_error(mpi.allgather.Robj(1), pattern, "mpi_worker_error")
  expect_pool_works()
  expect_error(mpi.allreduce(1), pattern, "mpi_worker_error")
  # A broadcast waits only if it is too large for MPI to hold until it is received.
  if (mpi_can("buffers-large-messages")) {
    mpi.bcast.Robj(double(1e6))
  } else {
    expect_error(mpi.bcast.Robj(double(1e6)), pattern, "mpi_worker_error")
  }
  expect_pool_works()
  mpi.bcast.cmd({
    Sys.sleep(if (mpi.comm.rank() == 2) 2 else 0)
    mpi.gather.Robj("late")
  })
  expect_identical(mpi.gather.Robj("late"), rep("late", 3))
  mpi.bcast.cmd(got <- mpi.bcast.Robj())
  mpi.bcast.Robj("fresh")
  expect_identical(mpi.remote.exec(got), list(slave1 = "fresh", slave2 = "fresh"))
})

test("a failed command is a warning at the next call, which succeeds", {
  mpi.bcast.cmd(if (mpi.comm.rank() == 2) outer())
  pattern <- "rank 2:.*disk is full.*outer\\(\\).*inner\\(\\)"
  value <- expect_warning(mpi.remote.exec(7), pattern, "mpi_worker_warning")
  expect_identical(value, data.frame(X1 = 7, X2 = 7))
  mpi.bcast.cmd(log, "a")
  expect_identical(expect_warning(mpi.applyLB(1:2, identity), "rank 1, rank 2"), list(1L, 2L))
})

test("a broken pipe of the script's own is still an R error", {
  for (i in 1:2) {
    closed <- pipe("true", "w")
    expect_error(repeat writeLines(strrep("x", 1e5), closed), "SIGPIPE|writing", "error")
    try(close(closed), silent = TRUE)
    expect_pool_works()
  }
})

test("a try-error is as try() makes it, with the worker's calls", {
  for (failure in list(mpi.remote.exec(outer())[[2]], mpi.applyLB(1, function(i) outer())[[1]])) {
    expect_identical(c(failure), c(try(outer(), silent = TRUE)))
    expect_identical(conditionMessage(attr(failure, "condition")), "disk is full")
    expect_identical(tail(attr(failure, "traceback"), 3)[1:2], c("outer()", "inner()"))
  }
})

test("stop() of a condition that is no error fails the task, and not the worker", {
  strict <- function(x) tryCatch(as.integer(x), warning = function(w) stop(w))
  expect_match(mpi.applyLB("a", strict)[[1]], "NAs introduced")
  expect_match(mpi.remote.exec(stop(simpleCondition("plain")))[[1]], "plain")
  cluster <- mpi.makeCluster()
  expect_error(parallel::clusterCall(cluster, strict, "a"), "NAs introduced", "error")
  expect_pool_works()
})

test("a task's own try-error is a result, and its own names stay in the calls", {
  own <- function(x) try(stop("mine"), silent = TRUE)
  expect_identical(mpi.parApply(diag(2), 1, own), apply(diag(2), 1, own))
  mpi.bcast.cmd(evaluate_fit <- function() undefined)
  expect_identical(attr(mpi.remote.exec(evaluate_fit())[[1]], "traceback")[1], "evaluate_fit()")
})

test("a receive from a worker whose command failed is an error", {
  mpi.bcast.cmd(mpi.send.Robj(if (mpi.comm.rank() == 1) outer() else "fine", 0, 1))
  expect_error(mpi.recv.Robj(1, 1), "rank 1.*disk is full", "mpi_worker_error")
  expect_identical(mpi.recv.Robj(2, 1), "fine")
})

test("a receive from any worker first takes what the others send", {
  mpi.bcast.cmd({
    if (mpi.comm.rank() == 1) outer()
    Sys.sleep(2)
    mpi.send(5, 2, 0, 1)
  })
  expect_identical(mpi.recv(double(1), 2, mpi.any.source(), 1), 5)
  expect_error(mpi.recv(double(1), 2, mpi.any.source(), 1), "disk is full", "mpi_worker_error")
})

test("a failed gather leaves nothing for the next one", {
  mpi.bcast.cmd(mpi.gather.Robj(if (mpi.comm.rank() == 2) outer() else "stale"))
  expect_error(mpi.gather.Robj("stale"), "rank 2.*disk is full", "mpi_worker_error")
  mpi.bcast.cmd(mpi.gather.Robj("fresh"))
  expect_identical(mpi.gather.Robj("fresh"), rep("fresh", 3))
})

test("a worker that missed a broadcast does not take it for the next", {
  mpi.bcast.cmd({
    if (mpi.comm.rank() == 1) outer()
    mpi.bcast.Robj()
  })
  mpi.bcast.Robj("stale")
  suppressWarnings({
    mpi.bcast.cmd(got <- mpi.bcast.Robj())
    mpi.bcast.Robj("fresh")
    expect_identical(mpi.remote.exec(got), list(slave1 = "fresh", slave2 = "fresh"))
  })
})

test("workers that wait for a failed one are called back", {
  expect_error(class = "mpi_worker_error", pattern = "disk is full", mpi.remote.exec({
    if (mpi.comm.rank() == 1) outer()
    mpi.recv.Robj(1, 1)
  }))
  expect_pool_works()
})

test("a broadcast that goes before its command survives an earlier failure", {
  mpi.remote.exec(outer())
  mpi.bcast.Robj("early")
  expect_identical(mpi.remote.exec(mpi.bcast.Robj()), list(slave1 = "early", slave2 = "early"))
})

test("after a failure, the workers' own collectives stay in step", {
  mpi.remote.exec(mpi.barrier(0))
  for (failing in 1:2) {
    suppressWarnings({
      mpi.bcast.cmd(function(failing) {
        mpi.reduce(if (mpi.comm.rank() == failing) outer() else 10, comm = 0)
      }, failing)
      expect_identical(mpi.remote.exec(mpi.reduce(100, comm = 0)), data.frame(X1 = 200, X2 = 0))
    })
  }
})

test("a failed barrier or reduction leaves nothing for the next", {
  for (call in list(quote(mpi.barrier()), quote(mpi.reduce(1)))) {
    do.call(mpi.bcast.cmd, list(bquote(if (mpi.comm.rank() == 1) outer() else .(call))))
    expect_error(eval(call), "disk is full", "mpi_worker_error")
    suppressWarnings(mpi.bcast.cmd(mpi.reduce(100)))
    expect_identical(mpi.reduce(100), 300)
    suppressWarnings(expect_pool_works())
  }
})

test("a reduction that a failed worker never joins is an error", {
  mpi.bcast.cmd(mpi.allreduce(if (mpi.comm.rank() == 1) outer() else 1))
  expect_error(mpi.allreduce(1), "disk is full", "mpi_worker_error")
  suppressWarnings(expect_pool_works())
  mpi.bcast.cmd(mpi.allreduce(10))
  expect_identical(mpi.allreduce(10), 30)
})
