# Finding an MPI by what its module sets. Cray's and oneAPI's folders are stand-ins, made of links.
#| launch: driver
#| mpi: mpich4

source(fixture("modules.R"), local = TRUE)
mpich <- mpis["mpich4", "library"]

report <- script(with(Rmpi.rs::mpi.library(), writeLines(c(path, paste(vendor, version), mpiexec))))
chosen <- function(...) {
  env <- module(..., R_DEFAULT_PACKAGES = "NULL")
  expect_job_succeeds(run_script(report, env = env))$output
}

test("each of Cray's names is found, by each variable that its module sets", {
  cases <- c(
    CRAY_MPICH_DIR = "libmpi_gnu_123.so.12", MPICH_DIR = "libmpi_cray.so",
    CRAY_LD_LIBRARY_PATH = "libmpi_cray.so.12", LD_LIBRARY_PATH = "libmpi_gnu.so.12",
    CRAY_MPICH_DIR = "libmpich.so"
  )
  for (case in seq_along(cases)) {
    variable <- names(cases)[case]
    # The first is Cray's too, but no MPI.
    files <- file.path("lib", c("libmpi_gtl_cuda.so", cases[case]))
    prefix <- stand_in(stats::setNames(c(mpis["openmpi4", "library"], mpich), files))
    value <- if (endsWith(variable, "PATH")) file.path(prefix, "lib") else prefix
    expect_identical(chosen(NULL, stats::setNames(value, variable))[1], file.path(prefix, files[2]))
  }
})

test("a test double with Cray's version text is named so, and gets nobody else's mpiexec", {
  double <- shared_object("cray/lib/libmpi_gnu_91.so.12", c(
    "#include <string.h>",
    "int PMPI_Get_library_version(char *text, int *length) {",
    '  strcpy(text, "MPI VERSION    : CRAY MPICH version 8.1.25.17 (ANL base 3.4a2)");',
    "  return 0;",
    "}"
  ), c("-Wl,--no-as-needed", mpich))
  expect_identical(chosen(CRAY_MPICH_DIR = "cray"), c(double, "Cray MPICH 8.1.25.17", "NA"))
})

test("a stray library does not take the place of the system's MPI", {
  bundled <- stand_in("lib/libmpi.so.12" = mpich)
  dangling <- stand_in("lib/libmpi.so" = "nowhere", "bin/mpicc" = report)
  whole <- stand_in("lib/libmpi.so.12" = mpich, "bin/mpicc" = report)
  folders <- paste0(c(bundled, dangling), "/lib", collapse = ":")
  expect_identical(
    chosen(LD_LIBRARY_PATH = folders, I_MPI_ROOT = bundled, MPICH_DIR = whole), chosen()
  )
})

test("an MPI that does not load is an error, and no other takes its place", {
  broken <- stand_in("lib/libmpi.so.12" = report)
  dir.create(bin <- file.path(broken, "bin"))
  file.copy(mpis["mpich4", "mpiexec"], file.path(bin, c("mpiexec", "hydra_pmi_proxy")))
  for (env in list(module(bin), module(LD_LIBRARY_PATH = file.path(broken, "lib")))) {
    result <- expect_job_fails(run_script(report, env = env), "no usable MPI library.*PATH")
    expect_match(result$output, file.path(broken, "lib", "libmpi.so.12"), fixed = TRUE)
  }
})

if (mpis["mvapich", "found"]) {
  test("MVAPICH is found by PATH alone, by LD_LIBRARY_PATH alone, and by its file's name", {
    folders <- file.path(prefix_of("mvapich"), c("bin", "lib"))
    for (found in list(
      chosen(folders[1]), chosen(LD_LIBRARY_PATH = folders[2]),
      chosen(LD_LIBRARY_PATH = folders[2], RMPI_LIBRARY = "libmpi.so.0"),
      # As an MPI that is built for Slurm has it.
      chosen(stand_in(mpicc = mpis["mvapich", "mpicc"]))
    )) {
      expect_identical(found[-2], unlist(mpis["mvapich", c("library", "mpiexec")], FALSE, FALSE))
      expect_match(found[2], "^MVAPICH 4[.][0-9]")
    }
  })
}

if (mpis["intel", "found"]) {
  test("Intel MPI is found in each of its layouts, with its mpiexec", {
    for (folder in c("lib/release", "lib64")) {
      root <- tempfile("oneapi", getwd())
      files <- file.path(root, c(file.path(folder, "libmpi.so.12"), "bin/mpiexec", "bin/impi_info"))
      for (parent in dirname(files[1:2])) dir.create(parent, recursive = TRUE)
      file.copy(mpis["intel", "library"], files[1])
      writeLines(c("#!/bin/sh", 'exec mpiexec.hydra "$@"'), files[2])
      file.create(files[3], file.path(root, "bin", "mpiexec.hydra"))
      wrappers <- dirname(shared_object(tempfile("site", getwd(), "/bin/mpiexec"), "int nothing;"))
      for (found in list(
        chosen(c(wrappers, dirname(files[2]))), chosen(I_MPI_ROOT = root),
        chosen(LD_LIBRARY_PATH = dirname(files[1]))
      )) {
        expect_identical(found[-2], files[1:2])
        expect_match(found[2], "^Intel MPI 2021[.][0-9]+$")
      }
    }
  })
}

if (mpis["openmpi5", "found"]) {
  test("a bare name means a module's library, although R searches the system's folder first", {
    library <- mpis["openmpi5", "library"]
    found <- chosen(LD_LIBRARY_PATH = dirname(library), RMPI_LIBRARY = basename(library))
    expect_identical(found[1], library)
  })
}
