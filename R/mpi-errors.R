# Turning Rust's failures into conditions.

# Rust hands its failures to this function, as list(class, message).
raise_failure <- function(failure) {
  # The master has ended without closing this worker.
  if (failure[[1L]] == "dismissed") mpi.quit()
  if (failure[[1L]] == "abandoned") {
    # Back to the worker's loop, by a restart, which no handler of a task's own can hold.
    tryInvokeRestart("mpi_abandon", failure[[2L]])
    failure[[1L]] <- "worker"
  }
  raise(failure[[1L]], failure[[2L]])
}
