# A preloaded profiler sees the package's calls, and one for another MPI is named.
#| launch: driver
#| mpi: openmpi4 mpich4

source(fixture("modules.R"), local = TRUE)
mpi <- this_mpi()

profiler <- function(name, is_linked, flags = character()) {
  path <- tempfile("libprofiler", getwd(), ".so")
  source <- fixture("counting-profiler.c")
  mpicc <- mpis[name, "mpicc"]
  if (is_linked) {
    env <- c(OMPI_CC = "cc", LD_RUN_PATH = dirname(mpis[name, "library"]))
    return(shared_object(path, source, flags, mpicc, env = env))
  }
  includes <- grep("^-I", strsplit(system2(mpicc, "-show", TRUE), " ")[[1]], value = TRUE)
  shared_object(path, source, c(includes, flags))
}

job <- script({
  library(Rmpi.rs)
  for (i in 1:3) if (mpi.comm.rank(0) == 0) mpi.send(i, 1, 1, 77, 0) else mpi.recv(0L, 1, 0, 77, 0)
  cat(with(mpi.library(), sprintf("library %s %s, %s\n", vendor, normalizePath(path), profiler)))
})
with_rmpirun <- function(env) run_command(rmpirun(), c("--spmd", "-n", 2, job), env = env)

expect_profile <- function(result, tool, mpi = this_mpi()) {
  expect_job_succeeds(result)
  reports <- sort(lines_with(result, "^profile"))
  expect_identical(reports, paste("profile: 1 start,", c(0, 3), "sends"))
  line <- sprintf("library %s %s, %s", vendor_of(mpi), normalizePath(mpi$library), tool)
  expect_identical(lines_with(result, "^library"), rep(line, 2))
}

linked <- profiler(mpi$name, is_linked = TRUE)

test("a profiler sees the start, the messages and the end, linked against MPI or not", {
  for (tool in c(linked, profiler(mpi$name, is_linked = FALSE))) {
    env <- module(LD_PRELOAD = tool)
    # MPICH's launcher means its native library.
    if (mpi$abi == "standard") env["RMPI_LIBRARY"] <- mpi$library
    expect_profile(run_script(job, 2, env = env), tool)
    expect_profile(with_rmpirun(c(LD_PRELOAD = tool)), tool)
  }
})

test("one that is linked against another MPI is an error that names both", {
  other <- if (mpi$abi == "openmpi") "mpich4" else "openmpi4"
  result <- with_rmpirun(module(LD_PRELOAD = linked, RMPI_LIBRARY = mpis[other, "library"]))
  expect_job_fails(result, paste("profiler", linked, "has loaded .*but RMPI_LIBRARY means"))
  result <- run_script(job, 2, mpiexec = mpis[other, "mpiexec"], env = module(LD_PRELOAD = linked))
  expect_job_fails(result, paste("profiler", linked, "has loaded .*but the launcher"))
})

if (mpi$name == "mpich4") {
  test("where MPI_Finalize may hang, it reports as R exits, and the job has its own status", {
    env <- c(LD_PRELOAD = linked, UCX_TLS = "tcp,self")
    over_tcp <- function(path) run_script(path, 2, env = env)
    expect_profile(over_tcp(job), linked)
    result <- over_tcp(script({
      source(.(job))
      rank <- mpi.comm.rank(0)
      mpi.finalize()
      cat("profile to come\n")
      quit(status = 5 * rank)
    }))
    expect_identical(result$status, 5L)
    expect_identical(lines_with(result, "^profile")[1], "profile to come")
    expect_identical(length(lines_with(result, "^profile: 1 start")), 2L)
  })
}

if (mpi$name == "openmpi4") {
  test("one that defines PMPI_Init too is not taken for an MPI", {
    tool <- profiler(mpi$name, is_linked = TRUE, c("-D_GNU_SOURCE", "-DWITH_OWN_TWIN"))
    env <- c(LD_PRELOAD = tool, RMPI_LIBRARY = mpis["mpich4", "library"])
    expect_job_fails(run_script(job, env = env), "has loaded [^ ]*/libmpi[.]so[.]40, but")
  })

  test("a serial stub of MPI that a package has loaded is no profiler, but a wrapper is", {
    stub <- shared_object("libmpiseq.so", "int MPI_Init(void *argc, void *argv) { return 0; }")
    after_loading <- function(file) {
      run_script(script({
        dyn.load(.(file), local = FALSE)
        cat("size", Rmpi.rs::mpi.comm.size(0), "with", Rmpi.rs::mpi.library()$profiler, "\n")
      }))
    }
    expect_job_succeeds(after_loading(stub), "size 1 with NA")
    expect_job_succeeds(after_loading(linked), paste("size 1 with", linked))
  })

  test("one that wraps only MPI_Init sees the start too", {
    tool <- profiler(mpi$name, is_linked = TRUE, "-DONLY_PLAIN_INIT")
    expect_profile(with_rmpirun(c(LD_PRELOAD = tool)), tool)
  })

  test("ranks get the profiler by their command, since ssh passes on no variables", {
    result <- run_command(rmpirun(), c("--dry-run", job), env = c(LD_PRELOAD = linked))
    expect_job_succeeds(result, paste0("LD_PRELOAD=", linked))
  })

  test("one that was compiled for another MPI, but not linked, is named when it crashes", {
    tool <- profiler("mpich4", is_linked = FALSE)
    result <- run_script(script(Rmpi.rs::mpi.comm.size(0)), env = c(LD_PRELOAD = tool))
    expect_job_fails(result, paste("crashed with the profiler", tool, "loaded.*than Open MPI"))
  })
}

if (mpi$name == "openmpi4" && mpis["openmpi5", "found"]) {
  test("one that R's start ties to the system's MPI is an error, whose cure works", {
    tool <- profiler("openmpi5", is_linked = TRUE, "-Wl,--enable-new-dtags")
    env <- module(dirname(mpis["openmpi5", "mpiexec"]), LD_PRELOAD = tool)
    expect_job_fails(with_rmpirun(env), "export R_LD_LIBRARY_PATH")
    cured <- with_rmpirun(c(env, R_LD_LIBRARY_PATH = R.home("lib")))
    expect_profile(cured, tool, mpis["openmpi5", ])
  })
}
