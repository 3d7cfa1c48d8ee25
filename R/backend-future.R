# Letting the future package ask, without waiting, whether one of our nodes has finished.

# future can poll only sockets and Rmpi; for any other node, resolved() warns and blocks. So a
# future that is sending to one of ours gets a class of ours, whose method polls.
mark_future <- function(node) {
  home <- asNamespace("future")
  for (frame in rev(sys.frames())) {
    future <- if (identical(parent.env(frame), home)) frame[["future"]]
    if (inherits(future, "ClusterFuture") && is.environment(future)) {
      attr(future, "mpi_node") <- node
      class(future) <- union("MPIClusterFuture", class(future))
      break
    }
  }
}

is_future_resolved <- function(x, ...) {
  if (!identical(x$state, "running") || !is.null(x$result)) return(NextMethod())
  node <- attr(x, "mpi_node")
  post <- post_of(node)
  # As long as future waits on a socket.
  while (node$rank %in% rs_owing_workers(post$comm)) if (!collect_mail(post, 0.01)) return(FALSE)
  future::result(x)
  NextMethod()
}
