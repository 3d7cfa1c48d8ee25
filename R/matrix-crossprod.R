# The cross-product of rows that each rank holds for itself.

#' Cross-Product of a Matrix Spread over Ranks
#'
#' Every rank calls it with some rows of one matrix, and gets `crossprod` of the whole. The rows
#' never move: only each rank's own cross-product does.
#'
#' `mpi.crossprod(x, y)` gives `t(x) %*% y`, and `comm`, `type` and `device` may follow `y` in that
#' order. A single whole number in the second place is the communicator, as in
#' `mpi.crossprod(x, 0)`, unless `comm` follows it or is given by name. So if `y` is a vector and a
#' rank may have just one row, give `comm` too, or name `y`: `mpi.crossprod(x, y = y)`.
#'
#' If either matrix is a handle from [`mpi.distribute`], the call is as [`mpi.colSums`] describes:
#' a master can make it, and an ordinary matrix beside the handle has all the rows.
#'
#' @param X,x this rank's rows, under either name: a numeric or logical matrix, a data frame of such
#'   columns, a vector (one column), a device matrix, or `NULL` if it has none. The ranks must agree
#'   on the number of columns, and on any names.
#' @param y the same rows of a second matrix, in any of those forms, or `NULL` to use the first.
#' @param comm the number of the [communicator][mpi.comm.size], the group of processes that holds
#'   the rows. It is 0 for all the ranks of an every-rank script.
#' @param type `"double"` or `"float"`, for each rank's part. The parts are added in double.
#' @param device as in [`mpi.gemm`].
#' @return A matrix, on every rank, which is symmetric if there is no `y`. If one rank's argument or
#'   device fails, every rank gets the error.
#' @seealso `vignette("matrices", package = "Rmpi.rs")`
#' @examples
#' \dontrun{
#' ## Run with: mpiexec -n 2 Rscript example.R
#' library(Rmpi.rs)
#' rank <- mpi.comm.rank(0)
#' mine <- cars[seq_len(nrow(cars)) %% mpi.comm.size(0) == rank, ]
#' whole <- mpi.crossprod(mine, comm = 0)
#' mixed <- mpi.crossprod(mine["speed"], mine["dist"], comm = 0)
#' if (rank == 0) print(list(whole, mixed))
#' }
#' @export
mpi.crossprod <- function(X, comm = 1, type = "double", device = "auto", y = NULL, x = NULL) {
  call <- match.call(function(...) NULL, sys.call(), envir = parent.frame())
  do.call("crossprod_of_rows", lapply(crossprod_roles(call, environment()), as.name))
}

# The formals of mpi.crossprod() that `call` has filled, each named by what it holds. Scripts give
# `comm` in the second place, where crossprod() has `y`, so only the value there can tell.
crossprod_roles <- function(call, frame) {
  formals <- names(formals(mpi.crossprod))
  tags <- names(call)[nzchar(names(call))]
  named <- formals[pmatch(tags, formals)]
  if (all(c("X", "x") %in% named)) raise("argument", "give `X` or `x`, and not both")
  placed <- setdiff(formals, named)[seq_len(length(call) - 1L - length(tags))]
  names(named) <- replace(named, named == "x", "X")
  roles <- setdiff(c("X", "comm", "type", "device", "y"), names(named))
  second <- match(TRUE, roles != "X")
  from_second <- placed[seq_along(placed) >= second]
  if ("y" %in% roles && length(from_second) && begins_with_y(from_second, roles[second], frame)) {
    roles <- append(setdiff(roles, "y"), "y", second - 1L)
  }
  if (length(placed) > length(roles)) raise("argument", "there are too many arguments")
  names(placed) <- roles[seq_along(placed)]
  Filter(function(formal) !do.call(missing, list(formal), envir = frame), c(named, placed))
}

# The `y` of a rank with one row can look like a communicator, but not if one follows it.
begins_with_y <- function(formals, usual_role, frame) {
  if (holds_y(formals[1L], usual_role, frame)) return(TRUE)
  is_followed <- length(formals) > 1L && !do.call(missing, list(formals[2L]), envir = frame)
  usual_role == "comm" && is_followed && !holds_y(formals[2L], "comm", frame)
}

holds_y <- function(formal, usual_role, frame) {
  value <- tryCatch(frame[[formal]], error = identity)
  if (inherits(value, "error")) {
    # It fails again once the other ranks can be told.
    delayedAssign(formal, stop(value), assign.env = frame)
    return(TRUE)
  }
  if (usual_role != "comm") return(!is.character(value))
  !(is.numeric(value) && length(value) == 1L && is.null(dim(value)) && isTRUE(value %% 1 == 0))
}

# No rank may leave early, so each reports its failures to the rest, and all raise the first.
crossprod_of_rows <- function(X, y = NULL, comm = 1, type = "double", device = "auto") {
  operands <- tryCatch(list(X, y), error = identity)
  if (any(vapply(operands, is_rows, NA))) return(distributed_crossprod(X, y, type, device))
  if (any(vapply(operands, is_grid, NA))) return(t(X) %*% if (is.null(y)) X else y)
  parts <- from_every_rank(comm = comm, {
    if (inherits(operands, "error")) stop(operands)
    X <- numeric_rows(X, "X")
    y <- numeric_rows(y, "y")
    describe_rows(X, y)
  })
  has_y <- any(vapply(parts, function(part) !is.null(part$y), NA))
  left <- common_columns(parts, "X")
  right <- if (has_y) common_columns(parts, "y") else left
  if (has_y) require_y_beside_rows(parts)
  form <- array_form(c(left$count, right$count), c(left$labels, right$labels))
  on.exit(rs_take_seat(double()))
  take_seat_among(vapply(parts, `[[`, "", "host"), rs_comm_rank(comm))

  # Summing one triangle halves the traffic, and leaves the result exactly symmetric.
  product <- array(0, form$dim, form$dimnames)
  summed <- has_y | lower.tri(product, diag = TRUE)
  mine <- product[summed]
  from_every_rank(comm = comm, {
    if (!is.null(X) && has_y == !is.null(y)) mine <- local_crossprod(X, type, device, y)[summed]
    NULL
  })
  total <- mpi.allreduce(mine, comm = comm)
  product[summed] <- total
  if (!has_y) {
    product <- t(product)
    product[summed] <- total
  }
  product
}

from_every_rank <- function(value, comm) {
  keep_reason <- function(e) structure(list(message = conditionMessage(e)), class = class(e))
  values <- rs_allgather_objects(tryCatch(value, error = keep_reason), comm)
  failed <- Position(function(value) inherits(value, "error"), values)
  if (!is.na(failed)) raise_for_rank(failed - 1L, values[[failed]])
  values
}

# The ranks on a host share its cores and take its GPUs in turn.
take_seat_among <- function(hosts, rank) {
  neighbours <- which(hosts == hosts[rank + 1L]) - 1L
  rs_take_seat(as.double(c(sum(neighbours < rank), length(neighbours))))
}

# A matrix, a device matrix or NULL.
numeric_rows <- function(x, name) {
  if (is.null(x)) return(NULL)
  if (is.data.frame(x)) x <- numeric_columns(x, name)
  checked_operands(structure(list(x), names = name))
  if (length(dim(x)) > 2L) refuse(name, "a matrix", x)
  if (length(dim(x)) == 2L) x else vector_as_matrix(x, as_row = FALSE)
}

numeric_columns <- function(frame, name) {
  odd <- Position(Negate(is_real), frame)
  if (!is.na(odd)) {
    raise(
      "argument", "column `", names(frame)[odd], "` of `", name, "` is of class ",
      class(frame[[odd]])[1L], "; drop it, or turn it into numbers with model.matrix()"
    )
  }
  frame <- as.data.frame(frame)
  is_classed <- vapply(frame, function(column) is.object(column) && is.null(dim(column)), NA)
  frame[is_classed] <- lapply(frame[is_classed], numbers_of)
  # as.matrix() spreads a column that is a matrix only if there is a row.
  if (nrow(frame)) return(as.matrix(frame, rownames.force = FALSE))
  as.matrix(frame[NA_integer_, , drop = FALSE])[0L, , drop = FALSE]
}

describe_rows <- function(X, y) {
  rows <- if (is.null(X)) 0L else nrow(X)
  if (!is.null(y) && nrow(y) != rows) {
    raise("argument", "`X` has ", counted(rows, "row"), ", but `y` has ", nrow(y))
  }
  columns <- function(x) if (!is.null(x)) list(count = ncol(x), labels = side_names(x, 2L))
  list(host = mpi.get.processor.name(short = FALSE), rows = rows, X = columns(X), y = columns(y))
}

require_y_beside_rows <- function(parts) {
  lacking <- Position(function(part) part$rows > 0L && is.null(part$y), parts)
  if (is.na(lacking)) return(invisible())
  raise(
    "argument", "rank ", lacking - 1L, " has rows of `X` but no `y`, which other ranks have; ",
    "give it by name, as `y = `, on every rank"
  )
}

# The count and the labels of the columns of "X" or "y", from the ranks that have that matrix.
common_columns <- function(parts, name) {
  columns <- lapply(parts, `[[`, name)
  ranks <- which(lengths(columns) > 0L) - 1L
  counts <- unlist(lapply(columns, `[[`, "count"))
  if (!length(counts)) raise("argument", "`", name, "` is NULL on every rank")
  odd <- match(TRUE, counts != counts[1L])
  if (!is.na(odd)) {
    raise(
      "argument", "`", name, "` has ", counts[1L], " columns on rank ", ranks[1L], ", but ",
      counts[odd], " on rank ", ranks[odd]
    )
  }
  labels <- Filter(function(side) !is.null(side[[1L]]), lapply(columns, `[[`, "labels"))
  if (length(unique(lapply(labels, function(side) unname(side[[1L]])))) > 1L) {
    raise("argument", "the column names of `", name, "` differ between ranks")
  }
  list(count = counts[1L], labels = if (length(labels)) labels[[1L]] else list(NULL))
}

local_crossprod <- function(X, type, device, y = NULL) {
  if (!check_string(type) %in% c("double", "float")) refuse("type", '"double" or "float"', type)
  if (!is.null(y)) return(mpi.gemm(X, y, trans.a = TRUE, type = type, device = device))
  request <- operator_request("syrk", type, type)
  run_operator(request, check_string(device), list(A = X), keep = FALSE)
}
