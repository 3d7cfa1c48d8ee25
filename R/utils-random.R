# Random numbers.

# Rmpi draws one number in certain calls. Seeded scripts give the same results only if we do too.
advance_generator <- function() runif(1L)

mpi.setup.rngstream <- function(iseed = NULL, comm = 1) {
  count <- worker_count(comm)
  if (!is.null(iseed) && !(is.numeric(iseed) && isTRUE(abs(iseed[1L]) <= .Machine$integer.max))) {
    refuse("iseed", "NULL or a whole number", iseed)
  }
  RNGkind("L'Ecuyer-CMRG")
  if (!is.null(iseed)) set.seed(iseed)
  streams <- streams_after(current_seed(), count)
  advance_generator()
  assign_on_each(lapply(streams, function(stream) list(.Random.seed = stream)), comm)
}

current_seed <- function() globalenv()$.Random.seed

restore_seed <- function(seed) {
  if (!is.null(seed)) assign(".Random.seed", seed, globalenv())
}

streams_after <- function(stream, count) {
  next_stream <- parallel::nextRNGStream
  streams <- vector("list", count)
  for (index in seq_len(count)) streams[[index]] <- stream <- next_stream(stream)
  streams
}

# The first `count` streams after set.seed(seed), which leaves the generator as it is.
seeded_streams <- function(seed, count) {
  restore_generator <- save_generator()
  on.exit(restore_generator())
  set.seed(seed, "L'Ecuyer-CMRG", "Inversion", "Rejection")
  streams_after(current_seed(), count)
}

# Returns a function that puts the generator back as it is now.
save_generator <- function() {
  seed <- current_seed()
  kinds <- RNGkind()
  function() {
    if (is.null(seed)) {
      suppressWarnings(RNGkind(kinds[1L], kinds[2L], kinds[3L]))
      rm(".Random.seed", envir = globalenv())
    } else {
      restore_seed(seed)
      # R keeps the kind apart too, and reads it back here.
      RNGkind()
    }
  }
}
