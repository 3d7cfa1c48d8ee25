# The names that code takes from outside itself. A name counts as local only where it surely is.

# The names that `code` may read from outside itself, and those that it may call. A string counts as
# a call, for the sake of do.call("f") and sapply(x, "f").
free_names <- function(code) {
  found <- new.env()
  walk_code(code, character(), found)
  list(read = unique(found$read), called = unique(found$called))
}

# The walkers add to `found`, and return the names that are surely local afterwards.
walk_code <- function(code, bound, found) {
  if (is.call(code)) return(walk_call(code[[1L]], as.list(code)[-1L], bound, found))
  if (is.name(code)) {
    name <- sub("^[.][.][0-9]+$", "...", as.character(code))
    if (!name %in% bound) found$read <- c(found$read, name)
  } else if (is_possible_name(code)) {
    found$called <- c(found$called, code)
  }
  bound
}

is_possible_name <- function(code) {
  is.character(code) && length(code) == 1L && !is.na(code) && nchar(code, "bytes") %in% 1:200
}

# For parts that may not run, or not in order.
walk_parts <- function(parts, bound, found) {
  for (index in seq_along(parts)) {
    if (!identical(parts[[index]], substitute())) walk_code(parts[[index]], bound, found)
  }
  bound
}

walk_call <- function(head, parts, bound, found) {
  if (!is.name(head)) return(walk_parts(c(list(head), parts), bound, found))
  head <- as.character(head)
  found$called <- c(found$called, head)
  if (!length(parts)) return(bound)
  first <- parts[1L]
  switch(head,
    `{` = for (part in parts) bound <- walk_code(part, bound, found),
    `function` = walk_parts(c(first[[1L]], parts[2L]), c(bound, names(first[[1L]])), found),
    `for` = {
      walk_parts(parts[2L], bound, found)
      walk_parts(parts[3L], c(bound, as.character(first)), found)
    },
    `<-` = ,
    `=` = ,
    `<<-` = bound <- walk_assignment(parts, head == "<<-", bound, found),
    `+` = walk_parts(summands(parts), bound, found),
    `$` = ,
    `@` = walk_parts(first, bound, found),
    `::` = ,
    `:::` = NULL,
    get = ,
    get0 = ,
    exists = {
      if (is_possible_name(first[[1L]])) found$read <- c(found$read, first[[1L]])
      walk_parts(parts, bound, found)
    },
    walk_parts(parts, bound, found)
  )
  bound
}

# The terms of a + b + c, of which a formula may have too many for recursion.
summands <- function(parts) {
  while (is.call(parts[[1L]]) && identical(parts[[1L]][[1L]], quote(`+`))) {
    parts <- c(as.list(parts[[1L]])[-1L], parts[-1L])
  }
  parts
}

walk_assignment <- function(parts, is_outer, bound, found) {
  bound <- walk_code(parts[2L][[1L]], bound, found)
  target <- parts[[1L]]
  if (!is.call(target) && !is_outer) return(c(bound, as.character(target)))
  walk_code(target, if (!is_outer) bound, found)
  found$called <- c(found$called, sprintf("%s<-", all.names(target)))
  bound
}
