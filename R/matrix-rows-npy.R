# A matrix in one file of NumPy's format, of which each holder writes or reads its own rows.

#' Write and Read a Matrix in One File
#'
#' All ranks write their rows of a matrix into one file at the same time, or read them from it,
#' through MPI's own calls for files (MPI-IO). The file is in NumPy's `.npy` format, so Python's
#' `numpy.load` reads it. It can be of any size, and any number of ranks can read it back.
#'
#' `mpi.write.matrix` writes under a temporary name in the same folder, and renames the file when
#' every rank has finished. So a write that fails leaves an earlier file as it was.
#'
#' Doubles are written as `float64`, integers as `int32` and logicals as `bool`. A data frame is
#' written as doubles. The format has no names for rows or columns. R reads `NA` back as `NA`, but
#' NumPy sees `nan` for a double and -2147483648 for an integer. A logical `NA` is an error.
#'
#' `mpi.read.matrix` reads an array of one or two dimensions, in either order and with either byte
#' order, of booleans, integers of any size, `float32` or `float64`. Types that R's integers cannot
#' hold become doubles, and an integer that would be rounded is an error. So is a file that is cut
#' short.
#'
#' @param x a handle from [`mpi.distribute`] to a numeric or logical matrix, or to a data frame of
#'   such columns.
#' @param file the file's name, on a file system that all the ranks share.
#' @inheritParams mpi.distribute
#' @return `mpi.write.matrix` returns `file`, invisibly. `mpi.read.matrix` returns a handle whose
#'   rows are spread evenly.
#' @examples
#' \dontrun{
#' ## Run with: Rscript example.R
#' library(Rmpi.rs)
#' mpi.start.workers(2)
#' file <- tempfile(fileext = ".npy")
#' mpi.write.matrix(mpi.distribute(volcano), file)
#' mpi.read.matrix(file)
#' mpi.close.Rslaves()
#' }
#' @export
mpi.write.matrix <- function(x, file) {
  if (is_distributed(x) && !is_rows(x)) {
    x <- mpi.distribute(x)
    on.exit(release_blocks(about(x)))
  }
  holders <- holders_of_numbers(x, c("write", file), {
    path <- matrix_file_path(file)
    if (!dir.exists(dirname(path))) raise("argument", "there is no folder ", dirname(path))
    if (file.exists(path) && file.access(path, 2L) != 0L) raise("argument", file, " is read-only")
  })
  draft <- as_on_first(holders, file.path(dirname(path), paste0(new_key(), ".part")))
  on.exit(unlink(draft, expand = FALSE), add = TRUE)
  on_holders(holders, "begin_matrix_file", list(x, draft, dim(x), path))
  on_holders(holders, "write_own_rows", list(x, draft, row_counts(x, holders), path))
  on_holders(holders, "finish_matrix_file", list(draft, path))
  invisible(file)
}

#' @rdname mpi.write.matrix
#' @export
mpi.read.matrix <- function(file, comm = 1) {
  holders <- holders_of(comm)
  agreed(holders, what = c("read", file), {
    path <- matrix_file_path(file)
    if (!file.exists(path)) raise("argument", "cannot find ", file, " from the folder ", getwd())
  })
  size <- on_holders(holders, "matrix_file_size", list(path), "c")
  if (max(size$rows / holders$size, size$columns) > .Machine$integer.max) {
    raise(
      "argument", file, " has ", size$rows, " x ", size$columns, " numbers, and R allows a rank ",
      .Machine$integer.max, " rows or columns"
    )
  }
  counts <- even_counts(size$rows, holders$size)
  make_rows(holders, "read_own_rows", list(path, counts, size$columns))
}

# The workers may be in another folder, and a link must go on pointing to the new file.
matrix_file_path <- function(file) {
  if (!nzchar(check_string(file))) refuse("file", "the name of a file", file)
  path <- file.path(normalizePath(dirname(file), mustWork = FALSE), basename(file))
  path <- normalizePath(path, mustWork = FALSE)
  if (rs_is_special_file(path)) raise("argument", file, " is a folder or a device, and not a file")
  path
}

# Where this holder's rows lie in the whole, for Rust.
own_run <- function(counts, columns) {
  index <- step_index()
  as.double(c(sum(counts[seq_len(index - 1L)]), counts[index], sum(counts), columns))
}

as_stored <- function(block) {
  if (is.matrix(block)) return(block)
  matrix_by_chunks(block, ncol(block), list(NULL), function(rows) chunk_numbers(block, rows))
}

begin_matrix_file <- function(block, draft, dim, path) {
  if (step_index() != 1L) return(NULL)
  concerning(path, {
    rs_write_rows(draft, TRUE, as_stored(take_rows(block, integer())), as.double(c(0, 0, dim)))
  })
  # What only the owner could read stays so.
  if (file.exists(path)) Sys.chmod(draft, file.mode(path) | "200", use_umask = FALSE)
}

write_own_rows <- function(block, draft, counts, path) {
  if (!nrow(block)) return(NULL)
  concerning(path, rs_write_rows(draft, FALSE, as_stored(block), own_run(counts, ncol(block))))
}

finish_matrix_file <- function(draft, path) {
  if (step_index() != 1L) return(NULL)
  tryCatch(file.rename(draft, path), warning = function(w) raise("comm", conditionMessage(w)))
}

matrix_file_size <- function(path) if (step_index() == 1L) rs_matrix_file_size(path)

read_own_rows <- function(key, path, counts, columns) {
  block <- rs_read_rows(path, own_run(counts, columns))
  dim(block) <- c(counts[step_index()], columns)
  keep_rows(key, block)
}
