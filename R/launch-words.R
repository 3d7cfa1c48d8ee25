# Keeping text as text on its way through launchers and shells.

# Launchers split, drop or misread empty words, spaces, backslashes and lone colons. Such a word
# travels as "%" and a form that inst/launch/unescape.sh restores. `also_plain` are marks known to
# be safe.
escape_words <- function(words, also_plain = "") {
  plain <- charToRaw(paste(c(letters, LETTERS, 0:9, "/._-+,", also_plain), collapse = ""))
  vapply(enc2native(words), USE.NAMES = FALSE, FUN.VALUE = "", function(word) {
    bytes <- charToRaw(word)
    is_plain <- bytes %in% plain
    if (all(is_plain) && !word %in% c("", ":")) return(word)
    escaped <- sprintf("%%0%03o", as.integer(bytes))
    escaped[is_plain] <- rawToChar(bytes[is_plain], multiple = TRUE)
    paste(c("%", escaped), collapse = "")
  })
}

# One line that a POSIX shell reads back as these words.
shell_line <- function(words) {
  needs_quotes <- !grepl("^[A-Za-z0-9/._+,:=@-]+$", words, useBytes = TRUE)
  quoted <- gsub("'", "'\\''", words[needs_quotes], fixed = TRUE, useBytes = TRUE)
  words[needs_quotes] <- paste0("'", quoted, "'")
  paste(words, collapse = " ")
}

as_assignments <- function(variables) paste0(names(variables), "=", variables)

package_file <- function(...) system.file(..., package = "Rmpi.rs", mustWork = TRUE)

r_program <- function(name) file.path(R.home("bin"), name)

# Runs a program outside any MPI job that this process is in. `...` goes to system2.
run_program <- function(command, variables = character(), ...) {
  unset <- rbind(rep("-u", length(inherited_rank_variables())), inherited_rank_variables())
  words <- c(unset, if (length(variables)) as_assignments(variables), command)
  suppressWarnings(system2("env", shell_line(words), ...))
}

inherited_rank_variables <- function() {
  if (!nzchar(Sys.getenv("RMPI_RANK_CLAIM"))) return(character())
  c("RMPI_RANK_CLAIM", strsplit(rs_rank_variables(), "\n", fixed = TRUE)[[1L]])
}

# What another R process needs in order to find the same packages and the same MPI.
shared_environment <- function(first_libraries = NULL) {
  libraries <- c(first_libraries, .libPaths(), dirname(getNamespaceInfo("Rmpi.rs", "path")))
  variables <- c(
    R_LIBS = paste(unique(libraries), collapse = ":"),
    RMPI_LIBRARY = tryCatch(rs_library()$path, mpi_library_error = function(e) ""),
    Sys.getenv(c("RMPI_CHUNK_LIMIT", "RMPI_MIXED_WORLD"))
  )
  variables[nzchar(variables)]
}
