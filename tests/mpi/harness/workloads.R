# Rounds of the core calls, for the soak tests and tools/memcheck.sh. Each checks what it gets, and
# gives the number of messages that this rank started, or of tasks. A collective counts as one.

# stopifnot() would cost more than the messages.
insist <- function(...) if (!all(...)) stop("a call gave a wrong result")

# Its strings and its environment are new each time, as in a long job.
sample_object <- function(round) {
  task <- function(x) x * round
  environment(task) <- list2env(list(round = round), parent = globalenv())
  list(id = round, label = paste("round", round), values = round + 1:100 / 2, task = task)
}

# Every hundredth round has one that travels as a block.
sample_vector <- function(round) rep(as.double(round), if (round %% 100L == 1L) 20000L else 100L)

typed_round <- function(round, peer) {
  x <- sample_vector(round)
  if (peer == 1L) mpi.send(x, 2, peer, 0)
  insist(identical(mpi.recv(double(length(x)), 2, peer, 0), x))
  if (peer == 0L) mpi.send(x, 2, peer, 0)
  text <- paste(round)
  insist(
    mpi.sendrecv(round, 1, peer, 1, integer(1), 1, mpi.any.source(), 1) == round,
    mpi.sendrecv.replace(text, 3, peer, 2, peer, 2) == text
  )
  3L
}

object_round <- function(round, peer) {
  object <- list(sample_object(round), sample_vector(round))
  if (peer == 1L) mpi.send.Robj(object, peer, 0)
  insist(mpi.recv.Robj(peer, 0)[[1L]]$task(2) == 2 * round)
  if (peer == 0L) mpi.send.Robj(object, peer, 0)
  if (round %% 100L != 1L) return(1L)
  mpi.send(as.raw(1:9), 4, peer, 1)
  insist(tryCatch(mpi.recv.Robj(peer, 1), mpi_comm_error = function(error) TRUE))
  2L
}

nonblocking_round <- function(round, peer) {
  x <- sample_vector(round)
  buffer <- double(length(x))
  total <- double(1)
  mpi.irecv(buffer, 2, peer, 0, request = 0)
  mpi.isend(x, 2, peer, 0, request = 1)
  mpi.isend.Robj(sample_object(round), peer, 1, request = 2)
  mpi.iallreduce(as.double(round), 2, total, request = 3)
  mpi.probe(peer, 1)
  insist(mpi.recv.Robj(peer, 1)$id == round)
  mpi.waitall(4)
  insist(identical(buffer, x), total == 2 * round)
  unsent <- integer(1)
  mpi.irecv(unsent, 1, peer, 9)
  mpi.cancel(0)
  mpi.wait(0)
  3L
}

collective_round <- function(round, peer) {
  x <- sample_vector(round)
  root <- round %% 2L
  mpi.barrier()
  mpi.gather(round, 1, integer(2), root)
  mpi.gather.Robj(sample_object(round), root, simplify = FALSE)
  insist(
    identical(mpi.bcast(x, 2, root), x),
    identical(mpi.allreduce(x), 2 * x),
    mpi.scatter(c(round, round), 1, integer(1), root) == round,
    mpi.allgather(round, 1, integer(2)) == round,
    mpi.alltoall(c(round, round), 1, integer(2)) == round,
    identical(mpi.bcast.Robj(list(x), root), if (root == peer) list(x)),
    mpi.scatter.Robj(list(round, round), root) == round,
    mpi.allgather.Robj(round) == round
  )
  11L
}

resilient_round <- function(round, peer) {
  if (mpi.checkpoint.version() == 0L) mpi.checkpoint.load()
  x <- sample_vector(round)
  insist(identical(mpi.resilient.allreduce(x), 2 * x), mpi.resilient.bcast(round) == round)
  mpi.checkpoint(x, peer)
  3L
}

# For two ranks.
message_rounds <- list(
  typed = typed_round, objects = object_round, nonblocking = nonblocking_round,
  collectives = collective_round, resilient = resilient_round
)

apply_round <- function(round) {
  # A new function each time, of 100 texts.
  round <- round %% 100L
  task <- eval(bquote(function(i) i + .(round)), globalenv())
  if (round %% 10L == 1L) task <- compiler::cmpfun(task)
  insist(
    unlist(mpi.apply(1:2, task)) == round + 1:2,
    unlist(mpi.applyLB(1:20, task)) == round + 1:20,
    mpi.parSapply(1:20, task, job.num = 20) == round + 1:20,
    unlist(mpi.remote.exec(sum, round, 1L)) == round + 1L
  )
  failed <- mpi.applyLB(1:4, stop)
  insist(vapply(failed, inherits, NA, "try-error"))
  48L
}

map_round <- function(round) {
  task <- function(i, data) {
    if (i == 7L) stop("on purpose")
    if (i == 8L) message("relayed")
    i + data[1L]
  }
  environment(task) <- globalenv()
  folder <- if (round %% 10L == 1L) tempfile()
  on.exit(unlink(folder, recursive = TRUE))
  results <- suppressMessages(
    mpi.map(1:50, task, sample_vector(round), seed = round, errors = "return", resume = folder)
  )
  insist(unlist(results[-7L]) == round + (1:50)[-7L])
  50L
}

# For a master with two workers.
task_rounds <- list(apply = apply_round, map = map_round)
