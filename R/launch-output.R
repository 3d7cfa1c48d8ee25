# --log-dir and --tag-output. inst/launch/output.sh does their work on each rank.

output_variables <- function(options) {
  folder <- options[["log-dir"]]
  if (!is.null(folder)) {
    if (!nzchar(folder)) refuse("--log-dir", "a path", folder)
    # The shell leaves the ~ of --log-dir=~/logs, and ranks may start in another folder.
    folder <- path.expand(folder)
    if (!startsWith(folder, "/")) folder <- file.path(getwd(), folder)
  }
  c(RMPI_LOG_DIR = folder, RMPI_TAG_OUTPUT = if (isTRUE(options[["tag-output"]])) "1")
}

make_log_folder <- function(options) {
  for (folder in output_variables(options["log-dir"])) {
    dir.create(folder, showWarnings = FALSE, recursive = TRUE)
    if (!dir.exists(folder) || file.access(folder, 2L) != 0L) {
      raise("argument", "`--log-dir` is ", folder, ", where no folder of logs can be written")
    }
  }
}

# In a rank, before its script. C would keep what it prints to a pipe until it had 4 kB.
note_output_settings <- function() {
  if (nzchar(folder <- Sys.getenv("RMPI_LOG_DIR"))) {
    state$log_folder <- folder
    state$own_log <- rank_logs(Sys.getenv("RMPI_RANK"))
  }
  state$tags_output <- nzchar(Sys.getenv("RMPI_TAG_OUTPUT"))
  if (state$tags_output || !is.null(state$own_log)) rs_print_by_line()
}

# NULL if this rank has no log, or its folder has gone, which is no reason to end the job.
open_own_log <- function() {
  if (is.null(state$own_log)) return(NULL)
  tryCatch(suppressWarnings(file(state$own_log, "a")), error = function(error) NULL)
}

rank_logs <- function(ranks) file.path(state$log_folder, paste0("rank-", ranks, ".log"))
