# Round trips of each kind of object through mpi.send.Robj and mpi.recv.Robj, beside
# serialize(xdr = FALSE) with a typed send. The target: twice as fast on average, and functions
# about as fast, since R's serializer writes those.
# Usage, from the repository root: mpiexec -n 2 Rscript bench/objects.R [kind ...]
library(Rmpi.rs)
source(file.path("bench", "objects-kinds.R"))

comm <- 0L
if (mpi.comm.size(comm) != 2L) stop("run this on two ranks")
rank <- mpi.comm.rank(comm)
peer <- 1L - rank
raw_type <- 4L

ways <- list(
  serialize = list(
    send = function(x) mpi.send(serialize(x, NULL, xdr = FALSE), raw_type, peer, 0L, comm),
    receive = function() {
      mpi.probe(peer, 0L, comm)
      unserialize(mpi.recv(raw(mpi.get.count(raw_type)), raw_type, peer, 0L, comm))
    }
  ),
  Robj = list(
    send = function(x) mpi.send.Robj(x, peer, 0L, comm),
    receive = function() mpi.recv.Robj(peer, 0L, comm)
  )
)

# The seconds for each of `trips` round trips, the same on both ranks.
time_trips <- function(way, x, trips) {
  mpi.barrier(comm)
  start <- Sys.time()
  for (trip in seq_len(trips)) {
    if (rank == 0L) way$send(x)
    received <- way$receive()
    if (rank == 1L) way$send(received)
  }
  mpi.allreduce(as.numeric(Sys.time() - start, units = "secs") / trips, 2L, "max", comm)
}

# The median of five batches of about 0.1 s. The ways take turns, so that both meet the same noise.
time_ways <- function(x) {
  trips <- vapply(ways, function(way) {
    time_trips(way, x, 1L)
    ceiling(0.1 / time_trips(way, x, 3L))
  }, 0)
  apply(replicate(5L, mapply(time_trips, ways, list(x), trips)), 1L, median)
}

kinds <- object_kinds()
wanted <- commandArgs(TRUE)
if (length(wanted)) kinds <- kinds[match.arg(wanted, names(kinds), several.ok = TRUE)]
seconds <- vapply(kinds, time_ways, c(serialize = 0, Robj = 0))
speed_up <- seconds["serialize", ] / seconds["Robj", ]

if (rank == 0L) {
  print(data.frame(
    bytes = vapply(kinds, function(x) length(serialize(x, NULL)), 0L),
    serialize_us = round(1e6 * seconds["serialize", ], 1),
    Robj_us = round(1e6 * seconds["Robj", ], 1),
    speed_up = round(speed_up, 2)
  ))
  cat(sprintf("geometric mean %.2f, least %.2f\n", exp(mean(log(speed_up))), min(speed_up)))
}
mpi.quit()
