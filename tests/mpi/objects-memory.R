# mpi.recv.Robj never holds a large object twice. The variable has malloc return all freed vectors
# to the system, so that no memory which is resident already can hide a copy.
#| launch: ranks 2
#| mpi: openmpi4 openmpi5 mpich4
#| env: MALLOC_MMAP_THRESHOLD_=65536

rank <- mpi.comm.rank()
bytes <- 7.2e7
numbers <- function(share) seq_len(share * bytes / 8) + 0.5

status_bytes <- function(field) {
  line <- grep(paste0("^", field), readLines("/proc/self/status"), value = TRUE)
  1024 * as.numeric(gsub("[^0-9]", "", line))
}

# On rank 1, gives what the receive added to the peaks of memory and of address space, over `bytes`.
added_by <- function(object, send = function() mpi.send.Robj(object, 1, 0)) {
  force(object)
  if (rank == 0) return(send())
  gc()
  # Resets the peak of memory. That of address space cannot be reset.
  writeLines("5", "/proc/self/clear_refs")
  before <- c(memory = status_bytes("VmRSS"), addresses = status_bytes("VmSize"))
  copy <- mpi.recv.Robj(0, 0)
  added <- (c(status_bytes("VmHWM"), status_bytes("VmPeak")) - before) / bytes
  expect_true(identical(copy, object))
  added
}

# Such an MPI holds a copy of its own, also for a C program that probes and then receives.
most <- 1.1 + mpi_can("buffers-large-messages")

expect_once <- function(added, what = "memory") {
  force(added)
  if (rank == 1) expect(all(added[what] > 0.9 & added[what] <= most), toString(added), sys.call())
}

test("a vector of a shape that has come before is received in place, with no other copy", {
  for (share in c(0.01, 0.02)) added_by(numbers(share))
  expect_once(added_by(numbers(1)), c("memory", "addresses"))
})

test("nor does a new shape take twice its memory", {
  columns <- function(count, share) as.data.frame(replicate(count, numbers(share), FALSE))
  for (make in list(
    function() matrix(numbers(1), 1000),
    function() setNames(columns(100, 0.01), 1:100),
    function() list(a = numbers(0.5), b = list(columns(2, 0.125), matrix(numbers(0.25), 10)))
  )) {
    object <- make()
    for (time in 1:2) expect_once(added_by(object))
  }
})

test("nor does a wrong guess, or a message from serialize()", {
  integers <- seq_len(bytes / 4) + 1L
  expect_once(added_by(integers))
  expect_once(added_by(integers, function() mpi.send(serialize(integers, NULL), 4, 1, 0)))
})
