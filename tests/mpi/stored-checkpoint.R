# A checkpoint folder in format 1, as the first release wrote it, still opens whole.
#| launch: ranks 2
#| mpi: any
#| env: RMPI_CHECKPOINT_DIR=checkpoint-1
source(project_file("tests", "mpi", "samples", "values.R"))
source(fixture("stored-values.R"))

rank <- mpi.comm.rank()
if (rank == 0) {
  file.copy(project_file("tests", "mpi", "samples", "checkpoint-1"), ".", recursive = TRUE)
}
mpi.barrier()

test("the version and each rank's generator come back", {
  saved <- mpi.checkpoint.load()
  drawn <- runif(2)
  expect_identical(c(saved$version, mpi.checkpoint.version()), c(3L, 3L))
  set.seed(100 + rank)
  expect_identical(drawn, runif(5)[4:5])
})

test("the global and the local state come back", {
  expect_stored_values(saved$global)
  expect_identical(saved$local$rank, rank)
  expect_stored_closures(saved$local$closures)
})

test("the job goes on in the same folder, and what it read can be stored again", {
  expect_identical(mpi.checkpoint(mpi.checkpoint.load()$global, rank), 4L)
  saved <- mpi.checkpoint.load()
  expect_identical(saved[c("version", "local")], list(version = 4L, local = rank))
  expect_stored_values(saved$global)
})
