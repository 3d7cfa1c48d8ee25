# Real packages that load Rmpi by name run on the alias.
#| launch: driver
#| mpi: openmpi4 mpich4
#| packages: snow snowfall future BiocParallel irace
#| timeout: 300

lib <- file.path(getwd(), "alias library")
with_alias <- c(R_LIBS = paste(lib, Sys.getenv("R_LIBS"), sep = ":"))

test("installing refuses to replace a real Rmpi unless told to", {
  dir.create(file.path(lib, "Rmpi"), recursive = TRUE)
  writeLines("Package: Rmpi", file.path(lib, "Rmpi", "DESCRIPTION"))
  expect_error(Rmpi.rs::mpi.install.alias(lib), "force = TRUE", "mpi_argument_error")
  expect_identical(list.files(lib, recursive = TRUE), "Rmpi/DESCRIPTION")
  Rmpi.rs::mpi.install.alias(lib, force = TRUE)
  Rmpi.rs::mpi.install.alias(lib)
  expect_true(packageVersion("Rmpi", lib) >= "0.7")
})

test("the alias has every export, a profile and the native names", {
  expect_job_succeeds(run_script(env = with_alias, script({
    library(Rmpi)
    exports <- getNamespaceExports("Rmpi.rs")
    stopifnot(
      setequal(getNamespaceExports("Rmpi"), exports),
      exports %in% ls(asNamespace("Rmpi"), all.names = TRUE),
      file.exists(system.file("Rprofile", package = "Rmpi")),
      is.loaded("mpi_initialize"), is.loaded("mpi_comm_size"), mpi.comm.size(0) == 1,
      identical(.Call("mpi_finalize", PACKAGE = "Rmpi"), 1L)
    )
  })))
})

clusters <- script({
  package_of_worker <- function(...) environmentName(environment(Rmpi::mpi.send))
  check <- function(name, answers) {
    stopifnot(identical(unlist(answers, use.names = FALSE), rep("Rmpi.rs", 2)))
    cat(name, "works\n")
  }
  cluster <- snow::makeMPIcluster(2)
  check("snow", snow::clusterApplyLB(cluster, 1:2, package_of_worker))
  snow::stopCluster(cluster)

  snowfall::sfInit(parallel = TRUE, cpus = 2, type = "MPI")
  check("snowfall", snowfall::sfLapply(1:2, package_of_worker))
  snowfall::sfStop()

  cluster <- parallelly::makeClusterMPI(2)
  future::plan(future::cluster, workers = cluster)
  check("future", future::value(lapply(1:2, function(i) future::future(package_of_worker()))))
  parallel::stopCluster(cluster)

  cluster <- parallel::makeCluster(2, type = "MPI")
  check("parallel", parallel::parLapply(cluster, 1:2, package_of_worker))
  parallel::stopCluster(cluster)

  # Last, since it leaves snow believing that its cluster still runs.
  backend <- BiocParallel::bpstart(BiocParallel::SnowParam(2, type = "MPI"))
  stopifnot(identical(BiocParallel::bplapply(1:2, `-`, BPPARAM = backend), list(-1L, -2L)))
  check("BiocParallel", BiocParallel::bplapply(1:2, package_of_worker, BPPARAM = backend))
  BiocParallel::bpstop(backend)
  # So this call finds workers that have ended.
  again <- try(BiocParallel::bplapply(1:2, package_of_worker, BPPARAM = backend), silent = TRUE)
  stopifnot(grepl("would never end", again))
})

test("clusters work: spawned on the installed alias, or adopted under --as-rmpi", {
  aliases <- function() list.files(c(".", dirname(tempdir())), "^[.]Rmpi-alias", all.files = TRUE)
  before <- aliases()
  result <- if (mpi_can("spawn")) {
    run_script(clusters, env = with_alias, timeout = 100)
  } else {
    run_command(rmpirun(), c("--as-rmpi", "-n", 3, clusters), timeout = 100)
  }
  expect_job_succeeds(result)
  expect_identical(sum(endsWith(result$output, " works")), 5L)
  expect_identical(setdiff(aliases(), before), character())
})

test("a cluster that is never stopped ends with the script", {
  path <- script(cat(unlist(parallel::parLapply(parallel::makeCluster(2, "MPI"), 1:2, `-`)), "\n"))
  expect_job_succeeds(run_master(path, workers = 2, env = with_alias), "-1 -2")
})

test("irace tunes on the workers", {
  path <- script({
    run <- function(experiment, scenario) {
      stopifnot(environmentName(environment(Rmpi::mpi.send)) == "Rmpi.rs", !Rmpi::mpi.is.master())
      list(cost = (experiment$configuration$x - 2)^2)
    }
    scenario <- list(
      targetRunner = run, instances = 1:10, maxExperiments = 100, seed = 1, logFile = "",
      parallel = 2, mpi = TRUE, quiet = TRUE
    )
    best <- irace::irace(scenario, irace::readParameters(text = 'x "" r (-5, 5)'))
    cat("best", round(best$x[1]), "\n")
  })
  expect_job_succeeds(run_master(path, workers = 2, env = with_alias), "best 2")
})

test("snow's RMPISNOW", {
  path <- script(cat("ranks", unlist(clusterCall(getMPIcluster(), mpi.comm.rank, 0)), "\n"))
  words <- c("-n", 3, "sh", system.file("RMPISNOW", package = "snow"), "-q", "-f", path)
  expect_job_succeeds(run_command(Sys.getenv("MPIEXEC"), words, env = with_alias), "ranks 1 2")
})
