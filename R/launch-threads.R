# How many threads each rank may start. inst/launch/threads.sh sets them on the rank's host.

thread_settings <- c(
  "RMPI_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS",
  "VECLIB_MAXIMUM_THREADS", "R_DATATABLE_NUM_THREADS", "RCPP_PARALLEL_NUM_THREADS", "MC_CORES"
)

most_threads <- 4096L

# The user's own values, which not every launcher takes to other hosts, and the choice if any.
thread_variables <- function(threads = NULL) {
  variables <- Sys.getenv(thread_settings)
  if (!is.null(threads)) variables["RMPI_THREADS"] <- sprintf("%.0f", threads)
  variables[nzchar(variables)]
}
