# Tables whose rows are spread over the ranks, in order.

#' Spread Rows over the Ranks
#'
#' Gives each rank a run of the rows of a matrix or data frame, and returns a handle to them. The
#' rows stay on the ranks, where other functions work on them, until the handle is removed or
#' [`mpi.free`] is called.
#'
#' On a master, the rows go to its workers and the master keeps none. Workers are started if `comm`
#' is empty. In an every-rank script all ranks hold rows, all must make each call that uses the
#' handle, and all get its result. Only `dim`, `colnames` and `print` can be called by one rank
#' alone. An error on any rank is an `mpi_error` on all.
#'
#' `as.matrix` and `as.data.frame` collect all the rows. `head` and `tail` collect only those that
#' they show, and `dimnames` the row names if there are any. `x[, columns]` gives a new handle.
#'
#' The rows are lost when their workers are closed or one of those dies, and using the handle is
#' then an error. Workers that [`mpi.add.workers`] adds hold none of the earlier rows, until
#' `mpi.distribute(x)` spreads those again. A handle cannot be saved or sent to another process.
#'
#' @param x a matrix, a data frame, a vector (one column), or a handle, whose rows are spread
#'   evenly again. In an every-rank script one rank has it and the others give `NULL`, or all give
#'   the same.
#' @param layout `"rows"`, or `"grid"` to make a [grid matrix][mpi_grid] of numbers, for `chol`,
#'   `solve` and the like. A handle of either layout can be given the other, and is not collected.
#' @param comm the number of the [communicator][mpi.comm.size], the group of processes that holds
#'   the data. Leave it at 1 with a master and workers, and give 0 in an every-rank script.
#' @param local whether each rank evaluates `x` to make its own rows, or `NULL` for none. Types and
#'   levels are reconciled as in [`mpi.read`]. Workers get the variables that the expression uses.
#' @return A handle of class `mpi_rows` or `mpi_grid`. A tibble or a data table becomes a plain data
#'   frame.
#' @examples
#' \dontrun{
#' ## Run with: Rscript example.R
#' library(Rmpi.rs)
#' mpi.start.workers(2)
#' x <- mpi.distribute(iris)
#' x
#' head(x[, c("Species", "Sepal.Width")], 3)
#' dim(mpi.distribute(matrix(rnorm(3000), ncol = 3), local = TRUE))
#' mpi.close.Rslaves()
#' }
#' @aliases mpi_rows
#' @export
mpi.distribute <- function(x, layout = "rows", comm = 1, local = FALSE) {
  code <- substitute(x)
  # A handle knows its communicator. An error must wait until the other ranks can be told of it.
  if (missing(local)) x <- tryCatch(x, error = identity)
  knows_comm <- missing(local) && missing(comm) && is_distributed(x)
  holders <- if (knows_comm) holders_of_handle(x) else holders_of(comm)
  is_for_grid <- agreed(holders, names_grid(layout), what = layout)
  if (agreed(holders, check_flag(local), what = as.logical(local))) {
    make <- function(.) x
    if (holders$is_pool) make <- as.function(list(. = NULL, code), parent.frame())
    x <- rows_made_locally(holders, make)
    if (!is_for_grid) return(x)
    on.exit(release_blocks(about(x)))
  }
  agreed(holders, if (inherits(x, "error")) stop(x), what = c(is_rows(x), is_grid(x)))
  if (is_for_grid) as_grid(holders, x) else as_rows(holders, x)
}

as_rows <- function(holders, x) {
  if (is_grid(x)) return(grid_as_rows(x))
  if (!is_rows(x)) return(distribute_rows(holders, agreed(holders, as_table(x))))
  holders <- holders_of_handle(x)
  realigned(holders, x, even_counts(nrow(x), holders$size))
}

as_table <- function(x) {
  if (is.data.frame(x)) return(new_frame(frame_columns(x), nrow(x), frame_row_names(x)))
  if (is_device_matrix(x)) x <- as.matrix(x)
  is_table <- is.null(x) || is.matrix(x) || is.atomic(x) && !is.object(x) && length(dim(x)) < 2L
  if (!is_table) refuse("x", "a matrix or a data frame", x)
  as_piece(x)
}

distribute_rows <- function(holders, x) {
  source <- source_of_table(holders, x)
  spread_rows(holders, x, even_counts(source$rows, holders$size), source$index)
}

spread_rows <- function(holders, x, counts, from = 1L) {
  into <- new_rows_handle(holders)
  spread(holders, into, function(index) take_rows(x, rows_of_holder(counts, index)), from)
  describe_rows_handle(into, on_holders(holders, "describe_block", list(into)))
}

# Which holder has the table. Ranks that give different ones have most likely forgotten `local`.
source_of_table <- function(holders, x) {
  sketch <- if (!is.null(x)) {
    some <- unique(round(seq(1, max(nrow(x), 1), length.out = min(nrow(x), 16))))
    list(nrow(x), take_rows(x, some))
  }
  sketches <- if (holders$is_pool) list(sketch) else rs_allgather_objects(sketch, holders$comm)
  given <- which(lengths(sketches) > 0L)
  if (!length(given)) refuse("x", "a matrix or a data frame", NULL)
  odd <- Find(function(index) !identical(sketches[[index]], sketches[[given[1L]]]), given)
  if (!is.null(odd)) {
    raise(
      "argument", "`x` differs between ranks ", given[1L] - 1L, " and ", odd - 1L,
      ". If each rank gives its own rows, add local = TRUE"
    )
  }
  list(index = given[1L], rows = sketches[[given[1L]]][[1L]])
}

rows_made_locally <- function(holders, make) {
  into <- new_rows_handle(holders)
  args <- list(about(into)$key, packed_function(holders, make))
  settle_rows(holders, into, on_holders(holders, "make_own_rows", args))
}

make_own_rows <- function(key, make) {
  offer_pieces(key, own_piece(with_function(make, function(run) run(NULL))))
}

own_piece <- function(rows) `names<-`(list(rows), paste("rank", state$step$rank))

new_rows_handle <- function(holders) {
  with_product_method(new_distributed(holders, "mpi_rows"), `%*%.mpi_rows`)
}

# New rows, from a step that takes their key before `args`, and ends with keep_rows().
make_rows <- function(holders, step, args, together = FALSE) {
  into <- new_rows_handle(holders)
  blocks <- on_holders(holders, step, c(list(about(into)$key), args), together = together)
  describe_rows_handle(into, blocks)
}

is_rows <- function(x) "mpi_rows" %in% oldClass(x)

# The holders of the argument `name`, which must be a handle to rows.
holders_of_rows <- function(x, name = deparse(substitute(x))) {
  if (!is_rows(x)) refuse(name, "rows from mpi.distribute() or mpi.read()", x)
  holders_of_handle(x)
}

# For a step that makes rows. describe_rows_handle() takes the holders' values.
keep_rows <- function(key, block) describe_block(block, keep_block(key, block))

describe_block <- function(block, bytes = as.double(utils::object.size(block))) {
  labels <- if (is.matrix(block)) rownames(block) else frame_row_names(block)
  list(
    rows = nrow(block), bytes = bytes, has_row_names = length(labels) > 0L,
    empty = if (step_index() == 1L) take_rows(block, integer())
  )
}

describe_rows_handle <- function(x, blocks) {
  field <- function(name) unlist(lapply(blocks, `[[`, name))
  describe_distributed(
    x, field("bytes"),
    counts = as.double(field("rows")), has_row_names = any(field("has_row_names")),
    empty = blocks[[1L]]$empty
  )
}

# The rows on each of the present holders.
row_counts <- function(x, holders) {
  counts <- about(x)$counts
  c(counts, double(holders$size - length(counts)))
}

# The rows `first` to `last` of the whole, here.
collect_rows <- function(x, first = 1, last = nrow(x), columns = NULL) {
  holders <- holders_of_handle(x)
  if (last - first >= .Machine$integer.max) {
    raise("argument", "R cannot hold ", last - first + 1, " rows in one table")
  }
  args <- list(x, row_counts(x, holders), first, last, columns)
  bind_rows(on_holders(holders, "some_rows", args))
}

some_rows <- function(block, counts, first, last, columns) {
  before <- sum(counts[seq_len(step_index() - 1L)])
  first <- max(first - before, 1)
  last <- min(last - before, nrow(block))
  if (!is.null(columns)) block <- block[, columns, drop = FALSE]
  if (first == 1 && last == nrow(block)) return(block)
  take_rows(block, if (first <= last) first:last else integer())
}

#' @export
dim.mpi_rows <- function(x) {
  sizes <- c(sum(about(x)$counts), ncol(about(x)$empty))
  if (sizes[1L] <= .Machine$integer.max) as.integer(sizes) else sizes
}

#' @export
dimnames.mpi_rows <- function(x) {
  empty <- about(x)$empty
  # colnames() comes here too, and must not communicate.
  is_for_columns <- identical(sys.function(sys.parent()), colnames)
  labels <- if (about(x)$has_row_names && !is_for_columns) {
    rownames(collect_rows(x, columns = integer()))
  }
  sides <- list(labels, colnames(empty))
  if (any(lengths(sides))) `names<-`(sides, names(dimnames(empty)))
}

#' @export
# Without these, R would answer for the list that the handle is.
length.mpi_rows <- function(x) if (is.matrix(about(x)$empty)) prod(dim(x)) else ncol(x)

#' @export
names.mpi_rows <- function(x) names(about(x)$empty)

#' @export
`[.mpi_rows` <- function(x, i, j, ..., drop = FALSE) {
  holders <- holders_of_handle(x)
  has_rows <- !missing(i) || missing(j)
  empty <- about(x)$empty
  columns <- NULL
  agreed(holders, what = columns, {
    if (has_rows) raise("argument", "only x[, columns] is possible; mpi.blocks() can choose rows")
    columns <- unname(`names<-`(seq_len(ncol(empty)), colnames(empty))[j])
    if (anyNA(columns)) refuse("j", "columns of `x`", j)
  })
  make_rows(holders, "keep_columns", list(x, columns))
}

keep_columns <- function(key, block, columns) keep_rows(key, block[, columns, drop = FALSE])

#' @export
as.matrix.mpi_rows <- function(x, ...) {
  whole <- as.matrix(collect_rows(x), ...)
  for (name in c("scaled:center", "scaled:scale")) attr(whole, name) <- attr(x, name)
  whole
}

#' @export
as.data.frame.mpi_rows <- function(x, ...) as.data.frame(collect_rows(x), ...)

#' @importFrom utils head
#' @export
head.mpi_rows <- function(x, n = 6L, ...) collect_rows(x, 1, rows_shown(x, n))

#' @importFrom utils tail
#' @export
tail.mpi_rows <- function(x, n = 6L, ...) {
  first <- nrow(x) - rows_shown(x, n) + 1
  rows <- collect_rows(x, first)
  if (is.data.frame(rows) && !about(x)$has_row_names && nrow(rows)) rownames(rows) <- first:nrow(x)
  rows
}

rows_shown <- function(x, n) {
  agreed(holders_of_handle(x), what = n, {
    if (!is.numeric(n) || length(n) != 1L || is.na(n)) refuse("n", "one number", n)
  })
  floor(if (n < 0) max(nrow(x) + n, 0) else min(n, nrow(x)))
}

#' @export
print.mpi_rows <- function(x, ...) {
  about <- about(x)
  kind <- if (is.matrix(about$empty)) paste(typeof(about$empty), "matrix") else "data frame"
  holder <- if (about$holders$is_pool) "worker" else "rank"
  cat(
    "<", paste(with_commas(dim(x)), collapse = " x "), " ", kind, ", by rows on ",
    counted(length(about$counts), holder), ">\n",
    sep = ""
  )
  if (length(colnames(about$empty))) {
    writeLines(strwrap(paste("Columns:", first_few(colnames(about$empty), 20L)), exdent = 2L))
  }
  reason <- why_unusable(x)
  if (!is.null(reason)) {
    cat("The rows cannot be used, since ", reason, ".\n", sep = "")
    return(invisible(x))
  }
  size <- function(bytes) {
    format(structure(bytes, class = "object_size"), units = "auto", standard = "SI")
  }
  print(row.names = FALSE, data.frame(
    rank = rank_of(about$holders, seq_along(about$counts)), rows = with_commas(about$counts),
    memory = vapply(about$bytes, size, "")
  ))
  invisible(x)
}

#' @importFrom utils str
#' @export
str.mpi_rows <- function(object, ...) {
  cat(" 'mpi_rows':", paste(dim(object), collapse = " x "), "\n")
}
