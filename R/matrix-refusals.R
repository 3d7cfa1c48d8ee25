# What a handle cannot do, and R would otherwise do silently to the list that it is.

refuse_to_fetch <- function() {
  raise(
    "argument", "the rows are on the ranks. mpi.blocks() works on them there, and ",
    "as.data.frame(x[, columns]) collects some columns"
  )
}

refuse_to_compute <- function() {
  raise(
    "argument", "this function cannot work on data that are on the ranks. as.matrix() or ",
    "as.data.frame() collects them. If they are spread by rows, mpi.blocks() applies a function ",
    "to each rank's rows"
  )
}

refuse_to_change <- function() {
  raise("argument", "rows on the ranks cannot be changed in place; mpi.blocks() makes new ones")
}

#' @export
`$.mpi_rows` <- function(x, name) refuse_to_fetch()

#' @export
`[[.mpi_rows` <- function(x, ...) refuse_to_fetch()

#' @export
as.list.mpi_rows <- function(x, ...) refuse_to_fetch()

#' @export
is.na.mpi_rows <- function(x) refuse_to_fetch()

#' @export
mean.mpi_rows <- function(x, ...) refuse_to_fetch()

#' @export
summary.mpi_rows <- function(object, ...) refuse_to_fetch()

#' @export
t.mpi_rows <- function(x) refuse_to_fetch()

#' @export
`$<-.mpi_rows` <- function(x, name, value) refuse_to_change()

#' @export
`[[<-.mpi_rows` <- function(x, ..., value) refuse_to_change()

#' @export
`[<-.mpi_rows` <- function(x, ..., value) refuse_to_change()

#' @export
`names<-.mpi_rows` <- function(x, value) refuse_to_change()

#' @export
`dimnames<-.mpi_rows` <- function(x, value) refuse_to_change()

# These serve grid matrices too, where those have no method of their own.

#' @export
Math.mpi_distributed <- function(x, ...) refuse_to_compute()

#' @export
Ops.mpi_distributed <- function(e1, e2) refuse_to_compute()

#' @export
Summary.mpi_distributed <- function(..., na.rm) refuse_to_compute()

#' @export
anyDuplicated.mpi_distributed <- function(x, incomparables = FALSE, ...) refuse_to_compute()

#' @export
as.character.mpi_distributed <- function(x, ...) refuse_to_compute()

#' @export
as.double.mpi_distributed <- function(x, ...) refuse_to_compute()

#' @export
as.integer.mpi_distributed <- function(x, ...) refuse_to_compute()

#' @export
as.logical.mpi_distributed <- function(x, ...) refuse_to_compute()

#' @export
as.vector.mpi_distributed <- function(x, mode = "any") refuse_to_compute()

#' @export
c.mpi_distributed <- function(...) refuse_to_compute()

#' @export
cbind.mpi_distributed <- function(...) refuse_to_compute()

#' @export
rbind.mpi_distributed <- function(...) refuse_to_compute()

#' @export
duplicated.mpi_distributed <- function(x, incomparables = FALSE, ...) refuse_to_compute()

#' @export
unique.mpi_distributed <- function(x, incomparables = FALSE, ...) refuse_to_compute()

#' @importFrom stats na.exclude
#' @export
na.exclude.mpi_distributed <- function(object, ...) refuse_to_compute()

#' @importFrom stats na.omit
#' @export
na.omit.mpi_distributed <- function(object, ...) refuse_to_compute()

#' @export
rep.mpi_distributed <- function(x, ...) refuse_to_compute()

#' @export
subset.mpi_distributed <- function(x, ...) refuse_to_compute()

#' @exportS3Method base::unlist
unlist.mpi_distributed <- function(x, ...) refuse_to_compute()

#' @export
with.mpi_distributed <- function(data, expr, ...) refuse_to_compute()

#' @export
within.mpi_distributed <- function(data, expr, ...) refuse_to_compute()
