# Reading one table from many files, each of which one holder reads whole.

#' Read Files onto the Ranks
#'
#' Reads files that have the same columns, and returns a handle to all their rows, in the order of
#' `files`. Each rank reads a run of whole files, chosen so that the most bytes on any rank are as
#' few as possible. So there should be at least as many files as ranks; `mpi.distribute(x)` evens
#' the rows out afterwards.
#'
#' Types and factor levels are reconciled as `rbind` would, and the columns of data frames are
#' matched by name. A file whose columns differ is an error that names it. A column that has numbers
#' in one file and text in another gives a warning that names both. So do `TRUE` or `FALSE` beside
#' text, and dates beside times. A column of 64-bit integers, which `fread` makes of large whole
#' numbers, must be one in every file, and cannot be computed with; `integer64 = "double"` avoids
#' them. A file that is blank, or has no rows, adds nothing. The reader's own errors and warnings
#' begin with the file's name.
#'
#' @param files the names of the files, which every rank must be able to open.
#' @param reader a function that takes a file's name and returns a data frame, a matrix or `NULL`,
#'   such as `data.table::fread` or `readRDS`. Workers get the variables and packages that it needs.
#' @param ... further arguments for `reader`.
#' @inheritParams mpi.distribute
#' @return A handle, as from [`mpi.distribute`], whose page says who makes the call.
#' @seealso `vignette("distributed-data", package = "Rmpi.rs")`
#' @examples
#' \dontrun{
#' ## Run with: Rscript example.R
#' library(Rmpi.rs)
#' mpi.start.workers(2)
#' files <- file.path(tempdir(), paste0("month-", 5:9, ".csv"))
#' invisible(Map(write.csv, split(airquality, airquality$Month), files, row.names = FALSE))
#' mpi.read(files)
#' mpi.close.Rslaves()
#' }
#' @export
mpi.read <- function(files, reader = utils::read.csv, ..., comm = 1) {
  caller <- parent.frame()
  holders <- holders_of(comm)
  agreed(holders, what = c("read", files), {
    if (!is.character(files) || anyNA(files)) refuse("files", "the names of files", files)
    if (!length(files)) raise("argument", "`files` is empty; does the pattern match any file?")
    reader <- packed_function(holders, find_function(reader, caller), list(...))
  })
  sizes <- as_on_first(holders, file.size(files))
  if (anyNA(sizes)) {
    absent <- files[is.na(sizes)]
    raise("argument", "cannot find ", first_few(absent, 3L), " from the folder ", getwd())
  }
  into <- new_rows_handle(holders)
  args <- list(about(into)$key, files, sizes, share_in_order(sizes, holders$size), reader)
  settle_rows(holders, into, on_holders(holders, "read_own_files", args))
}

read_own_files <- function(key, files, sizes, owners, reader) {
  own <- which(owners == step_index())
  pieces <- `names<-`(vector("list", length(own)), files[own])
  with_function(reader, function(read) {
    for_parts(seq_along(own), sum(sizes[own]), function(place) {
      file <- files[[own[place]]]
      pieces[place] <<- list(concerning(file, if (!is_blank_file(file)) read(file)))
    })
  })
  release_copies(sum(sizes[own]))
  offer_pieces(key, pieces, are_files = TRUE)
}

# Readers refuse such a file. write.csv() leaves two quotes for a table with no columns.
is_blank_file <- function(file) {
  if (dir.exists(file)) raise("argument", "it is a folder; give the names of the files in it")
  if (!file.exists(file)) raise("argument", "its host cannot see this file")
  if (rs_is_special_file(path.expand(file)) || file.size(file) > 256) return(FALSE)
  connection <- gzfile(file, "rb")
  on.exit(close(connection))
  bytes <- readBin(connection, "raw", 256L)
  byte_order_mark <- as.raw(c(0xef, 0xbb, 0xbf))
  if (identical(bytes[1:3], byte_order_mark)) bytes <- bytes[-(1:3)]
  length(bytes) < 250L && all(bytes %in% charToRaw(" \t\r\n\""))
}
