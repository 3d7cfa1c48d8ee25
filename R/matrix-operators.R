# Operators from the registry, and the general matrix product.

mpi.op <- function(name, input = "double", output = input, device = "auto", ...) {
  request <- operator_request(name, input, output, list(...))
  check_string(device)
  operator_function(request, device, rs_op_build(request, device, list()))
}

mpi.ops <- function() {
  do.call(rbind, lapply(rs_ops(), as.data.frame))
}

mpi.devices <- function() {
  found <- rs_devices()
  cpu <- data.frame(
    device = "cpu", index = NA_integer_, name = R.version$arch, memory = NA_real_, mine = TRUE,
    threads = found[[1L]]
  )
  gpus <- lapply(found[[2L]], function(gpu) data.frame(device = "gpu", gpu, threads = NA_integer_))
  do.call(rbind, c(list(cpu), gpus))
}

mpi.gemm <- function(A, B, C = NULL, alpha = 1, beta = 0, trans.a = FALSE, trans.b = FALSE,
                     type = "double", device = "auto") {
  operands <- checked_operands(list(A = A, B = B, C = C))
  if (missing(type)) type <- device_matrix_type(operands, type)
  check_string(type)
  check_string(device)
  batched <- any(lengths(lapply(operands, dim)) == 3L)
  parameters <- list(alpha = alpha, beta = beta, trans.a = trans.a, trans.b = trans.b)
  request <- operator_request(if (batched) "gemm_batched" else "gemm", type, type, parameters)
  run_operator(request, device, operands, keep = FALSE)
}

operator_request <- function(name, input, output, parameters = list()) {
  check_string(name)
  check_string(input)
  check_string(output)
  named <- as.character(names(parameters))
  if (sum(nzchar(named)) < length(parameters)) raise("argument", "every parameter must be named")
  for (index in seq_along(parameters)) check_parameter(parameters[[index]], named[index])
  list(words = c(name, input, output), names = named, values = as.double(parameters))
}

check_parameter <- function(value, name) {
  if (!is_real(value) || length(value) != 1L || is.na(value)) {
    refuse(name, "one number, or TRUE or FALSE", value)
  }
}

is_real <- function(x) is.numeric(x) || is.logical(x)

is_on <- function(request, switch, default = FALSE) {
  given <- request$values[request$names == switch]
  if (length(given)) given != 0 else default
}

# The function holds only the description, so it can be sent. "auto" is settled once in each
# process, but gives way to operands that are already on a device.
operator_function <- function(request, device, built) {
  process <- this_process()
  operands <- unlist(built$operands)
  apply_to <- function(given) {
    given <- checked_operands(given, built$required)
    if (device == "auto" && !any(vapply(given, is_device_matrix, NA))) {
      if (!identical(process, this_process())) {
        built <<- rs_op_build(request, device, list())
        process <<- this_process()
      }
      return(run_operator(request, built$device, given, keep = FALSE, built$reduces))
    }
    run_operator(request, device, given, keep = !built$reduces, built$reduces)
  }
  arguments <- rep(list(NULL), length(operands))
  names(arguments) <- operands
  arguments[seq_len(built$required)] <- alist(required = ) # nolint: spaces_inside_linter.
  given <- as.call(c(quote(list), sapply(operands, as.name)))
  structure(
    as.function(c(arguments, as.call(list(apply_to, given)))),
    device = built$device, class = c("mpi_operator", "function")
  )
}

this_process <- function() c(tempdir(), Sys.getpid())

print.mpi_operator <- function(x, ...) {
  made <- environment(x)
  words <- made$request$words
  settings <- paste0(", ", made$request$names, " = ", made$request$values, recycle0 = TRUE)
  cat(
    "<operator ", words[1L], "(", toString(made$operands), "): ", words[2L], " -> ", words[3L],
    " on the ", made$built$device, settings, ">\n",
    sep = ""
  )
  invisible(x)
}

# Drops the optional operands that are NULL.
checked_operands <- function(operands, required = 2L) {
  operands <- operands[seq_along(operands) <= required | !vapply(operands, is.null, NA)]
  for (name in names(operands)) {
    x <- operands[[name]]
    if (!is_device_matrix(x) && !(is_real(x) && is.atomic(x) && length(dim(x)) <= 3L)) {
      refuse(name, "a numeric or logical vector, matrix or 3-d array", x)
    }
  }
  operands
}

# With `keep`, the result of operands on a device stays there.
run_operator <- function(request, device, operands, keep, reduces = FALSE) {
  if (request$words[1L] %in% c("gemm", "gemm_batched")) {
    operands <- with_vectors_as_factors(operands, request)
  }
  resident <- Filter(is_device_matrix, operands)
  places <- vapply(resident, place_device_matrix, "")
  sizes <- lapply(operands, sizes_of)
  asked <- device
  if (device == "auto") {
    device <- if (length(places)) places[[1L]] else rs_op_build(request, device, sizes)$device
  }
  shape <- unlist(rs_op_shape(request, device, sizes))
  form <- if (!reduces) result_form(request, operands, shape)
  keep <- keep && length(resident) && length(form$dim) == 2L
  values <- rs_op_run(request, device, lapply(operands, numbers_of), sizes, if (keep) TRUE)
  if (keep) {
    if (asked == "auto") asked <- resident[[1L]]$device
    return(new_device_matrix(values, form$dim, form$dimnames, request$words[3L], asked))
  }
  attributes(values) <- form
  values
}

numbers_of <- function(x) {
  if (is_device_matrix(x)) return(device_values(x))
  # A class may keep something else in its doubles, as integer64 does.
  if (is.double(x) && !is.object(x)) x else as.double(x)
}
