# MPI's constants, whose values differ between libraries.

mpi.any.source <- function() .Call(wrap__rs_constants)[1L]

mpi.any.tag <- function() .Call(wrap__rs_constants)[2L]

mpi.proc.null <- function() .Call(wrap__rs_constants)[3L]

.mpi.undefined <- function() .Call(wrap__rs_constants)[4L]
