# rmpirun's command line, mpi.run(), and the defaults of spawning.
#| launch: driver
#| mpi: openmpi4

path <- script(cat(paste("size", mpi.comm.size(0), commandArgs(TRUE), "\n")))
dry_run <- function(..., env = character()) {
  expect_job_succeeds(run_command(rmpirun(), c("--dry-run", ..., path), env = env))$output
}

test("help, through a link and with no library path", {
  file.symlink(rmpirun(), "linked")
  expect_job_succeeds(run_command("./linked", "--help", env = c(R_LIBS = NA)), "Usage: rmpirun")
})

test("bad command lines are refused", {
  for (case in list(
    list(character(), "no script"), list("missing.R", "cannot read the script"),
    list(c("-n", "two", path), "`-n` must be"), list(c("--fast", path), "unknown option --fast"),
    list("-n", "needs a value"), list(c("--launcher=ssh", path), "mpiexec or srun"),
    list("--interactive", "needs a terminal"), list(c("--interactive", path), "takes no script"),
    list(c("--interactive", "--spmd"), "--spmd needs a script"),
    list(c("--log-dir", "--spmd", path), "--log-dir needs a value"),
    list(c("--log-dir", path, path), "no folder of logs can be written"),
    list(c("--threads=0", path), "`--threads` must be")
  )) {
    expect_identical(expect_job_fails(run_command(rmpirun(), case[[1]]), case[[2]])$status, 2L)
  }
})

test("each library gets its own mpiexec", {
  mpis <- all_mpis()
  for (name in mpis$name[mpis$found]) {
    command <- dry_run(env = c(RMPI_LIBRARY = mpis[name, "library"]))
    expect_identical(normalizePath(sub(" .*", "", command)), normalizePath(mpis[name, "mpiexec"]))
  }
})

test("launcher options pass through, and override ours", {
  command <- dry_run("-n", 5, "--launcher-arg", "--bind-to", "--launcher-arg=core")
  expect_match(command, "--bind-to core -n 5 ", fixed = TRUE)
  expect_no_match(command, "--bind-to none")
})

test("a world of another size than was asked for is an error, whatever its cause", {
  # The launcher's own arguments start a third rank.
  third <- paste0("--launcher-arg=", c("-n", 1, rscript(), "-e", "library(Rmpi.rs)", ":"))
  result <- run_command(rmpirun(), c("-n", 2, "--spmd", third, path))
  expect_job_fails(result, "should have 2 ranks, but this process is in a world of 3")
  dir.create("alone")
  writeLines(c(
    "#!/bin/sh", "# A test double of an srun that leaves its task alone.",
    'case $1 in --mpi=list) echo pmix && exit ;; esac; until [ "$1" = /bin/sh ]; do shift; done',
    'exec "$@"'
  ), "alone/srun")
  Sys.chmod("alone/srun", "755")
  env <- c(PATH = paste0(normalizePath("alone"), ":", Sys.getenv("PATH")))
  result <- run_command(rmpirun(), c("-n", 3, "--launcher=srun", path), env = env)
  expect_job_fails(result, "should have 3 ranks, but this process is in a world of 1.*--mpi=list")
  expect_no_match(result$output, "^size")
})

test("ranks share the cores among their threads, unless the user has chosen", {
  names <- c("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MC_CORES", "RMPI_THREADS")
  showing <- script(if (mpi.is.master()) cat(Sys.getenv(.(names), "-"), fill = TRUE))
  threads <- function(..., set = character()) {
    env <- c(stats::setNames(rep(NA, 4), names)[!names %in% names(set)], set)
    expect_job_succeeds(run_command(rmpirun(), c("--spmd", ..., showing), env = env))$output
  }
  cores <- length(parallel::mcaffinity())
  expect_identical(threads("-n", 1), paste(cores, cores, cores, "-"))
  expect_identical(threads("-n", 3), gsub("n", max(1, cores %/% 3), "n n n -"))
  expect_identical(threads("-n", 1, "--threads", 5, set = c(MC_CORES = "7")), c(
    paste(
      "Rmpi.rs: you asked for 5 threads, but your environment has MC_CORES=7, which stands unless",
      "you unset it."
    ),
    "5 5 7 5"
  ))
  expect_identical(threads("-n", 1, set = c(OMP_NUM_THREADS = "6,2")), "6,2 6 6 -")
})

test("a signal to the whole group leaves nothing behind, and standard input may be closed", {
  dir.create("scratch")
  asleep <- script(Sys.sleep(1000 * file.create("asleep")))
  words <- c("-c", 'exec "$@" <&-', "sh", rmpirun(), "-n", 2, asleep)
  job <- start_command("sh", words, env = c(TMPDIR = normalizePath("scratch")))
  expect_true(wait_until(file.exists("asleep")))
  system(paste0("kill -TERM -", job$process$get_pid()))
  expect_identical(expect_job_fails(finish_job(job))$status, 143L)
  expect_identical(list.files("scratch", "^ompi"), character())
})

test("spawned workers share the cores too, and running ones say that it is too late", {
  asking <- script({
    library(Rmpi.rs)
    for (threads in list(NULL, 7)) {
      mpi.start.workers(2, threads = threads)
      cat("threads", unlist(mpi.remote.exec(Sys.getenv("OPENBLAS_NUM_THREADS"))), fill = TRUE)
      mpi.close.Rslaves()
    }
  })
  unset <- c(OMP_NUM_THREADS = NA, OPENBLAS_NUM_THREADS = NA)
  share <- max(1, length(parallel::mcaffinity()) %/% 2)
  spawned <- expect_job_succeeds(run_script(asking, env = unset))
  expect_identical(spawned$output, c(paste("threads", share, share), "threads 7 7"))
  # A rank's own share is no choice of the user's.
  from_rank <- expect_job_succeeds(run_command(rmpirun(), c("-n", 1, asking), env = unset))
  expect_identical(from_rank$output[2], "threads 7 7")
  launched <- run_command(rmpirun(), c("-n", 3, "--threads", 4, asking), env = unset)
  expect_job_succeeds(launched, "threads 4 4\n.*`threads` is ignored.*rmpirun --threads 7")
})

test("inside an allocation it is srun, if that can start the library", {
  dir.create("bin")
  with_srun_double <- function(plugins) {
    writeLines(c("#!/bin/sh", "# A test double of srun.", paste("echo", plugins)), "bin/srun")
    Sys.chmod("bin/srun", "755")
    path <- paste0(normalizePath("bin"), ":", Sys.getenv("PATH"))
    dry_run(env = c(PATH = path, SLURM_JOB_ID = "1", SLURM_NTASKS = "6"))
  }
  expect_match(with_srun_double("none pmi2 pmix"), "^\\S*srun .*--mpi=pmix -n 6 ")
  expect_match(with_srun_double("none pmi2"), "^\\S*mpiexec.* -n 6 ")
})

test("inside a PBS allocation the size and the hosts are those of the node file", {
  under_pbs <- function(hosts, ...) {
    writeLines(hosts, "nodes")
    dry_run(..., env = c(PBS_NODEFILE = "nodes"))
  }
  two_hosts <- c(rep(c("localhost", "127.0.0.1"), c(4, 3)), "")
  expect_match(under_pbs(two_hosts), "--hostfile nodes -n 7 ")
  expect_no_match(under_pbs(two_hosts, "--launcher-arg=-host", "--launcher-arg=localhost"), "nodes")
  expect_match(under_pbs(rep("localhost", 5)), "none -n 5 ")
  expect_identical(under_pbs("localhost"), dry_run())
})

test("a script runs as Windows saves it, in any locale", {
  text <- 'cat(nchar("\u00e9", "bytes"), commandArgs(TRUE))\r\nmpi.comm.size(0)'
  writeBin(charToRaw(paste0("\ufeff", text)), "marked.R")
  result <- run_command(rmpirun(), c("--spmd", "-n", 1, "marked.R", "a"), env = c(LC_ALL = "C"))
  expect_job_succeeds(result, "^2 a.1. 1$")
  writeBin(iconv(paste0("\ufeff", text), "UTF-8", "UTF-16LE", toRaw = TRUE)[[1]], "wide.R")
  expect_job_fails(run_command(rmpirun(), "wide.R"), "save it as UTF-8")
})

test("mpi.run() starts a job of its own, even from a rank, with the user's profile", {
  writeLines("cat('profile ran\\n')", "profile.R")
  result <- run_script(ranks = 2, script({
    library(Rmpi.rs)
    Sys.setenv(R_PROFILE_USER = "profile.R")
    if (mpi.comm.rank(0) == 0) stopifnot(mpi.run(.(path), "a b", n = 3, spmd = TRUE) == 0)
  }))
  expect_job_succeeds(result, "profile ran")
  expect_identical(sum(unlist(gregexpr("size 3 a b", result$output)) > 0), 3L)
})

test("spawning takes the free slots or the cores, unpinned and with the master's libraries", {
  dir.create("my library")
  path <- script({
    .libPaths(c("my library", .libPaths()))
    library(Rmpi.rs)
    mpi.spawn.Rslaves(quiet = TRUE, needlog = FALSE)
    stopifnot(unlist(mpi.remote.exec(.libPaths()[1])) == .libPaths()[1])
    cores <- unique(unlist(mpi.remote.exec(length(parallel::mcaffinity()))))
    cat("workers", mpi.comm.size() - 1, "cores", cores, "\n")
  })
  cores <- length(parallel::mcaffinity())
  expect_job_succeeds(run_script(path), sprintf("workers %d cores %d ", cores, cores))
  launched <- run_script(path, ranks = 1, launcher_args = c("--host", "localhost:4"))
  expect_job_succeeds(launched, sprintf("workers 3 cores %d ", cores))
})
