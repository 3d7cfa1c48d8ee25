# `resume` refuses a folder on any difference that a task can see, and on no other.
#| launch: workers 1
#| mpi: any
#| packages: R6
source(fixture("random-objects.R"))

# Whether the second call accepts the folder of the first. Each is a function of the folder.
resumes <- function(first, second) {
  folder <- tempfile()
  first(folder)
  tryCatch(is.list(second(folder)), mpi_checkpoint_error = function(error) {
    if (!grepl("written for other input", conditionMessage(error))) stop(error)
    FALSE
  })
}

# `map` is a function of a number and the folder.
tells <- function(map) {
  with <- function(number) function(folder) map(number, folder)
  resumes(with(1), with(1)) && !resumes(with(1), with(2))
}

test("any change to a random object is refused, wherever a task gets it", {
  places <- list(
    function(x, folder) mpi.map(list(x), is.null, resume = folder),
    function(x, folder) mpi.map(1, function(i, y) i, y = x, resume = folder),
    function(x, folder) {
      assign("held", list(x), globalenv())
      mpi.map(1, function(i) length(held), resume = folder)
    },
    function(x, folder) {
      held <- list(x)
      mpi.map(1, function(i) length(held), resume = folder)
    }
  )
  changed <- character()
  for (seed in 1:120) {
    original <- random_object(seed)
    count <- length(original$details)
    map <- function(made) function(folder) places[[seed %% 4 + 1]](made$object, folder)
    expect(resumes(map(original), map(random_object(seed, 0L, TRUE))), paste("seed", seed))
    for (change in sample(count, min(count, 3L))) {
      detail <- original$details[change]
      changed <- c(changed, detail)
      expect(!resumes(map(original), map(random_object(seed, change))), paste(seed, detail))
    }
  }
  expect_identical(length(unique(changed)), 38L)
})

test("R6, S4 and reference objects count with their fields and their methods", {
  of <- function(make) function(n, folder) mpi.map(list(make(n)), is.null, resume = folder)
  Safe <- R6::R6Class(
    "Safe", list(initialize = function(code) private$code <- code), list(code = NULL)
  )
  expect_true(tells(of(function(n) Safe$new(n))))
  expect_true(tells(of(function(n) R6::R6Class(public = list(f = as.function(list(n))))$new())))
  Tally <- setRefClass("Tally", list(count = "numeric"))
  expect_true(tells(of(function(n) Tally$new(count = n))))
  suppressMessages(setGeneric("weight", function(x) standardGeneric("weight")))
  setClass("Box", contains = "Holder")
  expect_true(tells(function(n, folder) {
    setMethod("weight", "Holder", eval(bquote(function(x) .(n)), globalenv()))
    mpi.map(list(new("Box")), function(box) weight(box), resume = folder)
  }))
  suppressMessages(setGeneric("height", function(x) standardGeneric("height")))
  expect_true(tells(function(n, folder) {
    setMethod("height", "numeric", eval(bquote(function(x) .(n)), globalenv()))
    mpi.map(1, function(x) height(x), resume = folder)
  }))
  boxed <- function(folder) mpi.map(list(new("Box")), function(x, f) f(x), weight, resume = folder)
  expect_true(resumes(boxed, function(folder) c(weight(new("Box")), boxed(folder))))
})

test("the function counts with its attributes, and with variables that it reaches unnamed", {
  expect_true(tells(function(n, folder) {
    mpi.map(1, structure(function(i) attr(sys.function(), "k"), k = n), resume = folder)
  }))
  expect_true(tells(function(n, folder) {
    x1 <- n
    mpi.map(1, function(i) base::get(paste0("x", i)), resume = folder)
  }))
  expect_true(tells(function(n, folder) {
    x1 <- n
    mpi.map(expression(x1), function(code) eval(code), resume = folder)
  }))
  expect_true(tells(function(n, folder) {
    format.note <- eval(bquote(function(x, ...) .(n)))
    mpi.map(list(structure(1, class = "note")), function(x) format(x), resume = folder)
  }))
  expect_true(tells(function(n, folder) {
    rule <- as.function(list(n))
    chosen <- "rule"
    mpi.map(1, function(i) do.call(chosen, list()), resume = folder)
  }))
  expect_true(tells(function(n, folder) {
    assign("level", n, globalenv())
    x <- structure(1, check = function() level)
    mpi.map(list(x), function(x) attr(x, "check")(), resume = folder)
  }))
})

test("what R's own functions read for a model or a distribution counts", {
  setClass("Fit", representation(call = "call"))
  for (fit_to in expression(lm(mpg ~ wt, cars), new("Fit", call = quote(lm(mpg ~ wt, cars))))) {
    refit <- eval(bquote(function(n, folder) {
      started <- runif(1)
      cars <- transform(mtcars, hp = hp * n)
      fit <- .(fit_to)
      mpi.map(1, function(i) if (is.list(fit)) coef(update(fit, . ~ . + hp)), resume = folder)
    }))
    expect_true(tells(refit))
  }
  expect_true(tells(function(n, folder) {
    distribution <- ecdf(rep(1:2, each = n))
    mpi.map(0.25, function(p) quantile(distribution, p), resume = folder)
  }))
  weighted <- function(n) {
    w <- seq_len(32)^n
    mpg ~ wt
  }
  expect_true(tells(function(n, folder) {
    model <- weighted(n)
    mpi.map(1, function(i) coef(lm(model, mtcars, weights = w)), resume = folder)
  }))
})

test("an argument counts by its value", {
  over <- function(data, folder) mpi.map(1, function(i) data, resume = folder)
  expect_true(tells(function(n, folder) over(n, folder)))
  expect_true(tells(function(n, folder) {
    set.seed(n)
    over(runif(1), folder)
  }))
})

test("the other variables of the calling function do not count", {
  analysis <- function(folder) {
    started <- runif(1)
    shift <- function(x) x + 1
    objects <- list(new.env(), y ~ x, R6::R6Class(public = list(f = function() 1))$new())
    mpi.map(objects, function(x, f) f(do.call(length, list(x))), shift, resume = folder)
  }
  expect_true(resumes(analysis, analysis))
  expect_true(tells(function(n, folder) {
    started <- runif(1)
    fit <- nls(mpg ~ a + b / wt, mtcars, list(a = 1, b = 10))
    scaled <- Vectorize(function(x) n * x)
    mpi.map(1, function(i) scaled(predict(fit, mtcars[i, ])), resume = folder)
  }))
})

test("a refusal says when all the variables of the calling function count", {
  analysis <- function(folder) {
    started <- runif(1)
    mpi.map("mpg ~ wt", function(text) coef(lm(as.formula(text), mtcars)), resume = folder)
  }
  folder <- tempfile()
  analysis(folder)
  expect_error(analysis(folder), "even a starting time", "mpi_checkpoint_error")
})

test("deep nesting works, up to the limit of any message", {
  nest <- function(depth, wrap, x) Reduce(function(inner, i) wrap(inner), seq_len(depth), x)
  for (wrap in list(list, function(x) call("(", x), function(x) list2env(list(x = x)))) {
    expect_true(tells(function(n, folder) {
      mpi.map(list(nest(2000, wrap, n)), is.null, resume = folder)
    }))
  }
  deepest <- 5
  code <- nest(500, function(x) call("(", x), quote(deepest))
  expect_identical(mpi.map(list(code), eval), list(5))
  expect_error(
    mpi.map(list(nest(20000, list, 1)), is.null, resume = tempfile()), "nested", "mpi_comm_error"
  )
})
