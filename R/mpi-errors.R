# Turning Rust's failures into conditions.

# Rust hands its failures to this function, as list(class, message).
raise_failure <- function(failure) {
  # The master has ended without closing this worker.
  if (failure[[1L]] == "dismissed") mpi.quit()
  if (failure[[1L]] == "abandoned") {
    # The worker loop listens for this. It is no error, so that a task's own try() cannot hold it.
    signalCondition(structure(
      list(message = failure[[2L]], call = NULL),
      class = c("mpi_abandoned", "condition")
    ))
    failure[[1L]] <- "worker"
  }
  raise(failure[[1L]], failure[[2L]])
}
