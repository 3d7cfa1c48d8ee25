# The workers as a cluster of the parallel package. A call to a node is a command like any other.

#' The Workers as a Cluster of the parallel Package
#'
#' Makes a cluster for \code{\link[parallel]{parLapply}} and its family, \pkg{doParallel},
#' `future::plan(cluster)` and \pkg{snow}. If there are no workers yet, it starts them with
#' [`mpi.start.workers`]: it spawns them, or takes the other ranks of the job.
#'
#' Node \var{i} is rank \var{i} of `comm`, so [`mpi.share2slave`] and the other calls to workers
#' reach the nodes too. Such a call first waits for any future that is still running on them.
#'
#' When Ctrl-C or `options(mpi.timeout)` ends \code{\link[parallel]{clusterApply}} or one of its
#' family, the nodes stop their tasks. A future runs on until its node is given another call.
#'
#' `c()` joins clusters, also those of several pools.
#'
#' \code{\link[parallel]{stopCluster}} closes the workers if `mpi.makeCluster` started them.
#'
#' @param n the number of nodes; by default, all workers that are available.
#' @inheritParams mpi.map
#' @return A list of nodes, of class `c("mpi_cluster", "cluster")`.
#' @examples
#' \dontrun{
#' ## Run with: Rscript example.R
#' library(Rmpi.rs)
#' library(parallel)
#' cl <- mpi.makeCluster(2)
#' clusterSetRNGStream(cl, 1)
#' parSapply(cl, 1:4, function(i) mean(rnorm(100, i)))
#' stopCluster(cl)
#' }
#' @export
mpi.makeCluster <- function(n = NULL, comm = 1) {
  if (!is.null(n)) check_count(n)
  if (is.null(state$has_cluster_methods)) register_cluster_methods()
  is_owner <- rs_comm_is_null(comm)
  if (is_owner) mpi.start.workers(n, comm)
  running <- worker_count(comm)
  if (is.null(n) || is_owner) n <- min(n, running)
  if (n > running) {
    raise("argument", "`n` is ", n, ", but `comm` has ", running, " workers; close them first")
  }
  pool <- pool_of(comm)
  if (is.null(pool$post)) pool$post <- post_office(comm, is_owner)
  # The pool may have grown since the last cluster was made.
  added <- running - length(pool$post$mail)
  pool$post$mail <- c(pool$post$mail, vector("list", added))
  pool$post$is_stale <- c(pool$post$is_stale, logical(added))
  # A later mpi.spawn.Rslaves() must not take these workers away.
  if (is_owner) pool$is_provisional <- NULL
  set_pool(comm, pool)
  hosts <- ask_hosts(pool$post, n)
  ids <- sum(state$nodes_made) + seq_len(n)
  state$nodes_made <- max(ids)
  pool$post$open_nodes <- c(pool$post$open_nodes, ids)
  # A node holds nothing that changes, because future knows a cluster by its hash.
  node <- function(rank) {
    fields <- list(rank = rank, host = hosts[rank], comm = comm, id = ids[rank])
    structure(fields, class = "mpi_node")
  }
  structure(lapply(seq_len(n), node), class = c("mpi_cluster", "cluster"))
}

# What all nodes of one pool share. By rank: `mail` has the results that have arrived, and
# `is_stale` says that the wait for them was interrupted. `is_in_loop` is for tie_to_loop(), and
# `round` for begins_round(). The pool calls `collect_all()` before it moves to another
# communicator.
post_office <- function(comm, closes_pool) {
  post <- list2env(parent = emptyenv(), list(
    comm = comm, closes_pool = closes_pool, open_nodes = NULL, is_stale = logical(), mail = list()
  ))
  post$collect_all <- function() {
    owing <- function() intersect(rs_owing_workers(comm), which(!post$is_stale))
    while (length(owing())) collect_mail(post, Inf)
  }
  post
}

ask_hosts <- function(post, count) {
  call <- list(fun = "eval", args = list(quote(Rmpi.rs::mpi.get.processor.name())))
  for (rank in seq_len(count)) post_call(post, rank, call)
  vapply(seq_len(count), function(rank) await_mail(post, rank)$value$value, "")
}

is_open <- function(node) node$id %in% pool_of(node$comm)$post$open_nodes

post_of <- function(node) {
  node <- unclass(node)
  post <- pool_of(node$comm)$post
  if (!any(post$open_nodes == node$id)) raise("argument", "this cluster has been stopped")
  post
}

post_call <- function(post, rank, call) {
  if (post$is_stale[rank]) rs_recall(rank, post$comm)
  # A worker owes one reply at a time.
  while (any(rank == (owing <- .Call(wrap__rs_owing_workers, post$comm)))) collect_mail(post, Inf)
  if (post$is_stale[rank]) post$mail[rank] <- list(NULL)
  post$is_stale[rank] <- FALSE
  call <- list("run_node_call", call)
  is_first <- .Call(wrap__rs_post_call, call, rank, begins_round(post, rank, owing), post$comm)
  post$round <- c(if (!is_first) post$round, rank)
}

# The calls of one round may meet in a collective, and a failure voids the messages of them all. It
# has one call for a node, and lasts until the user has had its results, however soon they came.
begins_round <- function(post, rank, owing) {
  any(post$round == rank) || !any(post$round %in% owing, lengths(post$mail[post$round]) > 0L)
}

# Returns whether a reply came within `patience` seconds.
collect_mail <- function(post, patience) {
  # After an interrupt, the next call to a node must not get the result of the last.
  on.exit(post$is_stale <- replace(lengths(post$mail) > 0L, rs_owing_workers(post$comm), TRUE))
  reply <- .Call(wrap__rs_next_mail, patience, post$comm)
  on.exit()
  if (is.null(reply)) return(FALSE)
  rank <- reply[[1L]]
  post$mail[[rank]] <- c(post$mail[[rank]], reply[2L])
  TRUE
}

# The functions of parallel and snow that hand out calls and collect them. Once one is left, nobody
# can ask for its results, whereas those of a future may still be asked for.
cluster_loops <- c("clusterCall", "staticClusterApply", "dynamicClusterApply")

# If one of those is sending to `rank`, has the call dropped when it is left, wherever that happens.
tie_to_loop <- function(post, rank) {
  if (is.null(post$is_in_loop)) {
    frame <- frame_of_loop()
    if (is.null(frame)) return()
    do.call(on.exit, list(as.call(list(end_loop, post)), add = TRUE), envir = frame)
    post$is_in_loop <- logical(length(post$mail))
    post$round <- NULL
  }
  post$is_in_loop[rank] <- TRUE
}

# A loop sends through a few calls of its own package.
frame_of_loop <- function() {
  for (frame in sys.nframe() - seq_len(min(10L, sys.nframe() - 1L))) {
    fun <- sys.function(frame)
    home <- environment(fun)
    if (!environmentName(home) %in% c("parallel", "snow")) next
    for (name in cluster_loops) if (identical(fun, home[[name]])) return(sys.frame(frame))
  }
}

end_loop <- function(post) {
  ranks <- which(as.logical(post$is_in_loop))
  post$is_in_loop <- NULL
  post$mail[ranks] <- list(NULL)
  if (identical(pool_of(post$comm)$post, post)) rs_recall(ranks, post$comm)
}

# The oldest result of one of `ranks`, with its place among them.
await_mail <- function(post, ranks) {
  while (is.na(place <- match(TRUE, lengths(post$mail[ranks]) > 0L))) {
    if (!any(ranks %in% .Call(wrap__rs_owing_workers, post$comm))) {
      for (rank in intersect(ranks, rs_lost_workers(post$comm))) raise_death(rank)
      raise("worker", "no result is due: another call to the workers has cancelled this one")
    }
    collect_mail(post, Inf)
  }
  rank <- ranks[place]
  value <- post$mail[[rank]][[1L]]
  post$mail[rank] <- list(post$mail[[rank]][-1L])
  post$is_stale[rank] <- FALSE
  list(node = place, value = value)
}

# The methods that parallel and snow call.
send_to_node <- function(node, data) {
  if (data$type != "EXEC") return(invisible())
  post <- post_of(node)
  rank <- .subset2(node, "rank")
  tie_to_loop(post, rank)
  post_call(post, rank, data$data)
  if (isNamespaceLoaded("future")) mark_future(node)
  invisible()
}

receive_from_node <- function(node) await_mail(post_of(node), node$rank)$value

# It runs for each task, and `[[` would look for a method on every node.
receive_from_any_node <- function(cl) {
  nodes <- unclass(cl)
  comms <- unlist(lapply(nodes, .subset2, "comm"))
  if (length(comms) != length(nodes) || any(comms != comms[1L])) return(receive_from_any_pool(cl))
  await_mail(post_of(nodes[[1L]]), vapply(nodes, .subset2, 0L, "rank"))
}

close_node <- function(node) {
  if (!is_open(node)) return(invisible())
  post <- post_of(node)
  post$is_stale[node$rank] <- TRUE
  post$open_nodes <- setdiff(post$open_nodes, node$id)
  if (!length(post$open_nodes) && post$closes_pool) close_pool(post$comm, TRUE)
  invisible()
}

#' @export
print.mpi_cluster <- function(x, ...) {
  hosts <- toString(unique(vapply(x, `[[`, "", "host")))
  nodes <- paste(length(x), ngettext(length(x), "node", "nodes"))
  cat("MPI cluster with ", nodes, " on ", hosts, "\n", sep = "")
  invisible(x)
}

#' @export
print.mpi_node <- function(x, ...) {
  cat("node of an MPI cluster: rank ", x$rank, " on ", x$host, "\n", sep = "")
  invisible(x)
}

# On a worker. The reply has the form that parallel's own workers give it.
run_node_call <- function(call) {
  success <- TRUE
  began <- proc.time()
  value <- attempt(
    do.call(call$fun, call$args, quote = TRUE, envir = globalenv()),
    function(failure) {
      success <<- FALSE
      rs_note_failed_task(failure[[1L]])
      text <- conditionMessage(attr(failure, "condition"))
      structure(text, class = c("snow-try-error", "try-error"))
    }
  )
  list(type = "VALUE", value = value, success = success, time = proc.time() - began, tag = call$tag)
}

# Most of these generics are not exported, so NAMESPACE cannot name them.
register_cluster_methods <- function() {
  for (package in c("parallel", "snow")) {
    register_on_load(package, "sendData", "mpi_node", send_to_node)
    register_on_load(package, "recvData", "mpi_node", receive_from_node)
    register_on_load(package, "recvOneData", "mpi_cluster", receive_from_any_node)
    register_on_load(package, "closeNode", "mpi_node", close_node)
  }
  register_on_load("future", "resolved", "MPIClusterFuture", is_cluster_future_resolved)
  state$has_cluster_methods <- TRUE
}

register_on_load <- function(package, generic, class, method) {
  force(package)
  register <- function(...) registerS3method(generic, class, method, asNamespace(package))
  setHook(packageEvent(package, "onLoad"), register)
  if (isNamespaceLoaded(package)) register()
}
