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
