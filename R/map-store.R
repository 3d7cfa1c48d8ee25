# The folder in which mpi.map() keeps finished results. docs/map.md gives its format.

store_format <- "Rmpi.rs map 2"

# `sums` are the fingerprints of all on which the results depend. `old_sums()` gives those that a
# folder in format 1 would have.
open_store <- function(folder, sums, old_sums) {
  folder <- path.expand(folder)
  claim_folder(folder, sums, old_sums)
  # A task or a handler may change the working directory.
  folder <- normalizePath(folder)
  log <- NULL
  path <- NULL
  written <- 0
  list(
    folder = folder,
    replay = function(count, enter) {
      files <- list.files(folder, "^results-.*[.](log|bin)$", full.names = TRUE)
      for (file in files) read_log(file, count, enter)
    },
    append = function(indices, values) {
      # Each run has its own file, so nothing ever follows a record that was cut short.
      if (is.null(log)) {
        path <<- tempfile("results-", folder, ".log")
        log <<- in_folder(folder, file(path, "wb"))
      }
      record <- as_record(rs_encode(list(indices, values)))
      for (piece in record) in_folder(folder, writeBin(piece, log))
      flush(log)
      written <<- written + sum(as.double(lengths(record)))
      # flush() does not report a full disk.
      if (!identical(file.size(path), written)) in_folder(folder, stop("a write was cut short"))
    },
    close = function() {
      if (is.null(log)) return()
      close(log)
      log <<- NULL
      sync_store(folder, path)
    }
  )
}

# The script may have deleted the folder meanwhile.
sync_store <- function(folder, log) {
  for (path in Filter(file.exists, c(log, file.path(folder, "manifest"), folder))) {
    if (!is.null(problem <- rs_sync(enc2native(path)))) in_folder(folder, stop(problem))
  }
}

in_folder <- function(folder, expr) {
  outcome <- tryCatch(list(expr), warning = identity, error = identity)
  if (!inherits(outcome, "condition")) return(outcome[[1L]])
  raise("checkpoint", "cannot use the `resume` folder ", folder, ": ", conditionMessage(outcome))
}

claim_folder <- function(folder, sums, old_sums) {
  manifest <- file.path(folder, "manifest")
  in_folder(folder, if (!dir.exists(folder)) dir.create(folder, recursive = TRUE))
  if (!file.exists(manifest)) {
    if (length(setdiff(list.files(folder), "manifest.new"))) {
      in_folder(folder, stop("it holds other files; name a new or empty one"))
    }
    write_manifest(folder, sums)
  }
  found <- in_folder(folder, read.dcf(manifest, c("Format", names(sums)))[1L, ])
  if (identical(found[["Format"]], store_format)) return(require_sums(folder, found, sums))
  if (!identical(found[["Format"]], "Rmpi.rs map 1")) {
    in_folder(folder, stop("its format is not ", store_format))
  }
  require_sums(folder, found, old_sums())
  message(
    "mpi.map(): an older Rmpi.rs wrote the `resume` folder ", folder, ". The input passes that ",
    "version's check, which misses some changes to attributes and environments."
  )
  # A folder that cannot be written to may still have every result.
  tryCatch(write_manifest(folder, sums), mpi_checkpoint_error = function(error) NULL)
}

write_manifest <- function(folder, sums) {
  draft <- file.path(folder, "manifest.new")
  fields <- c(Format = store_format, sums)
  in_folder(folder, writeLines(paste0(names(fields), ": ", fields), draft))
  in_folder(folder, file.rename(draft, file.path(folder, "manifest")))
}

require_sums <- function(folder, found, sums) {
  found <- found[names(sums)]
  differing <- names(sums)[ifelse(is.na(found), names(sums) != "Settings", found != sums)]
  if (length(differing)) {
    raise(
      "checkpoint", "the `resume` folder ", folder, " was written for other input (",
      toString(differing), " changed); name another folder, or delete this one",
      if (isTRUE(attr(sums, "computes_names"))) {
        paste(
          ". The code uses get(), eval(), as.formula() or the like, so every variable of the",
          "functions that enclose it counts, even a starting time"
        )
      }
    )
  }
}

as_record <- function(stream) {
  list(writeBin(as.double(length(stream)), raw(), endian = "little"), stream, rs_checksum(stream))
}

# Reads up to the first record that is cut short or damaged. What that held is computed again.
read_log <- function(file, count, enter) {
  checksum_size <- if (endsWith(file, ".log")) 4L else 0L
  left <- file.size(file)
  if (!isTRUE(left > 0)) return()
  log <- in_folder(dirname(file), file(file, "rb"))
  on.exit(close(log))
  while (left >= 8) {
    size <- readBin(log, "double", endian = "little")
    left <- left - 8 - size - checksum_size
    if (!isTRUE(size >= 1 && left >= 0)) break
    record <- read_record(log, size, checksum_size)
    if (!is_record(record, count)) break
    enter(record[[1L]], record[[2L]])
  }
}

# NULL if it is damaged.
read_record <- function(log, size, checksum_size) {
  stream <- readBin(log, "raw", size)
  if (checksum_size && !identical(readBin(log, "raw", checksum_size), rs_checksum(stream))) return()
  tryCatch(rs_decode(stream), mpi_comm_error = function(error) NULL)
}

# Whether this is a list of places among `count` elements, and a value for each.
is_record <- function(record, count) {
  is_bare <- function(x, type) typeof(x) == type && !is.object(x) && is.null(dim(x))
  if (!is_bare(record, "list") || length(record) != 2L) return(FALSE)
  indices <- record[[1L]]
  is_bare(indices, "integer") && is_bare(record[[2L]], "list") &&
    length(indices) == length(record[[2L]]) && isTRUE(all(indices >= 1L & indices <= count))
}
