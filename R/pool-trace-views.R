# Reading a trace: in figures, as a picture, and in a trace viewer.

work_kinds <- c("command", "task")
wait_kinds <- c("wait", "collective")

# The seconds for which at least one of `events` is under way.
covered_seconds <- function(events) {
  events <- events[order(events$start), ]
  reached <- c(-Inf, cummax(events$end))[seq_len(nrow(events))]
  sum(pmax(0, events$end - pmax(events$start, reached)))
}

rank_figures <- function(events, seconds) {
  of_kind <- function(kinds) events[events$kind %in% kinds, ]
  waiting <- covered_seconds(of_kind(wait_kinds))
  busy <- covered_seconds(of_kind(c(work_kinds, wait_kinds))) - waiting
  data.frame(
    tasks = sum(events$kind == "task"), busy = busy, waiting = waiting,
    utilisation = busy / seconds, messages = sum(events$kind == "send"),
    sent = sum(of_kind(c("send", "collective"))$bytes),
    received = sum(of_kind("receive")$bytes)
  )
}

#' @rdname mpi.trace
#' @export
summary.mpi_trace <- function(object, slowest = 5, ...) {
  check_count(slowest, least = 0)
  events <- object$events
  numbers <- seq_along(object$hosts) - 1L
  figures <- lapply(split(events, factor(events$rank, numbers)), rank_figures, object$seconds)
  figures <- do.call(rbind, figures)
  ranks <- data.frame(rank = numbers, host = object$hosts, figures, row.names = NULL)
  busy <- ranks$busy[!is.na(ranks$host) & !(object$has_master & numbers == 0L)]
  tasks <- events[events$kind == "task", ]
  tasks$seconds <- tasks$end - tasks$start
  tasks <- utils::head(tasks[order(-tasks$seconds), c("task", "rank", "start", "seconds")], slowest)
  row.names(tasks) <- NULL
  figures <- list(
    seconds = object$seconds, utilisation = mean(busy) / object$seconds,
    imbalance = if (any(busy > 0)) max(busy) / mean(busy) - 1 else 0, ranks = ranks, slowest = tasks
  )
  structure(figures, class = "summary.mpi_trace")
}

#' @export
print.summary.mpi_trace <- function(x, ...) {
  percent <- function(share) sprintf("%.0f%%", 100 * share)
  cat(
    format(x$seconds, digits = 3L), " s on ", nrow(x$ranks), " ranks: utilisation ",
    percent(x$utilisation), ", imbalance ", percent(x$imbalance), "\n\n",
    sep = ""
  )
  ranks <- x$ranks
  ranks$utilisation <- percent(ranks$utilisation)
  print(ranks, digits = 3L, row.names = FALSE)
  if (nrow(x$slowest)) {
    cat("\nSlowest tasks:\n")
    print(x$slowest, digits = 3L, row.names = FALSE)
  }
  invisible(x)
}

#' @export
print.mpi_trace <- function(x, ...) {
  print(summary(x))
  invisible(x)
}

timeline_colours <- c(
  task = "#2f6db5", `other work` = "#e69f00", waiting = "#dcdcdc", `message sent` = "#333333"
)

#' @rdname mpi.trace
#' @export
plot.mpi_trace <- function(x, xlim = c(0, x$seconds), main = NULL, ...) {
  count <- length(x$hosts)
  before <- graphics::par(mar = c(4, 5, if (is.null(main)) 2.5 else 5, 1), las = 1)
  on.exit(graphics::par(before))
  open_frame(count, xlim = xlim, main = main, ...)
  labels <- paste("rank", seq_len(count) - 1L)
  if (x$has_master) labels[1L] <- "master"
  graphics::axis(2, seq_len(count) - 1L, labels, tick = FALSE)
  events <- x$events[x$events$end >= xlim[1L] & x$events$start <= xlim[2L], ]
  draw <- function(kinds, colour) {
    bars <- events[events$kind %in% kinds, ]
    if (!nrow(bars)) return(bars)
    top <- bars$rank - 0.3
    graphics::rect(bars$start, top, bars$end, top + 0.6, col = colour, border = NA)
    bars
  }
  draw("command", timeline_colours[["other work"]])
  tasks <- draw("task", timeline_colours[["task"]])
  mark_tasks(tasks, diff(xlim))
  draw(wait_kinds, timeline_colours[["waiting"]])
  sends <- events[events$kind == "send", ]
  # A tick is the longer, the more digits its size has.
  reach <- 0.33 + 0.03 * pmin(log10(1 + sends$bytes), 9)
  graphics::segments(
    sends$start, sends$rank - 0.33, sends$start, sends$rank - reach,
    col = timeline_colours[["message sent"]]
  )
  graphics::legend(
    mean(xlim), graphics::par("usr")[4L], names(timeline_colours),
    col = timeline_colours, pch = c(15, 15, 15, 124), pt.cex = c(2, 2, 2, 1), horiz = TRUE,
    xjust = 0.5, yjust = 0, bty = "n", xpd = TRUE
  )
  invisible(x)
}

open_frame <- function(count, ..., ylim = c(count - 0.5, -0.6), xlab = "seconds", ylab = "",
                       yaxt = "n", xaxs = "i", bty = "n") {
  graphics::plot(
    NA, ylim = ylim, xlab = xlab, ylab = ylab, yaxt = yaxt, xaxs = xaxs, bty = bty, ...
  )
}

# Outlines and numbers the tasks that are wide enough.
mark_tasks <- function(tasks, span) {
  tasks <- tasks[tasks$end - tasks$start > span / 200, ]
  if (!nrow(tasks)) return()
  graphics::rect(tasks$start, tasks$rank - 0.3, tasks$end, tasks$rank + 0.3, border = "white")
  labels <- sprintf("%.0f", tasks$task)
  fits <- graphics::strwidth(labels, cex = 0.9) < tasks$end - tasks$start &
    abs(graphics::strheight("0")) < 0.6
  middles <- (tasks$start + tasks$end) / 2
  graphics::text(middles, tasks$rank, ifelse(fits, labels, ""), col = "white", cex = 0.7)
}

#' @rdname mpi.trace
#' @export
mpi.save.trace <- function(trace, file) {
  if (!inherits(trace, "mpi_trace")) refuse("trace", "a result of mpi.trace()", trace)
  if (!nzchar(check_string(file))) refuse("file", "a path", file)
  events <- trace$events
  ranks <- seq_along(trace$hosts) - 1L
  threads <- sprintf(
    '{"name":"thread_name","ph":"M","pid":0,"tid":%d,"args":{"name":"rank %d on %s"}}',
    ranks, ranks, gsub("[^A-Za-z0-9_.-]", "_", trace$hosts)
  )
  # Whole nanoseconds, so that rounding cannot make neighbours overlap.
  start <- round(1e9 * events$start)
  timing <- ifelse(
    events$kind %in% c("send", "receive"), '"ph":"i","s":"t"',
    sprintf('"ph":"X","dur":%.3f', (round(1e9 * events$end) - start) / 1e3)
  )
  lines <- sprintf(
    '{"name":"%s","cat":"%s",%s,"ts":%.3f,"pid":0,"tid":%d,"args":{"peer":%s,"bytes":%.0f}}',
    ifelse(is.na(events$task), events$kind, sprintf("task %.0f", events$task)), events$kind, timing,
    start / 1e3, events$rank, ifelse(is.na(events$peer), "null", events$peer), events$bytes
  )
  lines <- c(threads, lines)
  commas <- c(rep(",", length(lines) - 1L), "")
  problem <- tryCatch(warning = identity, error = identity, {
    writeLines(c('{"displayTimeUnit":"ms","traceEvents":[', paste0(lines, commas), "]}"), file)
  })
  if (!is.null(problem)) raise("argument", "cannot write `file`: ", conditionMessage(problem))
  invisible(file)
}
