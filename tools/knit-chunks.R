# Two kinds of chunk for tools/knit-vignettes.R. Both use the vignette's working folder.
#   {script, name = "job.R"}  is shown, and saved there.
#   {shell}                   is run, and shown with its output. Its options:
#     mpi      a name from tools/with-mpi.sh, if not the one that this process has
#     cluster  "slurm" or "two-hosts", from tools/cluster
#     fails    TRUE if the status must be other than 0
#     keep     a pattern for the lines of output to show
#     excerpt  a pattern for the one piece of output to show
#     same     a pattern for lines that every chunk with this pattern must print alike

root <- getwd()
tool <- function(...) file.path(root, "tools", ...)
as_text <- function(...) paste(c(...), collapse = "\n")
fenced <- function(lines, language) as_text(paste0("```", language), lines, "```")

save_script <- function(options) {
  writeLines(options$code, options$name)
  fenced(options$code, if (endsWith(options$name, ".R")) "r" else "sh")
}

# The hosts of a cluster talk over their own network rather than loopback.
across_hosts <- c(
  "unset OMPI_MCA_btl_tcp_if_include OMPI_MCA_oob_tcp_if_include",
  'export TMPDIR="$RMPI_CLUSTER/scratch"'
)

run_shell <- function(options) {
  code <- as_text(if (!is.null(options$cluster)) across_hosts, options$code)
  command <- c(
    if (!is.null(options$cluster)) tool("cluster", paste0("with-", options$cluster, ".sh")),
    if (!is.null(options$mpi)) c(tool("with-mpi.sh"), options$mpi),
    "bash", "-ec", code
  )
  log <- tempfile("output")
  result <- processx::run(
    command[1L], command[-1L],
    stdout = log, stderr = "2>&1", error_on_status = FALSE, timeout = 300, cleanup_tree = TRUE
  )
  # Open MPI 5 puts nul bytes into its reports.
  output <- readLines(log, warn = FALSE, skipNul = TRUE)
  if (result$timeout || (result$status != 0L) != isTRUE(options$fails)) {
    stop("chunk ", options$label, " ended with status ", result$status, ":\n", as_text(output))
  }
  output
}

answers <- new.env()
require_same <- function(output, pattern) {
  lines <- grep(pattern, output, value = TRUE)
  if (is.null(answers[[pattern]])) answers[[pattern]] <- lines
  stopifnot(length(lines) > 0L, identical(lines, answers[[pattern]]))
}

show_shell <- function(options) {
  output <- run_shell(options)
  if (!is.null(options[["same"]])) require_same(output, options[["same"]])
  if (!is.null(options[["keep"]])) output <- grep(options[["keep"]], output, value = TRUE)
  if (!is.null(options[["excerpt"]])) {
    output <- unique(regmatches(output, regexpr(options[["excerpt"]], output)))
  }
  stopifnot(length(output) > 0L)
  if (options$echo) fenced(c(options$code, paste("#>", output)), "sh") else ""
}

knitr::knit_engines$set(script = save_script, shell = show_shell)
