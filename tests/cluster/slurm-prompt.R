# rmpirun --interactive, --log-dir and --tag-output under srun, with ranks on every node.
#| launch: driver
#| timeout: 400

source(project_file("tests", "cluster", "fixtures", "slurm.R"))
source(project_file("tests", "mpi", "harness", "terminal.R"))

hosts <- "cat(unlist(mpi.remote.exec(mpi.get.processor.name())), fill = TRUE)\r"

test("a prompt whose master is on another node than the terminal", {
  terminal <- open_terminal("salloc", c("--nodelist=node2,node3", "--ntasks-per-node=2", rmpirun()))
  terminal$answers("", "on node2, with Rmpi.rs and 3 workers.*> $")
  terminal$answers(hosts, "node2 node3 node3")
  try_prompt(terminal, 3)
  terminal$type("q()\r")
  expect_identical(terminal$ends(), 0L)
})

test("a prompt in the shell that salloc gives, and the shell again after it", {
  terminal <- open_terminal("env", c("SHELL=/bin/sh", "salloc", "--nodes=3", "--ntasks=3"))
  terminal$answers("", "[#$] $")
  terminal$answers(paste(shQuote(rmpirun()), "--interactive\r"), "2 workers.*> $")
  terminal$answers(hosts, "node2 node3")
  try_prompt(terminal, 2)
  terminal$answers("q(status = 3)\r", "[#$] $")
  terminal$answers("echo status $?; exit 0\r", "status 3")
  expect_identical(terminal$ends(), 0L)
})

test("every line of every rank reaches the job's output and the logs, however the rank ends", {
  path <- script({
    writeLines(as.character(1:20000))
    invisible(mpi.barrier(0))
    if (length(commandArgs(TRUE)) && mpi.comm.rank(0) == 4) {
      message("last words")
      tools::pskill(Sys.getpid(), tools::SIGKILL)
    }
    invisible(mpi.barrier(0))
  })
  run <- function(...) {
    words <- c(rmpirun(), "--spmd", "--tag-output", "--log-dir=logs", path, ...)
    run_batch(words, options = c("--nodes=3", "--ntasks-per-node=2"))
  }
  output <- expect_job_succeeds(run())$output
  for (rank in 0:5) {
    tag <- sprintf("[rank %d] ", rank)
    expect_identical(output[startsWith(output, tag)], paste0(tag, 1:20000))
    log <- readLines(sprintf("logs/rank-%d.log", rank))
    expect_match(log[1], paste0("^-- started on node", rank %/% 2 + 1))
    expect_identical(log[-1], as.character(1:20000))
  }
  expect_job_fails(run("kill"))
  expect_true("last words" %in% readLines("logs/rank-4.log"))
  expect_match(readLines("logs/rank-4.log"), "rank 4 \\(on node3\\) was killed by signal 9")
})

test("each rank's threads are its CPUs", {
  path <- script(cat("threads", Sys.getenv("OPENBLAS_NUM_THREADS"), "\n"))
  result <- run_batch(c(rmpirun(), "--spmd", path), options = c("--ntasks=2", "--cpus-per-task=3"))
  expect_job_succeeds(result, "threads 3 \nthreads 3")
})
