# An MPI gets its own libraries, although Debian's R puts the system's first in LD_LIBRARY_PATH.
#| launch: driver
#| mpi: openmpi5

source(fixture("modules.R"), local = TRUE)
real <- prefix_of("openmpi5")

# Open MPI 5 again, with a RUNPATH in the place of each RPATH, as Spack can build it, or with none.
copy_of_open_mpi <- function(has_runpath) {
  copies <- c(
    file.path("bin", c("mpiexec", "ompi_info", "prte", "prterun", "prted")),
    file.path("lib", dir(file.path(real, "lib"), "^lib(mpi|open-pal|pmix|prrte)[.]so[.][0-9]+$"))
  )
  links <- c("etc", "share", file.path("lib", dir(file.path(real, "lib"), "[.]so")))
  links <- setdiff(links, copies)
  prefix <- stand_in(stats::setNames(file.path(real, links), links))
  dir.create(file.path(prefix, "bin"))
  file.copy(file.path(real, copies), files <- file.path(prefix, copies))
  change <- if (has_runpath) c("--set-rpath", "$ORIGIN/../lib") else "--remove-rpath"
  expect_job_succeeds(run_command("patchelf", c(change, files)))
  prefix
}

loaded <- function(prefix, ...) {
  prefixes <- c(OPAL_PREFIX = prefix, PRTE_PREFIX = prefix, PMIX_PREFIX = prefix)
  module(file.path(prefix, "bin"), prefixes, ...)
}

job <- script({
  library(Rmpi.rs)
  mpi.start.workers(1)
  pmix <- function(...) {
    unique(sub("^[^/]*", "", grep("/libpmix[.]", readLines("/proc/self/maps"), value = TRUE)))
  }
  writeLines(paste("uses", c(pmix(), unlist(mpi.apply(1, pmix)))))
})
expect_own_pmix <- function(result, prefix) {
  expect_job_succeeds(result)
  line <- paste0("uses ", prefix, "/lib/libpmix.so.2")
  expect_identical(lines_with(result, "^uses"), c(line, line))
}

spack <- copy_of_open_mpi(has_runpath = TRUE)

test("with a RUNPATH: plain R, its daemon and its spawned worker", {
  expect_own_pmix(run_script(job, env = loaded(spack)), spack)
})

test("with a RUNPATH: rmpirun, from a shell and from R", {
  expect_own_pmix(run_command(rmpirun(), c("-n", 2, job), env = loaded(spack)), spack)
  expect_own_pmix(run_script(script(Rmpi.rs::mpi.run(.(job), n = 2)), env = loaded(spack)), spack)
  by_system <- script(quit(status = system2(.(rmpirun()), c("-n", 2, .(job)))))
  expect_own_pmix(run_script(by_system, env = loaded(spack)), spack)
})

test("with no run path, and a module's LD_LIBRARY_PATH, which R puts after its own folders", {
  plain <- copy_of_open_mpi(has_runpath = FALSE)
  env <- loaded(plain, LD_LIBRARY_PATH = file.path(plain, "lib"))
  expect_own_pmix(run_script(job, env = env), plain)
})

test("a component that is loaded later gets its own libraries, and they get theirs", {
  # Test doubles. The two below the component have the names of libraries of the system.
  link <- function(path, code, below = NULL) {
    shared_object(file.path(spack, path), code, c(
      paste0("-Wl,-soname,", basename(path)), below,
      paste0("-Wl,--enable-new-dtags,-rpath,", dirname(c(below, ".")[1]))
    ))
  }
  deep <- link("deep/libBrokenLocale.so.1", "int deep(void) { return 42; }")
  near <- link("near/libanl.so.1", "int deep(void); int near(void) { return deep(); }", deep)
  component <- link("lib/openmpi/late.so", "int near(void); void f(int *x) { *x = near(); }", near)
  expect_job_succeeds(pattern = "^42$", run_script(env = loaded(spack), script({
    library <- Rmpi.rs::mpi.library()
    dyn.load(.(component))
    cat(.C("f", 0L)[[1]])
  })))
})

test("a component's own libcurl, a test double, does not take the place of R's", {
  curl <- file.path(spack, "old/libcurl.so.4")
  shared_object(curl, "int old(void) { return 1; }", "-Wl,-soname,libcurl.so.4")
  shared_object(
    file.path(spack, "lib/openmpi/unused.so"), "int old(void); int f(void) { return old(); }",
    c(curl, paste0("-Wl,--enable-new-dtags,-rpath,", dirname(curl)))
  )
  result <- expect_job_succeeds(run_script(env = loaded(spack), script({
    library <- Rmpi.rs::mpi.library()
    writeLines(libcurlVersion())
  })))
  expect_identical(result$output, c(libcurlVersion()))
})

if (mpis["intel", "found"]) {
  test("Intel MPI gets its own libfabric, which it asks for by name", {
    dir.create("oneapi/lib", recursive = TRUE)
    file.copy(mpis["intel", "library"], "oneapi/lib")
    dir.create("oneapi/bin")
    file.create("oneapi/bin/mpicc")
    expect_job_succeeds(run_command("patchelf", c("--remove-rpath", "oneapi/lib/libmpi.so.12")))
    own <- file.path(prefix_of("intel"), "lib")
    env <- module(
      LD_LIBRARY_PATH = paste0(getwd(), "/oneapi/lib:", own), FI_PROVIDER_PATH = own,
      I_MPI_FABRICS = "ofi"
    )
    result <- expect_job_succeeds(run_script(env = env, script({
      size <- Rmpi.rs::mpi.comm.size(0)
      maps <- grep("/libfabric[.]", readLines("/proc/self/maps"), value = TRUE)
      writeLines(unique(sub("^[^/]*", "uses ", maps)))
    })))
    expect_identical(lines_with(result, "^uses"), paste0("uses ", own, "/libfabric.so.1"))
  })
}
