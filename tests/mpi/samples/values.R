# What the samples hold, and the map that wrote one of them. The map's folder has a fingerprint of
# this code, so it must not change: new cases belong in a new sample.

in_global <- function(code, ...) eval(substitute(code), list2env(list(...), parent = globalenv()))

# Values that identical() can compare with new ones.
plain_makers <- list(
  null = function() NULL,
  logicals = function() c(TRUE, NA, FALSE),
  integers = function() c(a = -2147483647L, b = NA, c = 2147483647L),
  doubles = function() c(pi, NA, NaN, -Inf, 2^-1074),
  complexes = function() complex(real = c(1.5, NA), imaginary = c(-2, NA)),
  empties = function() list(raw(), character(), list(), matrix(0, 0, 3)),
  matrix = function() matrix(c(1, 4, 9, 16, 25, 36), 2, dimnames = list(c("a", "b"), NULL)),
  frame = function() {
    data.frame(
      id = c(3L, 1L, 2L), group = factor(c("x", NA, "y")), text = c("one", NA, ""),
      day = as.Date("2020-02-28") + 0:2, time = .POSIXct(c(0, 1e9, NA), "UTC")
    )
  },
  # 64 KiB is the least that is sent straight from R's memory.
  large = function() list("before", structure(rep_len(c(1.5, -2, NA), 8192), unit = "m"), "after"),
  sequences = function() list(1:1000000, 5:-5, as.numeric(1:100000), as.character(1:50)),
  sorted = function() sort(c(3L, 1L, 2L)),
  strings = function() {
    utf8 <- intToUtf8(c(99, 97, 102, 233))
    list(
      utf8 = c(utf8, intToUtf8(c(26085, 128512))), latin1 = iconv(utf8, "UTF-8", "latin1"),
      bytes = `Encoding<-`(utf8, "bytes"), ascii = c("NA", NA, "", "twice", "twice")
    )
  },
  language = function() {
    list(quote(x), quote(f(x, b = 2)[, 1]), expression(a + 1), pairlist(a = 1, 2), sum, `if`)
  },
  named_environments = function() list(globalenv(), baseenv(), emptyenv(), asNamespace("stats")),
  s4 = function() {
    make <- methods::setClass(
      "Account", methods::representation(owner = "character", balance = "numeric"),
      where = new.env(), package = ".GlobalEnv"
    )
    list(make(owner = "Ada", balance = c(1, 2.5)), asS4(c(1, 2)))
  }
)

# Values with environments of their own, which are checked by what they do.
living_makers <- list(
  closures = function() {
    in_global(count = 10, list(
      add = compiler::cmpfun(function(by = 1, ...) {
        for (step in c(by, ...)) count <<- count + step
        count
      }),
      scaler = compiler::cmpfun(function(kind) {
        switch(kind, twice = function(x) 2 * x * count, function(x) -x)
      }),
      uncompiled = function() count
    ))
  },
  with_source = function() {
    text <- "function(x) {\n  x + 1 # kept\n}"
    file <- srcfilecopy("sample.R", text, timestamp = .POSIXct(0, "UTC"))
    file$wd <- "."
    compiler::cmpfun(eval(parse(text = text, srcfile = file, keep.source = TRUE), globalenv()))
  },
  promises = function() {
    in_global(forcings = 0, (function(forced, lazy, absent, ...) {
      force(forced)
      environment()
    })(forcings <- forcings + 1, forcings <- forcings + 10, , dot = 2 + 3))
  },
  cycle = function() {
    outer <- new.env(parent = emptyenv())
    outer$inner <- new.env(hash = FALSE, parent = outer)
    outer$inner$back <- outer$self <- outer
    outer$fixed <- 7L
    makeActiveBinding("active", in_global(reads = 0, function() reads <<- reads + 1), outer)
    lockBinding("fixed", outer)
    lockEnvironment(outer)
    list(structure(outer, class = "ring"), outer$inner)
  },
  formula = function() in_global(weight = 3, y ~ x + weight)
)

makers <- c(plain_makers, living_makers)

# Each run of a task leaves a file, and a file can make it fail.
new_task <- function(prefix) {
  function(name, suffix) {
    if (file.exists(paste0("fail-", name))) stop("left for later")
    cat("ran\n", file = paste0("ran-", name), append = TRUE)
    list(label = paste0(prefix, name, suffix), draw = stats::runif(1), value = makers[[name]]())
  }
}

sample_map <- function(folder) {
  Sys.unsetenv("TZ")
  names <- stats::setNames(nm = names(makers))
  mpi.map(names, new_task("<"), suffix = ">", seed = 42, errors = "return", resume = folder)
}

left_for_later <- c("logicals", "matrix")
