# Starting jobs and seeing how they end, for the runner and for tests with `launch: driver`.

project_file <- function(...) file.path(Sys.getenv("RMPI_ROOT"), ...)
fixture <- function(...) project_file("tests", "mpi", "fixtures", ...)
rscript <- function() file.path(R.home("bin"), "Rscript")

# One row for each MPI: name, found, abi, features, mpiexec, mpicc, library.
all_mpis <- function() {
  lines <- system2("bash", shQuote(c(project_file("tools", "with-mpi.sh"), "--list")), TRUE)
  mpis <- utils::read.delim(text = lines, quote = "")
  rownames(mpis) <- mpis$name
  mpis
}

# The row of the MPI under test.
this_mpi <- function() as.list(all_mpis()[Sys.getenv("RMPI_TEST_MPI"), ])

vendor_of <- function(mpi) {
  family <- if (mpi$abi == "openmpi") "Open MPI" else "MPICH"
  switch(mpi$name, intel = "Intel MPI", mvapich = "MVAPICH", family)
}

mpi_can <- function(feature, mpi = this_mpi()) feature %in% strsplit(mpi$features, " ")[[1]]

# Writes code, unevaluated, to a file and returns its path. `.(x)` inserts the value of `x`.
script <- function(code, path = tempfile("script", fileext = ".R")) {
  code <- do.call(bquote, list(substitute(code), parent.frame()))
  is_block <- is.call(code) && identical(code[[1]], quote(`{`))
  statements <- if (is_block) as.list(code)[-1] else list(code)
  writeLines(unlist(lapply(statements, deparse, width.cutoff = 500L)), path)
  path
}

# `env` adds variables, and removes those given as NA. `...` goes to processx.
start_command <- function(command, args = character(), env = character(), wd = NULL, ...) {
  # Descendants inherit this variable, which finds them even after their parent has gone.
  marker <- paste0("RMPIJOB", toupper(basename(tempfile(""))), "_0")
  variables <- unclass(Sys.getenv())
  variables[c(names(env), marker)] <- c(env, "YES")
  log <- tempfile("output")
  process <- processx::process$new(
    command, as.character(args),
    stdout = log, stderr = "2>&1", env = variables[!is.na(variables)], wd = wd, ...
  )
  list(process = process, marker = marker, log = log, started = Sys.time())
}

# Plain R if `ranks` is NULL, else under the mpiexec of the MPI under test.
start_script <- function(path, ranks = NULL, args = character(), launcher_args = character(),
                         mpiexec = Sys.getenv("MPIEXEC"), ...) {
  if (is.null(ranks)) return(start_command(rscript(), c(path, args), ...))
  start_command(mpiexec, c(launcher_args, "-n", ranks, rscript(), path, args), ...)
}

job_output <- function(job) readLines(job$log, warn = FALSE, skipNul = TRUE)

job_seconds <- function(job) as.numeric(Sys.time() - job$started, units = "secs")

# The command lines of the job's processes that are still running.
job_processes <- function(job) {
  command_line <- function(process) {
    tryCatch(paste(ps::ps_cmdline(process), collapse = " "), error = function(error) NULL)
  }
  as.character(unlist(lapply(ps::ps_find_tree(job$marker), command_line)))
}

# Waits for the job, then ends whatever is left of it. Returns its `status` (negative for a
# signal, NA if it ran out of time), `output` lines, `leftovers` and `seconds`.
finish_job <- function(job, timeout = 60, grace = 10) {
  on.exit(ps::ps_kill_tree(job$marker))
  job$process$wait(1000 * timeout)
  seconds <- job_seconds(job)
  timed_out <- job$process$is_alive()
  status <- if (timed_out) NA_integer_ else job$process$get_exit_status()
  if (timed_out) {
    # A launcher that is asked to stop removes its shared memory and session folders.
    job$process$signal(tools::SIGTERM)
    job$process$wait(2000)
  } else {
    wait_until(!length(job_processes(job)), grace)
  }
  list(status = status, output = job_output(job), leftovers = job_processes(job), seconds = seconds)
}

run_command <- function(..., timeout = 60) finish_job(start_command(...), timeout)
run_script <- function(..., timeout = 60) finish_job(start_script(...), timeout)

describe_job <- function(result) {
  c(
    if (is.na(result$status)) "ran out of time" else paste("exit status", result$status),
    sprintf("left running: %s", result$leftovers),
    sprintf("| %s", result$output)
  )
}

expect_job <- function(result, status_ok, pattern, call) {
  matches <- is.null(pattern) || grepl(pattern, paste(result$output, collapse = "\n"))
  expect(status_ok && matches && !length(result$leftovers), describe_job(result), call)
  invisible(result)
}

# The job ended in time with status 0, left no process, and printed `pattern`. Returns the result.
expect_job_succeeds <- function(result, pattern = NULL) {
  expect_job(result, result$status == 0L, pattern, sys.call())
}

# The same, with any other status.
expect_job_fails <- function(result, pattern = NULL) {
  expect_job(result, result$status != 0L, pattern, sys.call())
}

rmpirun <- function() system.file("bin", "rmpirun", package = "Rmpi.rs", mustWork = TRUE)

# A script that spawns: in plain R where the MPI can, else under rmpirun.
run_master <- function(path, workers, ...) {
  if (mpi_can("spawn")) return(run_script(path, ...))
  run_command(rmpirun(), c("-n", workers + 1, path), ...)
}
