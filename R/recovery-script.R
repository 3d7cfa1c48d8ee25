# Telling whether the script that resumes a checkpoint is the one that wrote it.

# Rust calls this. Sums of the script's code and of its arguments, or NULL if there is no script.
# The script is the file that R was started with, and those that source() is now running.
script_sums <- function() {
  words <- commandArgs()
  words <- words[seq_len(match("--args", words, length(words)))]
  # R's start-up script writes a space in this way.
  words <- gsub("~+~", " ", words, fixed = TRUE, useBytes = TRUE)
  after <- function(flag) words[which(words[-length(words)] == flag) + 1L]
  started <- c(substring(words[startsWith(words, "--file=")], 8L), after("-f"))
  if (!length(started) && "Rmpi.rs:::run_named_script()" %in% words) {
    started <- Sys.getenv("RMPI_SCRIPT")
  }
  code <- lapply(c(started, sourced_files()), code_in_file)
  if (!length(code) || any(vapply(code, is.null, NA))) return(NULL)
  list(sum_of(code), sum_of(commandArgs(trailingOnly = TRUE)))
}

sourced_files <- function() {
  is_source <- function(frame) identical(sys.function(frame), source)
  files <- lapply(Filter(is_source, seq_len(sys.nframe())), function(frame) sys.frame(frame)$ofile)
  unlist(Filter(is.character, files))
}

# As code, so that comments, layout and line ends count for nothing. NULL if it cannot be read.
code_in_file <- function(path) {
  # The script may have changed the working directory, which leaves PWD as it was.
  paths <- c(if (!startsWith(path, "/")) file.path(Sys.getenv("PWD"), path), path)
  # A pipe has no size, and so is left unread.
  path <- paths[which(file.size(paths) > 0 & !dir.exists(paths) & file.access(paths, 4L) == 0L)[1L]]
  if (is.na(path)) return(NULL)
  # R runs a script that has a syntax error as far as that error.
  tryCatch(suppressWarnings(parse_script(path)), error = function(error) {
    readLines(path, warn = FALSE)
  })
}
