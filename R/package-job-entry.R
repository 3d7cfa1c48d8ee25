# How each rank of an rmpirun job begins: inst/launch/profile.R calls these.

# Runs on every rank of an rmpirun job, before the script. Workers never return.
enter_job <- function() {
  mode <- Sys.getenv("RMPI_JOB")
  own_profile <- Sys.getenv("RMPI_USER_PROFILE")
  # An R that the script starts is no part of this job.
  Sys.unsetenv(
    c("RMPI_JOB", "RMPI_USER_PROFILE", "R_PROFILE_USER", "RMPI_SURVIVE", "RMPI_REPLACEMENT")
  )
  if (nzchar(own_profile)) Sys.setenv(R_PROFILE_USER = own_profile)
  # The reason has been shown when the package was attached.
  if (!is.null(state$start_failure)) quit(save = "no", status = 1L, runLast = FALSE)
  state$is_spmd <- mode == "spmd"
  if (mode == "pool" && has_company()) {
    await_adoption()
    rs_watch_unused_ranks(start_workers(NULL, 1L))
    # These start workers of their own through mpi.comm.spawn, and refuse a comm 1 that is in use.
    for (package in c("snow", "doMPI")) {
      setHook(packageEvent(package, "onLoad"), function(...) close_provisional_pools())
    }
  }
  profiles <- if (nzchar(own_profile)) own_profile else c(".Rprofile", "~/.Rprofile")
  for (profile in utils::head(profiles[file.exists(profiles)], 1L)) {
    eval(parse_script(profile), globalenv())
  }
}

# Goes before R's own report of an error that nothing has caught.
name_failing_rank <- function(condition) {
  if (!inherits(condition, "mpi_error") && !is.null(label <- own_rank_label())) {
    cat("On ", label, ": ", sep = "", file = stderr())
  }
}
