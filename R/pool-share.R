# The master's vectors in shared memory, as the workers' global variables.

#' @rdname mpi.share
#' @export
mpi.share2slave <- function(obj, comm = 1) {
  if (missing(obj)) raise("argument", "`obj` is missing")
  name <- names(named_as_written(NULL, substitute(obj)))
  shape_of(obj, "obj")
  worker_count(comm)
  pool <- pool_of(comm)
  kept <- setdiff(intersect(names(pool$shared), names(globalenv())), name)
  pool$shared <- pool$shared[kept]
  set_pool(comm, pool)
  tell_all("join", list("receive_shared", name, kept), comm)
  shared <- mpi.share(obj, 0L, comm)
  pool$shared[name] <- list(shared)
  set_pool(comm, pool)
  invisible(shared)
}

# Master and workers both remember what was shared, so that mpi.map() need not send it.
receive_shared <- function(name, kept, comm) {
  state$shared <- state$shared[kept]
  state$shared[name] <- list(mpi.share(NULL, 0L, comm))
  list2env(state$shared[name], globalenv())
}

# The names of those `globals` that the workers hold in shared memory already.
shared_already <- function(globals, comm) {
  shared <- pool_of(comm)$shared
  is_same <- function(name) identical(globals[[name]], shared[[name]], num.eq = FALSE)
  Filter(is_same, intersect(names(globals), names(shared)))
}
