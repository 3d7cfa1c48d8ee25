# The tables of slots for communicators, statuses and requests.

#' The Tables of Communicators, Statuses and Requests
#'
#' Communicators, statuses and requests are slot numbers, counted from 0. The tables start with 10,
#' 2000 and 2000 slots. They can grow at any time and keep what they hold; they never shrink.
#'
#' A call that fills a slot, such as `mpi.comm.dup(0, 1002)`, grows its table as far as that slot,
#' up to 1,000,000 slots. Only \code{mpi.realloc.*} goes further. Any other use of a slot past the
#' end of its table is an error.
#'
#' @param newmaxsize the number of slots wanted.
#' @return
#' `mpi.*.maxsize`: the number of slots, an integer.
#'
#' \code{mpi.realloc.*}: invisibly, `1L` if the table grew and `NULL` if it was large enough.
#' @examples
#' mpi.realloc.comm(mpi.comm.maxsize() + 10)
#' mpi.realloc.request(5000)
#' mpi.realloc.status(mpi.request.maxsize())
#' mpi.status.maxsize()
#' @rdname mpi.realloc
#' @export
mpi.comm.maxsize <- function() rs_table_sizes()[1L]

#' @rdname mpi.realloc
#' @export
mpi.status.maxsize <- function() rs_table_sizes()[2L]

#' @rdname mpi.realloc
#' @export
mpi.request.maxsize <- function() rs_table_sizes()[3L]

#' @rdname mpi.realloc
#' @export
mpi.realloc.comm <- function(newmaxsize) grow_table(1L, newmaxsize)

#' @rdname mpi.realloc
#' @export
mpi.realloc.status <- function(newmaxsize) grow_table(2L, newmaxsize)

#' @rdname mpi.realloc
#' @export
mpi.realloc.request <- function(newmaxsize) grow_table(3L, newmaxsize)

grow_table <- function(table, size) invisible(if (rs_grow_table(table, size)) 1L)
