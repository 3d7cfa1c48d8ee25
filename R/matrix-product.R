# Matrix products across ranks.

#' Multiply Matrices on the Workers
#'
#' Each worker gets `B` once, and multiplies blocks of the rows of `A` by it with [`mpi.gemm`], on
#' its own GPU or on its share of its host's cores.
#'
#' @param A,B matrices that conform. Complex ones are multiplied by `%*%`.
#' @param job.num the number of blocks; by default, one for each worker.
#' @inheritParams mpi.map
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
    chosen <- rs_op_build(request, plan$device, lapply(list(block, plan$B), sizes_of))$device
    # With B on the GPU, "auto" goes there too, and can still fall back.
    if (chosen == "cpu") plan$device <- chosen
    if (chosen == "gpu" || plan$type != "double") {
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
  failure <- class_and_reason(condition)
  raise(failure[1L], "rank ", rank, " failed: ", failure[2L], data = list(rank = rank))
}

class_and_reason <- function(condition) {
  class <- if (inherits(condition, "mpi_device_error")) "device" else "argument"
  reason <- conditionMessage(condition)
  # The package's own message begins with the call and the rank, which raise() will name.
  if (inherits(condition, "mpi_error")) {
    reason <- sub("^([^ ]+\\(\\)( on rank [0-9]+)?|rank [0-9]+): ", "", reason)
  }
  c(class, reason)
}
