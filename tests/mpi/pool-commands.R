# mpi.bcast.cmd and mpi.remote.exec on a pool, and the state of its workers.
#| launch: workers 2

by_worker <- function(...) list(slave1 = ..1, slave2 = ..2)

test("the master is rank 0 of comm 1, and workers follow it", {
  expect_identical(c(mpi.comm.rank(), mpi.comm.size()), c(0L, 3L))
  expect_true(mpi.comm.is.null(2))
  expect_true(mpi.is.master())
  expect_identical(mpi.remote.exec(mpi.comm.rank(1)), data.frame(X1 = 1L, X2 = 2L))
  expect_identical(mpi.remote.exec(mpi.is.master()), by_worker(FALSE, FALSE))
  expect_identical(mpi.remote.exec(list(.comm, interactive(), getwd()))$slave2,
                   list(1, FALSE, getwd()))
  attached <- paste0("package:", c("Rmpi.rs", "stats", "utils", "methods", "datasets", "graphics"))
  expect_identical(setdiff(attached, mpi.remote.exec(search())$slave1), character())
})

test("commands run in order, in the workers' global environment, and not on the master", {
  expect_invisible(mpi.bcast.cmd(trail <- 0), NULL)
  for (i in 1:50) eval(bquote(mpi.bcast.cmd(trail <- c(trail, .(i)))))
  expect_false(exists("trail"))
  expect_identical(mpi.remote.exec(list(globalenv()$trail))$slave2, list(c(0, 1:50)))
})

test("a command arrives with no further call, and the sender does not wait for it to finish", {
  mpi.bcast.cmd({
    file.create(paste0("arrived", mpi.comm.rank()))
    mpi.recv(integer(1), 1, 0, 0)
  })
  expect_true(wait_until(all(file.exists(c("arrived1", "arrived2")))))
  for (worker in 1:2) mpi.send(1L, 1, worker, 0)
})

test("commands can join the master in messages and collectives", {
  mpi.bcast.cmd(mpi.send.Robj(mpi.allreduce(1) * mpi.comm.rank(), 0, 8))
  expect_identical(mpi.allreduce(1), 3)
  expect_identical(c(mpi.recv.Robj(1, 8), mpi.recv.Robj(2, 8)), c(3, 6))
  mpi.bcast.cmd(total <- mpi.reduce(rep(1, 1000), dest = 2))
  mpi.reduce(rep(1, 1000), dest = 2)
  expect_identical(mpi.remote.exec(total)$X2, rep(3, 1000))
  mpi.bcast.cmd(shared <- mpi.bcast.Robj())
  mpi.bcast.Robj(iris)
  expect_identical(mpi.remote.exec(shared), by_worker(iris, iris))
})

test("with arguments, the function is the worker's and the arguments are the master's", {
  mpi.bcast.cmd(keep <- function(...) kept <<- list(...))
  local({
    local_value <- 3
    mpi.bcast.cmd(keep, local_value + 1, named = quote(stop("data")), empty = NULL)
  })
  expect_identical(mpi.remote.exec(kept)$slave1, list(4, named = quote(stop("data")), empty = NULL))
})

test("workers outlive failing and odd commands", {
  suppressWarnings({
    mpi.bcast.cmd(stop("on purpose"))
    mpi.bcast.cmd(stop, "on purpose")
    mpi.bcast.cmd(no_such_function, 1)
    mpi.bcast.cmd(NA_character_)
    mpi.bcast.cmd(c("kaerb", "kaerb"))
    mpi.bcast.cmd()
    expect_identical(mpi.remote.exec(1L), data.frame(X1 = 1L, X2 = 1L))
  })
})

test("numbers of one type and length make a data frame, without names or dims", {
  expect_visible(mpi.remote.exec(c(a = 1, b = mpi.comm.rank())), data.frame(X1 = 1, X2 = c(1, 2)))
  expect_identical(mpi.remote.exec(matrix(1:4, 2)), data.frame(X1 = 1:4, X2 = 1:4))
  expect_identical(mpi.remote.exec(as.raw(7)), data.frame(X1 = as.raw(7), X2 = as.raw(7)))
})

test("unequal lengths, or simplify = FALSE, make a list of vectors", {
  expect_identical(mpi.remote.exec(seq_len(mpi.comm.rank())), by_worker(1L, 1:2))
  expect_identical(mpi.remote.exec(2.5, simplify = FALSE), by_worker(2.5, 2.5))
  expect_identical(mpi.remote.exec(double(mpi.comm.rank() - 1)), by_worker(double(0), 0))
  expect_identical(unname(as.list(mpi.remote.exec(integer(0)))), list(integer(0), integer(0)))
})

test("anything else makes a list of the intact objects", {
  for (x in list("text", c(a = TRUE), factor("f"), as.Date("2024-02-29"), list(1), NULL)) {
    expect_identical(mpi.remote.exec(identity, x), by_worker(x, x))
  }
  expect_identical(mpi.remote.exec(list(1L, c(a = 2))[[mpi.comm.rank()]]), by_worker(1L, c(a = 2)))
  expect_identical(mpi.remote.exec(if (mpi.comm.rank() == 2) 5L), by_worker(NULL, 5L))
})

test("an error on a worker is a try-error in its place", {
  results <- mpi.remote.exec(if (mpi.comm.rank() == 2) stop("100% wrong") else 1)
  expect_identical(results$slave1, 1)
  expect_true(inherits(results$slave2, "try-error"))
  expect_identical(conditionMessage(attr(results$slave2, "condition")), "100% wrong")
})

test("the function may be a name, a string, qualified or anonymous", {
  three <- data.frame(X1 = 3, X2 = 3)
  expect_identical(mpi.remote.exec(sum, 1, 2), three)
  expect_identical(mpi.remote.exec("sum", 1, 2), three)
  expect_identical(mpi.remote.exec(base::sum, 1, 2), three)
  expect_identical(mpi.remote.exec(function(a, b) a - b, b = 1, a = 4), three)
  expect_identical(mpi.remote.exec("sum"), by_worker("sum", "sum"))
})

test("assignments persist; with ret = FALSE only those made with <<-", {
  mpi.remote.exec(first <- 1)
  expect_invisible(mpi.remote.exec(second <- 2, ret = FALSE), NULL)
  mpi.remote.exec(third <<- 3, ret = FALSE)
  expect_identical(mpi.remote.exec(c(exists("first"), exists("second"), exists("third")))$slave1,
                   c(TRUE, FALSE, TRUE))
})

test("a user's message to an idle worker is never taken for a command", {
  # MPI promises tags up to 32767; each tested library allows these.
  for (worker in 1:2) mpi.send.Robj("for the user", worker, 50000 + worker)
  expect_identical(mpi.remote.exec(mpi.recv.Robj(0, mpi.any.tag())),
                   by_worker("for the user", "for the user"))
})

test("slave.hostinfo prints one line for each process", {
  lines <- capture.output(slave.hostinfo())
  expect_identical(length(lines), 3L)
  for (rank in 0:2) {
    for (part in c(c("master", "slave1", "slave2")[rank + 1], rank, 3, mpi.get.processor.name())) {
      expect_match(lines[rank + 1], part, fixed = TRUE)
    }
  }
})

test("an occupied comm cannot be spawned on", {
  expect_error(mpi.spawn.Rslaves(nslaves = 1), "comm")
})

test("an empty call takes the arguments, as a name does", {
  mpi.bcast.cmd({
    twice <- function(v = 0) 2 * v
    keep <- function(v) assign("kept", v, globalenv())
    make_twice <- function() twice
  })
  both <- function(value) data.frame(X1 = value, X2 = value)
  expect_identical(mpi.remote.exec(twice(), 21), both(42))
  expect_identical(mpi.remote.exec(twice()), both(0))
  expect_identical(mpi.remote.exec(base::sum(), 1, 2), both(3))
  expect_identical(mpi.remote.exec(make_twice(), 4), both(8))
  mpi.bcast.cmd(keep(), v = 7)
  expect_identical(mpi.remote.exec(kept), both(7))
  mpi.remote.exec(keep(), 8, ret = FALSE)
  expect_identical(mpi.remote.exec(kept), both(8))
  expect_match(mpi.remote.exec(absent(), 1)[[1]], "absent")
})

test("closing empties the slot, and the pool's calls then fail", {
  expect_visible(mpi.close.Rslaves(), 1L)
  expect_identical(mpi.comm.size(1), 0)
  expect_error(mpi.remote.exec(1))
  expect_error(mpi.applyLB(1:3, identity))
  expect_error(mpi.close.Rslaves())
})
