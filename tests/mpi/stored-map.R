# A `resume` folder in format 1, as the first release wrote it, still opens whole.
#| launch: workers 2
#| mpi: any
source(project_file("tests", "mpi", "samples", "values.R"))
source(fixture("stored-values.R"))

file.copy(project_file("tests", "mpi", "samples", "map-1"), ".", recursive = TRUE)
runs <- function() {
  files <- Sys.glob("ran-*")
  rep(sub("ran-", "", files), lengths(lapply(files, readLines)))
}

test("only the missing elements run, and once", {
  results <- sample_map("map-1")
  expect_identical(runs(), left_for_later)
  expect_identical(names(results), names(makers))
})

test("what the old runs and the new one stored is all read again", {
  again <- sample_map("map-1")
  expect_identical(runs(), left_for_later)
})

test("both give the stored values", {
  for (found in list(results, again)) {
    expect_identical(unname(sapply(found, `[[`, "label")), paste0("<", names(makers), ">"))
    expect_stored_values(lapply(found, `[[`, "value"))
  }
})

test("a seed gives each element the stream that it had then", {
  elements <- stats::setNames(nm = names(makers))
  draws <- mpi.map(elements, function(name) stats::runif(1), seed = 42)
  expect_identical(lapply(results, `[[`, "draw"), draws)
})

test("the fingerprint still tells a changed global variable", {
  makers$null <- function() NA
  expect_error(sample_map("map-1"), "Variables changed", "mpi_checkpoint_error")
})
