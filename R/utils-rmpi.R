# Small helpers that Rmpi exports, and that scripts and packages therefore use.

string <- function(length) {
  check_count(length)
  if (length > .Machine$integer.max) refuse("length", "less than 2^31", length)
  strrep(" ", length)
}

.force.type <- function(x, type) coerce_to_type(x, type, "x")

.typeindex <- function(x) {
  type <- match(typeof(x), c("integer", "double", NA, "raw"))
  if (is.na(type) || is.object(x)) -1L else c(type, length(x))
}

.docall <- function(fun, args) {
  do.call(find_function(fun, parent.frame()), as_data(args), envir = parent.frame())
}

# Quotes the arguments that do.call would otherwise evaluate.
as_data <- function(args) {
  lapply(args, function(value) if (is.language(value)) enquote(value) else value)
}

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

.splitIndices <- function(nx, ncl) {
  check_count(nx, least = 0)
  check_count(ncl)
  starts <- if (ncl > nx) pmin(seq_len(ncl), nx + 1) else round(1 + (seq_len(ncl) - 1) * (nx / ncl))
  counts <- diff(c(starts, nx + 1))
  Map(function(start, count) seq_len(count) + as.integer(start - 1), starts, counts)
}
