# mpi.map(), on the master. The scheduler shares out its tasks; map-worker.R is the other side.

# A worker that has not stopped a late task this long after the limit is taken to be stuck.
stuck_seconds <- 2

mpi.map <- function(X, FUN, ..., seed = NULL, timeout = Inf, retries = 0, progress = interactive(),
                    errors = c("stop", "return"), resume = NULL, comm = 1) {
  FUN <- find_function(FUN, parent.frame())
  elements <- as_tasks(X)
  args <- list(...)
  if (missing(errors)) errors <- "stop"
  check_map_options(seed, timeout, retries, progress, errors, resume)
  if (rs_comm_is_null(comm)) mpi.start.workers(comm = comm)
  worker_count(comm)

  needs <- find_needs(list(FUN, args, if (is.recursive(X) || is.object(X)) elements))
  store <- if (!is.null(resume)) {
    input <- list(
      X = elements, FUN = FUN, Arguments = args, Seed = as.double(seed),
      Variables = needs[c("globals", "captured")], Settings = settings_that_matter()
    )
    open_store(resume, input)
  }
  on.exit(if (!is.null(store)) store$close())
  ledger <- map_ledger(elements, store)
  todo <- which(!ledger$finished())
  if (!length(todo)) return(ledger$results())

  tasks <- unname(elements)[todo]
  if (!is.null(seed)) tasks <- Map(list, tasks, seeded_streams(seed, max(todo))[todo])
  shared <- shared_already(needs$globals, comm)
  terms <- list(
    globals = needs$globals[!names(needs$globals) %in% shared], shared = shared,
    packages = needs$packages, namespaces = needs$namespaces, settings = current_settings(),
    is_seeded = !is.null(seed), timeout = timeout
  )
  bar <- progress_bar(length(elements), length(elements) - length(todo), progress)
  on.exit(bar$close(), add = TRUE)
  map <- supervise_map(terms, todo, retries, errors == "stop", ledger, bar)
  run_tasks(tasks, FUN, args, comm, map = map)
  ledger$results()
}

check_map_options <- function(seed, timeout, retries, progress, errors, resume) {
  if (!is.null(seed) && !(is_whole(seed) && abs(seed) <= .Machine$integer.max)) {
    refuse("seed", "NULL or one whole number", seed)
  }
  if (!is.numeric(timeout) || !isTRUE(timeout > 0)) {
    refuse("timeout", "a positive number of seconds", timeout)
  }
  check_count(retries, least = 0)
  check_flag(progress)
  if (!check_string(errors) %in% c("stop", "return")) refuse("errors", '"stop" or "return"', errors)
  if (!is.null(resume)) check_string(resume)
}

# The results so far. Failures are never stored, so a resumed map tries them again.
map_ledger <- function(elements, store) {
  results <- vector("list", length(elements))
  finished <- logical(length(elements))
  enter <- function(indices, values) {
    results[indices] <<- values
    finished[indices] <<- TRUE
  }
  if (!is.null(store)) store$replay(length(elements), enter)
  list(
    succeed = function(indices, values) {
      enter(indices, values)
      if (!is.null(store) && length(indices)) store$append(indices, values)
    },
    fail = function(index, failure) results[[index]] <<- failure,
    finished = function() finished,
    results = function() `names<-`(results, names(elements))
  )
}

# What run_tasks() needs of a map, whose task i is element `todo[i]`:
# - `terms` go to the workers with the job;
# - `review(tasks, reply, rank)` sees each reply, and returns the tasks to run again;
# - `fail(task, failure)` hears of a task that is lost with its workers;
# - `give_up(task, rank, is_hopeless)` hears of a worker that was silent for `patience` seconds.
supervise_map <- function(terms, todo, retries, stops, ledger, bar) {
  tries <- integer(length(todo))
  fail <- function(task, failure, is_fatal = stops) {
    if (is_fatal) raise_map_failure(todo[task], failure, tries[task], ledger)
    ledger$fail(todo[task], failure)
    bar$advance(1L)
  }
  review <- function(tasks, reply, rank) {
    failed <- reply$failed
    good <- if (length(failed)) -failed else seq_along(tasks)
    ledger$succeed(todo[tasks[good]], reply$values[good])
    if (length(reply$events)) {
      bar$clear()
      relay_events(reply$events)
    }
    bar$advance(length(tasks) - length(failed))
    if (!length(failed)) return(NULL)
    tries[tasks[failed]] <<- tries[tasks[failed]] + 1L
    is_final <- tries[tasks[failed]] > retries
    for (place in failed[is_final]) fail(tasks[place], reply$values[[place]])
    tasks[failed[!is_final]]
  }
  # It is not tried again, since it would take the next worker with it.
  give_up <- function(task, rank, is_hopeless) {
    text <- paste0(
      "the task ran past its limit of ", terms$timeout, " s in code that cannot be interrupted. ",
      "Rank ", rank, " gets no task until it returns", if (is_hopeless) ", and no worker is left"
    )
    fail(task, lost_task("timeout", text, rank), stops || is_hopeless)
    bar$clear()
    warn("worker", "element ", todo[task], ": ", text, data = list(rank = rank))
  }
  list(terms = terms, patience = terms$timeout + stuck_seconds, review = review, give_up = give_up,
       fail = fail)
}

raise_map_failure <- function(index, failure, tries, ledger) {
  results <- ledger$results()
  name <- names(results)[index]
  raise(
    "worker", "element ", index, if (isTRUE(nzchar(name))) paste0(" (", name, ")"),
    " failed on rank ", attr(failure, "rank"), if (tries > 1L) paste(" after", tries, "tries"),
    ":\n", describe_failure(failure),
    data = list(
      element = index, rank = attr(failure, "rank"), traceback = attr(failure, "traceback"),
      cause = attr(failure, "condition"), results = results, finished = ledger$finished()
    )
  )
}

relay_events <- function(events) {
  for (event in events) {
    if (is.raw(event)) {
      cat(rawToChar(event))
    } else if (inherits(event, "warning")) {
      warning(event)
    } else {
      message(event)
    }
  }
}
