# One copy of a vector on each host, in shared memory.

# R's collector cannot see shared memory, so it is called once this many elements have been mapped.
elements_between_collections <- 2^24

mpi.share <- function(x = NULL, root = 0, comm = 1) {
  is_root <- rs_is_root(root, "root", comm)
  shape <- mpi.bcast.Robj(shape_of(x), root, comm)
  if (is_root) shape <- shape_of(x)
  if (shape$length == 0) return(`attributes<-`(shape$sample, shape$attributes))
  release_unused_memory(shape$length)

  # One rank of each host fills the memory; on the root's host, that is the root.
  rank <- rs_comm_rank(comm)
  fillers <- first_on_host(comm)
  fillers[fillers == fillers[root + 1L]] <- root
  filler <- fillers[rank + 1L]
  on.exit(rs_drop_segment())
  names <- all_succeed(comm, if (rank == filler) {
    rs_create_segment(shape$sample, shape$length, if (is_root) x)
  })
  if (any(fillers != root)) {
    rs_comm_split(comm, if (rank == filler) 0L, as.integer(!is_root), spare_comm)
    if (rank == filler) on.exit(rs_comm_free(spare_comm, FALSE), add = TRUE)
    all_succeed(comm, if (rank == filler) rs_broadcast_segment(spare_comm))
  }
  all_succeed(comm, {
    shared <- rs_map_segment(names[[filler + 1L]], shape$sample, shape$length, shape$attributes)
    NULL
  })
  shared
}

shape_of <- function(x, name = "x") {
  if (!typeof(x) %in% c("logical", "integer", "double", "complex", "raw") || isS4(x)) {
    refuse(name, "a vector or array of numbers, logicals or bytes (for strings, a factor)", x)
  }
  list(sample = vector(typeof(x)), length = rs_length(x), attributes = attributes(x))
}

# Every rank's value of `obj`, or an error on all of them.
all_succeed <- function(comm, obj) {
  .Call(wrap__rs_evaluate_obj, environment(), "allgather", 0L, comm)
  rs_allgather_objects(obj, comm)
}

release_unused_memory <- function(coming) {
  if (sum(state$mapped) >= elements_between_collections) {
    gc()
    state$mapped <- NULL
  }
  state$mapped <- sum(state$mapped, as.double(coming))
}
