# The functions and methods of the first release. Those that signatures.tsv has in full are not
# repeated. Lines may be added to these tables, but none may be changed or removed.

read_released <- function(file, columns) {
  read.delim(
    test_path("released", file),
    header = FALSE, quote = "", col.names = columns, colClasses = "character"
  )
}

as_function <- function(arguments) eval(str2lang(paste0("function(", arguments, ") NULL")))

# Whether every call that suited `released` means the same to `fun`. A new argument needs a
# default, and a place at the end or after `...`, where no old call reaches it by position.
accepts_old_calls <- function(fun, released) {
  old <- vapply(formals(released), deparse1, "")
  new <- vapply(formals(fun), deparse1, "")
  is_old <- names(new) %in% names(old)
  by_position <- seq_len(match("...", names(old), length(old)))
  identical(paste(names(new), new)[is_old], paste(names(old), old)) && all(is_old[by_position]) &&
    all(nzchar(new[!is_old]) | names(new)[!is_old] == "...")
}

test_that("the rule lets arguments be added, and nothing else", {
  accepts <- function(arguments, released = "x, y = 1, ..., z = 2") {
    accepts_old_calls(as_function(arguments), as_function(released))
  }
  expect_true(accepts("x, y = 1, ..., new = 0, z = 2, last = 0"))
  expect_true(accepts("x, ..., new = 0", "x"))
  expect_false(accepts("new = 0, x", "x"))
  for (arguments in c(
    "x, y = 1, ...", "y = 1, x, ..., z = 2", "x, y = 2, ..., z = 2", "x, y = 1, z = 2",
    "x, y = 1, new = 0, ..., z = 2", "x, y = 1, ..., z = 2, new"
  )) {
    expect_false(accepts(arguments), label = arguments)
  }
})

test_that("each released function is exported, with its arguments and defaults", {
  functions <- read_released("functions.tsv", c("name", "arguments"))
  expect_gte(nrow(functions), 44L)
  for (i in seq_len(nrow(functions))) {
    fun <- getExportedValue("Rmpi.rs", functions$name[i])
    expect_true(
      accepts_old_calls(fun, as_function(functions$arguments[i])), label = functions$name[i]
    )
  }
})

test_that("each released method is registered, with its arguments and defaults", {
  methods <- read_released("methods.tsv", c("generic", "class", "arguments"))
  expect_gte(nrow(methods), 16L)
  if (getRversion() < "4.3.0") methods <- methods[methods$generic != "%*%", ]
  for (i in seq_len(nrow(methods))) {
    # From the base environment, only a registered method is found.
    fun <- getS3method(methods$generic[i], methods$class[i], envir = baseenv())
    expect_true(
      accepts_old_calls(fun, as_function(methods$arguments[i])),
      label = paste(methods$generic[i], methods$class[i])
    )
  }
})
