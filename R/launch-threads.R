# How many threads each rank may start. inst/launch/threads.sh sets them on the rank's host.

thread_settings <- c(
  "RMPI_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS",
  "VECLIB_MAXIMUM_THREADS", "R_DATATABLE_NUM_THREADS", "RCPP_PARALLEL_NUM_THREADS", "MC_CORES"
)

most_threads <- 4096L

# The user's own values, which not every launcher takes to other hosts, and the choice if any.
thread_variables <- function(threads = NULL) {
  variables <- Sys.getenv(thread_settings)
  # The share of this process is not that of those which it starts. Empty values are chosen anew.
  defaults <- strsplit(Sys.getenv("RMPI_THREAD_DEFAULTS"), " ", fixed = TRUE)[[1L]]
  is_default <- as_assignments(variables) %in% defaults
  variables[is_default] <- ""
  if (!is.null(threads)) {
    variables["RMPI_THREADS"] <- chosen <- sprintf("%.0f", threads)
    others <- variables[!variables %in% c("", chosen)]
    if (length(others)) {
      message(
        "Rmpi.rs: you asked for ", counted(threads, "thread"), ", but your environment has ",
        toString(as_assignments(others)), ", which stands unless you unset it."
      )
    }
  }
  variables[nzchar(variables) | is_default]
}

check_threads <- function(threads) {
  if (!is.null(threads) && check_count(threads) > most_threads) {
    refuse("threads", paste("at most", most_threads), threads)
  }
  threads
}

# A BLAS counts its threads when R starts. Launched ranks have started as this one did.
warn_of_fixed_threads <- function(threads, chosen = NULL) {
  if (is.null(chosen)) chosen <- Sys.getenv("RMPI_THREADS", Sys.getenv("OMP_NUM_THREADS"))
  if (is.null(threads) || chosen == as.integer(threads)) return()
  warn(
    "worker", "`threads` is ignored, since the workers' processes are running already. ",
    "`rmpirun --threads ", threads, "` starts them with that many."
  )
}
