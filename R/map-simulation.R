# Monte Carlo simulation on the workers.

mpi.parSim <- function(n = 100, rand.gen = rnorm, rand.arg = NULL, statistic, nsim = 100, run = 1,
                       slaveinfo = FALSE, sim.seq = NULL, simplify = TRUE, comm = 1, ...) {
  workers <- worker_count(comm)
  batches <- workers * check_count(run)
  check_flag(slaveinfo)
  check_flag(simplify)
  plan <- list(
    generate = find_function(rand.gen, parent.frame()), generate_args = c(list(n), rand.arg),
    statistic = find_function(statistic, parent.frame()), statistic_args = list(...),
    nsim = check_count(nsim)
  )
  finished <- integer(workers)
  results <- run_tasks(
    as.list(seq_len(batches)), simulate_batch, list(plan), comm,
    on_results = function(indices, values, rank) {
      require_no_failure(values)
      finished[rank] <<- finished[rank] + length(indices)
    }
  )
  if (slaveinfo) cat(sprintf("slave%d finished %d jobs.\n", seq_len(workers), finished), sep = "")
  .simplify(batches, results, simplify, nsim)
}

simulate_batch <- function(index, plan) {
  bind <- function(...) function(sample) plan$statistic(sample, ...)
  statistic <- do.call(bind, as_data(plan$statistic_args))
  generate_args <- as_data(plan$generate_args)
  sapply(integer(plan$nsim), function(i) {
    sample <- do.call(plan$generate, generate_args)
    statistic(sample)
  })
}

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
