# rmpirun and mpi.start.workers() run one script on every MPI.
#| launch: driver
#| mpi: openmpi4 mpich4 openmpi5 mpich5

test("a spawning script adopts the running workers, again and again", {
  result <- run_command(rmpirun(), c("-n", 3, script({
    stopifnot(mpi.universe.size() == 3, mpi.comm.size() == 3)
    pids <- unlist(mpi.remote.exec(Sys.getpid()), use.names = FALSE)
    for (count in c(2, 1, 2, 2)) {
      mpi.spawn.Rslaves(nslaves = count, quiet = TRUE)
      stopifnot(
        unlist(mpi.remote.exec(Sys.getpid())) == pids[seq_len(count)],
        unlist(mpi.remote.exec(mpi.comm.size(0))) == count, mpi.comm.size(0) == 1
      )
      mpi.close.Rslaves()
    }
    mpi.spawn.Rslaves(nslaves = 5, quiet = TRUE, needlog = FALSE)
    writeLines(paste("got", mpi.comm.size() - 1))
    quit(status = 7)
  })))
  expect_job_fails(result, "got 2")
  expect_identical(result$status, 7L)
  expect_match(result$output, "5 workers were asked for")
})

test("file names and arguments stay text", {
  args <- c(
    "", ":", "a b", "it's \"$HOME\" `id` *", "line\nbreak\n", "-n", "%s\\n", "-e", "\xc3\xa9"
  )
  path <- script(path = "-a b~+~*$(touch oops).R", {
    saveRDS(list(mpi.comm.size(0), commandArgs(TRUE)), paste0("seen", mpi.comm.rank(0)))
  })
  expect_job_succeeds(run_command(rmpirun(), c("--spmd", "-n2", "--", path, args)))
  for (file in c("seen0", "seen1")) expect_identical(readRDS(file), list(2L, args))
  expect_false(file.exists("oops"))
})

test("an error is printed once, on the line that names its rank", {
  path <- script({
    if (mpi.comm.rank(0) == 1) stop("went ", "wrong")
    mpi.barrier(0)
  })
  result <- expect_job_fails(run_command(rmpirun(), c("--spmd", "-n", 2, path)))
  expect_identical(grep("went wrong", result$output, value = TRUE), "On rank 1: Error: went wrong")
})

test("mpi.start.workers() makes workers of the other ranks, or spawns", {
  path <- script({
    library(Rmpi.rs)
    count <- mpi.start.workers()
    cat(count, "workers add up to", sum(mpi.remote.exec(mpi.comm.rank())), "\n")
  })
  expect_job_succeeds(run_script(path, ranks = 4), "^3 workers add up to 6 $")
  alone <- run_script(path, env = c(SLURM_JOB_CPUS_PER_NODE = "1(x2),1"))
  if (mpi_can("spawn")) {
    expect_job_succeeds(alone, "3 workers add up to 6")
  } else {
    expect_job_fails(alone, "rmpirun")
  }
})

test("the ranks end when rmpirun itself is killed", {
  job <- start_command(rmpirun(), c("-n", 2, script(Sys.sleep(1000 * file.create("asleep")))))
  expect_true(wait_until(file.exists("asleep")))
  tools::pskill(job$process$get_pid(), tools::SIGKILL)
  expect_job_fails(finish_job(job))
})

test("a script that never calls its workers still ends", {
  expect_job_succeeds(run_command(rmpirun(), c("-n", 2, script(cat("idle\n")))), "idle")
})

test("so does one whose workers run a script of its own", {
  idle <- script({
    library(Rmpi.rs)
    mpi.spawn.Rslaves(.(fixture("own-daemon.R")), 2, needlog = FALSE, quiet = TRUE)
    cat("idle\n")
  })
  expect_job_succeeds(run_command(rmpirun(), c("-n", 3, idle)), "idle")
  if (Rmpi.rs::mpi.library()$can.spawn) expect_job_succeeds(run_command(rscript(), idle), "idle")
})
