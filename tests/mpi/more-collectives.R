# The collectives that Rmpi lacks.
#| launch: ranks 1 3

me <- mpi.comm.rank()
size <- mpi.comm.size()
ranks <- seq_len(size) - 1L
last <- size - 1L

test("a split groups by color and orders by key", {
  mpi.comm.split(1, me %% 2, -me, 2)
  group <- rev(ranks[ranks %% 2 == me %% 2])
  expect_identical(mpi.allgather.Robj(me, 2), group)
  mpi.comm.split(1, if (me == 0) NA else 0, 0, 2)
  expect_identical(mpi.comm.is.null(2), me == 0)
  mpi.comm.split.host(1, 2)
  expect_identical(mpi.allgather.Robj(me, 2), ranks)
  expect_error(mpi.comm.split(1, -1, 0, 2), "color", "mpi_argument_error")
})

test("alltoall transposes", {
  for (n in c(0, 2, 50000)) {
    x <- rep(10 * me + ranks, each = n)
    expected <- rep(10 * ranks + me, each = n)
    expect_identical(mpi.alltoall(x, 2, double(n * size)), expected)
    expect_identical(mpi.alltoall(x, 2, x), expected)
  }
  got <- mpi.alltoallv(rep(me, sum(ranks)), ranks, 1, integer(me * size), rep(me, size))
  expect_identical(got, rep(ranks, each = me))
  piece <- function(from, to) if (to != from) list(from = from, data = rep(to / 2, 1e5))
  got <- mpi.alltoall.Robj(lapply(ranks, piece, from = me))
  expect_identical(got, lapply(ranks, piece, to = me))
})

test("one rank's mistake in an exchange fails on all", {
  expect_error(mpi.alltoall(ranks, 1, integer(size - (me == last))), "rdata")
  expect_error(mpi.alltoall(ranks, if (me == 0) 9 else 1, integer(size)), "type")
  expect_error(mpi.alltoall.Robj(if (me == last) 1 else as.list(ranks)), "a list with")
  expect_error(mpi.alltoallv(ranks, rep(1, size), 1, integer(2 * size), rep(2, size)), "expects 2")
  expect_identical(mpi.alltoall(ranks, 1, integer(size)), rep(me, size))
})

test("scans run over the ranks so far", {
  got <- mpi.scan(c(me + 1L, if (me == 1) NA else 1L), 1)
  expect_identical(got, c(sum(0:me + 1L), if (me) NA else 1L))
  expect_identical(mpi.scan(rep(me + 1, 5000), op = "prod"), rep(factorial(me + 1), 5000))
  expect_identical(mpi.exscan(me + 1), sum(seq_len(me)) + 0)
  expect_identical(mpi.exscan(5 - me, op = "minloc"), if (me) c(6 - me, me - 1) else c(0, 0))
  expect_identical(mpi.scan(double()), double())
})

test("reduce.scatter gives each rank its part", {
  part <- mpi.reduce.scatter(seq_len(sum(ranks)), 1, rcounts = ranks)
  expect_identical(part, size * (sum(seq_len(me)) - me + seq_len(me)))
  for (n in c(1, 7, 1e5)) {
    part <- mpi.reduce.scatter(seq_len(n) + me / 2, op = "max")
    expect_identical(unlist(mpi.allgather.Robj(list(part))), seq_len(n) + last / 2)
  }
  expect_identical(mpi.reduce.scatter(rep(me, size), 1, "maxloc"), c(last, last))
  expect_error(mpi.reduce.scatter(1, rcounts = rep(2, size)), "adds up")
})

test("logical and bitwise reductions agree with R, also on NA", {
  truths <- expand.grid(rep(list(c(TRUE, FALSE, NA)), size))
  bits <- expand.grid(rep(list(c(0L, 6L, -3L, 1073741824L, NA)), size))
  for (op in list(c("land", "&"), c("lor", "|"), c("lxor", "xor"))) {
    expect_identical(mpi.allreduce(truths[[me + 1]], op = op[1]), Reduce(op[2], truths))
  }
  for (op in list(c("band", "bitwAnd"), c("bor", "bitwOr"), c("bxor", "bitwXor"))) {
    expect_identical(mpi.allreduce(bits[[me + 1]], 1, op[1]), Reduce(op[2], bits))
  }
  expect_identical(mpi.allreduce(c(2L + me, 0L), 1, "land"), c(1L, 0L))
  expect_identical(mpi.reduce(me == 0, op = "lor", dest = last), me == last)
  expect_error(mpi.allreduce(1.5, op = "bor"), "integer vector", "mpi_argument_error")
})

test("nonblocking collectives finish on the request table", {
  x <- if (me == last) seq_len(1e5) / 2 else double(1e5)
  total <- integer(2)
  any <- logical(1)
  mpi.ibcast(x, 2, last, request = 0)
  mpi.iallreduce(c(me, NA), 1, total, request = 1)
  mpi.iallreduce(me == last, rdata = any, op = "lor", request = 2)
  mpi.ibarrier(request = 3)
  gc()
  mpi.waitall(4)
  expect_identical(list(x, total, any), list(seq_len(1e5) / 2, c(sum(ranks), NA), TRUE))
  expect_error(mpi.iallreduce(1, 2, double(2)), "rdata", "mpi_argument_error")
  if (me == 1) mpi.recv(0, 2, 0, 0)
  mpi.ibarrier()
  if (me == 0 && size > 1) {
    expect_false(mpi.test(0))
    mpi.send(0, 2, 1, 0)
  }
  mpi.wait(0)
})

test("objects are combined in rank order", {
  word <- paste(letters[ranks + 1], collapse = "")
  expect_identical(mpi.allreduce.Robj(letters[me + 1], paste0), word)
  expect_identical(mpi.allreduce.Robj(NULL, c), NULL)
  for (root in ranks) {
    expect_identical(mpi.reduce.Robj(letters[me + 1], "paste0", root), if (me == root) word)
  }
  if (size > 1) expect_error(mpi.allreduce.Robj(1, function(a, b) stop("oops")), "oops", "error")
  expect_error(mpi.allreduce.Robj(1, if (me == last) 1 else c), "FUN")
})

test("an error in one rank's object leaves nobody waiting", {
  for (culprit in unique(c(0, last))) {
    own <- function() if (me == culprit) stop("broken") else rep(list(double(1e5)), size)
    for (call in expression(
      mpi.bcast.Robj(own(), culprit), mpi.scatter.Robj(own(), culprit), mpi.allgather.Robj(own()),
      mpi.alltoall.Robj(own()), mpi.allreduce.Robj(own(), c), mpi.share(own(), culprit)
    )) {
      expect_error(eval(call), "broken", if (me == culprit) "simpleError" else "mpi_comm_error")
    }
    for (call in expression(mpi.gather.Robj(own()), mpi.reduce.Robj(own(), c))) {
      expect_identical(inherits(try(eval(call), TRUE), "try-error"), me %in% c(0, culprit))
    }
    expect_identical(mpi.allgather.Robj(me), ranks)
  }
})

test("rank 0 writes for all, in rank order", {
  lines <- capture.output(mpi.cat("%s", me, "\n", sep = ""))
  expect_identical(lines, if (me) character() else paste0("%s", ranks))
  expected <- c(rbind(paste0("[rank ", ranks, "]"), paste("[1]", ranks)))
  expect_identical(capture.output(mpi.print(me)), if (me) character() else expected)
  before <- mpi.wtime()
  Sys.sleep(0.02)
  expect_true(mpi.wtime() >= before + 0.015)
})

test("the timeline of ranks that all run the script", {
  trace <- mpi.trace({
    if (me == last) Sys.sleep(0.1)
    mpi.allreduce(double(10))
  })
  if (me == 0) {
    expect_identical(trace$events$bytes[trace$events$kind == "collective"], rep(80, size))
    expect_identical(summary(trace)$ranks$rank, ranks)
  } else {
    expect_identical(trace, NULL)
  }
})

test("a large nonblocking collective goes on while a rank only polls for something else", {
  total <- double(5000)
  mpi.iallreduce(rep(1, 5000), rdata = total)
  if (me == 0 && size > 1) {
    expect_true(wait_until(mpi.iprobe(last, 7)))
    mpi.recv(0, 2, last, 7)
  }
  mpi.wait(0)
  if (me == last && size > 1) mpi.send(0, 2, 0, 7)
  expect_identical(total, rep(size + 0, 5000))
})
