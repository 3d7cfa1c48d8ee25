# What --checkpoint-dir, --restarts and --survive add to a job's command.

recovery_settings <- c(
  "RMPI_CHECKPOINT_DIR", "RMPI_REPLICAS", "RMPI_REPLAY_LIMIT_MB", "RMPI_RECOVERY_TIMEOUT",
  "RMPI_FAULTS"
)

# A job that --survive cannot repair in memory starts again from the disk at most this often.
restarts_from_disk <- 3L

# Variables for the launcher itself, and through it for every rank.
survival_tuning <- c(
  # --with-ft covers only the first ranks. The death of a replacement must be borne and told too.
  PRTE_MCA_state_base_recoverable = "1", PRTE_MCA_state_base_notify_errors = "1",
  # After a recovery the ranks exit without MPI_Finalize.
  PRTE_MCA_prte_allowed_exit_without_sync = "1",
  # A replacement is mapped and bound as the first ranks are, whatever slots the dead still hold.
  PRTE_MCA_rmaps_default_mapping_policy = ":oversubscribe",
  PRTE_MCA_hwloc_default_binding_policy = "none",
  # These collectives hang on a communicator that spans spawns.
  OMPI_MCA_coll = "^han,adapt,sm,hcoll,portals4",
  # MPI_Finalize would wait for the dead.
  OMPI_MCA_async_mpi_finalize = "1"
)

# The user's own values stand.
unset_tuning <- function() survival_tuning[!nzchar(Sys.getenv(names(survival_tuning)))]

# mpi.run()'s arguments as rmpirun's.
recovery_words <- function(checkpoint.dir, restarts, survive) {
  if (!is.null(checkpoint.dir)) check_string(checkpoint.dir)
  c(
    sprintf("--checkpoint-dir=%s", path.expand(as.character(checkpoint.dir))),
    sprintf("--restarts=%.0f", check_count(restarts, least = 0)),
    if (check_flag(survive)) "--survive"
  )
}

# The words that go before the launcher and after it, and the variables for each rank.
recovery_plan <- function(options) {
  variables <- Sys.getenv(recovery_settings)
  folder <- options[["checkpoint-dir"]]
  if (identical(folder, "")) refuse("--checkpoint-dir", "a path", folder)
  if (!is.null(folder)) variables["RMPI_CHECKPOINT_DIR"] <- folder
  variables <- variables[nzchar(variables)]
  has_disk <- "RMPI_CHECKPOINT_DIR" %in% names(variables)
  restarts <- option_count(options, "--restarts", 0L, least = 0)
  survives <- isTRUE(options[["survive"]])
  if (!survives && restarts == 0L) {
    return(list(variables = variables, launcher = options[["launcher"]]))
  }

  reports <- job_folder(options, ".Rmpi-job-")
  plan <- list(
    before = c(
      "/bin/sh", package_file("launch", "attend.sh"), reports, restarts,
      if (!survives) "-" else if (has_disk) restarts_from_disk else 0L
    ),
    variables = c(variables, RMPI_RUN_DIR = reports), launcher = options[["launcher"]]
  )
  if (!survives) return(plan)
  .Call(wrap__rs_require_fault_tolerance)
  if (identical(plan$launcher, "srun")) {
    raise("argument", "--survive needs mpiexec, since srun ends a job when a rank dies")
  }
  plan$launcher <- "mpiexec"
  plan$before <- c(plan$before, "env", if (length(unset_tuning())) as_assignments(unset_tuning()))
  plan$after <- c("--with-ft", "ulfm")
  if (!isTRUE(options[["spmd"]])) plan$variables["RMPI_SURVIVE"] <- "pool"
  plan$replaces <- isTRUE(options[["spmd"]])
  plan
}

# The shell script that starts each rank, with the arguments that come before rank.sh's.
rank_starter <- function(plan) {
  if (!isTRUE(plan$replaces)) return(package_file("launch", "rank.sh"))
  reports <- escape_words(plan$variables[["RMPI_RUN_DIR"]])
  c(package_file("launch", "mortal.sh"), "first-died", reports)
}
