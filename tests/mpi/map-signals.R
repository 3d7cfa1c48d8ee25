# A batch system's signal makes a map with `resume` store what it has, and ends any other job.
#| launch: driver
#| mpi: openmpi4 mpich4
source(project_file("tests", "mpi", "harness", "signals.R"))

start_held <- function(how, ..., command = c(rmpirun(), "-n", 3, ...)) {
  hold_map(how)
  job <- start_command(command[1], c(command[-1], signalled_map))
  await_held(2)
  job
}

# As Slurm does without control groups: every process below the launcher.
signal_ranks <- function(job, signal, programs = "exec/R|sh \\S*(rank|supervise)[.]sh") {
  is_chosen <- function(process) {
    grepl(sprintf("^\\S*/(%s) ", programs), paste(ps::ps_cmdline(process), collapse = " "))
  }
  for (process in Filter(is_chosen, ps::ps_find_tree(job$marker))) {
    try(ps::ps_send_signal(process, signal), silent = TRUE)
  }
}

test("SIGTERM to rmpirun stops the map, is not restarted, and the next run carries on", {
  job <- start_held("sleep", "--restarts=1")
  job$process$signal(tools::SIGTERM)
  expect_stopped(finish_job(job))
  unlink("hold")
  expect_carried_on(run_command(rmpirun(), c("-n", 3, signalled_map)))
})

test("a task whose forked child the warning has killed is not stored", {
  job <- start_held("fork", "--restarts=1")
  signal_ranks(job, tools::SIGUSR2)
  expect_stopped(finish_job(job))
})

test("the job ends although its tasks hear nothing", {
  job <- start_held("program")
  job$process$signal(tools::SIGUSR1)
  expect_stopped(finish_job(job))
})

test("a warning ends a job without such a map, and no rank saves its workspace", {
  job <- start_command(rmpirun(), c("-n", 2, "--spmd", "--restarts=1", script({
    mpi.barrier(0)
    cat("waiting\n")
    Sys.sleep(1000)
  })))
  expect_true(wait_until(any(grepl("waiting", job_output(job))), 60))
  job$process$signal(tools::SIGUSR2)
  result <- expect_job_fails(finish_job(job))
  expect_identical(result$status, 138L)
  expect_no_match(result$output, "starts again")
  expect_false(file.exists(".RData"))
})

if (this_mpi()$abi == "mpich") {
  test("with control groups, Slurm signals only the shell that starts each rank", {
    job <- start_held("sleep")
    signal_ranks(job, tools::SIGTERM, "sh \\S*rank[.]sh")
    expect_stopped(finish_job(job))
  })
}

if (mpi_can("spawn")) {
  test("plain Rscript with spawned workers", {
    job <- start_held("sleep", command = rscript())
    signal_ranks(job, tools::SIGTERM)
    expect_stopped(finish_job(job))
    job <- start_held("sleep", command = rscript())
    job$process$signal(tools::SIGUSR1)
    expect_stopped(finish_job(job))
  })

  test("Ctrl-C under Rscript says what is stored, and the next run carries on", {
    job <- start_held("sleep", command = rscript())
    job$process$interrupt()
    expect_job_fails(finish_job(job), "mpi.map..: interrupted, with 6 of 20 results stored in ")
    unlink("hold")
    expect_carried_on(run_command(rscript(), signalled_map))
  })

  test("a warning that reaches only a worker brings the finished part of its batch", {
    result <- run_command(rmpirun(), c("-n", 2, script({
      mpi.map(1:1e4, resume = "batches", function(i) {
        if (i == 3333) tools::pskill(Sys.getpid(), tools::SIGUSR1) && Sys.sleep(1000)
        i
      })
    })))
    expect_job_fails(result, "with 3332 of 10000 results")
    expect_identical(result$status, 75L)
  })

  test("a study is named as such, and one that goes on after Ctrl-C is not called interrupted", {
    result <- run_script(script({
      library(Rmpi.rs)
      master <- Sys.getpid()
      one_trial <- function(n) {
        tools::pskill(master, tools::SIGINT)
        Sys.sleep(n)
        c(x = n)
      }
      mpi.start.workers(1)
      study <- function(n, folder) mpi.simulate(data.frame(n), one_trial, seed = 1, resume = folder)
      tryCatch(study(60, "cut"), interrupt = identity)
      withCallingHandlers(study(0.5, "whole"), interrupt = function(...) invokeRestart("resume"))
    }))
    expect_job_succeeds(result, "mpi.simulate..: interrupted, with 0 of 1 results stored in .*cut")
    expect_no_match(result$output, "stored in \\S*whole")
  })

  test("SIGTERM ends a task's forked child, and after the map the master", {
    result <- run_script(script({
      library(Rmpi.rs)
      mpi.start.workers(1)
      fates <- mpi.map(1, resume = "forks", function(i) {
        child <- parallel::mcparallel(tools::pskill(Sys.getpid()) && is.null(Sys.sleep(1)))
        if (is.null(suppressWarnings(parallel::mccollect(child))[[1]])) "ended" else "lived"
      })
      cat("the child", fates[[1]], "\n")
      tools::pskill(Sys.getpid())
      cat("the master lived\n")
    }))
    expect_match(result$output, "the child ended")
    expect_no_match(result$output, "lived")
    expect_identical(result$status, -tools::SIGTERM)
  })
}
