# A worker's side of pool-host-copies.R. Until the map opens, `state$coming` has the name of its
# copy, which this process may hold open, and the setup if that was sent here.

tell_host <- function(name, path, masters_host) {
  on.exit(rs_close_host_copy(name))
  host <- rs_processor_name()
  if (host == masters_host && rs_open_host_copy(name, path)) own_host else host
}

keep_setup <- function(name, setup, comm = NULL) {
  forget_setup()
  state$coming <- list(name = name, setup = setup)
}

forget_setup <- function(comm = NULL) {
  if (!is.null(state$coming)) rs_close_host_copy(state$coming$name)
  state$coming <- NULL
}

# The copy's path, or "" if this host can have none.
make_host_copy <- function(name, setup) {
  keep_setup(name, setup)
  path <- rs_write_host_copy(name, setup)
  state$coming$is_maker <- !is.null(path)
  if (is.null(path)) "" else path
}

# `paths` are by host.
open_host_copy <- function(name, paths) {
  keep_setup(name, NULL)
  rs_open_host_copy(name, paths[[rs_processor_name()]])
}

fetch_setup <- function(ticket) {
  on.exit(forget_setup())
  is_mapped <- rs_processor_name() %in% ticket$mapping_hosts
  if (!identical(state$coming$name, ticket$copy)) {
    keep_setup(ticket$copy, NULL)
    is_mapped <- !is.null(ticket$path) && rs_open_host_copy(ticket$copy, ticket$path)
  } else if (is_mapped && isTRUE(state$coming$is_maker)) {
    state$coming$setup <- NULL
    gc(FALSE)
  }
  if (is.null(state$coming$setup)) rs_read_host_copy(ticket$copy, is_mapped) else state$coming$setup
}

# A worker that comes when the map is over finds no copy, and gets no task.
redeem_ticket <- function(ticket) {
  tryCatch(fetch_setup(ticket), error = function(error) {
    failing_setup(ticket, conditionMessage(error))
  })
}

# open_tasks(), for the ticket that takes the place of a setup.
open_copied_tasks <- function(ticket, comm) {
  mapped_before <- rs_mapped_bytes()
  make_reply <- NULL
  # Also if the master gives the map up while it is being opened.
  on.exit({
    undo <- state$after_tasks
    state$after_tasks <- function() {
      if (!is.null(undo)) undo()
      make_reply <<- undo <<- NULL
      release_mappings(mapped_before)
    }
  })
  make_reply <- open_tasks(redeem_ticket(ticket), comm)
  function(...) make_reply(...)
}

# R's collector cannot see the size of a mapping. Its quick form is enough after a short map.
release_mappings <- function(bytes_in_use) {
  for (is_full in c(FALSE, TRUE)) if (rs_mapped_bytes() > bytes_in_use) gc(FALSE, full = is_full)
}

failing_setup <- function(ticket, cause) {
  force(cause)
  list(
    FUN = function(task) raise("worker", "the function could not be received. ", cause),
    args = list(), chunked = ticket$chunked, open = if (!is.null(ticket$open)) "open_failing_map"
  )
}

open_failing_map <- function(run_task, terms) {
  make_reply <- plain_batches(run_task)
  function(...) {
    values <- make_reply(...)$values
    list(values = values, failed = seq_along(values))
  }
}
