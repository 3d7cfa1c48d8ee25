# Jobs under sbatch and srun. tools/test-cluster.sh provides a Slurm with three nodes of four CPUs.
#| launch: driver
#| timeout: 600

source(project_file("tests", "cluster", "fixtures", "slurm.R"))
pool <- project_file("tests", "cluster", "fixtures", "pool.R")

test("rmpirun takes its size and its launcher from the allocation", {
  result <- run_batch(c(rmpirun(), "--dry-run", pool), c(rmpirun(), pool))
  expect_job_succeeds(result, "checked: node1 node1 node1")
  expect_match(result$output, paste0("/srun .*", plugin, " -n 3 "))
})

test("rmpirun --launcher mpiexec --spmd, and the script's status is the job's", {
  result <- run_batch(c(rmpirun(), "--launcher", "mpiexec", "--spmd", script({
    total <- mpi.allreduce(1L, 1, comm = 0)
    if (mpi.comm.rank(0) == 0) quit(status = 4 + total)
  })))
  expect_job_fails(result)
  expect_identical(result$status, 7L)
})

test("the master's status is the job's under srun too", {
  result <- run_batch(c(rmpirun(), script(quit(status = 7))))
  expect_job_fails(result)
  expect_identical(result$status, 7L)
})

starting_workers <- script({
  library(Rmpi.rs)
  cat(mpi.start.workers(), "workers gave", mpi.parSapply(1:4, function(i) i^2), "\n")
})

test("mpi.start.workers() under plain srun", {
  expect_job_succeeds(run_srun(plugin, rscript(), starting_workers), "2 workers gave 1 4 9 16")
})

test("an error on one rank ends a plain srun", {
  expect_job_fails(pattern = "rank 2 failed", run_srun(plugin, rscript(), script({
    library(Rmpi.rs)
    if (mpi.comm.rank(0) == 2) stop("trouble")
    mpi.barrier(0)
  })))
})

test("a killed worker ends a plain srun", {
  expect_job_fails(pattern = "(rank|task) 2", run_srun(plugin, rscript(), script({
    library(Rmpi.rs)
    mpi.start.workers()
    mpi.remote.exec(if (mpi.comm.rank() == 2) tools::pskill(Sys.getpid(), 9) else Sys.sleep(1000))
  })))
})

test("srun with no MPI plugin is told which to use", {
  result <- run_srun("--mpi=none", rscript(), starting_workers)
  expect_job_fails(result, "do not match: srun started 3 ranks.*srun --mpi=pmix")
  expect_no_match(result$output, "workers gave")
})

test("a single task needs no plugin", {
  result <- run_srun("--ntasks=1", "--mpi=none", rscript(), script({
    cat("size", Rmpi.rs::mpi.comm.size(0), "\n")
  }))
  expect_job_succeeds(result, "size 1")
})

test("spawning in a batch script fills the allocation, or names the cure", {
  result <- run_batch(c(rscript(), starting_workers))
  if (mpi_can("spawn")) {
    expect_job_succeeds(result, "3 workers gave 1 4 9 16")
  } else {
    expect_job_fails(result, "rmpirun -n N")
  }
})
