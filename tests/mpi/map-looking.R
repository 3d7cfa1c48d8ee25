# Looking for what tasks need has no effect on the master, and the tasks still get it all.
#| launch: workers 2
#| mpi: any
#| packages: R6

noticed <- 0
rate <- 3
effect <- function(value) {
  noticed <<- noticed + 1
  value
}

# Both ways, since a fingerprint looks too.
expect_map <- function(expected, ...) {
  expect_identical(list(mpi.map(...), mpi.map(..., resume = tempfile())), list(expected, expected))
  expect_identical(noticed, 0)
}

test("active bindings run only in the tasks", {
  counter <- R6::R6Class(
    public = list(count = 0), active = list(ticket = function() self$count <- effect(rate))
  )$new()
  expect_map(list(0), list(counter), function(object) object$count)
  expect_map(list(3), list(counter), function(object) object$ticket)
  expect_identical(counter$count, 0)
  makeActiveBinding("gauge", function() effect(rate), globalenv())
  expect_map(list(4, 5), 1:2, function(i) gauge + i)
})

test("promises are forced only in the tasks", {
  data <- new.env()
  delayedAssign("lazy", effect(rate), assign.env = data)
  delayedAssign("never", stop(effect("forced")), assign.env = data)
  expect_map(list(3), list(data), function(env) env$lazy)
  expect_map(list(3), 1, local(function(i) lazy, data))
  delayedAssign("later", effect(function(i) rate * i))
  expect_map(list(3, 6), 1:2, function(i) later(i))
  factory <- function(used, unused, ...) function(i) sum(used, ...)
  expect_map(list(7), 1, factory((noticed <<- noticed + 1) * 0 + rate, effect(1), rate + 1))
})

test("a worker's own promises and active bindings are neither run nor lost", {
  mpi.bcast.cmd({
    runs <- 0
    makeActiveBinding("rate", function() runs <<- runs + 1, globalenv())
    delayedAssign("gauge", runs <<- runs + 10)
  })
  expect_map(list(6, 6), 1:2, function(i) rate + gauge)
  own <- mpi.remote.exec(c(runs, rate, gauge), simplify = FALSE)
  expect_identical(unname(own), rep(list(c(0, 1, 11)), 2))
})

test("the caller and every task have the same value of an argument", {
  compare <- function(data, ...) {
    seen <- mpi.map(1:4, function(i) list(data, ...), timeout = 60)
    identical(seen, rep(list(list(data, ...)), 4))
  }
  expect_true(compare(runif(2), tempfile(), Sys.getpid()))
  expect_true((function(passed) compare(passed, passed + 1))(runif(1)))
  failing <- function(data) mpi.map(1, function(i) if (i > 1) data else i)
  expect_identical(failing(log("a")), list(1))
})

test("an argument does not take another call's variables to the workers", {
  inner <- function(small) mpi.map(1, function(i) small + length(serialize(sys.function(), NULL)))
  outer <- function(large = raw(1e6), small = 0) inner(small + 0 * length(force(large)))
  expect_true(outer()[[1]] < 1e5)
})

# At the top level, where an argument's variables are global.
whole <- list(part = 1:3)
source_of_lines <- structure(list(textConnection(c("a", "b"))), class = "lines")
`[.lines` <- function(x, count) readLines(unclass(x)[[1]], count)
pass_on <- function(x) {
  mpi.map(1, function(i) list(x, "whole" %in% names(.GlobalEnv)), errors = "return")[[1]]
}
parts <- list(pass_on(whole$part), pass_on(length(whole)), pass_on(source_of_lines[2]))

test("an argument that is part of an object goes without that object", {
  expect_identical(parts, list(list(1:3, FALSE), list(1L, FALSE), list(c("a", "b"), FALSE)))
})
