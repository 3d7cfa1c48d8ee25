# Checks that calls between the groups of files in R/ go one way. It builds nothing.
# Usage, from the root of the checkout: Rscript tools/layers.R

# A file's prefix is its group. It may use its own group and those before it.
groups <- c("utils", "mpi", "launch", "pool", "map", "backend", "matrix", "recovery", "package")

files <- list.files("R", "[.][Rr]$")
level <- setNames(match(sub("-.*", "", files), groups), files)

# A file's top-level code, under the name that it is assigned to, if any.
read_code <- function(file) {
  code <- as.list(parse(file.path("R", file), keep.source = FALSE))
  names(code) <- vapply(code, function(expr) {
    is_definition <- is.call(expr) && identical(expr[[1L]], quote(`<-`)) && is.name(expr[[2L]])
    if (is_definition) as.character(expr[[2L]]) else ""
  }, "")
  code
}

code <- lapply(setNames(nm = files), read_code)
file_of <- setNames(rep(files, lengths(code)), unlist(lapply(code, names)))
file_of <- file_of[nzchar(names(file_of))]

upward_uses <- function(file) {
  used <- lapply(code[[file]], function(expr) codetools::findGlobals(as.function(list(expr))))
  used <- intersect(unlist(used), names(file_of))
  upward <- used[which(level[file_of[used]] > level[file])]
  sprintf("R/%s uses `%s` of R/%s, which is in a higher group", file, upward, file_of[upward])
}

problems <- c(
  sprintf("R/%s has no known prefix", files[is.na(level)]),
  sprintf("`%s` is defined twice", names(file_of)[duplicated(names(file_of))]),
  unlist(lapply(files, upward_uses))
)
if (length(problems)) {
  writeLines(c(problems, paste("The groups, from the lowest:", toString(groups))))
  quit(status = 1L)
}
