# Jobs with two ranks on each of three nodes, and the loss of a node.
#| launch: driver
#| timeout: 900
source(project_file("tests", "cluster", "fixtures", "slurm.R"))
source(project_file("tests", "mpi", "harness", "faults.R"))

six <- c("--nodes=3", "--ntasks-per-node=2")
hosts <- "node1 node1 node2 node2 node3 node3"

with_master <- script({
  cat("on", mpi.get.processor.name(), unlist(mpi.remote.exec(mpi.get.processor.name())), "\n")
  draw <- function(i) i + runif(1)
  big <- runif(5e5)
  stopifnot(
    identical(mpi.map(1:200, function(i) i * big[i]), as.list(1:200 * big[1:200])),
    identical(mpi.map(1:6, function(i) i * big), lapply(1:6, function(i) i * big)),
    identical(mpi.map(1:50, draw, seed = 1), mpi.map(1:50, draw, seed = 1))
  )
})

# Each rank finds the file behind its matrix among its own mappings. The nodes' /dev/shm are
# different devices, so two ranks name the same file only if they read the same memory.
on_every_rank <- script({
  rank <- mpi.comm.rank(0)
  counts <- mpi.share(matrix(rep(1:6 + 0, each = 1e6), ncol = 6), comm = 0)
  stopifnot(mpi.allreduce(sum(counts[, rank + 1]), comm = 0) == 21e6)
  maps <- strsplit(grep("/dev/shm/|/memfd:", readLines("/proc/self/maps"), value = TRUE), " +")
  bytes <- vapply(maps, function(map) diff(as.numeric(paste0("0x", strsplit(map[1], "-")[[1]]))), 0)
  files <- vapply(maps[abs(bytes - 48e6) < 1e5], function(map) paste(map[4:5], collapse = " "), "")
  files <- mpi.allgather.Robj(unique(files), comm = 0)
  nodes <- mpi.allgather.Robj(mpi.get.processor.name(), comm = 0)
  if (rank == 0) cat("on", nodes, "with copies", match(files, unique(files)), "\n")
})

for (launcher in c("srun", "mpiexec")) {
  run <- c(rmpirun(), "--launcher", launcher)
  test(paste("a master and mpi.map, with", launcher), {
    expect_job_succeeds(run_batch(c(run, with_master), options = six), paste("on", hosts))
  })

  test(paste("every rank, and one shared copy on each node, with", launcher), {
    result <- run_batch(c(run, "--spmd", on_every_rank), options = six)
    expect_job_succeeds(result, paste("on", hosts, "with copies 1 1 2 2 3 3"))
  })
}

# Its sums are exact, since MPICH's rounding depends on which ranks share a node.
in_stages <- script({
  saved <- mpi.checkpoint.load()
  own <- if (saved$version == 0) mpi.resilient.rank() else saved$local
  while (mpi.checkpoint.version() < 4) {
    Sys.sleep(1)
    own <- (7 * own + mpi.resilient.allreduce(own^2)) %% 10007
    mpi.checkpoint(TRUE, own)
  }
  total <- mpi.resilient.allreduce(own)
  if (mpi.resilient.rank() == 0) cat("answer", total, "\n")
})
own <- 0:5
for (stage in 1:4) own <- (7 * own + sum(own^2)) %% 10007
expected <- paste("answer", sum(own), "")

resilient <- function(...) {
  unlink("saved", recursive = TRUE)
  c(rmpirun(), "--spmd", "--checkpoint-dir=saved", ..., in_stages)
}

test("--restarts resumes a job whose rank was killed", {
  result <- run_batch(resilient("--restarts=1"), options = six, env = c(RMPI_FAULTS = "5,2,0,0"))
  expect_job_succeeds(result, "rank 5 .on node3. was killed.*starts again.*resuming from version 2")
  expect_identical(answer_of(result), expected)
})

# Loses node3 after the first checkpoint, and brings it back when the job has ended, or with
# `is_requeued` once it waits in the queue.
run_and_lose <- function(..., options, is_requeued = FALSE) {
  job <- start_batch(resilient(...), options = c(six, options))
  expect_true(wait_until(length(dir("saved", "^version-[0-9]+$")) > 0, 90))
  lose_node("node3")
  if (is_requeued) {
    state <- function() system2("squeue", c("--noheader", "--format=%T", "--jobs", job$id), TRUE)
    expect_true(wait_until(identical(state(), "PENDING"), 90))
    boot_node("node3")
  } else {
    on.exit(boot_node("node3"))
  }
  finish_batch(job, 120)
}

test("the loss of a node ends the job", {
  expect_job_fails(run_and_lose(options = "--no-requeue"), "NODE FAILURE|Node failure")
})

test("Slurm requeues a job that has lost a node, and it resumes", {
  result <- run_and_lose(options = "--requeue", is_requeued = TRUE)
  expect_job_succeeds(result, "resuming from version")
  expect_identical(answer_of(result), expected)
})

for (launcher in c("srun", "mpiexec")) {
  test(paste("with --no-kill, --restarts resumes on the nodes that are left, with", launcher), {
    result <- run_and_lose("--restarts=1", "--launcher", launcher, options = "--no-kill")
    expect_job_succeeds(result, "lost node3.*resuming from version")
    expect_identical(answer_of(result), expected)
  })
}
