# mpi.library() describes the MPI that the test was started with.
#| launch: ranks 2

mpi <- this_mpi()
used <- mpi.library()
# MVAPICH's mpiexec gives the release of MPICH from which it comes.
teller <- mpi$mpiexec
if (mpi$name == "mvapich") teller <- file.path(dirname(teller), "mpichversion")

test("path, vendor, version, ABI and launcher", {
  expect_identical(normalizePath(used$path), normalizePath(mpi$library))
  expect_identical(used$abi, if (nzchar(Sys.getenv("RMPI_TEST_LINKED"))) "linked" else mpi$abi)
  expect_identical(used$vendor, vendor_of(mpi))
  expect_match(used$version, "^([45]|2021)[.][0-9]+([.][0-9]+)?$")
  expect_match(system2(teller, "--version", stdout = TRUE), used$version, fixed = TRUE)
  expect_identical(normalizePath(used$mpiexec), normalizePath(mpi$mpiexec))
})
