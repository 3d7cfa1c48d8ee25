# What every worker of a pool must have done. The pool keeps a list of steps, and a worker that
# joins later goes through them in order.

#' Set Up Every Worker, Now and Later
#'
#' Evaluates an expression in the global environment of every worker, and waits until all have done
#' so. The pool remembers it, and evaluates it on each worker that [`mpi.add.workers`] adds, or that
#' replaces a dead one under \command{rmpirun --survive}. If there are no workers yet, it starts
#' them with [`mpi.start.workers`].
#'
#' This is the place for whatever cannot travel from the master, or is slow to: attaching packages,
#' compiling code with \pkg{Rcpp}, opening a connection to a database, or reading a large file.
#'
#' `expr` does not see the master's variables. Give it those that it needs through \code{\dots}.
#'
#' A worker that joins later evaluates the expressions in the order in which they were given, while
#' the others do not, so they should not communicate with other ranks. The master keeps them, with
#' their values, until the workers are closed. An expression that fails on any worker is an error,
#' and is not remembered.
#'
#' @param expr an expression, which the master does not evaluate. It may be left out.
#' @param ... named values, which become global variables of each worker before `expr` is evaluated.
#' @inheritParams mpi.map
#' @return `NULL`, invisibly.
#' @seealso [`mpi.remote.exec`], which reaches only the present workers and collects their values.
#' @examples
#' \dontrun{
#' ## Run with: Rscript example.R
#' library(Rmpi.rs)
#' mpi.start.workers(2)
#' mpi.everywhere(degree = 3, {
#'   library(splines)
#'   basis <- bs(mtcars$wt, degree = degree)
#' })
#' mpi.map(c("mpg", "hp"), function(y) summary(lm(mtcars[[y]] ~ basis))$r.squared)
#' mpi.close.Rslaves()
#' }
#' @export
mpi.everywhere <- function(expr, ..., comm = 1) {
  if (missing(expr) && !...length()) raise("argument", "`expr` is missing")
  # R takes `e = 1` for `expr = 1`.
  written <- names(match.call(function(...) NULL, sys.call(), envir = parent.frame()))
  for (name in intersect(c("e", "ex", "exp"), if (!"expr" %in% written) written)) {
    raise("argument", "R takes `", name, " =` for `expr =`, so write `expr =` before the code")
  }
  if (sum(nzchar(...names()), na.rm = TRUE) < ...length()) {
    raise(
      "argument", "each value in `...` needs a name, as in mpi.everywhere(f(x), x = x). ",
      "Put several expressions in braces"
    )
  }
  step <- list(if (!missing(expr)) substitute(expr), with_pointers_noted(list(...)))
  if (rs_comm_is_null(comm)) mpi.start.workers(comm = comm)
  count_workers(comm)
  set_up_workers("evaluate_everywhere", step, comm)
}

# On a worker.
evaluate_everywhere <- function(expr, values) {
  receive_globals(values)
  note_own_pointers(eval(expr, globalenv()))
}

# Has every worker, now and later, call the package's function `name`.
set_up_workers <- function(name, args, comm) {
  step <- new_step(name, args, comm)
  notes <- take_step(step, NULL, comm)
  keep_step(step, comm)
  warn_of_step(notes)
}

# What mpi.everywhere() was told holds for the workers that take a provisional `pool`'s place.
inherit_setup <- function(pool, comm) {
  for (step in pool$setup) {
    is_users <- step$name == "evaluate_everywhere" && !isTRUE(step$is_copy)
    if (is_users) set_up_workers(step$name, step$args, comm)
  }
}

# `shared` names the objects in shared memory that the step may use.
new_step <- function(name, args, comm) {
  list(name = name, args = args, shared = names(pool_of(comm)$shared))
}

keep_step <- function(step, comm) {
  pool <- pool_of(comm)
  # Workers that the user's own code has started are never joined by others.
  if (is.null(pool)) return()
  update_pool(comm, setup = c(pool$setup, list(step)), next_replacement = NULL)
}

# For the copies that the workers have just been given. Of several in a row, the last value counts.
keep_copies <- function(values, comm) {
  tell_all("join", list("note_given", names(values)), comm)
  steps <- pool_of(comm)$setup
  last <- if (length(steps)) steps[[length(steps)]]
  if (isTRUE(last$is_copy)) {
    earlier <- last$args[[2L]]
    values <- with_pointers_noted(c(earlier[setdiff(names(earlier), names(values))], values))
    update_pool(comm, setup = steps[-length(steps)])
  }
  keep_step(c(new_step("evaluate_everywhere", list(NULL, values), comm), is_copy = TRUE), comm)
}

# Returns the warnings of each of `ranks`, which by default are all.
take_step <- function(step, ranks, comm) {
  outcomes <- ask_workers("run_step", list(step$name, step$args), comm, ranks)
  if (is.null(ranks)) ranks <- seq_along(outcomes)
  failures <- lapply(outcomes, `[[`, "failure")
  is_failed <- lengths(failures) > 0L
  if (any(is_failed)) raise_failed_step(failures[is_failed][[1L]], ranks[is_failed])
  structure(lapply(outcomes, `[[`, "warnings"), names = ranks)
}

# On a worker. The step's value stays here, since it may be large.
run_step <- function(name, args) {
  warnings <- character()
  note <- function(condition) {
    if (!getOption("warn", 0L) %in% 0:1) return()
    warnings <<- union(warnings, warning_line(condition))
    tryInvokeRestart("muffleWarning")
  }
  before <- if (state$workers_may_die) global_values()
  failure <- withCallingHandlers(warning = note, attempt({
    do.call(name, args, quote = TRUE)
    NULL
  }))
  if (!is.null(failure)) rs_note_failed_task(failure[[1L]])
  if (is.null(failure) && state$workers_may_die) note_given(assigned_since(before))
  list(failure = failure, warnings = utils::head(warnings, 10L))
}

raise_failed_step <- function(failure, ranks) {
  calls <- attr(failure, "traceback")
  is_ours <- startsWith(calls, "evaluate_everywhere(") | startsWith(calls, "note_own_pointers(") |
    calls == "eval(expr, globalenv())"
  attr(failure, "traceback") <- calls <- calls[!is_ours]
  cause <- attr(failure, "condition")
  is_missing <- function(name) {
    grepl(sprintf("'%s'", name), conditionMessage(cause), fixed = TRUE, useBytes = TRUE) ||
      grepl(sprintf('"%s"', name), conditionMessage(cause), fixed = TRUE, useBytes = TRUE)
  }
  name <- Find(is_missing, names(globalenv()))
  raise(
    "worker", "the setup failed on ", name_ranks(ranks), ":\n", describe_failure(failure),
    if (!is.null(name)) {
      paste0("\nTo give the workers the master's `", name, "`, add ", name, " = ", name, ".")
    },
    data = list(rank = ranks, traceback = calls, cause = cause)
  )
}

warn_of_step <- function(notes) {
  texts <- unlist(notes, use.names = FALSE)
  ranks <- rep(as.integer(names(notes)), lengths(notes))
  for (text in utils::head(unique(texts), 10L)) {
    warned <- ranks[texts == text]
    warn("worker", "on ", name_ranks(warned), ": ", text, data = list(rank = warned))
  }
  invisible()
}

name_ranks <- function(ranks) paste(ngettext(length(ranks), "rank", "ranks"), first_few(ranks))

first_few <- function(words, most = 10L) {
  rest <- length(words) - most
  paste0(toString(utils::head(words, most)), if (rest > 0L) paste(" and", rest, "more"))
}
