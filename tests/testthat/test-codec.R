test_that("each kind of value arrives as R's serializer delivers it", {
  values <- specimens()
  for (name in names(values)) expect_survives(values[[name]], name)
  expect_survives(values, "all kinds in one list")
})

test_that("fitted models, classes and package functions survive", {
  # The JIT marks the closures that it has seen called, and those marks do not travel.
  level <- compiler::enableJIT(0L)
  on.exit(compiler::enableJIT(level))
  expect_survives(standalone(lm(mpg ~ wt + factor(cyl), mtcars)), "lm")
  expect_survives(standalone(glm(am ~ wt, binomial, mtcars)), "glm")
  expect_survives(list(stats::lm, stats::optim, base::merge.data.frame), "compiled functions")
  expect_survives(methods::getClass("numeric"), "a class")
  expect_survives(methods::getGeneric("Arith")@signature, "a signature")
  account <- methods::setRefClass("CodecAccount", list(total = "numeric"), where = globalenv())
  copy <- rs_copy_object(account$new(total = 3))
  expect_true(isS4(copy))
  expect_identical(copy$total, 3)
  fit <- rs_copy_object(standalone(glm(am ~ wt, binomial, mtcars)))
  expect_equal(predict(fit, mtcars, type = "response"), fitted(fit))
})

test_that("generated values survive on every route", {
  for (seed in 1000L * as.integer(Sys.getenv("RMPI_TEST_SEED", "1")) + 1:300) {
    set.seed(seed)
    expect_survives(random_value(), paste("seed", seed))
  }
})

test_that("plain data is written byte for byte as R writes it", {
  x <- c(specimens()[c("small", "strings", "table", "formula")], list(rep(odd_strings(), 500)))
  x$table <- unserialize(fingerprint(x$table))
  expect_identical(rs_encode(x), serialize(x, NULL, xdr = FALSE))
})

test_that("ordinary values never need R's serializer for the whole object", {
  # Only the codec's own writer spells a short sequence out.
  is_direct <- function(x) identical(tail(rs_encode(list(x, 7:8)), 8L), writeBin(7:8, raw()))
  values <- c(specimens(), stats::lm, list(standalone(glm(am ~ wt, binomial, mtcars))))
  expect_identical(unname(which(!vapply(values, is_direct, NA))), integer())
})

test_that("plain data shares its symbols with what R's serializer writes around it", {
  env <- list2env(list(before = quote(inside), inside = quote(after)), parent = emptyenv())
  other <- list2env(list(after = quote(before), last = env), parent = env)
  x <- list(quote(before), env, quote(inside(after, after)), other, quote(last(before)), env)
  expect_identical(rs_encode(x), serialize(x, NULL, xdr = FALSE))
  expect_survives(x, "symbols between environments")
})

test_that("a vector inside an environment can refer to that environment", {
  env <- new.env(parent = emptyenv())
  env$small <- structure(1:2 / 2, home = env)
  env$block <- structure(runif(9000), home = env)
  env$compact <- .Internal(wrap_meta(structure(runif(9000), home = env), 1L, 1L))
  copy <- rs_copy_object(env)
  for (name in ls(env)) expect_true(identical(attr(copy[[name]], "home"), copy), label = name)
})

test_that("many strings survive, whether or not they repeat", {
  set.seed(1)
  unique <- sprintf("id-%d", sample.int(2e5))
  for (x in list(unique, sample(c(unique[1:3000], odd_strings()), 1e5, TRUE))) {
    expect_identical(fingerprint(rs_copy_object(x)), fingerprint(x))
  }
})

test_that("strings from a writer with another native encoding are translated", {
  skip_if_not(l10n_info()[["UTF-8"]])
  stream <- function(...) charToRaw(paste0(paste("A", 3, 262658, 197888, ..., sep = "\n"), "\n"))
  latin <- stream(10, "ISO-8859-1", 16, 1, 9, 2, "a\\351")
  expect_identical(rs_decode(latin), "a\u00e9")
  expect_identical(rs_copy_object(marked(c(0xc3, 0xa9), "unknown")), "\u00e9")
  expect_identical(Encoding(rs_copy_object(marked(c(0xc3, 0xa9), "unknown"))), "unknown")
  expect_identical(charToRaw(rs_copy_object(marked(0xff, "unknown"))), as.raw(0xff))
})

test_that("variables are found by names that are not ASCII, translated or not", {
  skip_if_not(l10n_info()[["UTF-8"]])
  values <- as.list(1:40)
  names(values) <- paste0("\u00e9", strrep("\u00fc", 1:40))
  env <- list2env(values, parent = emptyenv())
  expect_identical(as.list(rs_copy_object(env)), as.list(env))
  # Read as Latin-1, each byte of a name becomes a character.
  stream <- gsub("\n32777\n", "\n9\n", rawToChar(serialize(env, NULL, ascii = TRUE)))
  copy <- rs_decode(charToRaw(sub("5\nUTF-8", "10\nISO-8859-1", stream)))
  names(values) <- iconv(names(values), "latin1", "UTF-8", mark = FALSE)
  expect_identical(unname(mget(names(values), copy)), unname(values))
})

test_that("compact sequences and deferred strings are not expanded", {
  x <- list(1:1e9, 1:1e12, as.numeric(1e9:1), as.character(1:1e8))
  for (route in routes[c("whole", "read_by_r", "xdr")]) {
    copy <- route(x)
    expect_lt(length(serialize(copy, NULL)), 1000)
    expect_identical(lengths(copy), lengths(x))
    expect_identical(lapply(copy, `[`, 1e8), lapply(x, `[`, 1e8))
  }
})

test_that("deferred strings keep the options under which they were made", {
  deferred <- function(...) {
    old <- options(...)
    on.exit(options(old))
    as.character(c(1e5, 1.5) + 0)
  }
  for (x in list(deferred(scipen = 0L), deferred(scipen = 100L), deferred(OutDec = ","))) {
    copies <- list(rs_copy_object(x), r_copy(x))
    expect_identical(copies[[1L]], copies[[2L]])
  }
  expect_identical(rs_copy_object(deferred(scipen = 100L))[[1L]], "100000")
})

test_that("an environment keeps its sharing, its order and its missing arguments", {
  for (size in 0:60) {
    env <- new.env(parent = emptyenv(), size = 5L)
    for (name in sprintf("v%d", seq_len(size))) env[[name]] <- name
    expect_identical(as.list(rs_copy_object(env)), as.list(env))
  }
  counter <- specimens()$counter
  copies <- rs_copy_object(list(counter, counter))
  copies[[1L]]()
  expect_identical(copies[[2L]](), 3)
  expect_identical(counter(), 2)
  frame <- rs_copy_object(standalone((function(a = 1, b = 2) environment())(b = 3)))
  expect_identical(evalq(c(missing(a), missing(b), a, b), frame), c(1, 0, 1, 3))
  lockEnvironment(env)
  expect_true(environmentIsLocked(rs_copy_object(env)))
})

test_that("namespaces and attached packages travel by name", {
  places <- list(asNamespace("stats"), as.environment("package:stats"), globalenv(), baseenv())
  expect_true(identical(suppressWarnings(rs_copy_object(places)), places))
  expect_lt(length(suppressWarnings(rs_encode(places))), 200)
})

test_that("an attached package travels without a warning, wherever it lies", {
  package <- as.environment("package:stats")
  x <- list(package, new.env(parent = package), list2env(list(a = package), parent = emptyenv()))
  old <- options(warn = 2L)
  on.exit(options(old))
  copy <- expect_silent(rs_copy_object(x))
  expect_true(identical(list(copy[[1L]], parent.env(copy[[2L]]), copy[[3L]]$a), rep(x[1L], 3L)))
})

test_that("an environment that its ancestors hold keeps its layout, its lock and its blocks", {
  for (hash in c(TRUE, FALSE)) {
    top <- new.env(parent = emptyenv())
    child <- list2env(list(a = 1, b = 2), new.env(hash, new.env(parent = top), 3L))
    top$block <- structure(runif(9000), dim = c(90L, 100L), home = child)
    top$grandchild <- new.env(parent = child)
    lockEnvironment(child, bindings = TRUE)
    expect_survives(child, "a child")
    copy <- copy_by_pieces(child)
    expect_true(identical(attr(get("block", copy), "home"), copy))
  }
})

test_that("bytecode arrives with its own constants and source references on every trip", {
  for (i in 1:40) {
    code <- bquote(function() c(.(i), .(i:50), quote(.(as.name(i)))))
    f <- compiler::cmpfun(eval(code, baseenv()))
    expect_identical(rs_copy_object(f)(), f())
    expect_identical(rs_copy_object(f)(), f())
    if (i %% 10L == 0L) gc()
  }
  with_closure <- eval(bquote(function() .(specimens()$counter)()), baseenv())
  for (trip in 1:2) expect_survives(compiler::cmpfun(with_closure), "a closure as a constant")
  f <- specimens()$compiled_source
  source_file <- attr(attr(f, "srcref"), "srcfile")
  for (name in c("first", "second")) {
    source_file$filename <- name
    expect_identical(utils::getSrcFilename(rs_copy_object(f)(1)), name)
  }
})

test_that("values survive when the collector runs at every allocation", {
  values <- specimens()
  values$block <- structure(runif(9000), class = "block")
  expected <- fingerprint(r_copy(values, version = 2L))
  gctorture(TRUE)
  on.exit(gctorture(FALSE))
  copy <- rs_copy_object(values)
  gctorture(FALSE)
  expect_identical(fingerprint(copy), expected)
})

test_that("closures that repeat their code, or differ only at its end, stay themselves", {
  factories <- lapply(c(1, 1, 1, 2, 2, 1), function(last) {
    compiler::cmpfun(eval(bquote(function(n) function(x) x * n + .(last))))
  })
  closures <- Map(function(factory, n) factory(n), factories, 1:6)
  for (copy in list(rs_copy_object(closures), rs_decode(serialize(closures, NULL, TRUE)))) {
    expect_identical(vapply(copy, function(f) f(10), 0), c(11, 21, 31, 42, 52, 61))
  }
})
