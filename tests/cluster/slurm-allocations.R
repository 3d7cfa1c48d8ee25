# The ranks that rmpirun starts in each kind of Slurm allocation, and the CPUs that each is told of.
#| launch: driver
#| timeout: 900

source(project_file("tests", "cluster", "fixtures", "slurm.R"))

# Prints "LABEL: node1/2 node2/1.", with each rank's node and SLURM_CPUS_PER_TASK.
seats <- script({
  library(Rmpi.rs)
  seat <- function() paste0(mpi.get.processor.name(), "/", Sys.getenv("SLURM_CPUS_PER_TASK"))
  mpi.start.workers()
  all <- c(seat(), unlist(mpi.apply(seq_len(mpi.comm.size() - 1), function(i, f) f(), f = seat)))
  cat(commandArgs(TRUE), ": ", paste(all, collapse = " "), ".\n", sep = "")
})
job <- function(label, ...) c(rmpirun(), ..., seats, label)
spawning <- function(label) if (mpi_can("spawn")) c(rscript(), seats, label) else "true"
may_fail <- function(words) I(paste(c(shQuote(words), '|| echo "status $?"'), collapse = " "))

expect_seats <- function(result, label, ...) {
  lines <- regmatches(result$output, regexpr(paste0("\\b", label, ": node.*[.]"), result$output))
  expected <- paste0(label, ": ", paste(c(...), collapse = " "), ".")
  expect(identical(lines, expected), c(paste("expected:", expected), describe_job(result)))
}

# The master comes on top of the workers. Which of the nodes gets which is up to the MPI.
expect_spawned <- function(result, label, workers) {
  pattern <- sprintf("\\b%s:( node[1-3]/[0-9]*){%d}[.]", label, workers + 1)
  if (mpi_can("spawn")) expect_match(result$output, pattern)
}

# Types commands into the shell that `command` opens on a terminal, and then leaves it.
run_in_shell <- function(command, ...) {
  typed <- batch_script(..., options = character())
  shell <- processx::process$new(
    command[1], command[-1],
    pty = TRUE, env = c("current", SHELL = "/bin/sh", PS1 = "ready> "), cleanup_tree = TRUE
  )
  on.exit(shell$kill_tree())
  screen <- ""
  read <- function() screen <<- paste0(screen, tryCatch(shell$read_output(), error = \(e) ""))
  wait_until(grepl("ready> ", read()), 30)
  shell$write_input(paste("sh -e", shQuote(typed), "; exit\n"))
  wait_until(nzchar(read()) && !shell$is_alive(), 120)
  status <- if (shell$is_alive()) NA else shell$get_exit_status()
  if (is.na(status)) system2("scancel", "--me")
  list(status = status, output = strsplit(read(), "\r*\n")[[1]], leftovers = character())
}

test("a single task's CPUs become ranks, whatever SRUN_CPUS_PER_TASK says", {
  result <- run_batch(
    options = c("--ntasks=1", "--cpus-per-task=4"),
    job("plain"), I("export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK"), job("exported"),
    job("halves", "-n", 2), job("mpiexec", "--launcher=mpiexec", "-n", 2), job("extra", "-n", 5),
    may_fail(job("many", "-n", 6)), spawning("spawned")
  )
  expect_job_succeeds(result, "-n is 6, but this Slurm job has 4 CPUs.*\nstatus 2")
  for (label in c("plain", "exported")) expect_seats(result, label, rep("node1/1", 4))
  for (label in c("halves", "mpiexec")) expect_seats(result, label, rep("node1/2", 2))
  expect_seats(result, "extra", rep("node1/1", 5))
  expect_spawned(result, "spawned", 4)

  result <- run_batch(job("alone"), options = "-c 4", env = c(SRUN_CPUS_PER_TASK = "4"))
  expect_seats(result, "alone", rep("node1/1", 4))
})

test("several tasks keep their CPUs", {
  result <- run_batch(
    options = c("--ntasks=3", "--cpus-per-task=2"),
    job("plain"), job("fewer", "-n", 2), job("more", "-n", 4),
    spawning("spawned")
  )
  expect_job_succeeds(result)
  expect_seats(result, "plain", "node1/2", "node1/2", "node2/2")
  expect_seats(result, "fewer", "node1/2", "node2/2")
  expect_seats(result, "more", "node1/1", "node1/1", "node2/1", "node2/1")
  expect_spawned(result, "spawned", 3)
})

test("a master and a worker share one CPU", {
  result <- run_batch(job("pair"), options = "--ntasks=1", env = c(SRUN_CPUS_PER_TASK = ""))
  expect_seats(expect_job_succeeds(result), "pair", "node1/", "node1/")
})

test("--ntasks-per-node, and --nodes alone", {
  result <- run_batch(
    job("plain"), job("more", "-n", 4),
    options = c("--nodes=2", "--ntasks-per-node=1", "--cpus-per-task=4")
  )
  expect_seats(result, "plain", "node1/4", "node2/4")
  expect_seats(result, "more", "node1/2", "node1/2", "node2/2", "node2/2")
  expect_no_match(result$output, "srun:")

  result <- run_batch(job("plain"), job("fewer", "-n", 2), options = "--nodes=3")
  expect_seats(result, "plain", "node1/", "node2/", "node3/")
  expect_seats(result, "fewer", "node1/", "node2/")
  expect_no_match(result$output, "srun:")
})

test("a heterogeneous job is one world, in which each part has its own CPUs per task", {
  result <- run_batch(
    options = c("--ntasks=1", "--cpus-per-task=2", "hetjob", "--ntasks=3"),
    job("plain"), job("fewer", "-n", 2), may_fail(job("all", "--launcher=mpiexec")),
    job("first", "--launcher=mpiexec", "-n", 2), spawning("spawned")
  )
  expect_job_succeeds(result, "mpiexec reaches only the first part.*\nstatus 2")
  expect_seats(result, "plain", "node1/2", rep("node2/1", 3))
  expect_seats(result, "fewer", "node1/2", "node2/1")
  expect_seats(result, "first", "node1/1", "node1/1")
  expect_spawned(result, "spawned", 2)
})

three <- c("node1/", "node1/", "node2/")

test("the shell of salloc", {
  result <- run_in_shell(
    c("salloc", "--nodes=2", "--ntasks=3"),
    job("plain"), c("srun", plugin, rscript(), seats, "srun"),
    may_fail(c("srun", rscript(), seats, "none")), spawning("spawned")
  )
  expect_job_succeeds(result, "srun started 3 ranks.*status 1")
  for (label in c("plain", "srun")) expect_seats(result, label, three)
  expect_no_match(result$output, "none: node")
  expect_spawned(result, "spawned", 3)
})

test("the shell of srun --pty, whose step has another plugin than the library needs", {
  other <- setdiff(c("--mpi=pmix", "--mpi=pmi2"), plugin)
  result <- run_in_shell(
    c("srun", other, "--nodes=2", "--ntasks=3", "--pty", "sh"),
    job("plain"), job("mpiexec", "--launcher=mpiexec"), spawning("spawned"),
    c("sbatch", "--wait", "--ntasks=1", "--output=inherited", "--wrap", paste(
      shQuote(rscript()), "-e 'cat(\"a world of\", Rmpi.rs::mpi.comm.size(0))'"
    ))
  )
  expect_job_succeeds(result)
  for (label in c("plain", "mpiexec")) expect_seats(result, label, three)
  expect_spawned(result, "spawned", 3)
  expect_match(readLines("inherited", warn = FALSE), "^a world of 1$")
})

test("rmpirun as a task of srun's, and beside another step", {
  # It holds the CPUs until the job's log tells of it.
  holding <- 'touch held; until grep -q holder "$0"; do sleep 0.1; done'
  result <- run_batch(
    options = c("--nodes=2", "--ntasks=2"),
    c("srun", "--nodes=1", "--ntasks=1", job("inside")), may_fail(c("srun", plugin, job("once"))),
    I(paste("srun --job-name=holder sh -c", shQuote(holding), '"$(readlink /proc/$$/fd/1)" &')),
    I("until [ -e held ]; do sleep 0.1; done"), job("after")
  )
  expect_job_succeeds(result, "srun has started 2 copies of rmpirun.*status 2")
  expect_match(result$output, "already running step [0-9.]+ .holder.")
  for (label in c("inside", "once", "after")) expect_seats(result, label, "node1/", "node2/")
})
