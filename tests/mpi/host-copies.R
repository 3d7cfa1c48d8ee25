# A map's large data goes once to each host, and the tasks cannot tell.
#| launch: workers 4
#| mpi: any

replace_own <- function(name, value) {
  real <- get(name, asNamespace("Rmpi.rs"))
  assignInNamespace(name, value, "Rmpi.rs")
  invisible(real)
}
# The inode of each copy that this process has mapped.
mapped_copies <- function() {
  lines <- grep("memfd:Rmpi.rs-map", readLines("/proc/self/maps"), value = TRUE)
  unique(vapply(strsplit(lines, " +"), `[`, "", 5))
}
copies_held <- function() {
  files <- Sys.readlink(list.files("/proc/self/fd", full.names = TRUE))
  sum(grepl("Rmpi.rs-map", files), length(mapped_copies()), !is.null(Rmpi.rs:::state$coming))
}
mpi.bcast.Rfun2slave()
expect_nothing_left <- function() {
  on_workers <- unlist(mpi.remote.exec(copies_held()), use.names = FALSE)
  expect_identical(c(copies_held(), on_workers), integer(5))
}

sum_and_copy <- function(i, x) list(sum(x), mapped_copies()[1])

# Runs a task on each worker. `received` is how many times each got `x` in a message, and `copy`
# numbers the copies that they mapped, with NA for none.
delivery <- function(x) {
  trace <- mpi.trace(mpi.apply(1:4, sum_and_copy, x))
  expect_identical(vapply(trace$value, `[[`, 0, 1), rep(sum(x), 4))
  expect_nothing_left()
  arrivals <- trace$events[trace$events$kind == "receive", ]
  bytes <- vapply(1:4, function(rank) sum(arrivals$bytes[arrivals$rank == rank]), 0)
  copies <- vapply(trace$value, `[[`, "", 2)
  list(received = round(bytes / 8 / length(x)), copy = match(copies, unique(na.omit(copies))))
}
expect_delivery <- function(x, received, copy) {
  expect_identical(delivery(x), list(received = received, copy = as.integer(copy)))
}

# A test double for the names of the workers' hosts.
place_workers <- function(hosts) {
  mpi.remote.exec(function(hosts) {
    host <- hosts[mpi.comm.rank()]
    replace_own("rs_processor_name", function() host)
  }, hosts)
  Rmpi.rs:::set_pool(1, replace(Rmpi.rs:::pool_of(1), "hosts", NULL))
}
# On a busy machine, a free worker may be slow to answer.
wait_for_all <- function(is_patient) {
  replace_own("fast_bytes_per_second", if (is_patient) 1 else 1e9)
  replace_own("longest_silence", if (is_patient) 60 else 1)
}
wait_for_all(TRUE)
here <- mpi.get.processor.name(short = FALSE)
large <- runif(6e6)
x <- runif(3e5)

test("the master's host maps large data with no message, but is sent smaller data", {
  expect_delivery(large, c(0, 0, 0, 0), c(1, 1, 1, 1))
  expect_delivery(x, c(1, 1, 1, 1), rep(NA, 4))
})

test("another host gets it once, and maps it only if it is large", {
  place_workers(rep("far", 4))
  expect_delivery(large, c(1, 0, 0, 0), c(1, 1, 1, 1))
  expect_delivery(x, c(1, 0, 0, 0), rep(NA, 4))
  expect_delivery(x[1:5e4], c(1, 1, 1, 1), rep(NA, 4))
})

# From here on, less is enough.
rm(large)
replace_own("copy_pays", function(bytes, workers, pool_size) bytes > 1e6 & workers > 1)
replace_own("mapping_pays", function(bytes, workers) bytes > 1e6 & workers > 1)

test("each host has its own copy, and a worker alone on its host has none", {
  place_workers(c("far", here, "far", here))
  expect_delivery(x, c(1, 0, 0, 0), c(1, 2, 1, 2))
  place_workers(c("a", "b", "b", "a"))
  expect_delivery(x, c(1, 1, 0, 0), c(1, 2, 2, 1))
  place_workers(c(here, "a", "b", "b"))
  expect_delivery(x, c(1, 1, 1, 0), c(NA, NA, 1, 1))
})

test("a worker that shares its host's name but not its memory is sent the data", {
  # A test double for a container.
  mpi.remote.exec(if (mpi.comm.rank() == 3) {
    real_open <- replace_own("rs_open_host_copy", function(name, path) FALSE)
  })
  for (host in c(here, "far")) {
    place_workers(rep(host, 4))
    expect_delivery(x, c(as.double(host != here), 0, 1, 0), c(1, 1, NA, 1))
  }
  mpi.remote.exec(if (mpi.comm.rank() == 3) replace_own("rs_open_host_copy", real_open))
})

test("a host with no room is sent the data", {
  limit_files <- function(pid, bytes) system2("prlimit", sprintf("-p %d --fsize=%s:", pid, bytes))
  place_workers(c("far", "far", here, here))
  pids <- c(Sys.getpid(), mpi.remote.exec(Sys.getpid())[[1]])
  limit_files(pids[1], "1000000")
  expect_delivery(x, c(1, 0, 1, 1), c(1, 1, NA, NA))
  limit_files(pids[2], "1000000")
  expect_delivery(x, c(1, 1, 1, 1), rep(NA, 4))
  for (pid in pids) limit_files(pid, "unlimited")
})

test("a busy worker holds up no task, and is sound afterwards", {
  for (host in c(here, "far")) {
    place_workers(rep(host, 4))
    # The second time, the master knows where the worker is.
    for (time in 1:2) {
      mark <- tempfile()
      wait_for_all(FALSE)
      mpi.bcast.cmd(function(mark) {
        while (mpi.comm.rank() == 1 && !file.exists(mark)) Sys.sleep(0.01)
      }, mark)
      expect_identical(mpi.map(1:9, function(i) x[i]), as.list(x[1:9]))
      file.create(mark)
      wait_for_all(TRUE)
      expect_identical(delivery(x)$copy, rep(1L, 4))
    }
  }
})

test("a worker that comes late still runs its element", {
  wait_for_all(FALSE)
  for (host in c(here, "far")) {
    place_workers(rep(host, 4))
    mpi.bcast.cmd(if (mpi.comm.rank() == 1) Sys.sleep(0.3))
    answers <- mpi.apply(1:4, function(i, x) x[i] + mpi.comm.rank(), x)
    expect_identical(unlist(answers), x[1:4] + 1:4)
    expect_nothing_left()
  }
  wait_for_all(TRUE)
})

setClass("Wrapped", contains = "numeric", representation(extra = "matrix"))
n <- 2e4
values <- list(
  matrix = matrix(x, 100, dimnames = list(paste0("r", 1:100), NULL)),
  frame = data.frame(
    real = c(NA, NaN, runif(n - 2)), group = factor(sample(letters, n, TRUE)),
    flag = runif(n) > 0.5, day = Sys.Date() + runif(n), text = as.character(runif(n)),
    row.names = sample(n) + 5L
  ),
  odd = list(as.raw(sample(255, 1e5 + 3, TRUE)), runif(n) * 1i, 1:1e7, sort(runif(n)), list(x)),
  named = setNames(runif(n), seq_len(n)), series = ts(runif(n), 2000, frequency = 12),
  s4 = new("Wrapped", runif(n), extra = matrix(runif(n), 2)), call = call("sum", runif(n))
)

test("every kind of value arrives whole, and comes back", {
  for (host in c(here, "far")) {
    place_workers(rep(host, 4))
    for (answer in mpi.apply(1:4, function(i, v) list(v, length(mapped_copies())), values)) {
      expect_identical(answer, list(values, 1L))
    }
  }
  mapping_pays <- replace_own("mapping_pays", function(bytes, workers) FALSE)
  expect_identical(mpi.apply(1:4, function(i, v) v, values), rep(list(values), 4))
  replace_own("mapping_pays", mapping_pays)
  place_workers(rep(here, 4))
})

test("R computes the same with them", {
  rows <- c(sample(n, 50), NA, n + 1L, 0L)
  compute <- function(i, v = values) {
    list(
      v$frame[rows, ], v$frame$real[-1], v$frame$flag[c(TRUE, NA)], v$named[c("7", "none")],
      v$odd[[1]][rows], v$odd[[2]][rows], v$frame$real[rows + 0.5], v$matrix[c(3, NA), 9:7],
      tcrossprod(v$matrix), window(v$series, 2001, 2002), table(v$frame$group), eval(v$call),
      serialize(v$frame$real, NULL), object.size(v$matrix),
      parallel::mclapply(1:2, function(j) sum(v$matrix[j, ]), mc.cores = 2)
    )
  }
  expect_equal(mpi.map(1:4, compute), rep(list(compute(0)), 4), tolerance = 1e-12)
})

test("the data is found wherever it lies", {
  count <- function(...) length(mapped_copies())
  factory <- function(data) function(i) count(data)
  forced <- function(data) if (length(data)) function(i) length(mapped_copies())
  store <- list2env(list(inner = list2env(list(data = x), parent = emptyenv())))
  mpi.bcast.Robj2slave(count)
  expect_identical(unlist(c(
    mpi.map(1, function(i) count(x)), mpi.map(1, count, x), mpi.map(1, factory(x + 1)),
    mpi.map(1, function(i) count(store)), mpi.applyLB(1, forced(x + 1)),
    mpi.parLapply(1, count, structure(1, data = x)),
    mpi.parSapply(1, count, values$frame[rep(1:n, 3), ]),
    mpi.map(1, count, x, resume = tempfile()), mpi.map(1, count, 1:1e8)
  )), c(rep(1L, 8), 0L))
  expect_nothing_left()
})

test("a change is seen by no other worker and no later map", {
  changer <- local({
    own <- x + 0
    function(i) {
      own[i] <<- -1
      mpi.barrier(0)
      which(own < 0)
    }
  })
  for (time in 1:2) expect_identical(mpi.apply(1:4 + time, changer), as.list(1:4 + time))
  expect_identical(environment(changer)$own, x)
})

test("a value that a task keeps outlives its map, and no other does", {
  mpi.apply(1:4, function(i, x) is.null(kept <<- x), x)
  # A collection during the map makes the values old, and so harder to collect.
  count_copies <- function(is_aged, x) {
    if (is_aged) gc()
    length(mapped_copies())
  }
  for (time in 1:6) {
    expect_identical(unlist(mpi.apply(rep(time == 3, 4), count_copies, x + time)), rep(2L, 4))
  }
  expect_identical(mpi.remote.exec(kept, simplify = FALSE)[[4]], x)
  mpi.remote.exec(length(c(rm(kept), gc())))
  expect_nothing_left()
})

test("nothing is left after an error, or an interrupt at any step", {
  place_workers(c("far", "far", here, here))
  expect_error(mpi.map(1:9, function(i) stop("at ", x[i])), "at 0")
  expect_nothing_left()
  for (step in c("ask_briefly", "copy_to_hosts", "place_setup")) {
    real_step <- replace_own(step, function(...) {
      real_step(...)
      tools::pskill(Sys.getpid(), tools::SIGINT)
      Sys.sleep(20)
    })
    outcome <- tryCatch(mpi.map(1:9, function(i) x[i]), interrupt = function(e) "interrupted")
    replace_own(step, real_step)
    expect_identical(outcome, "interrupted")
    expect_nothing_left()
  }
  expect_delivery(x, c(1, 0, 0, 0), c(1, 1, 2, 2))
})

test("nor on a worker that is called back as it opens the map", {
  # A test double for a slow worker.
  mpi.remote.exec(real_read <- replace_own("rs_read_host_copy", function(...) {
    setup <- real_read(...)
    if (mpi.comm.rank() == 1) c(file.create("opening"), Sys.sleep(60))
    setup
  }))
  expect_error(pattern = "at 0", mpi.map(1:9, function(i) {
    while (!file.exists("opening")) Sys.sleep(0.01)
    stop("at ", x[i])
  }))
  mpi.remote.exec(replace_own("rs_read_host_copy", real_read))
  expect_nothing_left()
})

test("a copy that cannot be read fails the tasks, and says why", {
  # A test double for a worker that has run out of address space.
  mpi.remote.exec(real_read <- replace_own("rs_read_host_copy", function(...) stop("no room")))
  expect_error(mpi.map(1:9, function(i) x[i]), "could not be received. no room")
  expect_match(unlist(mpi.parLapply(1:9, function(i, x) x[i], x))[9], "could not be received")
  mpi.remote.exec(replace_own("rs_read_host_copy", real_read))
  expect_nothing_left()
})

test("what mpi.share2slave has shared is not copied again", {
  x <- mpi.share2slave(x)
  answer <- mpi.map(2, function(i) list(x[i], mapped_copies()))[[1]]
  expect_identical(answer, list(x[2], character()))
})
