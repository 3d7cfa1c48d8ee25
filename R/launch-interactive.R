# What --interactive adds to a job. inst/launch/prompt.sh and terminal.sh are its two ends.

# The rows and columns of the terminal at which rmpirun was typed, or NULL.
terminal_size <- function() {
  size <- scan(text = Sys.getenv("RMPI_TERMINAL"), what = 0L, quiet = TRUE)
  if (length(size) == 2L) size
}

is_interactive_job <- function(options) {
  if (!isTRUE(options[["interactive"]])) {
    is_bare <- is.na(options[["script"]]) && !isTRUE(options[["spmd"]])
    if (!is_bare || is.null(terminal_size())) return(FALSE)
  }
  if (!is.na(options[["script"]])) {
    raise("argument", "--interactive takes no script; call source() on it at the prompt")
  }
  for (name in intersect(c("spmd", "restarts"), names(options))) {
    raise("argument", "--", name, " needs a script, and does not go with --interactive")
  }
  if (is.null(terminal_size()) && !isTRUE(options[["dry-run"]])) {
    raise("argument", "--interactive needs a terminal; in a batch job or a pipe, give a script")
  }
  TRUE
}

# The arguments with which rank.sh starts R, in the place of script_words().
prompt_words <- function() {
  size <- if (is.null(terminal_size())) c(24L, 80L) else terminal_size()
  terminal_type <- c(TERM = Sys.getenv("TERM", "dumb"))
  c(
    as_assignments(terminal_type), "--", "/bin/sh", package_file("launch", "prompt.sh"), size,
    r_program("R")
  )
}

# These launchers would hold a prompt back until its line ends, and srun send keys to every rank.
prompt_launcher_words <- function(launcher) {
  if (is_srun(launcher)) return(c("--unbuffered", "--input=0"))
  library <- mpi.library()
  if (library$vendor == "Open MPI" && !grepl("^[1-4][.]", library$version)) c("--output", ":raw")
}

greet_at_prompt <- function(count) {
  workers <- counted(count, "worker")
  message(
    R.version.string, " on ", mpi.get.processor.name(), ", with Rmpi.rs and ", workers, ".\n",
    "Ctrl-C stops a call, and q() ends the job without saving the workspace."
  )
}
