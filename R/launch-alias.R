# Installing the package named Rmpi that stands for this one.

#' Let Packages That Name Rmpi Use This One
#'
#' Installs a small package called \pkg{Rmpi} that exports this package's functions. \pkg{snow},
#' \pkg{snowfall}, \pkg{future}, \pkg{BiocParallel} and \pkg{irace} load \pkg{Rmpi} by name, on
#' workers too, and have been run on it.
#'
#' The alias needs no compiler, and follows upgrades of this package. `remove.packages("Rmpi", lib)`
#' removes it. To use it for one run only, see `as.rmpi` in [`mpi.run`].
#'
#' @param lib the library to install into. It is created if need be. R uses the first \pkg{Rmpi} in
#'   \code{\link{.libPaths}()}.
#' @param force whether to replace a real \pkg{Rmpi} in `lib`.
#' @return The installed package's folder, invisibly.
#' @examples
#' lib <- tempfile("library")
#' mpi.install.alias(lib)
#' packageVersion("Rmpi", lib)
#' unlink(lib, recursive = TRUE)
#' @export
mpi.install.alias <- function(lib = .libPaths()[1L], force = FALSE) {
  check_string(lib)
  check_flag(force)
  lib <- path.expand(lib)
  if (is_real_rmpi(file.path(lib, "Rmpi")) && !force) {
    raise(
      "argument", "`lib` holds the real Rmpi (", lib, "). Choose another library that comes ",
      "earlier in .libPaths(), or replace it with `force = TRUE`."
    )
  }
  install_alias(lib)
  invisible(file.path(normalizePath(lib), "Rmpi"))
}

is_real_rmpi <- function(folder) {
  description <- file.path(folder, "DESCRIPTION")
  file.exists(description) && is.na(read.dcf(description, "Config/Rmpi.rs/alias")[1L])
}

install_alias <- function(lib) {
  dir.create(lib, recursive = TRUE, showWarnings = FALSE)
  if (!dir.exists(lib) || file.access(lib, 2L) != 0L) {
    raise("argument", "`lib` is not a folder that can be written to: ", lib)
  }
  work <- tempfile("alias")
  on.exit(unlink(work, recursive = TRUE))
  built <- file.path(work, "library")
  dir.create(built, recursive = TRUE)
  file.copy(package_file("alias"), work, recursive = TRUE, copy.mode = FALSE)
  sources <- file.path(work, "alias")
  dir.create(file.path(sources, "inst"))
  for (name in c("Rprofile", "slavedaemon.R")) {
    lines <- sub("library(Rmpi.rs)", "library(Rmpi)", readLines(package_file(name)), fixed = TRUE)
    writeLines(lines, file.path(sources, "inst", name))
  }
  # It is built aside, since R CMD INSTALL misreads some paths, and so that a failure loses nothing.
  options <- c("--no-test-load", "--no-byte-compile", "--no-docs", "--no-staged-install")
  output <- run_program(
    c(r_program("R"), "CMD", "INSTALL", options, "-l", built, sources),
    c(shared_environment(), R_PROFILE_USER = nullfile(), R_DEFAULT_PACKAGES = "NULL"),
    stdout = TRUE, stderr = TRUE
  )
  if (!is.null(attr(output, "status"))) {
    raise("library", "the alias could not be built:\n", paste(output, collapse = "\n"))
  }
  unlink(file.path(lib, "Rmpi"), recursive = TRUE, expand = FALSE)
  if (!file.copy(file.path(built, "Rmpi"), lib, recursive = TRUE)) {
    raise("library", "the alias could not be copied to ", lib)
  }
}
