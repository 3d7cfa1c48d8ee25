# Finds the files of a crate that import one another in a circle. Exits with status 1 if any do.
# Usage: Rscript tools/circles.R CRATE_FOLDER...
#
# A module and its own descendants may use each other. A name counts as an import of the file that
# defines it, through any re-exports. An inherent `impl` away from its type is a fault too, since
# its methods are called with no import. `#[cfg(test)]` modules are left out.

block <- "(\\{(?:[^{}]++|(?-1))*+\\})"

matches <- function(pattern, text) unlist(regmatches(text, gregexpr(pattern, text, perl = TRUE)))

# The code without comments, literals and test modules.
read_code <- function(file) {
  code <- paste(readLines(file, encoding = "UTF-8"), collapse = "\n")
  literals <- r"-(\b[bc]?r(#*)".*?"\1|"(?:[^"\\]++|\\.)*+"|'(?:[^'\\]|\\.[^']*)')-"
  code <- gsub(paste0("(?s)//[^\n]*|/\\*.*?\\*/|", literals), "", code, perl = TRUE)
  tests <- "#\\[cfg\\((?:all\\()?test\\b.*\\]\\s*(?:#.*\\s*)*(?:pub\\S* )?mod \\w+\\s*"
  code <- gsub(paste0(tests, "(?:;|", block, ")"), "", code, perl = TRUE)
  # To a module written inside the file, `super` is the file.
  inner <- gregexpr(paste0("\\bmod \\w+\\s*", block), code, perl = TRUE)
  regmatches(code, inner) <- lapply(regmatches(code, inner), gsub,
    pattern = "(?<!::)\\bsuper::", replacement = "self::", perl = TRUE
  )
  code
}

# `a::{b, c as d}` gives c(b = "a::b", d = "a::c").
flatten_uses <- function(trees) {
  paths <- gsub("\\s", "", gsub("\\sas\\s", "=", trees))
  repeat {
    groups <- regexpr("[\\w:$]*\\{[^{}]*\\}", paths, perl = TRUE)
    if (all(groups < 0L)) break
    parts <- strsplit(regmatches(paths, groups), "[{},]")
    regmatches(paths, groups) <- vapply(parts, function(x) toString(paste0(x[1L], x[-1L])), "")
    paths <- gsub(" ", "", paths)
  }
  paths <- sub("::self\\b", "", unlist(strsplit(paths, ",")))
  stats::setNames(sub("=.*", "", paths), sub(".*[:=]", "", paths))
}

# A file's module and all below it, by paths such as "crate::gpu::memory".
read_modules <- function(file, name = "crate") {
  code <- read_code(file)
  is_folder <- name == "crate" || basename(file) == "mod.rs"
  folder <- if (is_folder) dirname(file) else sub("[.]rs$", "", file)
  children <- lapply(unique(matches("\\bmod \\K\\w+(?=;)", code)), function(child) {
    # A `mod` in the arguments of a macro may have no file.
    found <- Filter(file.exists, file.path(folder, paste0(child, c(".rs", "/mod.rs"))))
    if (length(found)) read_modules(found, paste0(name, "::", child))
  })
  use <- "\\buse\\s+\\K[^;<]+(?=;)"
  body <- gsub(use, "", code, perl = TRUE)
  item <- "\\b(?:struct|enum|union|trait|type|(?:const )?fn|const|static(?: mut)?) \\K\\w+"
  module <- list(
    file = file,
    uses = flatten_uses(as.character(matches(use, code))),
    paths = unique(matches("(?<![\\w:])(?<!\\w\\.)[A-Za-z_]\\w*(?:::\\w+)*", body)),
    items = matches(item, body),
    macros = matches("\\bmacro_rules! \\K\\w+", body),
    macro_calls = matches("\\w+(?=! ?[({[])", body),
    impls = matches("(?m)^\\s*impl(<(?:->|[^<>]|(?1))*>)?\\s+\\K[\\w:]++(?![^{]*\\sfor\\s)", body)
  )
  c(stats::setNames(list(module), name), unlist(children, recursive = FALSE))
}

# What a path means in the module `from`: a module, or an item such as "crate::error::Error", or
# NULL if it is not of this crate.
resolve <- function(modules, from, path, seen = NULL) {
  for (name in strsplit(path, "::", fixed = TRUE)[[1L]]) {
    if (is.null(from) || is.null(modules[[from]])) break
    from <- switch(name,
      crate = , `$crate` = "crate",
      self = from,
      super = sub("::\\w+$", "", from),
      `*` = paste0(from, "::*"),
      look_up(modules, from, name, seen)
    )
  }
  from
}

look_up <- function(modules, from, name, seen) {
  module <- modules[[from]]
  own <- paste0(from, "::", name)
  if (own %in% names(modules)) return(own)
  if (own %in% seen) return(NULL)
  for (path in module$uses[names(module$uses) == name]) {
    found <- resolve(modules, from, path, c(seen, own))
    if (length(found)) return(found)
  }
  if (name %in% c(module$items, module$macros)) return(own)
  globs <- module$uses[names(module$uses) == "*"]
  globs <- globs[!startsWith(globs, paste0(name, "::"))]
  found <- lapply(globs, function(glob) {
    source <- resolve(modules, from, sub("::[*]$", "", glob), c(seen, own))
    if (isTRUE(source %in% names(modules))) look_up(modules, source, name, c(seen, own))
  })
  unlist(found, use.names = FALSE)[1L]
}

# The modules that define what these paths name. To name a module is not yet to use it.
homes <- function(modules, from, paths) {
  found <- unlist(lapply(paths, resolve, modules = modules, from = from))
  unique(sub("::[^:]+$", "", setdiff(found, names(modules))))
}

imports <- function(modules, from) {
  module <- modules[[from]]
  macros <- setdiff(module$macro_calls, c(module$macros, names(module$uses)))
  lenders <- Filter(function(other) any(macros %in% other$macros), modules)
  setdiff(c(homes(modules, from, c(module$uses, module$paths)), names(lenders)), from)
}

# Among the modules below `parent`, the circles that pass through more than one of its children.
circles_below <- function(parent, edges) {
  below <- names(edges)[startsWith(names(edges), paste0(parent, "::"))]
  if (length(below) < 2L) return(NULL)
  reaches <- vapply(edges[below], function(used) below %in% used, logical(length(below)))
  for (step in seq_len(ceiling(log2(length(below))))) reaches <- reaches | reaches %*% reaches > 0
  circles <- unique(lapply(seq_along(below), function(i) below[reaches[i, ] & reaches[, i]]))
  child <- function(names) sub("::.*", "", substring(names, nchar(parent) + 3L))
  Filter(function(circle) length(unique(child(circle))) > 1L, circles)
}

faults <- function(root) {
  modules <- read_modules(root)
  files <- vapply(modules, `[[`, "", "file")
  short <- function(names) substring(files[names], nchar(dirname(root)) + 2L)
  edges <- sapply(names(modules), imports, modules = modules, simplify = FALSE)
  circles <- unlist(lapply(names(modules), circles_below, edges), recursive = FALSE)
  circles <- lapply(circles, function(circle) {
    used <- vapply(edges[circle], function(used) toString(short(intersect(circle, used))), "")
    c(
      sprintf("%s: a circle of %d files", dirname(root), length(circle)),
      sprintf("  %s -> %s", short(circle), used)
    )
  })
  strays <- lapply(names(modules), function(name) {
    lapply(unique(modules[[name]]$impls), function(type) {
      home <- homes(modules, name, type)
      home <- home[!startsWith(paste0(name, "::"), paste0(home, "::"))]
      sprintf("%s: `impl %s` belongs in or below %s", files[name], type, short(home))
    })
  })
  unlist(c(circles, strays))
}

roots <- lapply(sub("/+$", "", commandArgs(trailingOnly = TRUE)), function(crate) {
  found <- Sys.glob(file.path(crate, "src", c("lib.rs", "main.rs", "bin/*.rs", "bin/*/main.rs")))
  if (length(found)) found else stop(crate, " is not the folder of a crate", call. = FALSE)
})
if (!length(roots)) stop("usage: Rscript tools/circles.R CRATE_FOLDER...", call. = FALSE)
found <- unlist(lapply(unlist(roots), faults))
writeLines(if (length(found)) found else "No circles")
quit(status = length(found) > 0L)
