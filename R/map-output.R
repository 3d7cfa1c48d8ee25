# What a map's tasks print and signal: kept on the worker, and shown by the master.

# Returns the connections that now take this worker's output. A task that is killed sends no reply,
# so under --log-dir the worker's log gets a copy as it happens.
divert_output <- function() {
  log <- open_own_log()
  if (!is.null(log)) sink(log)
  kept <- rawConnection(raw(), "w")
  sink(kept, split = !is.null(log))
  list(kept = kept, log = log)
}

# The bytes printed since the last call, or NULL.
take_output <- function() {
  output <- state$map$output$kept
  bytes <- tryCatch(rawConnectionValue(output), error = function(e) NULL)
  if (!length(bytes)) return(NULL)
  seek(output, 0)
  truncate(output)
  bytes
}

log_condition <- function(condition) {
  log <- state$map$output$log
  if (is.null(log)) return()
  # A task may have closed the log.
  try(silent = TRUE, {
    is_warning <- inherits(condition, "warning")
    text <- if (is_warning) warning_line(condition) else conditionMessage(condition)
    cat(if (is_warning) "Warning: ", text, if (is_warning) "\n", sep = "", file = log)
  })
}

# On the master, for the events of a batch that `rank` has run.
relay_events <- function(events, rank) {
  for (event in events) {
    if (is.raw(event)) {
      text <- rawToChar(event)
      cat(if (isTRUE(state$tags_output) && sink.number() == 0L) tag_lines(text, rank) else text)
    } else if (inherits(event, "warning")) {
      warning(event)
    } else if (isTRUE(state$tags_output) && sink.number("message") == 2L) {
      # As message() does: the script's handlers see the message as it was written.
      withRestarts(muffleMessage = function() NULL, {
        signalCondition(event)
        cat(tag_lines(conditionMessage(event), rank), file = stderr())
      })
    } else {
      message(event)
    }
  }
}

# inst/launch/output.sh leaves such lines as they are.
tag_lines <- function(text, rank) {
  lines <- unlist(strsplit(text, "\n", fixed = TRUE, useBytes = TRUE))
  paste0("[rank ", rank, "] ", lines, "\n", collapse = "", recycle0 = TRUE)
}
