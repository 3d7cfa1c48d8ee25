# How the time that mpi.map() takes to look through its input grows with that input.
# usage: Rscript bench/map-input.R

library(Rmpi.rs)
mpi.start.workers(1)

adder <- function(amount) function(x) x + amount
numbered <- function(count) setNames(as.list(seq_len(count)), paste0("v", seq_len(count)))
inputs <- list(
  "An environment's entries" = function(count) list2env(numbered(count), parent = emptyenv()),
  "Closures of one factory" = function(count) lapply(seq_len(count), adder),
  "Closures with an argument not yet evaluated" = function(count) {
    replicate(count, eval(quote(adder(pi)), globalenv()))
  },
  "Closures, each with its own code" = function(count) {
    lapply(seq_len(count), function(i) eval(bquote(function(x) x + .(i)), globalenv()))
  },
  "Names in one call" = function(count) {
    as.call(c(quote(cbind), lapply(names(numbered(count)), as.name)))
  }
)

# The median of three runs, in milliseconds.
cost <- function(run) round(1000 * median(replicate(3, system.time(run())[["elapsed"]])))

task <- function(i, input) i
columns <- "%-44s %6s %10s %12s %8s %8s\n"
cat(sprintf(columns, "ms", "count", "serialize", "mpi.applyLB", "mpi.map", "looking"))
for (name in names(inputs)) {
  for (count in c(20000, 80000)) {
    input <- inputs[[name]](count)
    # A map that is finished only looks through its input and sums it.
    folder <- tempfile()
    mpi.map(1, task, input, resume = folder)
    cat(sprintf(
      columns, name, count, cost(function() serialize(input, NULL, xdr = FALSE)),
      cost(function() mpi.applyLB(1, task, input)), cost(function() mpi.map(1, task, input)),
      cost(function() mpi.map(1, task, input, resume = folder))
    ))
  }
}
mpi.quit()
