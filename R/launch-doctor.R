# Checking an installation. The trials run in child processes, so that a hang is only a result.

#' Check the MPI Installation
#'
#' Reports the library, its ABI, the launcher and the slots. Then it starts MPI in one process,
#' tries a real exchange between two ranks and a real spawn, and suggests a cure for whatever fails.
#' If MPI cannot start, it tries again without each of the environment variables that steer MPI, and
#' names the one at fault.
#'
#' The trials run in child processes, so MPI does not start in the caller. \command{rmpirun
#' --doctor} prints the same report. Its exit status is 0 if the exchange works, since
#' \command{rmpirun} needs no more.
#'
#' @param timeout seconds allowed for each trial.
#' @return A data frame with the columns `check`, `ok`, `detail` and `cure`, invisibly.
#' @seealso [`mpi.library`]
#' @examples
#' \dontrun{
#' ## Run with: Rscript example.R
#' library(Rmpi.rs)
#' mpi.doctor()
#' }
#' @export
mpi.doctor <- function(timeout = 30) {
  check_count(timeout)
  library <- tryCatch(mpi.library(), mpi_library_error = identity)
  if (inherits(library, "error")) {
    return(invisible(finding("library", FALSE, conditionMessage(library))))
  }
  launcher <- tryCatch(launcher_command(NULL, NULL), mpi_error = identity)
  has_launcher <- !inherits(launcher, "error")
  if (!has_launcher) launcher <- conditionMessage(launcher)
  unit <- if (in_slurm_allocation()) "in the Slurm allocation" else "cores"
  if (unit == "cores" && length(pbs_slots()) > 1L) unit <- "in the PBS allocation"
  facts <- rbind(
    finding("library", TRUE, paste0(library$vendor, " ", library$version, " (", library$path, ")")),
    finding("ABI", TRUE, library$abi),
    finding("launcher", has_launcher, launcher[1L]),
    finding("slots", TRUE, paste(available_slots(on_any_host = TRUE), unit))
  )
  invisible(rbind(facts, try_everything(has_launcher, timeout)))
}

try_everything <- function(has_launcher, timeout) {
  output <- run_trial("start", timeout)
  at_fault <- if (!has_worked(output)) variable_at_fault(output, timeout)
  not_tried <- function(check) finding(check, FALSE, "not tried, since MPI cannot start")
  rbind(
    judge_start(output, at_fault, timeout),
    # Some MPIs start only under their launcher.
    if (!is.null(at_fault)) not_tried("exchange") else if (has_launcher) try_exchange(timeout),
    if (has_worked(output)) try_spawn(timeout) else not_tried("spawn")
  )
}

# Prints a finding as soon as it is known.
finding <- function(check, ok, detail, cure = "") {
  indent <- function(text) gsub("\n", paste0("\n", strrep(" ", 17L)), text, fixed = TRUE)
  text <- paste0(detail, if (nzchar(cure)) paste0("\nCure: ", cure))
  cat(sprintf("%-9s %-6s %s\n", check, if (ok) "ok" else "FAILED", indent(text)))
  data.frame(check = check, ok = ok, detail = detail, cure = cure)
}

judge_start <- function(output, at_fault, timeout) {
  if (has_worked(output)) return(finding("start", TRUE, "MPI started in one process"))
  suspects <- names(mpi_variables(output))
  cure <- if (!is.null(at_fault)) {
    paste0("MPI starts without ", at_fault, ", so unset that variable or correct it")
  } else {
    cure_for(output, paste0(
      "load the MPI's module afresh, or choose another MPI with RMPI_LIBRARY",
      if (length(suspects)) paste0("\nThese variables steer MPI: ", toString(suspects))
    ))
  }
  finding("start", FALSE, describe_trial(output, timeout), cure)
}

try_exchange <- function(timeout) {
  words <- c("-n", "2", "--spmd", package_file("launch", "doctor.R"), "exchange")
  output <- run_rmpirun(words, stdout = TRUE, stderr = TRUE, stdin = nullfile(), timeout = timeout)
  judge_trial(
    "exchange", output, timeout, "two ranks exchanged objects",
    "run `mpiexec -n 2 hostname`; if that fails too, the MPI installation needs mending"
  )
}

try_spawn <- function(timeout) {
  judge_trial(
    "spawn", run_trial("spawn", timeout), timeout, "a spawned worker ran a task",
    "start jobs with `rmpirun -n N script.R`, which needs no spawning and no change to the script"
  )
}

# By what launchers and libraries print.
known_cures <- c(
  "run as root" = paste(
    "use another account, or set OMPI_ALLOW_RUN_AS_ROOT=1 and OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1"
  ),
  "do not match" = "set RMPI_LIBRARY to the library that belongs to the launcher",
  "not enough slots|More processors requested" = "ask the scheduler for at least two tasks",
  "unreachable|Unable to reach|No network interfaces" =
    "name an interface that works, as in OMPI_MCA_btl_tcp_if_include=lo",
  "plm_rsh_agent" = "install an ssh client, or set OMPI_MCA_plm_rsh_agent=false for one host"
)

cure_for <- function(output, usual_cure) {
  is_known <- vapply(names(known_cures), function(sign) any(grepl(sign, output)), NA)
  c(known_cures[is_known], usual_cure)[[1L]]
}

judge_trial <- function(check, output, timeout, success, usual_cure) {
  if (is.null(attr(output, "status")) && has_worked(output)) return(finding(check, TRUE, success))
  finding(check, FALSE, describe_trial(output, timeout), cure_for(output, usual_cure))
}
