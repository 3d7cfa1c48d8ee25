# The shapes and names of operands and results, by the rules of `%*%`.

sizes_of <- function(x) {
  as.double(c(if (is.null(dim(x))) length(x) else dim(x), 1, 1)[1:3])
}

# As in `%*%`, a vector is the row or the column that makes the product possible.
with_vectors_as_factors <- function(operands, request) {
  A <- operands[[1L]]
  B <- operands[[2L]]
  inner <- function(x, side, transposed) dim(x)[if (transposed) 3L - side else side]
  trans.a <- is_on(request, "trans.a")
  trans.b <- is_on(request, "trans.b")
  if (length(dim(A)) < 2L) {
    as_column <- length(dim(B)) >= 2L && inner(B, 1L, trans.b) == 1L
    operands[[1L]] <- A <- vector_as_matrix(A, as_column == trans.a)
  }
  if (length(dim(B)) < 2L) {
    as_row <- inner(A, 2L, trans.a) == 1L
    operands[[2L]] <- vector_as_matrix(B, as_row != trans.b)
  }
  operands
}

vector_as_matrix <- function(x, as_row) {
  if (length(x) > .Machine$integer.max) {
    raise("argument", "a vector of ", length(x), " numbers is too long to be a row or a column")
  }
  # The names of a 1-d array, such as a table, count; those of a vector do not.
  labels <- if (!is.null(dimnames(x))) c(dimnames(x), list(NULL))
  if (is.object(x) && is_real(x)) x <- numbers_of(x)
  column <- matrix(x, ncol = 1L, dimnames = labels)
  if (as_row) t(column) else column
}

# The result's dim, dimnames or names.
result_form <- function(request, operands, shape) {
  A <- operands[[1L]]
  name <- request$words[1L]
  if (name == "syrk") {
    side <- if (is_on(request, "trans", TRUE)) 2L else 1L
    return(array_form(shape[1:2], rep(side_names(A, side), 2L)))
  }
  if (name %in% c("gemm", "gemm_batched")) {
    batched <- any(lengths(lapply(operands, dim)) == 3L)
    rows <- side_names(A, 1L + is_on(request, "trans.a"))
    labels <- c(rows, side_names(operands[[2L]], 2L - is_on(request, "trans.b")))
    if (!batched) return(array_form(shape[1:2], labels))
    return(array_form(shape, c(labels, batch_names(operands[1:2], shape[3L]))))
  }
  # Like the last operand that has dimensions, or else like the first.
  model <- Find(function(x) !is.null(dim(x)), operands, right = TRUE, nomatch = A)
  if (prod(sizes_of(model)) != prod(shape)) {
    return(list(dim = if (shape[3L] == 1L) shape[1:2] else shape))
  }
  if (is.null(dim(model))) return(list(names = names(model)))
  list(dim = dim(model), dimnames = dimnames(model))
}

# One side's part of dimnames: a list of one.
side_names <- function(x, side) {
  if (length(dim(x)) < max(side, 2L) || is.null(dimnames(x))) list(NULL) else dimnames(x)[side]
}

batch_names <- function(factors, count) {
  batches <- lapply(factors, side_names, 3L)
  Find(function(labels) length(labels[[1L]]) == count, batches, nomatch = list(NULL))
}

array_form <- function(dim, labels) {
  list(dim = dim, dimnames = if (any(lengths(labels) > 0L)) labels)
}
