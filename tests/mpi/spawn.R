# Spawning from plain R: the workers' surroundings, logs, a custom script, and mpi.comm.spawn.
#| launch: driver
#| needs: spawn

library(Rmpi.rs)
logs <- function() dir(pattern = "[.]log$")
writeLines("from_profile <- TRUE", ".Rprofile")

test("spawn prints one line, then one for each process", {
  lines <- capture.output(expect_invisible(
    mpi.spawn.Rslaves(nslaves = 2, intercomm = 5, comm = 3, nonblock = FALSE, sleep = 0.25), NULL
  ))
  expect_identical(lines[-1], capture.output(slave.hostinfo(3)))
  expect_identical(c(mpi.comm.size(3), mpi.comm.size(1), mpi.comm.size(5)), c(3, 0, 0))
})

test("workers know the pool as comm 1, and their world holds only workers", {
  state <- mpi.remote.exec(comm = 3, list(
    mpi.comm.size(1), mpi.comm.size(0), .comm, .intercomm, .nonblock, .sleep,
    exists("tmp.message"), exists("from_profile")
  ))
  expect_identical(state$slave2, list(3L, 2L, 1, 2, FALSE, 0.25, TRUE, FALSE))
})

test("each worker has a log with its output and errors", {
  pids <- unlist(mpi.remote.exec(Sys.getpid(), comm = 3))
  expected <- sprintf("%s.%d+3.%d.log", mpi.get.processor.name(), Sys.getpid(), pids)
  expect_identical(sort(logs()), sort(expected))
  mpi.remote.exec(comm = 3, {
    cat("early line\noutput of ", mpi.comm.rank(), "\n", sep = "")
    message("complaint of ", mpi.comm.rank())
  })
  expect_true(wait_until("complaint of 2" %in% readLines(expected[2])))
  expect_match(readLines(expected[2]), "^output of 2$")
  lines <- capture.output(expect_invisible(tailslave.log(2, comm = 3), 0L))
  for (line in outer(c("output of", "complaint of"), 1:2, paste)) expect_match(lines, line)
  expect_no_match(lines, "early line")
})

test("closing deletes the logs", {
  expect_visible(mpi.close.Rslaves(comm = 3), 1L)
  expect_identical(logs(), character())
})

test("hosts = 0 starts one worker, and dellog = FALSE keeps its log", {
  expect_identical(capture.output(mpi.spawn.Rslaves(hosts = 0, quiet = TRUE)), character())
  expect_identical(mpi.comm.size(), 2L)
  mpi.close.Rslaves(dellog = FALSE)
  expect_identical(length(logs()), 1L)
  unlink(logs())
})

test("a custom script serves the pool, and needlog = FALSE writes nothing", {
  mpi.spawn.Rslaves(fixture("own-daemon.R"), 2, needlog = FALSE, quiet = TRUE, sleep = 0.002)
  expect_identical(mpi.remote.exec(list(started_by, .nonblock, .sleep))$slave1,
                   list("own daemon", TRUE, 0.002))
  expect_identical(mpi.parSapply(1:5, sqrt), sqrt(1:5))
  expect_identical(logs(), character())
  mpi.close.Rslaves()
})

test("bad arguments start nothing", {
  for (limit in list(NA, -1, "60", numeric())) {
    options(mpi.start.timeout = limit)
    expect_error(mpi.spawn.Rslaves(nslaves = 1), "mpi.start.timeout", "mpi_argument_error")
  }
  options(mpi.start.timeout = NULL)
  for (count in list(0, -1, NA, "many")) expect_error(mpi.spawn.Rslaves(nslaves = count), "nslaves")
  expect_error(mpi.spawn.Rslaves("no such file.R", 1), "Rscript")
  expect_error(mpi.spawn.Rslaves(nslaves = 1, comm = 1e6), "comm")
  expect_error(mpi.comm.spawn(rscript(), nslaves = 0), "nslaves")
  expect_identical(mpi.comm.size(1), 0)
})

test("comm.spawn starts any program, with its arguments as text", {
  text <- c("two words", "$HOME;*")
  lines <- capture.output(
    expect_visible(mpi.comm.spawn(rscript(), c(fixture("spawned-child.R"), text), 2), 2L)
  )
  expect_identical(length(lines), 1L)
  expect_visible(mpi.comm.test.inter(2), 1L)
  expect_visible(mpi.comm.remote.size(2), 2L)
  for (child in 0:1) expect_identical(mpi.recv.Robj(child, 0, comm = 2), list(text, 1L, FALSE))
  expect_visible(mpi.intercomm.merge(2, high = 1, comm = 1), 1L)
  expect_identical(mpi.comm.rank(1), 2L)
  expect_identical(mpi.allreduce(1), 3)
  mpi.comm.free(1)
  expect_visible(mpi.comm.disconnect(2), 1L)
})

mpi.finalize()
