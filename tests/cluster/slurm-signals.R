# Time limits, warnings and requeues, with two ranks on each of three nodes.
#| launch: driver
#| timeout: 900
source(project_file("tests", "cluster", "fixtures", "slurm.R"))
source(project_file("tests", "mpi", "harness", "signals.R"))

six <- c("--nodes=3", "--ntasks-per-node=2")

start_held <- function(..., how = "sleep", options = NULL, workers = 5) {
  hold_map(how)
  job <- start_batch(c(..., signalled_map), options = if (is.null(options)) six else options)
  await_held(workers)
  job
}

slurm <- function(program, ...) expect_job_succeeds(run_command(program, c(...)))

test("scontrol requeue stops the map, and the requeued job carries on", {
  job <- start_held("exec", rmpirun(), "--restarts=1")
  unlink("hold")
  slurm("scontrol", "requeue", job$id)
  result <- finish_batch(job, 120)
  expect_carried_on(result)
  expect_match(result$output, stopped_line)
  expect_no_match(result$output, "starts again")
})

for (signal in c("USR1", "TERM")) {
  test(paste(signal, "to the steps stops a map whose tasks hear nothing"), {
    job <- start_held(rmpirun(), "--restarts=1", how = "program")
    slurm("scancel", paste0("--signal=", signal), job$id)
    expect_stopped(finish_batch(job))
  })
}

for (launcher in c("srun", "mpiexec")) {
  test(paste("TERM to the batch shell, with", launcher), {
    job <- start_held("exec", rmpirun(), "--launcher", launcher)
    slurm("scancel", "--batch", "--signal=TERM", job$id)
    expect_stopped(finish_batch(job))
  })
}

test("a warning that the batch script's trap passes on", {
  hold_map()
  job <- start_batch(
    I(c(shQuote(c(rmpirun(), signalled_map)), "&")), I("trap 'kill -USR2 $!' USR2"),
    I("wait $! || wait $!"),
    options = six
  )
  await_held(5)
  slurm("scancel", "--batch", "--signal=USR2", job$id)
  expect_stopped(finish_batch(job))
})

if (mpi_can("spawn")) {
  test("a warning to the batch shell, which is plain Rscript with spawned workers", {
    job <- start_held("exec", rscript(), workers = 2)
    slurm("scancel", "--batch", "--signal=USR1", job$id)
    expect_stopped(finish_batch(job))
  })

  # The MPI makes no difference, and this takes over a minute.
  test("the time limit itself", {
    job <- start_held(rmpirun(), "--restarts=1")
    slurm("scontrol", "update", paste0("JobId=", job$id), "TimeLimit=1")
    result <- expect_job_fails(finish_batch(job, 150), "DUE TO TIME LIMIT")
    expect_match(result$output, stopped_line)
    expect_no_match(result$output, "starts again")
    unlink("hold")
    expect_carried_on(run_batch(c(rmpirun(), signalled_map), options = six))
  })
}

test("TERM to the steps of an every-rank script ends it for good", {
  job <- start_batch(options = six, c(rmpirun(), "--spmd", "--restarts=1", script({
    invisible(mpi.barrier(0))
    cat("waiting\n")
    Sys.sleep(1000)
  })))
  expect_true(wait_until(sum(job_output(job) == "waiting") == 6, 90))
  slurm("scancel", "--signal=TERM", job$id)
  expect_no_match(expect_job_fails(finish_batch(job))$output, "starts again")
})

for (death in c(quote(quit(status = 3)), quote(tools::pskill(Sys.getpid(), tools::SIGKILL)))) {
  test(paste("srun's SIGTERM after", deparse(death), "is not taken for a call to stop"), {
    unlink(c("died", "results"), recursive = TRUE)
    result <- run_batch(options = "--nodes=2", c(rmpirun(), "-n", 2, "--restarts=1", script({
      cat("sum", sum(unlist(mpi.map(1:4, resume = "results", function(i) {
        if (i == 3 && !file.exists("died") && file.create("died")) .(death)
        i
      }))), "\n")
    })))
    expect_job_succeeds(result, "starts again.*sum 10")
  })
}
