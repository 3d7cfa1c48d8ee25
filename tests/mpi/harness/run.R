# Runs files of tests/mpi on real ranks, for tools/test.sh.
# Usage: Rscript run.R all|MPI,MPI JOBS PATTERN...

harness <- file.path(Sys.getenv("RMPI_ROOT"), "tests", "mpi", "harness")
for (file in c("expect.R", "jobs.R", "plan.R")) source(file.path(harness, file))

record <- function(outcome, name, note = "", details = character()) {
  writeLines(c(sprintf("%-4s %s%s", outcome, name, note), sprintf("     %s", details)))
  cat(outcome, "\t", name, "\n", sep = "", file = Sys.getenv("RMPI_TEST_TALLY"), append = TRUE)
}

find_files <- function(pattern) {
  if (utils::file_test("-f", pattern)) return(pattern)
  pattern <- paste0(sub("[.]R$", "", basename(pattern)), ".R")
  files <- list.files(dirname(harness), utils::glob2rx(pattern), full.names = TRUE)
  if (!length(files)) stop("no file in tests/mpi matches ", pattern, call. = FALSE)
  files
}

# Each launch has an empty working directory, and a folder in which its processes report.
start_launch <- function(launch) {
  launch$folder <- tempfile("launch")
  folders <- file.path(launch$folder, c("state", "work", "tmp"))
  for (folder in folders) dir.create(folder, recursive = TRUE)
  env <- c(launch$env, RMPI_TEST_STATE = folders[1], TMPDIR = folders[3])
  command <- c(
    if (!is.null(launch$ranks)) c("mpiexec", "-n", launch$ranks),
    rscript(), file.path(harness, "process.R"), launch$file, launch$kind, launch$count
  )
  linked_library <- Sys.getenv("RMPI_TEST_LINKED")
  if (nzchar(linked_library)) {
    launch$name <- paste(launch$name, "linked")
    command <- c("env", "-u", "RMPI_LIBRARY", paste0("R_LIBS=", linked_library), command)
  }
  arguments <- c(project_file("tools", "with-mpi.sh"), launch$mpi, command)
  launch$job <- start_command("bash", arguments, env = env, wd = folders[2])
  launch
}

finish_launch <- function(launch) {
  on.exit(unlink(launch$folder, recursive = TRUE))
  result <- finish_job(launch$job, timeout = 0)
  read_state <- function(kind) {
    lapply(Sys.glob(file.path(launch$folder, "state", paste0(kind, ".*"))), readLines)
  }
  counts <- vapply(read_state("end"), as.integer, c(passed = 0L, failed = 0L))
  total <- rowSums(counts)
  expected <- if (launch$kind == "ranks") launch$count else 1L
  problems <- c(
    if (ncol(counts) != expected) {
      sprintf("%d of %d processes reached the end of the file", ncol(counts), expected)
    },
    sprintf("stopped in: %s", unique(unlist(read_state("at")))),
    if (total[["failed"]] > 0) sprintf("%d assertions failed", total[["failed"]]),
    if (sum(total) == 0) "no assertion was counted"
  )
  ok <- !length(problems) && identical(result$status, 0L) && !length(result$leftovers)
  record(
    if (ok) "ok" else "FAIL", launch$name,
    sprintf(" (%d assertions, %.1f s)", sum(total), result$seconds),
    if (!ok || nzchar(Sys.getenv("RMPI_TEST_VERBOSE"))) c(problems, describe_job(result))
  )
}

run_launches <- function(waiting, jobs) {
  running <- list()
  on.exit(for (launch in running) finish_job(launch$job, timeout = 0))
  while (length(waiting) || length(running)) {
    while (length(waiting) && length(running) < jobs) {
      running <- c(running, list(start_launch(waiting[[1]])))
      waiting <- waiting[-1]
    }
    Sys.sleep(0.05)
    over <- vapply(running, function(launch) {
      !launch$job$process$is_alive() || job_seconds(launch$job) > launch$timeout
    }, NA)
    for (launch in running[over]) finish_launch(launch)
    running <- running[!over]
  }
}

arguments <- commandArgs(trailingOnly = TRUE)
mpis <- all_mpis()
wanted <- if (arguments[1] == "all") mpis$name else strsplit(arguments[1], ",")[[1]]
if (!all(wanted %in% mpis$name)) stop("the MPIs are: ", toString(mpis$name), call. = FALSE)
for (name in wanted[!mpis[wanted, "found"]]) record("skip", paste0(name, ": not installed"))
wanted <- wanted[mpis[wanted, "found"]]
if (!length(wanted)) stop("none of these MPIs is installed", call. = FALSE)

files <- unique(unlist(lapply(arguments[-(1:2)], find_files)))
stopifnot(setequal(names(samples), mpis$name[grepl("sampled", mpis$features)]))
in_full <- if (arguments[1] != "all" || is_slow_suite()) names(samples)
plans <- lapply(files, plan_file, mpis, wanted, in_full)
for (reason in unlist(lapply(plans, `[[`, "skipped"))) record("skip", reason)
run_launches(do.call(c, lapply(plans, `[[`, "launches")), as.integer(arguments[2]))
