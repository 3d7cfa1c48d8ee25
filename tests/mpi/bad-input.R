# Bad input is an mpi_error that names the argument, and the process carries on.
#| launch: ranks 2

me <- mpi.comm.rank()
peer <- 1L - me
word <- function(name) paste0("\\b", name, "\\b")

# Calls that are sound as they stand. Each argument below is spoiled in turn.
sound <- alist(
  mpi.send(x = 1L, type = 1, dest = 0, tag = 0, comm = 1),
  mpi.isend(x = 1L, type = 1, dest = 0, tag = 0, comm = 1, request = 0),
  mpi.recv(x = integer(1), type = 1, source = 0, tag = 0, comm = 1, status = 0),
  mpi.irecv(x = integer(1), type = 1, source = 0, tag = 0, comm = 1, request = 0),
  mpi.send.Robj(obj = 1, dest = 0, tag = 0, comm = 1),
  mpi.isend.Robj(obj = 1, dest = 0, tag = 0, comm = 1, request = 0),
  mpi.recv.Robj(source = 0, tag = 0, comm = 1, status = 0),
  mpi.probe(source = 0, tag = 0, comm = 1, status = 0),
  mpi.iprobe(source = 0, tag = 0, comm = 1, status = 0),
  mpi.sendrecv(senddata = 1L, sendtype = 1, dest = 0, sendtag = 0, recvdata = integer(1),
               recvtype = 1, source = 0, recvtag = 0, comm = 1, status = 0),
  mpi.sendrecv.replace(x = integer(1), type = 1, dest = 0, sendtag = 0, source = 0, recvtag = 0,
                       comm = 1, status = 0),
  mpi.wait(request = 0, status = 0), mpi.test(request = 0, status = 0), mpi.cancel(request = 0),
  mpi.waitany(count = 1, status = 0), mpi.testany(count = 1, status = 0),
  mpi.waitall(count = 1), mpi.testall(count = 1), mpi.waitsome(count = 1), mpi.testsome(count = 1),
  mpi.get.count(type = 1, status = 0), mpi.get.sourcetag(status = 0),
  mpi.test.cancelled(status = 0),
  mpi.barrier(comm = 1),
  mpi.bcast(x = 1L, type = 1, rank = 0, comm = 1),
  mpi.gather(x = 1L, type = 1, rdata = integer(2), root = 0, comm = 1),
  mpi.gatherv(x = 1L, type = 1, rdata = integer(2), rcounts = c(1, 1), root = 0, comm = 1),
  mpi.scatter(x = 1:2, type = 1, rdata = integer(1), root = 0, comm = 1),
  mpi.scatterv(x = 1:2, scounts = c(1, 1), type = 1, rdata = integer(1), root = 0, comm = 1),
  mpi.allgather(x = 1L, type = 1, rdata = integer(2), comm = 1),
  mpi.allgatherv(x = 1L, type = 1, rdata = integer(2), rcounts = c(1, 1), comm = 1),
  mpi.reduce(x = 1, type = 2, op = "sum", dest = 0, comm = 1),
  mpi.allreduce(x = 1, type = 2, op = "sum", comm = 1),
  mpi.bcast.Robj(obj = 1, rank = 0, comm = 1), mpi.bcast.cmd(cmd = 1, rank = 0, comm = 1),
  mpi.gather.Robj(obj = 1, root = 0, comm = 1), mpi.scatter.Robj(obj = 1:2, root = 0, comm = 1),
  mpi.allgather.Robj(obj = 1, comm = 1),
  mpi.comm.c2f(comm = 1), mpi.comm.dup(comm = 1, newcomm = 4),
  mpi.comm.free(comm = 1), mpi.comm.disconnect(comm = 1), mpi.comm.remote.size(comm = 2),
  mpi.comm.set.errhandler(comm = 1), mpi.intercomm.merge(intercomm = 2),
  mpi.info.create(info = 0), mpi.realloc.comm(newmaxsize = 20),
  mpi.realloc.request(newmaxsize = 20), mpi.realloc.status(newmaxsize = 20)
)

never <- list(NULL, NA, NaN, -99, 1e10, "text", integer(0), list())
ranks <- c(never, 2)
spoilers <- list(
  type = c(never, 0, 9), sendtype = c(never, 9), recvtype = c(never, 9),
  dest = ranks, source = ranks, root = ranks, rank = ranks,
  tag = never, sendtag = never, recvtag = never,
  comm = c(never, 7, 10, 1e8), intercomm = c(never, 1, 7), newcomm = c(never, 1e6),
  status = c(never, 1e6), request = c(never, 1e6), count = c(never, 2001),
  op = list("mean", "m", NA, 3), info = never, newmaxsize = list(NULL, NA, "text")
)

test("every bad type, rank, tag, slot, count and operation is refused by name", {
  for (call in sound) {
    for (argument in intersect(names(call), names(spoilers))) {
      for (value in spoilers[[argument]]) {
        spoiled <- call
        spoiled[argument] <- list(value)
        test(deparse1(spoiled), expect_error(eval(spoiled), word(argument)))
      }
    }
  }
})

test("wildcards are for receiving only", {
  expect_error(mpi.send(1L, 1, mpi.any.source(), 0), word("dest"))
  expect_error(mpi.send(1L, 1, peer, mpi.any.tag()), word("tag"))
  expect_error(mpi.send(1, 5, peer, 0), word("type"))
})

test("slots out of range", {
  for (slot in c(never, 10, 1e8)) expect_error(mpi.comm.rank(slot), word("comm"))
  expect_error(mpi.cancel(2000), word("request"), "mpi_argument_error")
  expect_error(mpi.get.count(1, 2000), word("status"), "mpi_argument_error")
  expect_error(mpi.comm.size(1e8), word("comm"), "mpi_argument_error")
  expect_error(mpi.comm.is.null(10), word("comm"), "mpi_argument_error")
  expect_error(mpi.wait(5000), word("request"), "mpi_argument_error")
  expect_error(mpi.get.sourcetag(5000), word("status"), "mpi_argument_error")
})

test("data that is no vector, and buffers of the wrong type", {
  for (x in list(sum, globalenv(), list(1:2, 3))) expect_error(mpi.send(x, 2, peer, 0), word("x"))
  for (x in list(double(1), NULL, list(1L), "1")) {
    expect_error(mpi.recv(x, 1, peer, 0), word("x"))
    expect_error(mpi.irecv(x, 1, peer, 0), word("x"))
  }
  expect_error(mpi.recv(character(0), 3, peer, 0), word("x"))
  expect_error(mpi.sendrecv(1L, 1, peer, 0, double(1), 1, peer, 0), word("recvdata"))
  expect_error(mpi.bcast(1, 5, buffunit = 0), word("buffunit"))
})

test("counts that do not fit the ranks", {
  for (counts in list(1, c(1, -1), c(1, NA), c(1, 1, 1), "text")) {
    expect_error(mpi.allgatherv(1L, 1, integer(4), counts), word("rcounts"))
  }
})

test("a root with too little to scatter", {
  # Alone in its grid, so that no peer is left waiting.
  mpi.cart.create(1, dims = 1, periods = FALSE, commcart = 3)
  if (me == 0) {
    expect_error(mpi.scatter(1:2, 1, integer(3), comm = 3), word("x"))
    expect_error(mpi.scatterv(1:2, 3, 1, integer(3), comm = 3), word("(x|scounts)"))
    expect_error(mpi.scatterv(1:3, 3, 1, integer(2), comm = 3), word("rdata"))
    expect_error(mpi.gatherv(1:3, 1, integer(3), 2, comm = 3), word("(x|rcounts)"))
    expect_error(mpi.scatter.Robj(list(), comm = 3), word("obj"))
  }
})

test("a message longer than its buffer is never cut short silently", {
  for (n in c(3, 1e5)) {
    mpi.isend(double(n), 2, peer, 1, request = 1)
    expect_error(mpi.recv(double(2), 2, peer, 1), word("x"))
    mpi.wait(1)
    mpi.irecv(double(2), 2, peer, 2)
    mpi.isend(double(n), 2, peer, 2, request = 1)
    expect_error(mpi.wait(0))
    mpi.wait(1)
    expect_true(mpi.test(0))
  }
  for (room in c(0, 1, 5000)) {
    for (excess in c(1, 2, 3, 1e5)) {
      mpi.irecv(raw(room), 4, peer, 2)
      mpi.isend(raw(room + excess), 4, peer, 2, request = 1)
      expect_error(mpi.wait(0), "trunc")
      mpi.wait(1)
    }
  }
  mpi.send("too long", 3, peer, 3)
  expect_error(mpi.recv(string(3), 3, peer, 3), word("x"))
  expect_error(mpi.sendrecv(1:3, 1, peer, 4, integer(2), 1, peer, 4), word("recvdata"))
})

test("a message that is not an object, or only part of one", {
  whole <- serialize(iris, NULL, xdr = FALSE)
  parts <- lapply(c(0, 1, 10, 30, 1000, length(whole) - 1), head, x = whole)
  for (bytes in c(parts, list(charToRaw("100%s of %n this is text")))) {
    mpi.isend(bytes, 4, peer, 5)
    expect_error(mpi.recv.Robj(peer, 5))
    mpi.wait(0)
  }
})

test("a string ends at its first zero byte, as a C program means it to", {
  mpi.send(as.raw(c(97, 0, 98)), 4, peer, 6)
  expect_identical(mpi.recv(string(3), 3, peer, 6), "a")
})

test("a user's text stays text in a message", {
  expect_error(mpi.allreduce(1, op = "%s%n%d"), word("op"))
})

test("the pool's calls need workers", {
  expect_error(mpi.remote.exec(1, comm = 7))
  expect_error(mpi.applyLB(1:2, identity, comm = 7))
  expect_error(mpi.close.Rslaves(comm = 7))
})

test("after all that, nothing is left over and messages still flow", {
  mpi.barrier()
  expect_false(mpi.iprobe(mpi.any.source(), mpi.any.tag()))
  expect_identical(mpi.allgather.Robj(me), 0:1)
  expect_identical(mpi.sendrecv(me, 1, peer, 0, integer(1), 1, peer, 0), peer)
})

test("a broadcast into a short buffer is an error", {
  mpi.comm.dup(0, 5)
  if (me == 0) mpi.bcast(1:4, 1, comm = 5) else expect_error(mpi.bcast(integer(2), 1, comm = 5))
})

test("after finalizing, communication is an error", {
  expect_visible(mpi.finalize(), 1L)
  expect_identical(mpi.comm.size(1), 0)
  expect_identical(mpi.comm.rank(1), NA_integer_)
  expect_error(mpi.comm.size(0))
  expect_error(mpi.comm.rank(0), "finaliz")
  for (call in sound) {
    if ("comm" %in% names(call)) {
      # The world cannot be freed at any time, and that is the error that it would give.
      if (!grepl("free|disconnect", deparse(call[[1]]))) call$comm <- 0
      test(deparse1(call), expect_error(eval(call), "finaliz"))
    }
  }
})
