# MPI's constants, whose values differ between libraries.

#' Wildcards and Other Constants
#'
#' `mpi.any.source()` and `mpi.any.tag()` let a receive or a probe match any sender or tag.
#' `mpi.proc.null()` is a rank that does not exist: a send to it does nothing, and a receive from it
#' returns at once with a count of 0. `.mpi.undefined()` is what MPI answers when there is no index
#' or count to give.
#'
#' @return An integer. It differs between MPI libraries, so do not write its value in a script.
#' @examples
#' \dontrun{
#' ## Run with: mpiexec -n 2 Rscript example.R
#' library(Rmpi.rs)
#' mpi.comm.dup(0, 1)
#' mpi.send(1:3, 1, dest = if (mpi.comm.rank() == 1) 0 else mpi.proc.null(), tag = 7)
#' if (mpi.comm.rank() == 0) {
#'   mpi.recv(integer(3), 1, mpi.any.source(), mpi.any.tag())
#'   # Three integers are not a whole number of doubles.
#'   stopifnot(mpi.get.count(2) == .mpi.undefined())
#' }
#' }
#' @rdname mpi.constants
#' @export
mpi.any.source <- function() .Call(wrap__rs_constants)[1L]

#' @rdname mpi.constants
#' @export
mpi.any.tag <- function() .Call(wrap__rs_constants)[2L]

#' @rdname mpi.constants
#' @export
mpi.proc.null <- function() .Call(wrap__rs_constants)[3L]

#' @rdname mpi.constants
#' @export
.mpi.undefined <- function() .Call(wrap__rs_constants)[4L]
