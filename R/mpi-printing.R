# Writing the ranks' output in rank order.

mpi.cat <- function(..., sep = " ", comm = 1) write_in_order(cat(..., sep = sep), comm)

mpi.print <- function(x, ..., label = TRUE, comm = 1) {
  write_in_order(comm = comm, {
    if (check_flag(label)) cat("[rank ", rs_comm_rank(comm), "]\n", sep = "")
    print(x, ...)
  })
  invisible(x)
}

# Rank 0 writes for all: a launcher merges the ranks' own outputs in any order.
write_in_order <- function(expr, comm) {
  texts <- mpi.gather.Robj(printed_bytes(expr), 0L, comm, simplify = FALSE)
  if (is.list(texts)) {
    cat(rawToChar(unlist(texts)))
    flush(stdout())
  }
  invisible()
}

printed_bytes <- function(expr) {
  output <- rawConnection(raw(), "w")
  sink(output)
  on.exit({
    sink()
    close(output)
  })
  force(expr)
  rawConnectionValue(output)
}
