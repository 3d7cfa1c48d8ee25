# mpi.map(), on the master: preparing a map's handle, and running it. The scheduler shares out its
# tasks; map-worker.R is the other side.

# A worker that has not stopped a late task this long after the limit is taken to be stuck.
stuck_seconds <- 2

#' Map a Function over the Workers
#'
#' Does what [`lapply`] does, on the workers. The call of `FUN` on one element is a *task*, and each
#' task goes to whichever worker is free. You can ask for repeatable random numbers, time limits,
#' retries, and results that survive the end of the job. If there are no workers yet, it starts them
#' with [`mpi.start.workers`].
#'
#' A worker is another \R session, which lacks your variables. So `mpi.map` reads the code of `FUN`,
#' and of your functions that it calls, and sends the global variables that this code names. The
#' workers also attach the packages that it uses, and get your S3 methods. Afterwards each worker
#' has its own global variables back.
#'
#' `X` and the arguments may hold code too. If an element is the formula `y ~ poly(x, degree)`, your
#' variable `degree` is sent. If it is an object whose class belongs to a package, such as a fitted
#' model, the workers load that package, so that methods such as `predict` work on it. S4 and
#' reference classes that your script defines are sent if the code or the data use one of them.
#'
#' A name that is only put together as the task runs, as in `get(paste0("x", i))`, cannot be found
#' in this way. Pass such a variable as an argument, or set it with [`mpi.everywhere`].
#'
#' \R evaluates a function's argument only when it is first used. Suppose that you call
#' `f(rnorm(9))`, and `f` maps over code that names this argument. The master then evaluates it
#' before the map, so that `f` and all the tasks have the same nine numbers. An argument travels
#' unevaluated if the tasks' code does not name it. So does one that is only variables, arithmetic,
#' assignment or printing, unless it would take the variables of another call along.
#'
#' Apart from that, the search for variables runs none of your code. An active binding, such as an
#' active field of an R6 object, runs whenever a task reads it. A promise from [`delayedAssign`] is
#' evaluated by each worker that reads it, so it should not draw random numbers.
#'
#' For the call, workers also have the master's working directory, [`.libPaths`], time zone, and the
#' options `contrasts`, `na.action`, `matprod`, `ts.eps`, `digits`, `digits.secs`, `scipen`,
#' `OutDec`, `encoding`, `expressions` and `width`. They do not get other environment variables, or
#' [`RNGkind`].
#'
#' A task's printed output, messages and warnings appear on the master when it ends. A warning has
#' the field `element`. Its repeats are counted, and come at the end as one more warning of the same
#' class, with the fields `count` and `element`; texts that differ only in decimal numbers count as
#' repeats. Handlers hear every message, but the same line is printed only three times, and then
#' counted. [`mpi.tasks`] has the warnings and messages of each element.
#'
#' After an interrupt or an error, [`mpi.last.map`] gives the map with all that it has finished.
#'
#' Quick tasks go to a worker several at a time, as a *batch*, and their results come back together.
#' `timeout` still holds for each task. If a worker gets stuck in a task, the results before it in
#' the batch are out of reach, and those tasks run again on another worker.
#'
#' A task that passes its `timeout` is stopped as if by Ctrl-C, which \R code notices at once and
#' compiled code may not. If its worker is still silent two seconds after the limit, the element
#' fails without a retry, and the other workers carry on. The worker gets tasks again when it
#' returns; [`mpi.close.Rslaves`] waits for that, and [`mpi.abort`] does not.
#'
#' With `resume`, the signals by which a batch system ends a job (SIGTERM, SIGUSR1 and SIGUSR2) make
#' the map store what it has, say so, and end the job with exit status 75. The tasks under way are
#' computed again in the next run.
#'
#' @param X a vector or list.
#' @param FUN a function, or its name.
#' @param ... further arguments for `FUN`.
#' @param seed a whole number, which gives each element its own random numbers, whichever worker
#'   runs it. Element \var{i} starts from the state that `set.seed(seed, "L'Ecuyer-CMRG")` leaves,
#'   advanced \var{i} times by [`parallel::nextRNGStream`]: once for the first element, twice for
#'   the second. The generators of the master and the workers are left as they were. Without a seed,
#'   [`set.seed`] on the master has no effect on the tasks. So if they draw random numbers, and do
#'   not call `set.seed` themselves, there is one warning of class `mpi_seed_warning`.
#' @param timeout the seconds that one try of one element may take, not counting the time that the
#'   element takes to reach its worker.
#' @param retries how often a failed or late element is tried again.
#' @param progress whether to show the count, the rate and the time left: a bar on a terminal, and
#'   otherwise a line every 30 seconds. `options(mpi.progress.interval)` sets the seconds.
#' @param errors `"stop"` raises an error at the first element that has failed for good. `"return"`
#'   leaves a `try-error` in its place.
#' @param resume a folder in which results, warnings and failures are stored as they arrive. A later
#'   call gives the stored warnings again, and computes what has failed or is missing. `X` may have
#'   grown at its end. The folder is refused if anything else has changed in `X`, `FUN`,
#'   \code{\dots}, `seed`, or the variables and settings that the tasks use, down to attributes and
#'   environments. Files and the versions of packages are not checked.
#' @param comm the number of the [communicator][mpi.comm.size], or group of processes, that holds
#'   the master and its workers. That is 1 unless you gave [`mpi.start.workers`] another.
#' @return
#' A list in the order of `X`, with its names.
#'
#' A failure raises an `mpi_worker_error` with the fields `element` (its index), `rank`,
#' `traceback`, `cause` (the original condition; an `mpi_timeout_error` for a late task), `results`,
#' and `finished`, which says which of the results are there.
#' @seealso [`mpi.collect`], [`mpi.tasks`], [`mpi.replay`], `vignette("maps", package = "Rmpi.rs")`
#' @examples
#' \dontrun{
#' ## Run with: Rscript example.R
#' library(Rmpi.rs)
#' mpi.start.workers(2)
#' slope <- function(i) coef(lm(mpg ~ wt, mtcars[sample(32, replace = TRUE), ]))[[2]]
#' slopes <- mpi.map(1:200, slope, seed = 1, timeout = 60, resume = tempfile())
#' quantile(unlist(slopes), c(0.025, 0.975))
#'
#' failure <- tryCatch(mpi.map(list(4, "a"), sqrt), mpi_worker_error = identity)
#' failure$element
#' mpi.close.Rslaves()
#' }
#' @export
mpi.map <- function(X, FUN, ..., seed = NULL, timeout = Inf, retries = 0, progress = interactive(),
                    errors = c("stop", "return"), resume = NULL, comm = 1) {
  FUN <- find_function(FUN, parent.frame())
  if (missing(errors)) errors <- "stop"
  options <- map_options(seed, timeout, retries, progress, errors, resume, comm)
  handle <- prepare_map(X, FUN, list(...), options)
  state$last_map <- handle
  run_map(handle)
  map_results(handle)
}

map_options <- function(seed, timeout, retries, progress, errors, resume, comm) {
  if (!is.null(seed) && !(is_whole(seed) && abs(seed) <= .Machine$integer.max)) {
    refuse("seed", "NULL or one whole number", seed)
  }
  if (!is.numeric(timeout) || !isTRUE(timeout > 0)) {
    refuse("timeout", "a positive number of seconds", timeout)
  }
  check_count(retries, least = 0)
  check_flag(progress)
  check_errors(errors)
  if (!is.null(resume)) check_string(resume)
  list(
    seed = seed, timeout = timeout, retries = retries, progress = progress, errors = errors,
    resume = resume, comm = comm
  )
}

check_errors <- function(errors) {
  if (!check_string(errors) %in% c("stop", "return")) refuse("errors", '"stop" or "return"', errors)
}

# A map's kind says what its elements are. map-study.R has the other one.
# - `name` is that of the function which users call for it;
# - `work(handle, todo)` gives the `tasks`, `FUN` and `args` for the elements `todo`, and whether
#   each task `is_seeded`, as a list of the element and its stream;
# - `call(handle, index)` gives the arguments of the user's function, and `stream` its stream;
# - `results(handle, errors)` gives the map's value;
# - `columns(handle)` gives what tells the elements apart in mpi.tasks(), besides their numbers.
plain_map <- list(
  name = "mpi.map",
  work = function(handle, todo) {
    tasks <- unname(handle$elements)[todo]
    is_seeded <- !is.null(handle$seed)
    if (is_seeded) tasks <- Map(list, tasks, seeded_streams(handle$seed, max(todo))[todo])
    list(tasks = tasks, FUN = handle$FUN, args = handle$args, is_seeded = is_seeded)
  },
  call = function(handle, index) c(list(handle$elements[[index]]), handle$args),
  stream = function(handle, index) {
    if (!is.null(handle$seed)) seeded_streams(handle$seed, index)[[index]]
  },
  results = function(handle, errors) {
    `names<-`(handle$ledger$values(errors == "return"), handle$names)
  },
  columns = function(handle) NULL
)

map_results <- function(handle, errors = handle$errors) handle$kind$results(handle, errors)

# The handle of a map that has not started, with what its `resume` folder holds.
prepare_map <- function(X, FUN, args, options) {
  elements <- as_tasks(X)
  force(args)
  need_workers(options$comm)
  handle <- new_handle(plain_map, length(elements), c(options, list(
    elements = elements, names = names(elements), FUN = FUN, args = args,
    settings = current_settings()
  )))
  code_of <- function(elements) list(FUN, args, if (may_hold_code(X)) elements)
  handle$needs <- find_needs(code_of(elements))
  handle$warns_of_draws <- is.null(handle$seed) && !handle$needs$sets_seed
  if (!is.null(handle$resume)) use_store(handle, open_map_store(handle, code_of))
  handle
}

may_hold_code <- function(x) is.recursive(x) || is.object(x) || is.name(x)

need_workers <- function(comm) {
  if (rs_comm_is_null(comm)) mpi.start.workers(comm = comm)
  worker_count(comm)
}

# Computes what the map lacks, and returns when it is over.
run_map <- function(handle) {
  on.exit(end_map(handle))
  work <- start_map(handle)
  if (is.null(work)) return()
  run <- function() {
    withCallingHandlers(
      run_tasks(
        work$tasks, work$FUN, work$args, work$comm,
        observer = work$observer, open = work$open, terms = work$terms, retries = work$retries,
        patience = work$patience
      ),
      mpi_worker_error = function(error) {
        explained <- work$observer$explain(error)
        if (!identical(explained, error)) stop(explained)
      }
    )
  }
  if (is.null(handle$store)) run() else stop_at_signal(run(), handle)
}

# The arguments of run_tasks() for the elements that are left, whose numbers are `todo`. NULL if
# there are none. end_map() must follow.
start_map <- function(handle) {
  handle$failure <- NULL
  show_unshown(handle)
  if (handle$errors == "stop") handle$ledger$forget_failures()
  todo <- handle$ledger$waiting()
  if (!length(todo)) return(NULL)
  need_workers(handle$comm)
  work <- handle$kind$work(handle, todo)
  is_foreground <- is.null(handle$background)
  handle$run <- list(began = rs_clock(), todo = todo)
  if (is_foreground) show_progress(handle)
  list(
    tasks = work$tasks, FUN = work$FUN, args = work$args, comm = handle$comm, todo = todo,
    observer = map_observer(handle, todo), terms = map_terms(handle, work$is_seeded),
    open = if (is_foreground && !is.null(handle$store)) "open_stored_map" else "open_map",
    retries = handle$retries, patience = handle$timeout + stuck_seconds
  )
}

# What open_map() needs.
map_terms <- function(handle, is_seeded) {
  needs <- handle$needs
  shared <- shared_already(needs$globals, handle$comm)
  list(
    globals = needs$globals[!names(needs$globals) %in% shared], shared = shared,
    lazy_globals = needs$lazy_globals,
    packages = needs$packages, namespaces = needs$namespaces, settings = handle$settings,
    is_seeded = is_seeded, keeps_generator = !is.null(handle$seed),
    watches_draws = handle$warns_of_draws, timeout = handle$timeout,
    stops_at_failure = handle$errors == "stop" && handle$retries == 0
  )
}

end_map <- function(handle) {
  handle$run <- handle$background <- NULL
  if (!is.null(handle$store)) handle$store$close()
  hide_progress(handle)
  in_turn(handle, function() {
    handle$repeats$report()
    if (handle$has_drawn && has_all_results(handle)) warn_of_draws(handle)
  })
}

# If not, an error or an interrupt may be on its way, whose place a warning could take.
has_all_results <- function(handle) {
  counts <- handle$ledger$counts()
  counts[["waiting"]] == 0L && (counts[["failed"]] == 0L || handle$errors == "return")
}

warn_of_draws <- function(handle) {
  if (!handle$warns_of_draws) return()
  handle$warns_of_draws <- FALSE
  warn(
    "seed", "the tasks drew random numbers, and another run will draw others, since set.seed() on ",
    "the master does not reach them. Give the map a `seed`."
  )
}
