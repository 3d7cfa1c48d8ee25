# Matrices that are dealt out in tiles to a grid of ranks: making them, and collecting them. A
# holder's block is a plain vector of its elements, column by column.

# mpi.outer() asks its function for about this many elements at a time.
elements_per_panel <- 2^18

#' Fill a Grid Matrix from a Function
#'
#' As [`outer`], but each rank computes only its own elements and keeps them, so that no process
#' ever holds the whole matrix. With indices for `X` and `Y`, element `[i, j]` is `FUN(i, j, ...)`.
#'
#' `FUN` is called many times, each time for part of the matrix, so an element must depend only on
#' its own pair. Workers get the variables and packages that `FUN` uses, as in [`mpi.map`]. In an
#' every-rank script all ranks must make the call, with the same arguments.
#'
#' @param X,Y vectors, with an element for each row and for each column. Their names are kept.
#' @param FUN a function of two vectors of equal length, which returns a number for each pair; or
#'   the name of one.
#' @param ... further arguments for `FUN`.
#' @inheritParams mpi.distribute
#' @return A [grid matrix][mpi_grid].
#' @examples
#' \dontrun{
#' ## Run with: mpiexec -n 2 Rscript example.R
#' library(Rmpi.rs)
#' times <- seq(0, 10, length.out = 200)
#' covariance <- function(i, j) exp(-abs(times[i] - times[j])) + 0.1 * (i == j)
#' K <- mpi.outer(1:200, 1:200, covariance, comm = 0)
#' corner <- K[1:3, 1:3]
#' if (mpi.comm.rank(0) == 0) print(corner)
#' }
#' @export
mpi.outer <- function(X, Y, FUN = "*", ..., comm = 1) {
  frame <- parent.frame()
  holders <- holders_of(comm)
  setup <- agreed(holders, what = c(sketch_of_side(X), sketch_of_side(Y)), {
    check_side(X)
    check_side(Y)
    FUN <- if (identical(FUN, "*")) multiply_as_doubles else find_function(FUN, frame)
    packed_function(holders, call_on_pairs, list(.FUN = FUN, ...))
  })
  labels <- list(names(X), names(Y))
  into <- new_grid(holders, c(length(X), length(Y)), labels, grid_size(holders))
  on_holders(holders, "fill_block", list(grid_form(into), X, Y, setup))
  into
}

check_side <- function(value, name = deparse(substitute(value))) {
  is_vector <- (is.atomic(value) || is.list(value)) && length(dim(value)) < 2L
  if (!is_vector || !length(value) || length(value) > .Machine$integer.max) {
    refuse(name, "a vector with at least one element", value)
  }
}

# Enough to show that the ranks of an every-rank script have not given the same.
sketch_of_side <- function(x) {
  c(length(x), if (is.atomic(x)) as.character(x[round(seq(1, length(x), length.out = 16L))]))
}

# As in outer(), a product of integers does not overflow.
multiply_as_doubles <- function(x, y) as.double(x) * y

call_on_pairs <- function(.pairs, .FUN, ...) .FUN(.pairs[[1L]], .pairs[[2L]], ...)

fill_block <- function(form, X, Y, setup) {
  own <- own_layout(form)
  keep_block(form$key, with_function(setup, function(run) {
    height <- length(own$rows)
    block <- double(height * length(own$columns))
    if (!length(block)) return(block)
    rows <- unname(X[own$rows])
    width <- max(elements_per_panel %/% height, 1)
    for (before in seq(0, length(own$columns) - 1, by = width)) {
      columns <- unname(Y[own$columns[(before + 1):min(before + width, length(own$columns))]])
      count <- height * length(columns)
      values <- run(list(rep(rows, length(columns)), rep(columns, each = height)))
      if (!has_numbers(values) || length(values) != count) {
        raise(
          "argument", "`FUN` must return a number for each of the ", count, " pairs that it is ",
          "given, but returned ", describe_value(values), ". Vectorize() can make it do so"
        )
      }
      block[(before * height + 1):(before * height + count)] <- as.double(values)
    }
    block
  }))
}

has_numbers <- function(x) is.numeric(x) || is.logical(x)

# In an every-rank script, `x` may be NULL on all ranks but one.
distribute_grid <- function(holders, x, size = grid_size(holders)) {
  x <- agreed(holders, if (!is.null(x)) as_numeric_matrix(x, "x"))
  from <- source_of_table(holders, x)$index
  form <- list(dim(x), dimnames(x))
  if (!holders$is_pool) form <- rs_allgather_objects(form, holders$comm)[[from]]
  into <- new_grid(holders, form[[1L]], form[[2L]], size)
  spread(holders, into, from = from, function(index) {
    own <- own_layout(grid_form(into), index)
    as.double(x[own$rows, own$columns])
  })
}

as_numeric_matrix <- function(x, name) {
  if (is_distributed(x)) {
    raise("argument", "`", name, '` is spread by rows; mpi.distribute(x, "grid") changes that')
  }
  # as.matrix() would drop the class of a 64-bit integer, and take its bits for a double.
  if (is.data.frame(x)) require_no_long_integers(x)
  if (is_long_integer(x)) require_no_long_integers(`names<-`(list(x), name))
  is_table <- is.data.frame(x) || is_device_matrix(x) || has_numbers(x) && length(dim(x)) <= 2L
  numbers <- if (is_table) as.matrix(x)
  if (!has_numbers(numbers) || !length(numbers)) {
    refuse(name, "a numeric matrix with at least one row and one column", x)
  }
  unclass(numbers)
}

# How many of the holders, from the first, form a grid. ScaLAPACK cannot take more ranks than were
# started together, so workers that were added later stay outside.
grid_size <- function(holders) {
  if (isTRUE(state$workers_may_die)) {
    raise(
      "argument", "grid matrices are refused under rmpirun --survive, since ScaLAPACK would wait ",
      "for ever for a worker that dies"
    )
  }
  most <- unlist(on_holders(holders, "most_grid_ranks"))
  sum(cummin(most) >= seq_along(most))
}

most_grid_ranks <- function() {
  load_scalapack()
  rs_grid_most_ranks()
}

# `triangle` is "upper" or "lower" for a matrix that is known to have only zeros outside it.
new_grid <- function(holders, dim, dimnames, size, triangle = NULL) {
  form <- list(dim = as.integer(dim), size = size)
  shape <- rs_grid_layout(form$dim, size, 1L)$shape
  sides <- function(indices, side) {
    vapply(indices, function(index) length(own_layout(form, index)[[side]]), 0)
  }
  heights <- sides(seq(1L, size, by = shape[2L]), "rows")
  widths <- sides(seq_len(shape[2L]), "columns")
  x <- describe_distributed(
    new_distributed(holders, "mpi_grid"), 8 * as.vector(outer(widths, heights)),
    dim = form$dim, dimnames = if (any(lengths(dimnames))) dimnames, size = size, shape = shape,
    triangle = triangle, empty = double()
  )
  with_product_method(x, `%*%.mpi_grid`)
}

is_grid <- function(x) "mpi_grid" %in% oldClass(x)

# What a step needs to know of a grid matrix.
grid_form <- function(x) mget(c("key", "dim", "size", "triangle"), about(x))

# The rows and columns that a holder has.
own_layout <- function(form, index = step_index()) {
  if (index > form$size) return(list(rows = integer(), columns = integer()))
  rs_grid_layout(form$dim, form$size, index)[c("rows", "columns")]
}

# An ordinary matrix of these rows and columns or, if they `are_pairs`, a vector.
collect_grid <- function(x, rows, columns, are_pairs = FALSE) {
  holders <- holders_of_handle(x)
  pieces <- on_holders(holders, "some_elements", list(x, grid_form(x), rows, columns, are_pairs))
  agreed(holders, {
    whole <- if (are_pairs) double(length(rows)) else matrix(0, length(rows), length(columns))
    for (piece in pieces) {
      if (are_pairs) whole[piece$rows] <- piece$values
      if (!are_pairs) whole[piece$rows, piece$columns] <- piece$values
    }
    whole
  })
}

# The values, and their places in the result.
some_elements <- function(block, form, rows, columns, are_pairs) {
  own <- own_layout(form)
  height <- length(own$rows)
  rows <- match(rows, own$rows)
  columns <- match(columns, own$columns)
  if (are_pairs) {
    places <- which(!is.na(rows + columns))
    return(list(rows = places, values = block[rows[places] + height * (columns[places] - 1L)]))
  }
  piece <- list(rows = which(!is.na(rows)), columns = which(!is.na(columns)))
  rows <- rows[piece$rows]
  columns <- columns[piece$columns]
  is_all <- identical(rows, seq_len(height)) && identical(columns, seq_along(own$columns))
  piece$values <- if (is_all) block else block[c(outer(rows, height * (columns - 1L), "+"))]
  piece
}

#' @export
as.matrix.mpi_grid <- function(x, ...) {
  whole <- collect_grid(x, seq_len(nrow(x)), seq_len(ncol(x)))
  dimnames(whole) <- dimnames(x)
  whole
}

#' @export
as.data.frame.mpi_grid <- function(x, ...) as.data.frame(as.matrix(x), ...)

# Without the methods from here to `[[`, R would answer for the list that the handle is.
#' @export
as.double.mpi_grid <- function(x, ...) as.double(as.matrix(x))

#' @export
as.integer.mpi_grid <- function(x, ...) as.integer(as.matrix(x))

#' @export
as.logical.mpi_grid <- function(x, ...) as.logical(as.matrix(x))

#' @export
as.vector.mpi_grid <- function(x, mode = "any") as.vector(as.matrix(x), mode)

#' @export
c.mpi_grid <- function(...) call_on_collected(c, ...)

#' @method all.equal mpi_grid
#' @export
all.equal.mpi_grid <- function(target, current, ...) {
  call_on_collected(all.equal, target, current, ...)
}

#' @exportS3Method base::unlist
unlist.mpi_grid <- function(x, ...) x # nolint: object_name_linter.

#' @export
as.list.mpi_grid <- function(x, ...) refuse_on_grid("as.list")

#' @export
`[[.mpi_grid` <- function(x, ...) refuse_on_grid("[[")

call_on_collected <- function(.f, ...) {
  do.call(.f, lapply(list(...), function(x) if (is_grid(x)) as.matrix(x) else x))
}

#' @export
`[.mpi_grid` <- function(x, i, j, ..., drop = TRUE) {
  subscripts <- nargs() - 1L - !missing(drop)
  are_given <- c(!missing(i), !missing(j))
  chosen <- NULL
  agreed(holders_of_handle(x), what = unlist(chosen), {
    check_flag(drop)
    chosen <- if (subscripts == 2L) {
      list(
        chosen_on_side(x, 1L, if (are_given[1L]) i else TRUE),
        chosen_on_side(x, 2L, if (are_given[2L]) j else TRUE)
      )
    } else {
      chosen_elements(x, if (subscripts == 1L && are_given[1L]) i)
    }
  })
  values <- collect_grid(x, chosen[[1L]], chosen[[2L]], are_pairs = subscripts == 1L)
  if (subscripts == 1L) return(values)
  if (!is.null(dimnames(x))) dimnames(values) <- Map(`[`, dimnames(x), chosen)
  if (drop) drop(values) else values
}

# The rows and the columns of the elements that one subscript chooses.
chosen_elements <- function(x, i) {
  if (is_pairs(i)) return(lapply(1:2, function(side) chosen_on_side(x, side, i[, side])))
  if (!are_positions(i, x)) {
    raise(
      "argument", "a grid matrix takes x[rows, columns], x[cbind(rows, columns)], or x[i] with ",
      "positions from 1 to length(x)"
    )
  }
  list((trunc(i) - 1) %% nrow(x) + 1, (trunc(i) - 1) %/% nrow(x) + 1)
}

is_pairs <- function(i) {
  is.matrix(i) && ncol(i) == 2L && (is.character(i) || is.numeric(i) && isTRUE(all(i >= 1)))
}

are_positions <- function(i, x) {
  is.numeric(i) && is.null(dim(i)) && isTRUE(all(i >= 1 & i <= length(x)))
}

chosen_on_side <- function(x, side, subscript) {
  indices <- `names<-`(seq_len(dim(x)[side]), dimnames(x)[[side]])[subscript]
  if (anyNA(indices)) {
    raise("argument", "a subscript is missing, or is not a ", c("row", "column")[side], " of `x`")
  }
  unname(indices)
}

refuse_to_change_grid <- function() {
  raise("argument", "a grid matrix cannot be changed; mpi.outer() and arithmetic make new ones")
}

#' @export
`[<-.mpi_grid` <- function(x, ..., value) refuse_to_change_grid()

#' @export
`[[<-.mpi_grid` <- function(x, ..., value) refuse_to_change_grid()

#' @export
`$<-.mpi_grid` <- function(x, name, value) refuse_to_change_grid() # nolint: object_name_linter.

#' @export
`dim<-.mpi_grid` <- function(x, value) refuse_to_change_grid()

#' @export
`dimnames<-.mpi_grid` <- function(x, value) refuse_to_change_grid()

#' @export
dim.mpi_grid <- function(x) about(x)$dim

#' @export
dimnames.mpi_grid <- function(x) about(x)$dimnames

#' @export
length.mpi_grid <- function(x) prod(dim(x))

# With this, diag() and head() work by subscripts.
#' @export
is.matrix.mpi_grid <- function(x) TRUE

#' @export
str.mpi_grid <- function(object, ...) cat(" 'mpi_grid':", size_in_words(object), "\n")

#' @export
print.mpi_grid <- function(x, ...) {
  about <- about(x)
  size <- function(bytes) format(`class<-`(bytes, "object_size"), units = "auto", standard = "SI")
  cat(
    "<", paste(format(dim(x), big.mark = ",", trim = TRUE), collapse = " x "), " ",
    if (!is.null(about$triangle)) paste(about$triangle, "triangular "), "matrix, on a ",
    paste(about$shape, collapse = " x "), " grid of ",
    if (about$holders$is_pool) "workers" else "ranks", ">\n",
    sep = ""
  )
  reason <- why_unusable(x)
  if (!is.null(reason)) {
    cat("The matrix cannot be used, since ", reason, ".\n", sep = "")
  } else {
    cat("Memory: ", size(sum(about$bytes)), " in all, and at most ", sep = "")
    cat(size(max(about$bytes)), "on one rank\n")
  }
  invisible(x)
}
