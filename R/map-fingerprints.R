# Sums of all that tasks can see of their input. They are made in Rust (bindings/src/inspect).

# A sum for each part of `input`, and one for the variables and packages that the tasks use.
fingerprints <- function(input, needs) {
  values <- c(input, list(Packages = needs$packages))
  running <- as.list(sys.frames())
  sums <- rs_fingerprints(values, needs$locals, needs$homes, running, needs$computes_names)
  structure(
    unlist(sums),
    names = c(names(values), "Variables"), computes_names = needs$computes_names
  )
}

sum_of <- function(value) {
  none <- list(list(), character())
  rs_fingerprints(list(value), none, none, list(), FALSE)[[1L]]
}

# Rust calls this. A hash table's own order depends on addresses.
table_in_order <- function(table) {
  entries <- collector()
  utils::maphash(table, function(key, value) entries$add(list(key, value)))
  entries <- entries$take()
  sums <- vapply(entries, function(entry) sum_of(entry[1L]), "")
  list(utils::typhash(table), entries[order(sums, method = "radix")])
}

# Rust calls this, for a primitive function or an environment that travels by name.
label_of <- function(x) {
  if (is.function(x)) return(deparse(x)[1L])
  paste0(if (isNamespace(x)) "namespace:", environmentName(x))
}
