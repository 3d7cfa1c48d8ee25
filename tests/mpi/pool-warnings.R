# The workers' warnings reach the master as one summary for each call, and change no value.
#| launch: workers 2
#| mpi: any

# The value of `code`, and all the warnings that it raised.
watch <- function(code) {
  seen <- list()
  value <- withCallingHandlers(code, warning = function(warning) {
    seen[[length(seen) + 1]] <<- warning
    invokeRestart("muffleWarning")
  })
  list(value = value, seen = seen, texts = vapply(seen, conditionMessage, ""))
}

expect_summary <- function(code, value, count, pattern) {
  result <- watch(code)
  expect_identical(result$value, value)
  expect_identical(length(result$seen), 1L)
  expect_true(inherits(result$seen[[1]], "mpi_worker_warning"))
  expect_identical(result$seen[[1]]$count, count)
  expect_match(result$texts, pattern)
  invisible(result$seen[[1]])
}

root <- function(x) sqrt(x)
x <- c(-1, 4, 9, -4)
roots <- c(NaN, 2, 3, NaN)

test("every front end", {
  twice <- "2 warnings on the workers:\n  In sqrt[(]x[)]: NaNs produced [(]2 times, on rank"
  expect_summary(mpi.applyLB(x, root), as.list(roots), 2, paste0("^mpi.applyLB.*", twice))
  expect_summary(mpi.parLapply(x, root), as.list(roots), 2, twice)
  expect_summary(mpi.iparSapply(x, root), roots, 2, twice)
  expect_summary(mpi.parApply(matrix(x), 1, root), roots, 2, twice)
  expect_summary(mpi.parReplicate(3, as.integer("a")), rep(NA_integer_, 3), 3, "coercion")
  expect_summary(mpi.parSim(1, function(n) -n, NULL, root, nsim = 1), c(NaN, NaN), 2, twice)
  both <- expect_summary(mpi.remote.exec(sqrt(-1)), data.frame(X1 = NaN, X2 = NaN), 2, "ranks 1, 2")
  expect_identical(both$rank, 1:2)
  one <- expect_summary(mpi.apply(c(1, -1), root), list(1, NaN), 1, "[(]once, on rank 2[)]")
  expect_identical(one$rank, 2L)
})

test("thousands of different warnings are counted, and a few are shown", {
  warns <- function(i) nchar(warning("number ", i))
  values <- as.list(nchar(paste("number", 1:3000)))
  summary <- expect_summary(mpi.applyLB(1:3000, warns), values, 3000, "and 2[0-9]{3} more")
  expect_identical(length(strsplit(conditionMessage(summary), "\n")[[1]]), 7L)
})

test("any text", {
  for (text in list("100%s", "", strrep("\u00e9", 5000), "\xff", NA_character_, c("a", "b"))) {
    warns <- function(text) {
      condition <- structure(list(message = text), class = c("warning", "condition"))
      try(warning(condition), silent = TRUE)
      1
    }
    expect_summary(mpi.applyLB(list(text), warns), list(1), 1, "1 warning on")
  }
})

test("a task that warns and then fails gives both", {
  result <- watch(mpi.applyLB(1, function(i) stop(warning("first"), " and last")))
  expect_match(result$value[[1]], "first and last")
  expect_match(result$texts, "first")
})

test("what the task muffles, ignores or makes an error is not relayed", {
  expect_identical(watch(mpi.remote.exec(suppressWarnings(sqrt(-1))))$seen, list())
  at_level <- function(level) {
    before <- options(warn = level)
    on.exit(options(before))
    sqrt(-1)
  }
  result <- watch(mpi.applyLB(c(-1, 2), at_level))
  expect_identical(result$seen, list())
  expect_identical(result$value[[1]], NaN)
  expect_match(result$value[[2]], "converted from warning")
})

test("mpi.map relays each warning itself, and no summary", {
  expect_identical(watch(mpi.map(x, root))$texts, rep("NaNs produced", 2))
})

test("the warnings of a call that was given up are not told with the next", {
  before <- options(mpi.timeout = 0.1)
  expect_error(mpi.applyLB(c(0, 1000), function(s) c(warning("old"), Sys.sleep(s))), "gave up")
  options(before)
  expect_identical(watch(mpi.remote.exec(1))$seen, list())
})
