# A launcher gets its own library, and another vendor's only with a warning.
#| launch: driver
#| mpi: mpich4

source(fixture("modules.R"), local = TRUE)
vendors <- c(mpich4 = "MPICH", intel = "Intel MPI", mvapich = "MVAPICH")
vendors <- vendors[mpis[names(vendors), "found"]]

job <- script({
  library(Rmpi.rs)
  cat(sprintf("%d of %s\n", mpi.allreduce(1L, 1, comm = 0), mpi.library()$vendor))
})
under <- function(launcher, env, ranks = 2) {
  run_script(job, ranks, mpiexec = mpis[launcher, "mpiexec"], env = env)
}
expect_runs <- function(result, vendor, warning = NULL, ranks = 2) {
  expect_job_succeeds(result, warning)
  expect_identical(lines_with(result, "^. of "), rep(paste(ranks, "of", vendor), ranks))
  expect_identical(length(lines_with(result, "Rmpi.rs: warning")), length(warning))
}

for (index in seq_along(vendors)[length(vendors) > 1]) {
  own <- names(vendors)[index]
  other <- names(vendors)[index %% length(vendors) + 1]

  test(paste(own, "launches its own library, although the module of", other, "is loaded"), {
    folders <- dirname(unlist(mpis[other, c("mpiexec", "library")]))
    expect_runs(under(own, module(folders[1], LD_LIBRARY_PATH = folders[2])), vendors[[own]])
  })

  test(paste(own, "launches the library of", other, "on request, with one warning"), {
    expect_runs(under(own, module(RMPI_LIBRARY = mpis[other, "library"])), vendors[[other]], paste0(
      "launcher is ", vendors[[own]], "'s mpiexec, but the library is ", vendors[[other]],
      ".*launch with ", mpis[other, "mpiexec"]
    ))
  })
}

test("a single rank under the other family's launcher is warned too", {
  result <- under("mpich4", module(RMPI_LIBRARY = mpis["openmpi4", "library"]), ranks = 1)
  expect_runs(result, "Open MPI", "launcher is MPICH's mpiexec", ranks = 1)
})

if (mpis["intel", "found"]) {
  dir.create("apart/mpi/lib", recursive = TRUE)
  apart <- file.path(getwd(), "apart/mpi/lib/libmpi.so.12")
  file.copy(mpis["intel", "library"], apart)
  file.symlink(file.path(prefix_of("intel"), "lib", "libfabric.so.1"), dirname(apart))
  Sys.setenv(FI_PROVIDER_PATH = file.path(prefix_of("intel"), "lib"))

  test("rmpirun passes over another vendor's mpiexec on PATH for the library's own", {
    env <- module(c("/usr/bin", dirname(mpis["intel", "mpiexec"])), RMPI_LIBRARY = apart)
    result <- expect_job_succeeds(run_command(rmpirun(), c("--dry-run", job), env = env))
    expect_identical(sub(" .*", "", result$output), mpis["intel", "mpiexec"])
  })

  test("with no mpiexec of its own, a library runs under another's, with one warning", {
    result <- run_command(rmpirun(), c("--spmd", "-n", 2, job), env = module(RMPI_LIBRARY = apart))
    expect_runs(result, "Intel MPI", "launcher is MPICH's mpiexec.*launch with its own mpiexec")
  })

  test("it does not spawn through Open MPI's", {
    env <- module(RMPI_LIBRARY = apart)
    result <- run_script(script(Rmpi.rs::mpi.spawn.Rslaves(nslaves = 1)), env = env)
    expect_job_fails(result, "first mpiexec on PATH, but /usr/bin/mpiexec.*by RMPI_LIBRARY")
  })
}
