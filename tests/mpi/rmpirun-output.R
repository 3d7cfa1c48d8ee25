# rmpirun --log-dir and --tag-output.
#| launch: driver
#| mpi: openmpi4 mpich4 openmpi5 mpich5

logged <- function(folder, rank) readLines(file.path(folder, paste0("rank-", rank, ".log")))[-1]

test("each rank's lines are tagged, logged, and stay on their stream", {
  path <- script({
    rank <- mpi.comm.rank(0)
    cat("from", rank, "\n\n")
    message("aside from ", rank)
    system(paste("echo child of", rank))
  })
  folder <- "my logs/it's $(touch oops) *"
  words <- c(rmpirun(), "--spmd", "-n", 2, "--tag-output", "--log-dir", folder, path)
  result <- expect_job_succeeds(run_command("sh", c("-c", '"$@" 2>errors', "sh", words)))
  for (rank in 0:1) {
    lines <- c(sprintf("from %d ", rank), "", paste("child of", rank))
    tag <- sprintf("[rank %d] ", rank)
    expect_identical(result$output[startsWith(result$output, tag)], paste0(tag, lines))
    expect_match(readLines("errors"), paste0(tag, "aside from ", rank), fixed = TRUE)
    expect_identical(sort(logged(folder, rank)), sort(c(lines, paste("aside from", rank))))
  }
  expect_identical(length(result$output), 6L)
  expect_false(file.exists("oops"))
})

test("a killed task's last lines are in its log, after those of an earlier run", {
  writeLines(c("#include <stdio.h>", 'void speak(void) { printf("from C\\n"); }'), "speak.c")
  expect_job_succeeds(run_command("cc", c("-shared", "-fPIC", "-o", "speak.so", "speak.c")))
  dir.create("killed")
  writeLines(c("-- started", "earlier"), "killed/rank-1.log")
  result <- run_command(rmpirun(), c("-n", 2, "--log-dir=killed", script(mpi.map(1, function(i) {
    cat("printed\n")
    message("said")
    warning("warned", call. = FALSE)
    dyn.load("speak.so")
    .C("speak")
    tools::pskill(Sys.getpid(), tools::SIGKILL)
  }))))
  expect_job_fails(result)
  lines <- logged("killed", 1)
  expect_identical(lines[c(1, 3:6)], c("earlier", "printed", "said", "Warning: warned", "from C"))
})

test("a map's output has its worker's tag, and tailslave.log() reads the logs of any pool", {
  result <- run_command(rmpirun(), c("-n", 2, "--tag-output", "--log-dir", "pool", script({
    task <- function(i) {
      cat("task\n")
      message("note")
    }
    invisible(mpi.map(1, task))
    stopifnot(identical(capture.output(invisible(suppressMessages(mpi.map(1, task)))), "task"))
    for (needlog in c(TRUE, FALSE)) {
      mpi.spawn.Rslaves(needlog = needlog, quiet = TRUE)
      mpi.remote.exec(function(needlog) cat("needlog", needlog, fill = TRUE), needlog)
      tailslave.log(1)
      mpi.close.Rslaves()
    }
  })))
  expect_identical(sort(expect_job_succeeds(result)$output), sort(c(
    "[rank 1] task", "[rank 1] note", rep("[rank 0] ==> rank-1.log <==", 2),
    "[rank 0] needlog TRUE", "[rank 0] needlog FALSE"
  )))
  expect_identical(list.files("pool"), c("rank-0.log", "rank-1.log"))
  lines <- c("task", "note", "task", "note", "needlog TRUE", "needlog FALSE")
  expect_identical(logged("pool", 1), lines)
})

test("a job goes on when its logs are deleted", {
  expect_job_succeeds(pattern = "^4 9$", run_command(rmpirun(), c("-n2", "--log-dir=gone", script({
    unlink("gone", recursive = TRUE)
    mpi.spawn.Rslaves(quiet = TRUE)
    cat(unlist(mpi.map(2:3, function(i) i^2)))
  }))))
})

if (mpi_can("ulfm")) {
  test("a replacement carries on the log of the rank that died", {
    source(project_file("tests", "mpi", "harness", "faults.R"))
    result <- run_resilient(c("--survive", "--log-dir=replaced"), "2,1,1,0,before")
    expect_job_succeeds(result, "rank 2 died")
    later_starts <- function(rank) sum(startsWith(logged("replaced", rank), "-- started"))
    expect_identical(vapply(0:2, later_starts, 0L), c(0L, 0L, 1L))
  })
}
