# Any number of hosts reaches MPI, and a hint that is too long for it is an error that says so.
#| launch: driver
#| mpi: openmpi4 openmpi5 mpich5 intel mvapich

source(fixture("modules.R"), local = TRUE)
limits <- if (this_mpi()$abi == "openmpi") c(key = 35, value = 255) else c(key = 255, value = 1024)

test("workers start on the hosts that are named", {
  expect_job_succeeds(run_script(script({
    library(Rmpi.rs)
    mpi.spawn.Rslaves(hosts = c("localhost", Sys.info()[["nodename"]], "localhost"))
    stopifnot(identical(unname(unlist(mpi.remote.exec(mpi.comm.rank()))), 1:3))
    mpi.close.Rslaves()
    # Time for a launcher to take the workers' end for a failure.
    if (mpi.library()$vendor == "MVAPICH") Sys.sleep(1)
  })))
})

mpicc <- Sys.getenv("MPICC")
double <- shared_object("libspawn-double.so", fixture("spawn-double.c"), compiler = mpicc)
# Without the double, MPI would look for the hosts that these tests make up.
guard <- script({
  stopifnot(identical(Rmpi.rs::mpi.library()$profiler, .(double)))
  source(commandArgs(TRUE))
})
with_double <- function(path) {
  env <- c(LD_PRELOAD = double, R_LD_LIBRARY_PATH = R.home("lib"), LD_LIBRARY_PATH = NA)
  expect_job_succeeds(run_script(guard, args = path, env = env))
}

test("a test double of the spawn is asked for a thousand processes, each on its host", {
  result <- with_double(script({
    library(Rmpi.rs)
    long <- sprintf("node%04d.%s.invalid", 1:1000, strrep("rack.", 46))
    placed <- function(hosts) {
      unlink("placement")
      tryCatch(mpi.spawn.Rslaves(hosts = hosts), mpi_comm_error = identity)
      readLines("placement")
    }
    for (hosts in list(rep("localhost", 26), rep("localhost", 1000), long, rep(long[3:1], 8))) {
      stopifnot(identical(placed(hosts), hosts))
    }
    in_turn <- rep(long[3:1], 334)
    grouped <- rep(long[3:1], each = 334)
    mixed <- c(long[1], "localhost")
    stopifnot(
      identical(placed(in_turn), if (.(this_mpi()$abi == "openmpi")) in_turn else grouped),
      identical(placed(mixed), if (.(this_mpi()$name == "openmpi5")) rev(mixed) else mixed)
    )
    stopifnot(!length(dir(c(".", tempdir()), "hosts", all.files = TRUE)))
  }))
  has_warned <- any(grepl("may kill this R", result$output))
  expect_identical(has_warned, this_mpi()$name == "mvapich")
})

test("MPI takes a key and a value at its limits, and one byte more is an error that says so", {
  result <- with_double(script({
    library(Rmpi.rs)
    attempt <- function(key, value) {
      unlink("placement")
      mpi.info.create()
      mpi.info.set(0, strrep("k", key), strrep("v", value))
      error <- tryCatch(mpi.comm.spawn("true", nslaves = 1), error = identity)
      if (file.exists("placement")) "taken" else paste(class(error)[1], conditionMessage(error))
    }
    writeLines(mapply(attempt, .(limits[["key"]] + c(0, 1, 0)), .(limits[["value"]] + c(0, 0, 1))))
  }))
  lines <- lines_with(result, "^taken|^mpi_")
  expect_identical(lines[1], "taken")
  pattern <- "^mpi_argument_error .*has %d bytes, but .* allows %d .MPI_MAX_INFO_%s.$"
  patterns <- sprintf(pattern, limits + 1, limits, c("KEY", "VAL"))
  for (case in 1:2) expect_match(lines[case + 1], patterns[case])
})

test("what cannot be a host's name is refused", {
  result <- with_double(script(for (bad in c(NA, "", "two words", "line\nbreak")) {
    tryCatch(Rmpi.rs::mpi.spawn.Rslaves(hosts = c("localhost", bad)), mpi_argument_error = print)
  }))
  expect_identical(length(lines_with(result, "`hosts` must be names of hosts")), 4L)
})
