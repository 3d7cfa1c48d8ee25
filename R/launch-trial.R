# Trying MPI's start in a child process, since an MPI that cannot start ends its process.

# The output of one trial of inst/launch/doctor.R, with the variables `without` unset.
run_trial <- function(name, timeout, without = character()) {
  run_program(
    c(
      "env", rbind(rep("-u", length(without)), without),
      r_program("Rscript"), "--vanilla", package_file("launch", "doctor.R"), name
    ),
    c(shared_environment(), RMPI_TRIAL_SECONDS = timeout, R_DEFAULT_PACKAGES = "NULL"),
    stdout = TRUE, stderr = TRUE, stdin = nullfile(),
    timeout = if (timeout < .Machine$integer.max) ceiling(timeout) else 0
  )
}

trial_has_begun <- "The trial has begun."

has_worked <- function(output) "The trial has worked." %in% output

# How a trial failed, and the first lines that MPI printed.
describe_trial <- function(output, timeout) {
  said <- grep("[[:alnum:]]", output, value = TRUE, useBytes = TRUE)
  is_ours <- said == trial_has_begun | grepl("^Rmpi.rs: .*--doctor", said, useBytes = TRUE)
  is_late <- identical(attr(output, "status"), 124L)
  outcome <- if (is_late) paste("no answer within", timeout, "s") else "it failed"
  paste(c(outcome, utils::head(said[!is_ours], 8L)), collapse = "\n| ")
}

# Rust calls this before MPI starts in a process that no launcher started. Returns why it must not,
# or NULL. A script has no work to lose, and does not pay for the trial.
reason_not_to_start <- function() {
  if (!interactive()) return(NULL)
  timeout <- check_seconds(getOption("mpi.start.timeout", 300), "mpi.start.timeout")
  output <- run_trial("start", timeout)
  # A child that did not get as far as MPI says nothing about it.
  if (has_worked(output) || !trial_has_begun %in% output) return(NULL)
  library <- mpi.library()
  paste0(
    library$vendor, " ", library$version, " cannot start. It was tried in another process, where ",
    describe_trial(output, timeout), "\nmpi.doctor(), or `rmpirun --doctor` in a shell, looks for ",
    "the cause. Once that is mended, this session can try again."
  )
}

# The variables that MPI libraries and their networks read. Those that `output` quotes come first.
mpi_variables <- function(output) {
  pattern <- "^(OMPI|OPAL|ORTE|PRTE|PMIX|MPIR_CVAR|MPICH|I_MPI|MV2|UCX|FI|PSM[23]?|HWLOC)_|^TMPDIR$"
  variables <- Sys.getenv()
  variables <- unclass(variables)[grepl(pattern, names(variables))]
  is_quoted <- function(text) any(grepl(text, output, fixed = TRUE, useBytes = TRUE))
  # A short value, such as 1, is in any text.
  is_suspect <- vapply(names(variables), is_quoted, NA) |
    nchar(variables, "bytes") > 3L & vapply(variables, is_quoted, NA)
  variables[order(!is_suspect)]
}

# The first of those without which MPI does start, as NAME=value; or NULL.
variable_at_fault <- function(output, timeout) {
  variables <- mpi_variables(output)
  deadline <- rs_clock() + timeout
  for (name in names(variables)) {
    if (has_worked(run_trial("start", timeout, name))) return(as_assignments(variables[name]))
    if (rs_clock() > deadline) break
  }
  NULL
}
