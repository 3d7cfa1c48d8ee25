# Matrix products across ranks.

#' Multiply Matrices on the Workers
#'
#' Each worker gets `B` once, and multiplies blocks of the rows of `A` by it with [`mpi.gemm`], on
#' its own GPU or on its share of its host's cores.
#'
#' @param A,B matrices that conform. Complex ones are multiplied by `%*%`.
#' @param job.num the number of blocks; by default, one for each worker.
#' @param comm the slot of the communicator.
#' @param sleep Rmpi's polling interval. With any setting, the master waits using almost no
#'   processor time.
#' @param type,device as in [`mpi.gemm`]. Each worker settles `"auto"` for itself, and the master
#'   needs no GPU.
#' @return The matrix `A %*% B`. A failure of a worker's device is an `mpi_device_error`.
#' @examples
#' \dontrun{
#' ## Run with: Rscript example.R
#' library(Rmpi.rs)
#' mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE)
#' A <- matrix(1:12, 4)
#' mpi.parMM(A, t(A))
#' mpi.iparMM(A, t(A), type = "float")
#' mpi.close.Rslaves()
#' }
#' @export
mpi.parMM <- function(A, B, job.num = mpi.comm.size(comm) - 1, comm = 1, type = "double",
                      device = "auto") {
  multiply_in_blocks(A, B, job.num, comm, type, device)
}

#' @rdname mpi.parMM
#' @export
mpi.iparMM <- function(A, B, comm = 1, sleep = 0.01, type = "double", device = "auto") {
  multiply_in_blocks(A, B, worker_count(comm), comm, type, device)
}

multiply_in_blocks <- function(A, B, job.num, comm, type, device) {
  request <- operator_request("gemm", check_string(type), type)
  if (!check_string(device) %in% c("auto", "cpu", "gpu")) {
    refuse("device", "\"cpu\", \"gpu\" or \"auto\"", device)
  }
  factors <- lapply(list(A = A, B = B), function(x) if (is_device_matrix(x)) as.matrix(x) else x)
  # No operator takes complex numbers or another package's matrices, but `%*%` does.
  is_foreign <- vapply(factors, function(x) is.complex(x) || isS4(x), NA)
  in_r <- any(is_foreign) && type == "double" && device != "gpu"
  checked_operands(factors[!(in_r & is_foreign)])
  factors <- with_vectors_as_factors(factors, request)
  shape <- unlist(rs_op_shape(request, "cpu", lapply(factors, sizes_of)))

  blocks <- matrix_blocks(factors$A, 1L, job.num, comm)
  products <- if (in_r) {
    balance(blocks, `%*%`, list(factors$B), comm)
  } else {
    # The pool sends these to each worker once, however many blocks it takes.
    plan <- list(B = factors$B, type = type, device = device, reuses = job.num > worker_count(comm))
    balance(blocks, multiply_block, list(list2env(plan, parent = emptyenv())), comm)
  }
  product <- do.call(rbind, require_no_device_failure(products))
  dimnames(product) <- result_form(request, factors, shape)$dimnames
  product
}

# On a worker. If more blocks may follow, B is converted or moved only for the first.
multiply_block <- function(block, plan) {
  if (plan$reuses) {
    plan$reuses <- FALSE
    request <- operator_request("gemm", plan$type, plan$type)
    plan$device <- rs_op_build(request, plan$device, lapply(list(block, plan$B), sizes_of))$device
    if (plan$device == "gpu" || plan$type != "double") {
      plan$B <- mpi.to.device(plan$B, plan$type, plan$device)
    }
  }
  mpi.gemm(block, plan$B, type = plan$type, device = plan$device)
}

require_no_device_failure <- function(results) {
  failure <- Find(is_failure, results)
  if (inherits(attr(failure, "condition"), "mpi_device_error")) {
    raise_for_rank(attr(failure, "rank"), attr(failure, "condition"))
  }
  require_no_failure(results)
}

# Repeats here what went wrong on a rank, in the same class.
raise_for_rank <- function(rank, condition) {
  class <- if (inherits(condition, "mpi_device_error")) "device" else "argument"
  raise(class, "rank ", rank, " failed: ", conditionMessage(condition), data = list(rank = rank))
}

#' Cross-Product of a Matrix Spread over Ranks
#'
#' Every rank calls it with some rows of one matrix, and gets `crossprod` of the whole. The rows
#' never move: only each rank's own cross-product does.
#'
#' @param X this rank's rows: a numeric or logical matrix, a vector (one column), a device matrix,
#'   or `NULL` if it has none. The ranks must agree on the number of columns, and on any names.
#' @param comm the slot of the communicator.
#' @param type `"double"` or `"float"`, for each rank's part. The parts are added in double.
#' @param device as in [`mpi.gemm`].
#' @return A symmetric matrix, on every rank. If one rank's argument or device fails, every rank
#'   gets the error.
#' @seealso `vignette("matrices", package = "Rmpi.rs")`
#' @examples
#' \dontrun{
#' ## Run with: mpiexec -n 2 Rscript example.R
#' library(Rmpi.rs)
#' rank <- mpi.comm.rank(0)
#' mine <- as.matrix(cars)[seq_len(nrow(cars)) %% mpi.comm.size(0) == rank, ]
#' whole <- mpi.crossprod(mine, comm = 0)
#' if (rank == 0) print(whole)
#' }
#' @export
# No rank may leave early, so each reports its failures to the rest, and all raise the first.
mpi.crossprod <- function(X, comm = 1, type = "double", device = "auto") {
  parts <- from_every_rank(describe_rows(X), comm)
  form <- common_columns(parts)
  hosts <- vapply(parts, `[[`, "", "host")
  rank <- rs_comm_rank(comm)
  neighbours <- which(hosts == hosts[rank + 1L]) - 1L
  on.exit(rs_take_seat(double()))
  rs_take_seat(as.double(c(sum(neighbours < rank), length(neighbours))))

  # Summing one triangle halves the traffic, and leaves the result exactly symmetric.
  lower <- lower.tri(matrix(NA, form$dim[1L], form$dim[1L]), diag = TRUE)
  mine <- NULL
  from_every_rank(comm = comm, {
    mine <- if (is.null(X)) double(sum(lower)) else local_crossprod(X, type, device)[lower]
    NULL
  })
  total <- mpi.allreduce(mine, comm = comm)
  product <- array(0, form$dim, form$dimnames)
  product[lower] <- total
  product <- t(product)
  product[lower] <- total
  product
}

from_every_rank <- function(value, comm) {
  keep_reason <- function(e) structure(list(message = conditionMessage(e)), class = class(e))
  values <- rs_allgather_objects(tryCatch(value, error = keep_reason), comm)
  failed <- Position(function(value) inherits(value, "error"), values)
  if (!is.na(failed)) raise_for_rank(failed - 1L, values[[failed]])
  values
}

describe_rows <- function(X) {
  if (!is.null(X)) checked_operands(list(X = X))
  if (length(dim(X)) > 2L) refuse("X", "a matrix", X)
  list(
    host = mpi.get.processor.name(short = FALSE),
    columns = if (!is.null(X)) sizes_of(X)[2L],
    labels = side_names(X, 2L)
  )
}

# The result's dim and dimnames, from the ranks that have a matrix.
common_columns <- function(parts) {
  counts <- lapply(parts, `[[`, "columns")
  ranks <- which(lengths(counts) > 0L) - 1L
  counts <- unlist(counts)
  if (!length(counts)) raise("argument", "`X` is NULL on every rank")
  odd <- match(TRUE, counts != counts[1L])
  if (!is.na(odd)) {
    raise(
      "argument", "`X` has ", counts[1L], " columns on rank ", ranks[1L], ", but ", counts[odd],
      " on rank ", ranks[odd]
    )
  }
  labels <- Filter(function(side) !is.null(side[[1L]]), lapply(parts, `[[`, "labels"))
  if (length(unique(lapply(labels, function(side) unname(side[[1L]])))) > 1L) {
    raise("argument", "the column names of `X` differ between ranks")
  }
  array_form(rep(counts[1L], 2L), if (length(labels)) rep(labels[[1L]], 2L))
}

local_crossprod <- function(X, type, device) {
  request <- operator_request("syrk", check_string(type), type)
  run_operator(request, check_string(device), list(A = X), keep = FALSE)
}
