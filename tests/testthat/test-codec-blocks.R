# A constructor for an ALTREP class that only R's serializer can write.
countdown <- local({
  folder <- tempfile()
  dir.create(folder)
  source <- file.path(folder, "countdown.c")
  file.copy(test_path("fixtures", "countdown.c"), source)
  r <- file.path(R.home("bin"), "R")
  system2(r, c("CMD", "SHLIB", shQuote(source)), stdout = FALSE)
  library <- dyn.load(file.path(folder, paste0("countdown", .Platform$dynlib.ext)))
  function(length) .Call(getNativeSymbolInfo("countdown", library), length)
})

copied <- function(x) rs_encoded_sizes(x)[[1L]]
borrowed <- function(x) rs_encoded_sizes(x)[[2L]]

test_that("a large vector is lent wherever it lies, by either writer", {
  large <- runif(2e5)
  keeper <- standalone(function(data, ...) {
    list(data, ...)
    function() NULL
  })
  holders <- list(
    itself = large,
    list = list(1, list(large)),
    attribute = structure(1, data = large),
    call = call("f", large),
    s4 = point_class()(x = large),
    sorted = sort(large),
    wrapped = .Internal(wrap_meta(large, NA_integer_, 1L)),
    deferred = as.character(large),
    environment = list2env(list(data = large), parent = emptyenv()),
    argument = eval(quote(keeper(data)), list(keeper = keeper, data = large), globalenv()),
    dots = eval(quote(keeper(1, data)), list(keeper = keeper, data = large), globalenv())
  )
  # The API of this one version has no way to look into a promise.
  if (getRversion()[1L, 1:2] == "4.5") holders[c("argument", "dots")] <- NULL
  for (name in names(holders)) {
    for (x in list(holders[[name]], list(holders[[name]], countdown(3L)))) {
      expect_lt(copied(x), 5000, label = name)
      expect_equal(borrowed(x), 8 * length(large), label = name)
      expected <- serialize(r_copy(x), NULL)
      for (route in routes[c("pieces", "read_by_r")]) {
        expect_true(identical(serialize(route(x), NULL), expected), label = name)
      }
    }
  }
  fit <- standalone(lm(y ~ x, data.frame(x = runif(1e5), y = runif(1e5))))
  expect_lt(copied(fit$qr) + copied(fit$model) + copied(fit$residuals), 10000)
})

test_that("every type of plain vector can be a block", {
  x <- list(logical(2e4), integer(2e4), double(1e4), complex(5e3), raw(65536), raw(65535))
  for (object in list(x, c(x, list(countdown(2L))))) {
    expect_identical(rs_encode_pieces(object, NULL)$blocks, x[1:5])
    expect_identical(copy_by_pieces(object)[1:6], x)
  }
})

test_that("blocks keep their places before, inside and after what R's serializer writes", {
  blocks <- lapply(1:5, function(i) rep(i / 2, 9000))
  holder <- function(block) list2env(list(data = block), parent = emptyenv())
  x <- list(blocks[[1L]], holder(blocks[[2L]]), blocks[[3L]], holder(blocks[[4L]]), blocks[[5L]])
  expect_identical(rs_encode_pieces(x, NULL)$blocks, blocks)
  expect_identical(rs_encode(x), serialize(x, NULL, xdr = FALSE))
})

test_that("a block becomes part of the result without a copy", {
  skip_if_not(capabilities("profmem"))
  env <- list2env(list(data = matrix(runif(1e4), 100)), parent = emptyenv())
  pieces <- rs_encode_pieces(env, NULL)
  copy <- rs_decode_pieces(pieces$skeleton, pieces$at, pieces$blocks)
  expect_identical(copy$data, env$data)
  expect_identical(tracemem(copy$data), tracemem(pieces$blocks[[1L]]))
})

test_that("a loan outlasts changes to the environment that it came from", {
  for (other in list(NULL, countdown(2L))) {
    env <- new.env(parent = baseenv())
    evalq(changed <- rep(1, 1e5), env)
    evalq(removed <- rep(2, 1e5), env)
    pieces <- rs_encode_pieces(list(env, other), function() {
      evalq(changed[1L] <- 0, env)
      rm("removed", envir = env)
      gc()
      rs_copy_object(lapply(1:4, function(i) rep(3, 1e5)))
    })
    copy <- do.call(rs_decode_pieces, unname(pieces))[[1L]]
    expect_identical(c(unique(copy$changed), unique(copy$removed)), c(1, 2))
  }
})

test_that("another package's ALTREP class keeps its own state, which is not borrowed", {
  x <- list(countdown(1e5L), mean, specimens()$counter)
  expect_identical(borrowed(x), 0L)
  expect_gt(copied(x), 8e5)
  for (route in routes[c("whole", "pieces", "read_by_r", "xdr")]) {
    expect_identical(route(x)[[1L]][c(1L, 1e5L)], c(1e5L, 1L))
  }
  expect_error(rs_encode(countdown(13L)), "100% unlucky", class = "mpi_comm_error")
})

test_that("R's serializer lends blocks safely when the collector runs at every allocation", {
  x <- list(countdown(1e4L), specimens()$counter, list2env(list(a = runif(9000)), NULL, emptyenv()))
  gctorture(TRUE)
  on.exit(gctorture(FALSE))
  copy <- rs_copy_object(x)
  gctorture(FALSE)
  expect_identical(serialize(copy, NULL), serialize(r_copy(x), NULL))
})

test_that("an ALTREP vector whose package is missing is refused, not emptied", {
  stream <- rawToChar(serialize(countdown(3L), NULL, ascii = TRUE))
  stream <- charToRaw(gsub("countdown", "notloaded", stream))
  suppressWarnings(expect_error(rs_decode(stream), "notloaded", class = "mpi_comm_error"))
})

test_that("lengths of 2^31 and more take R's long form", {
  long_form <- writeBin(c(24L, -1L, 0L, 2L), raw())
  expect_identical(rs_decode(c(head(rs_encode(NULL), -4L), long_form, as.raw(1:2))), as.raw(1:2))
  skip_if_not(nzchar(Sys.getenv("RMPI_TEST_HUGE")), "RMPI_TEST_HUGE is not set (needs 7 GB)")
  x <- raw(2^31 + 5)
  x[length(x)] <- as.raw(7)
  for (route in c(rs_copy_object, routes$read_by_r)) {
    expect_true(identical(route(x), x))
    gc()
  }
})
