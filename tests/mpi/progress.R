# Waits and tests make progress on an MPI that seldom looks at the network when it is tested.
# How seldom Intel MPI does differs between machines, so it is set here.
#| launch: ranks 2
#| mpi: intel
#| env: I_MPI_FABRICS=ofi I_MPI_SHM_SPIN_RATIO=100000

options(mpi.timeout = 30)
me <- mpi.comm.rank()

# Each polls for request 0, and says whether it has finished.
polls <- list(
  mpi.test = function() mpi.test(0),
  mpi.testall = function() mpi.testall(1),
  mpi.testany = function() mpi.testany(1)$flag,
  mpi.testsome = function() mpi.testsome(1)$count == 1,
  mpi.wait = function() is.null(mpi.wait(0)),
  mpi.waitall = function() is.null(mpi.waitall(1)),
  mpi.waitany = function() mpi.waitany(1) == 0,
  mpi.waitsome = function() mpi.waitsome(1)$count == 1
)

# Rank 0 is napping by the time that rank 1 acts.
be_late <- function() if (me == 1) Sys.sleep(0.05)

test("the first collective, and a later one", {
  for (call in 1:2) {
    be_late()
    mpi.barrier()
    expect_identical(mpi.allreduce(me + call, type = 1), 2L * call + 1L)
  }
})

for (name in names(polls)) {
  test(paste(name, "finishes a large message and a collective"), {
    sent <- as.double(1:1e5)
    received <- double(1e5)
    be_late()
    if (me == 1) mpi.isend(sent, 2, 0, 7) else mpi.irecv(received, 2, 1, 7)
    expect_true(wait_until(polls[[name]]()))
    if (me == 0) expect_identical(received, sent)
    be_late()
    mpi.ibarrier()
    expect_true(wait_until(polls[[name]]()))
  })
}

test("mpi.iprobe and mpi.probe find a message", {
  for (tag in 8:9) {
    be_late()
    if (me == 1) mpi.send(42L, 1, 0, tag)
  }
  if (me == 0) {
    expect_true(wait_until(mpi.iprobe(1, 8)))
    mpi.probe(1, 9)
    expect_identical(mpi.get.sourcetag(), c(1L, 9L))
    for (tag in 8:9) mpi.recv(integer(1), 1, 1, tag)
  }
})
