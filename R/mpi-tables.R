# The tables of slots for communicators, statuses and requests.

mpi.comm.maxsize <- function() rs_table_sizes()[1L]

mpi.status.maxsize <- function() rs_table_sizes()[2L]

mpi.request.maxsize <- function() rs_table_sizes()[3L]

mpi.realloc.comm <- function(newmaxsize) grow_table(1L, newmaxsize)

mpi.realloc.status <- function(newmaxsize) grow_table(2L, newmaxsize)

mpi.realloc.request <- function(newmaxsize) grow_table(3L, newmaxsize)

grow_table <- function(table, size) invisible(if (rs_grow_table(table, size)) 1L)
