# Reading users' scripts, whichever editor saved them.

require_script <- function(script) {
  if (is.na(script)) raise("argument", "no script was given; see rmpirun --help")
  if (file.access(script, 4L) != 0L || dir.exists(script)) {
    raise("argument", "cannot read the script ", encodeString(script, quote = '"'))
  }
  if (starts_with_bytes(script, c(0xff, 0xfe)) || starts_with_bytes(script, c(0xfe, 0xff))) {
    raise("argument", "the script ", script, " is in UTF-16, which R cannot run; save it as UTF-8")
  }
}

byte_order_mark <- c(0xef, 0xbb, 0xbf)

# A pipe has no size, and so is left unread.
starts_with_bytes <- function(path, bytes) {
  if (file.size(path) == 0) return(FALSE)
  identical(readBin(normalizePath(path), "raw", length(bytes)), as.raw(bytes))
}

# The arguments with which rank.sh has R run the script. R itself stops at a byte-order mark, and
# its start-up script would split, expand or rewrite some names.
script_words <- function(script) {
  if (startsWith(script, "-")) script <- file.path(".", script)
  program <- c("--", r_program("R"), "--no-echo", "--no-restore")
  has_odd_name <- grepl("[][*?~\\[:cntrl:]]", script, useBytes = TRUE)
  if (!has_odd_name && !starts_with_bytes(script, byte_order_mark)) {
    return(c(program, paste0("--file=", script)))
  }
  c(paste0("RMPI_SCRIPT=", script), program, "-e", "Rmpi.rs:::run_named_script()")
}

run_named_script <- function() {
  source(exprs = parse_script(Sys.getenv("RMPI_SCRIPT")), print.eval = TRUE)
  invisible()
}

# Nothing is re-encoded: in the C locale of many batch jobs, that would cut the script short.
parse_script <- function(path) {
  connection <- file(normalizePath(path), "rb")
  on.exit(close(connection))
  if (starts_with_bytes(path, byte_order_mark)) readBin(connection, "raw", 3L)
  parse(text = readLines(connection, warn = FALSE), srcfile = path, keep.source = FALSE)
}
