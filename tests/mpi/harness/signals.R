# Running fixtures/signalled-map.R, for the tests of signals here and in tests/cluster.

signalled_map <- fixture("signalled-map.R")
stopped_line <- "stopped by a signal, with 6 of 20 results stored in .*results. Run the job again"

# The fixture's answer, worked out without MPI.
undisturbed <- local({
  before <- RNGkind("L'Ecuyer-CMRG")
  set.seed(1)
  stream <- .Random.seed
  draws <- vapply(1:20, function(i) {
    stream <<- parallel::nextRNGStream(stream)
    assign(".Random.seed", stream, globalenv())
    runif(1)
  }, 0)
  RNGkind(before[1])
  paste("answer", sprintf("%a", sum(draws * 1:20)))
})

numbers_in <- function(file) if (file.exists(file)) scan(file, integer(), quiet = TRUE)

# Makes the next run start afresh, and wait after six tasks.
hold_map <- function(how = "sleep") {
  unlink(c("results", "computed", "held"), recursive = TRUE)
  writeLines(how, "hold")
}

# A worker gets a task only once the master has stored its last.
await_held <- function(workers) expect_true(wait_until(length(numbers_in("held")) >= workers, 90))

expect_stopped <- function(result) {
  expect_job_fails(result, stopped_line)
  expect_identical(result$status, 75L)
  expect_identical(sum(grepl("stopped by a signal", result$output)), 1L)
  expect_no_match(result$output, "starts again|^Error|Rmpi.rs: |answer")
  expect_false(file.exists(".RData"))
}

expect_carried_on <- function(result) {
  expect_job_succeeds(result)
  expect_match(result$output, undisturbed, fixed = TRUE)
  expect_identical(sort(numbers_in("computed")), 1:20)
}
