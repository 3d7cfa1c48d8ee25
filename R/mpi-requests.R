# Finishing nonblocking calls. Request slots count from 0, in results too.

mpi.wait <- function(request, status = 0) {
  .Call(wrap__rs_finish_one, request, status, TRUE)
  invisible()
}

mpi.test <- function(request, status = 0) .Call(wrap__rs_finish_one, request, status, FALSE)

mpi.waitall <- function(count) {
  .Call(wrap__rs_finish_all, count, TRUE)
  invisible()
}

mpi.testall <- function(count) .Call(wrap__rs_finish_all, count, FALSE)

mpi.waitany <- function(count, status = 0) finish_any(count, status, TRUE)$index

mpi.testany <- function(count, status = 0) finish_any(count, status, FALSE)

mpi.waitsome <- function(count) finish_some(count, TRUE)

mpi.testsome <- function(count) finish_some(count, FALSE)

finish_any <- function(count, status, blocks) {
  if (is.null(status)) refuse("status", "one whole number", status)
  index <- rs_finish_some(count, status, blocks)
  list(
    index = if (length(index)) index else .mpi.undefined(),
    flag = is.null(index) || length(index) > 0L
  )
}

finish_some <- function(count, blocks) {
  indices <- rs_finish_some(count, NULL, blocks)
  list(count = if (is.null(indices)) .mpi.undefined() else length(indices), indices = indices)
}

mpi.cancel <- function(request) invisible(rs_cancel(request))

mpi.test.cancelled <- function(status = 0) rs_test_cancelled(status)
