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
  jobs <- integer(workers)
  results <- run_tasks(
    as.list(seq_len(batches)), simulate_batch, list(plan), comm,
    on_results = function(indices, values, rank) {
      require_no_failure(values)
      jobs[rank] <<- jobs[rank] + length(indices)
    }
  )
  if (slaveinfo) cat(sprintf("slave%d finished %d jobs.\n", seq_len(workers), jobs), sep = "")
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
