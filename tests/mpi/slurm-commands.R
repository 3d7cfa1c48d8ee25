# The command lines that rmpirun makes in Slurm allocations. tests/cluster has a real Slurm.
#| launch: driver
#| mpi: openmpi4

loadNamespace("Rmpi.rs")
Sys.unsetenv(grep("^(SLURM|SRUN)_", names(Sys.getenv()), value = TRUE))
dir.create("bin")
writeLines(c("#!/bin/sh", "# A test double of srun.", "echo none pmi2 pmix"), "bin/srun")
Sys.chmod("bin/srun", "755")
Sys.setenv(PATH = paste0(normalizePath("bin"), ":", Sys.getenv("PATH")), SLURM_JOB_ID = "1")
invisible(file.create("job.R"))

with_variables <- function(variables, code) {
  do.call(Sys.setenv, as.list(variables))
  on.exit(Sys.unsetenv(names(variables)))
  code
}

# The command, with "RANK" for each copy of the rank's program, and without --kill-on-bad-exit.
command <- function(variables, ...) {
  printed <- function() utils::capture.output(Rmpi.rs::mpi.run("job.R", ..., dry.run = TRUE))
  line <- with_variables(variables, printed())
  line <- gsub("/bin/sh .*? --args", "RANK", line, perl = TRUE)
  gsub("\\S*/(srun|mpiexec)\\S*", "\\1", gsub(" --kill-on-bad-exit=1", "", line))
}

allocation <- function(cpus, ...) c(SLURM_JOB_CPUS_PER_NODE = cpus, ...)
threads <- allocation("32(x4)", SLURM_NTASKS = 32, SLURM_CPUS_PER_TASK = 4)
single <- allocation("4", SLURM_NTASKS = 1, SLURM_CPUS_PER_TASK = 4)

test("CPUs per task", {
  expect_identical(command(threads), "srun --nodes=4 --cpus-per-task=4 --mpi=pmix -n 32 RANK")
  expect_match(command(threads, n = 2), "^srun --nodes=2 --cpus-per-task=4 .* -n 2 ")
  expect_match(command(threads, n = 64), "--cpus-per-task=2 --mpi=pmix -n 64 ")
  expect_match(command(threads, launcher.args = "-c8", n = 16), "--cpus-per-task=4 .* -c8 -n 16 ")
  expect_identical(
    command(c(single, SRUN_CPUS_PER_TASK = 4)),
    "env -u SRUN_CPUS_PER_TASK srun --nodes=1 --cpus-per-task=1 --mpi=pmix -n 4 RANK"
  )
  expect_match(command(single, n = 1, spmd = TRUE), "--cpus-per-task=4 .* -n 1 ")
  expect_match(command(single, launcher = "mpiexec"), "^mpiexec .* -n 4 env SLURM_CPUS_PER_TASK=1 ")
  expect_match(command(allocation("8(x2),4", SLURM_CPUS_PER_TASK = 4)), "task=4 .* -n 5 ")
  expect_match(command(allocation("8", SLURM_NTASKS = 8, SRUN_CPUS_PER_TASK = 2)), "=2 .* -n 4 ")
})

test("tasks that asked for no CPUs may use all the job's", {
  expect_identical(
    command(allocation("32", SLURM_NTASKS = 4)), "srun --nodes=1 --mpi=pmix -n 4 RANK"
  )
  expect_match(command(allocation("32(x2)", SLURM_TASKS_PER_NODE = "3(x2)")), " -n 6 ")
})

test("more ranks than CPUs", {
  expect_match(command(allocation("1", SLURM_NTASKS = 1)), "--overcommit --mpi=pmix -n 2 ")
  expect_error(command(single, n = 6), "-n is 6, but this Slurm job has 4 CPUs")
  expect_match(command(single, n = 6, launcher.args = "--overcommit"), " -n 6 ")
  expect_match(command(allocation("1", SLURM_NTASKS = 5, SLURM_OVERCOMMIT = 1)), " -n 5 ")
})

test("variables that are stale, or not numbers", {
  stale <- allocation("2", SLURM_NTASKS = 9, SLURM_CPUS_PER_TASK = 8)
  expect_match(command(stale), "--cpus-per-task=1 --mpi=pmix -n 2 ")
  nonsense <- allocation("3", SLURM_NTASKS = "-1", SLURM_CPUS_PER_TASK = "x", SLURM_HET_SIZE = "0")
  expect_identical(command(nonsense), "srun --nodes=1 --mpi=pmix -n 3 RANK")
  expect_match(command(c(single, SLURM_EXPORT_ENV = "NONE")), "^env -u SLURM_EXPORT_ENV srun ")
})

test("a heterogeneous job", {
  parts <- c(
    SLURM_HET_SIZE = 2, SLURM_NTASKS = 1, SLURM_NTASKS_HET_GROUP_0 = 1,
    SLURM_CPUS_PER_TASK_HET_GROUP_0 = 8, SLURM_JOB_CPUS_PER_NODE_HET_GROUP_0 = "8",
    SLURM_NTASKS_HET_GROUP_1 = 6, SLURM_CPUS_PER_TASK_HET_GROUP_1 = 2,
    SLURM_JOB_CPUS_PER_NODE_HET_GROUP_1 = "6(x2)"
  )
  expect_identical(command(parts), paste(
    "srun --nodes=1 --cpus-per-task=8 --mpi=pmix -n 1 env SLURM_CPUS_PER_TASK=8 RANK :",
    "--nodes=2 --cpus-per-task=2 --mpi=pmix -n 6 env SLURM_CPUS_PER_TASK=2 RANK"
  ))
  expect_match(command(parts, n = 13), "task=8 .* -n 1 .* : .*task=1 .* -n 12 ")
  expect_identical(
    command(parts, n = 6, launcher.args = "--het-group=1"),
    "srun --mpi=pmix --het-group=1 -n 6 RANK"
  )
})

test("inside a step", {
  shell <- allocation("3", SLURM_NTASKS = 1, SLURM_STEP_ID = 0, SLURM_CPU_BIND = "mask_cpu:0x1")
  expect_identical(
    command(c(shell, SLURM_MPI_TYPE = "none")),
    "env -u SLURM_CPU_BIND srun --overlap --nodes=1 --mpi=pmix -n 3 RANK"
  )
  expect_match(command(shell, launcher = "mpiexec"), "^env -u \\S+ SLURM_OVERLAP=1 mpiexec ")
  expect_match(command(c(shell, SLURM_MPI_TYPE = "pmi2", PMI_FD = 9)), "--mpi=pmix")
  expect_no_match(command(c(shell, SLURM_MPI_TYPE = "pmi2")), "--mpi")

  later <- allocation("8", SLURM_NTASKS = 4, SLURM_STEP_NUM_TASKS = 4, SLURM_PROCID = 1)
  expect_error(command(later), "srun has started 4 copies of rmpirun")
  expect_error(command(later, n = 8), "srun has started 4 copies of rmpirun")
  expect_match(command(later, n = 2), " -n 2 ")
  of_two <- replace(later, c("SLURM_NTASKS", "SLURM_STEP_NUM_TASKS"), 2)
  expect_match(command(c(of_two, SLURM_CPUS_PER_TASK = 4), n = 4), " -n 4 ")
})

test("the plugin for each vendor", {
  plugin <- function(vendor, description = "") {
    Rmpi.rs:::plugin_for(list(vendor = vendor, description = description))
  }
  expect_identical(plugin("Cray MPICH"), "cray_shasta")
  expect_identical(c(plugin("MVAPICH"), plugin("MVAPICH", "--with-pmi=pmix")), c("pmi2", "pmix"))
  expect_identical(plugin("Intel MPI"), "pmi2")
  with_pmix <- c(I_MPI_PMI_LIBRARY = "/usr/lib/libpmix.so")
  expect_identical(with_variables(with_pmix, plugin("Intel MPI")), "pmix")
})

test("the doctor's report on 200 nodes is a few lines", {
  # A test double of srun, which runs no probe and answers in its place.
  facts <- c(
    "cores: 32", "folder: $folder", paste("R:", getRversion()),
    paste("package:", getNamespaceVersion("Rmpi.rs")),
    with(Rmpi.rs::mpi.library(), paste("library:", vendor, version)), "end: reached"
  )
  writeLines(con = "bin/srun", c(
    "#!/bin/sh", "case $* in *=c017*|*=c15[0-3]*) folder=missing ;; *) folder=shared ;; esac",
    sprintf('echo "Rmpi.rs fact %s"', facts)
  ))
  writeLines(c("#!/bin/sh", "# A test double.", "seq -f c%03g 199; echo gpu"), "bin/scontrol")
  Sys.chmod("bin/scontrol", "755")
  report <- with_variables(
    c(SLURM_JOB_NODELIST = "c[001-199],gpu"),
    utils::capture.output(found <- Rmpi.rs:::check_nodes(60))
  )
  expect_identical(found$ok, c(TRUE, FALSE))
  groups <- c("c[001-016,018-149,154-199],gpu", "c[017,150-153]")
  expect_identical(sub(": .*", "", found$detail), groups)
  expect_true(length(report) < 10)
})
