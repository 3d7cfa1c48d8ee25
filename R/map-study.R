# mpi.simulate(): a map whose elements are the replicates of each row of a grid, row after row.

#' Run a Simulation Study
#'
#' Calls `FUN` on the workers `replicates` times for each row of `grid`, and gives all that it
#' returned as one data frame. A row of the grid is a *scenario*.
#'
#' Each replicate has its own random numbers, from the generator `"L'Ecuyer-CMRG"`. They depend only
#' on `seed`, on the names and values in its row, and on its number. So its result stays the same if
#' scenarios or replicates are added or removed, if the grid's rows or columns are put in another
#' order, or if the number of workers changes. With `resume`, only the new replicates are computed.
#' A whole number counts the same as an integer and as a double, and a factor by its label. Other
#' numbers must be exactly the same, which `0.3` and `0.1 * 3` are not. In a list column the types
#' count too, and so do the variables that a function or a formula names.
#'
#' A replicate that fails gives a row with its `error`, and the study goes on. Warnings go to the
#' column `warnings` instead of being raised, and one message at the end counts both.
#'
#' In all else this is [`mpi.map`]: the variables and packages that `FUN` uses go to the workers,
#' and [`mpi.last.map`] or the `resume` folder serves for [`mpi.collect`], [`mpi.tasks`] and
#' [`mpi.replay`]. The elements are numbered through the replicates of the first scenario, then
#' those of the second, and so on. A folder shows the grid with which it was last used.
#'
#' @param grid a data frame, such as [`expand.grid`] makes, in which no two rows are the same. A
#'   column may be a list, for example of functions.
#' @param FUN a function, or its name, with an argument for each column of `grid`. It gets a factor
#'   as a string. It may return:
#'   * a named vector or list, which becomes one row. An entry that is not one number or string
#'     goes into a list column, and one without a name is called `value`;
#'   * a data frame or a matrix, which becomes as many rows. Its row names go in the column `row`.
#' @param replicates how often each scenario is run.
#' @param ... further arguments for `FUN`, the same for every scenario.
#' @param seed a whole number. By default it is that of the `resume` folder, or else is drawn from
#'   the session's generator, so that [`set.seed`] makes the study repeatable.
#' @param resume a folder in which results are stored as they arrive. A later call computes only the
#'   replicates that are new, missing or failed. The folder is refused if the grid's column names
#'   have changed, or anything else that [`mpi.map`] checks besides `X`.
#' @inheritParams mpi.map
#' @return
#' A data frame with the columns of `grid`, then `replicate`, then what `FUN` returned, and last
#' `error` and `warnings`, which are text or `NA`. A returned name that is taken already gets a
#' suffix, as from [`make.unique`]. What a replicate did not return is `NA`.
#' @seealso `vignette("simulation-study", package = "Rmpi.rs")`
#' @examples
#' \dontrun{
#' ## Run with: Rscript example.R
#' library(Rmpi.rs)
#' mpi.start.workers(2)
#' one_trial <- function(n, effect) c(p = t.test(rnorm(n, effect))$p.value)
#' grid <- expand.grid(n = c(10, 40), effect = c(0, 0.5))
#' trials <- mpi.simulate(grid, one_trial, replicates = 200, seed = 1)
#' aggregate(cbind(power = p < 0.05) ~ n + effect, trials, mean)
#' mpi.close.Rslaves()
#' }
#' @export
mpi.simulate <- function(grid, FUN, replicates = 1, ..., seed = NULL, resume = NULL, timeout = Inf,
                         retries = 0, progress = interactive(), comm = 1) {
  FUN <- find_function(FUN, parent.frame())
  args <- list(...)
  design <- study_design(grid, replicates)
  require_callable(FUN, names(grid), args)
  options <- map_options(seed, timeout, retries, progress, "return", resume, comm)
  if (is.null(seed)) options$seed <- default_seed(resume)
  need_workers(comm)
  handle <- study_handle(design, c(options, list(
    FUN = FUN, args = args, settings = current_settings(), relays_warnings = FALSE
  )))
  handle$needs <- find_needs(list(FUN, args, Filter(may_hold_code, scenario_columns(design))))
  if (!is.null(resume)) use_store(handle, open_study_store(handle))
  state$last_map <- handle
  run_map(handle)
  table <- handle$ledger$table()
  say_troubles(sum(!is.na(table$error)), sum(!is.na(table$warnings)), handle$count)
  study_results(handle, table)
}

# It always draws, so that the rest of a script has the same numbers whether or not it resumes.
default_seed <- function(folder) {
  drawn <- sample.int(.Machine$integer.max, 1L)
  stored <- if (!is.null(folder)) read_value(path.expand(folder), "labels")$seed
  if (is_whole(stored)) stored else drawn
}

say_troubles <- function(failed, warned, count) {
  if (failed + warned == 0L) return()
  message(
    "mpi.simulate(): of ", counted(count, "replicate"), ", ", failed, " failed and ", warned,
    " warned. See the columns `error` and `warnings`."
  )
}

study_handle <- function(design, fields) {
  new_handle(study_map, length(design$keys) * design$replicates, c(list(design = design), fields))
}

# A kind of map, as plain_map is.
study_map <- list(
  name = "mpi.simulate",
  work = function(handle, todo) {
    plan <- list2env(parent = emptyenv(), list(
      FUN = handle$FUN, args = handle$args, seed = handle$seed, keys = handle$design$keys,
      columns = scenario_columns(handle$design), replicates = handle$design$replicates,
      scenario = 0L
    ))
    list(tasks = as.list(todo), FUN = run_replicate, args = list(plan), is_seeded = FALSE)
  },
  call = function(handle, index) {
    scenario <- design_places(handle$design, index)$scenario
    c(lapply(scenario_columns(handle$design), `[[`, scenario), handle$args)
  },
  stream = function(handle, index) {
    place <- design_places(handle$design, index)
    rs_replicate_stream(handle$seed, handle$design$keys[place$scenario], place$replicate)
  },
  results = function(handle, errors) study_results(handle, handle$ledger$table()),
  columns = function(handle) design_places(handle$design, seq_len(handle$count))
)

# On a worker. `plan` keeps the last scenario, since a batch's replicates mostly share one.
run_replicate <- function(index, plan) {
  replicates <- plan$replicates
  scenario <- (index - 1L) %/% replicates + 1L
  if (scenario != plan$scenario) turn_to_scenario(plan, scenario)
  replicate <- index - (scenario - 1L) * replicates
  global <- globalenv()
  global$.Random.seed <- .Call(wrap__rs_replicate_stream, plan$seed, plan$key, replicate)
  as_columns(eval(plan$call, plan$values, plan$frame))
}

# The call is FUN(n = n, ...), since a warning or a traceback would spell out values in it.
turn_to_scenario <- function(plan, scenario) {
  if (is.null(plan$frame)) {
    plan$call <- as.call(c(quote(FUN), sapply(names(plan$columns), as.name), quote(...)))
    plan$frame <- frame_with_dots(plan$args, globalenv())
    plan$frame$FUN <- plan$FUN
  }
  plan$values <- lapply(plan$columns, `[[`, scenario)
  plan$key <- plan$keys[scenario]
  plan$scenario <- scenario
}

# An environment whose `...` are these values.
frame_with_dots <- function(values, parent) {
  make <- function(...) base::environment()
  environment(make) <- parent
  do.call(make, as_data(values), envir = baseenv())
}

open_study_store <- function(handle) {
  design <- handle$design
  input <- list(
    Columns = sort(enc2utf8(names(design$grid)), method = "radix"), FUN = handle$FUN,
    Arguments = handle$args, Seed = as.double(handle$seed), Settings = settings_that_matter()
  )
  # What the grid's own functions use counts towards their rows' keys.
  needs <- find_needs(list(handle$FUN, handle$args))
  sums <- fingerprints(input, needs)
  folder <- claim_folder(handle$resume, list(
    format = simulation_format, count = handle$count, sums = sums,
    files = function() stored_files(handle, list(design = design, seed = handle$seed), NULL),
    is_current = function(folder) identical(read_value(folder, "labels")$design, design)
  ))
  open_store(folder, handle$count, design_layout(design), sums)
}

# As read_folder().
read_study_folder <- function(folder) {
  design <- read_value(folder, "labels")$design
  if (!is_design(design)) in_folder(folder, stop("its file `labels` is damaged"))
  handle <- study_handle(design, list(errors = "return"))
  read_store(handle, open_store(folder, handle$count, design_layout(design)))
  handle
}
