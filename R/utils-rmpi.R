# Small helpers that Rmpi exports, and that scripts and packages therefore use.

#' Utilities
#'
#' Small functions that scripts written for Rmpi use. None of them needs MPI.
#'
#' @param length the number of bytes, at least 1.
#' @param x any vector.
#' @param type 1 for integer, 2 for double, 3 for one string, 4 for raw.
#' @param nx the number of items.
#' @param ncl the number of chunks.
#' @param fun a function, or its name.
#' @param args a list of arguments.
#' @param n the number of answers.
#' @param answer a list of answers.
#' @param simplify whether to simplify at all.
#' @param len the number of results in each answer.
#' @param recursive passed to [`unlist`].
#' @return
#' `string`: one string of spaces, as a buffer for type 3.
#'
#' `.force.type`: `x`, coerced as it is for sending.
#'
#' `.typeindex`: `c(type, length)` for an integer, double or raw vector, else `-1L`.
#'
#' `.splitIndices`: `1:nx` as a list of `ncl` consecutive chunks. Chunk `k` starts at
#' `round(1 + (k - 1) * (nx / ncl))`. With more chunks than items, the last are empty.
#'
#' `.docall`: the value of `fun` for `args`, which are not evaluated again.
#'
#' `.simplify`: a vector if every answer has length `len`; a matrix of `n * len` columns if they are
#' longer and equally long; else the list.
#' @examples
#' string(5)
#' .force.type(c(a = 1.9), 1)
#' .typeindex(c(0.5, 1))
#' .splitIndices(10, 4)
#' .docall("class", list(quote(a + b)))
#' .simplify(2, list(1:3, 4:6), TRUE)
#' @export
string <- function(length) {
  check_count(length)
  if (length > .Machine$integer.max) refuse("length", "less than 2^31", length)
  strrep(" ", length)
}

#' @rdname string
#' @export
.force.type <- function(x, type) coerce_to_type(x, type, "x")

#' @rdname string
#' @export
.typeindex <- function(x) {
  type <- match(typeof(x), c("integer", "double", NA, "raw"))
  if (is.na(type) || is.object(x)) -1L else c(type, length(x))
}

#' @rdname string
#' @export
.docall <- function(fun, args) {
  do.call(find_function(fun, parent.frame()), as_data(args), envir = parent.frame())
}

# Quotes the arguments that do.call would otherwise evaluate.
as_data <- function(args) {
  lapply(args, function(value) if (is.language(value)) enquote(value) else value)
}

#' @rdname string
#' @export
.simplify <- function(n, answer, simplify, len = 1, recursive = FALSE) {
  common <- unique(lengths(answer))
  if (!simplify || length(common) != 1L || common < len) return(answer)
  values <- unlist(answer, recursive = recursive)
  if (common == len) return(values)
  dims <- c(common / len, n * len)
  if (prod(dims) != length(values) || common %% len != 0) return(answer)
  labels <- list(names(answer[[1L]]), names(answer))
  labels[lengths(labels) != dims] <- list(NULL)
  array(values, dim = dims, dimnames = labels)
}

#' @rdname string
#' @export
.splitIndices <- function(nx, ncl) {
  check_count(nx, least = 0)
  check_count(ncl)
  starts <- if (ncl > nx) pmin(seq_len(ncl), nx + 1) else round(1 + (seq_len(ncl) - 1) * (nx / ncl))
  counts <- diff(c(starts, nx + 1))
  Map(function(start, count) seq_len(count) + as.integer(start - 1), starts, counts)
}
