# Finding the methods that a map needs. No code names them, and without one a worker would silently
# use the default method.

# Generics that R's own functions call, without the user's code naming them.
implicit_generics <- c(
  "Ops", "Math", "Summary", "print", "format", "toString", "as.character", "length"
)

# Those of R's packages with methods that every worker has loaded.
own_packages <- c("stats", "graphics", "grDevices", "utils", "methods")

# Rust calls this. The global S3 methods, the S4 definitions, and the methods among `local_names`.
needed_methods <- function(called, classes, local_names) {
  globals <- names(globalenv())
  list(
    globals[is_s3_method(globals, called, classes)], s4_definitions(globals, c(called, classes)),
    which(is_s3_method(local_names, called, classes))
  )
}

# Which `names` look like methods of the functions `called`, or for one of `classes`.
is_s3_method <- function(names, called, classes) {
  dots <- gregexpr(".", names, fixed = TRUE)
  owner <- rep(seq_along(names), lengths(dots))
  dots <- as.integer(unlist(dots))
  fits <- substr(names[owner], 1L, dots - 1L) %in% c(called, implicit_generics) |
    substring(names[owner], dots + 1L) %in% classes
  seq_along(names) %in% owner[dots > 0L & fits]
}

# The `globals` in which R keeps the script's S4 classes and methods, if `used` names one of its
# classes or generics.
s4_definitions <- function(globals, used) {
  generics <- sub("^.__T__(.*):[^:]*$", "\\1", globals[startsWith(globals, ".__T__")])
  is_used <- any(sprintf(".__C__%s", used) %in% globals, intersect(generics, globals) %in% used)
  globals[is_s4_definition(globals) & is_used]
}

is_s4_definition <- function(names) startsWith(names, ".__C__") | startsWith(names, ".__T__")

# The loaded namespaces that have a method for one of `classes` or `generics`. R's own classes do
# not count, since nearly every package has some method for a data frame.
namespaces_with_methods <- function(classes, generics) {
  if (!length(classes) && !length(generics)) return(character())
  loaded <- setdiff(loadedNamespaces(), "base")
  tables <- sapply(loaded, getNamespaceInfo, "S3methods", simplify = FALSE)
  own <- c(list(.S3_methods_table), tables[loaded %in% own_packages])
  classes <- setdiff(classes, unlist(lapply(own, function(table) table[, 2L])))
  is_needed <- function(table) any(table[, 1L] %in% generics, table[, 2L] %in% classes)
  setdiff(names(Filter(is_needed, tables)), own_packages)
}
