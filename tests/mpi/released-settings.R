# The flags, options, environment variables and C interface of the first release still work under
# their names. Other files test what each does in full.
#| launch: driver
#| needs: ulfm
#| mpi: any

path <- script(mpi.checkpoint.load())
dry_run <- function(...) {
  result <- expect_job_succeeds(run_command(rmpirun(), c("--dry-run", ..., path)))
  # Some commands name a new folder.
  gsub("Rmpi-[a-z]+-[[:xdigit:]]+", "", result$output)
}
run_code <- function(code, ...) {
  code <- bquote({
    library(Rmpi.rs)
    .(substitute(code))
  })
  run_script(do.call(script, list(code)), ...)
}

test("the help names every flag", {
  flags <- c(
    "-n", "--spmd", "--checkpoint-dir", "--restarts", "--survive", "--as-rmpi", "--launcher",
    "--launcher-arg", "--dry-run", "--doctor", "-h", "--help"
  )
  for (flag in c("-h", "--help")) {
    help <- expect_job_succeeds(run_command(rmpirun(), flag))$output
    expect_identical(setdiff(flags, unlist(strsplit(help, "[ ,]+"))), character())
  }
})

test("each flag changes the command, however it is spelt", {
  plain <- dry_run()
  for (spellings in list(
    c("-n 77", "-n77", "-np 77"), "--spmd", "--survive", "--as-rmpi",
    "--checkpoint-dir saved", c("--restarts 2", "--restarts=2"), "--launcher-arg -v"
  )) {
    commands <- unique(lapply(strsplit(spellings, " "), dry_run))
    expect(length(commands) == 1 && !identical(commands[[1]], plain), c(spellings, commands))
  }
  expect_identical(dry_run("--launcher", "mpiexec", "--"), plain)
})

test("RMPI_LIBRARY, and the classes of its error and of the doctor's findings", {
  expect_job_succeeds(run_code(env = c(RMPI_LIBRARY = "/no/such/libmpi.so"), {
    error <- tryCatch(mpi.library(), error = identity)
    stopifnot(inherits(error, c("mpi_library_error", "mpi_error", "error"), which = TRUE) > 0)
    columns <- c(check = "character", ok = "logical", detail = "character", cure = "character")
    findings <- mpi.doctor()
    stopifnot(is.data.frame(findings), identical(sapply(findings, class)[names(columns)], columns))
  }), "/no/such/libmpi.so")
})

test("RMPI_R", {
  writeLines(c("#!/bin/sh", "echo a test double of R >&2", "exit 9"), "other-R")
  Sys.chmod("other-R", "755")
  expect_job_fails(run_command(rmpirun(), path, env = c(RMPI_R = "./other-R")), "test double of R")
})

test("RMPI_THREADS and RMPI_CHECKPOINT_DIR", {
  result <- run_code(env = c(RMPI_THREADS = "37", RMPI_CHECKPOINT_DIR = "kept"), {
    mpi.checkpoint.load()
    mpi.checkpoint(1)
    cat("threads", mpi.devices()$threads[1], "\n")
  })
  expect_job_succeeds(result, "threads 37 ")
  expect_true(file.exists("kept/version-00000001/global"))
})

test("RMPI_MIXED_WORLD and RMPI_CHUNK_LIMIT", {
  result <- run_code(ranks = 2, env = c(RMPI_MIXED_WORLD = "1"), {
    # To MPI's own operation, NA is the lowest integer.
    stopifnot(identical(mpi.allreduce(c(NA, 5L)[mpi.comm.rank(0) + 1], 1, "max", 0), 5L))
  })
  expect_job_succeeds(result)
  result <- run_code(env = c(RMPI_CHUNK_LIMIT = "100"), {
    events <- mpi.trace(mpi.allreduce(double(300), comm = 0), comm = 0)$events
    cat("chunks", sum(events$bytes == 800, na.rm = TRUE), "\n")
  })
  expect_job_succeeds(result, "chunks 3 ")
})

test("the variables of recovery refuse a bad value by name", {
  for (name in c("RMPI_REPLICAS", "RMPI_REPLAY_LIMIT_MB", "RMPI_RECOVERY_TIMEOUT", "RMPI_FAULTS")) {
    env <- stats::setNames("many", name)
    result <- run_command(rmpirun(), c("-n", 1, "--spmd", "--survive", path), env = env)
    expect_job_fails(result, paste0(name, ".*many"))
  }
})

test("the options refuse a bad value by name", {
  expect_job_succeeds(run_code({
    refuses <- function(name, code) {
      before <- options(stats::setNames(list("soon"), name))
      on.exit(options(before))
      stopifnot(grepl(name, tryCatch(code, mpi_argument_error = conditionMessage), fixed = TRUE))
    }
    refuses("mpi.timeout", mpi.recv(0, 2, 0, 0, comm = 0))
    refuses("mpi.start.timeout", mpi.spawn.Rslaves(nslaves = 1))
    mpi.spawn.Rslaves(nslaves = 1, quiet = TRUE)
    refuses("mpi.progress.interval", mpi.map(1, identity, progress = TRUE))
    mpi.close.Rslaves()
  }))
})

test("the C interface has its names, types and numbers", {
  file.copy(fixture("released-rabit.c"), "released.c")
  include <- paste0("-I", shQuote(system.file("include", package = "Rmpi.rs")))
  expect_job_succeeds(run_command(
    file.path(R.home("bin"), "R"), c("CMD", "SHLIB", "released.c"), env = c(PKG_CPPFLAGS = include)
  ))
  expect_job_succeeds(pattern = "found 11 ", run_code({
    dyn.load(paste0("released", .Platform$dynlib.ext))
    cat("found", .C("count_released", 0L)[[1]], "\n")
  }))
})
