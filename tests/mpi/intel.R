# Where Intel MPI and its launcher differ from the others.
#| launch: driver
#| mpi: intel

allowed_cores <- quote(grep("^Cpus_allowed_list", readLines("/proc/self/status"), value = TRUE))

test("workers are unpinned, hear SIGINT, leave R its input, and end with a killed master", {
  writeLines("typed for R", "input")
  expect_job_fails(pattern = "all well", run_script(stdin = "input", script({
    library(Rmpi.rs)
    mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE, needlog = FALSE)
    stopifnot(unlist(mpi.remote.exec(.(allowed_cores))) == .(eval(allowed_cores)))
    stopifnot(unlist(mpi.remote.exec(tryCatch(interrupt = function(condition) TRUE, {
      tools::pskill(Sys.getpid(), tools::SIGINT)
      Sys.sleep(20)
      FALSE
    }))))
    stopifnot(identical(readLines("stdin"), "typed for R"))
    mpi.bcast.cmd({
      file.create(paste0("busy", mpi.comm.rank()))
      Sys.sleep(1000)
    })
    while (!all(file.exists(c("busy1", "busy2")))) Sys.sleep(0.01)
    message(paste("all", "well"))
    tools::pskill(Sys.getpid(), tools::SIGKILL)
  })))
})

test("the user's own pinning holds, and a child that has ended blocks no call", {
  child <- script({
    library(Rmpi.rs)
    mpi.comm.get.parent(2)
    mpi.intercomm.merge(2, 1, 1)
    mpi.send.Robj(list(cores = .(allowed_cores), id = Sys.getpid()), 0, 7, 1)
    mpi.quit()
  })
  core <- sub("^[^0-9]*([0-9]+).*", "\\1", eval(allowed_cores))
  expect_job_succeeds(run_script(env = c(I_MPI_PIN_PROCESSOR_LIST = core), script({
    library(Rmpi.rs)
    mpi.comm.spawn(.(rscript()), .(child), 1)
    mpi.intercomm.merge(2, 0, 1)
    told <- mpi.recv.Robj(1, 7, 1)
    stopifnot(endsWith(told$cores, paste0("\t", .(core))))
    # The child cannot end unless this process calls MPI.
    while (!mpi.iprobe(1, 0) && tools::pskill(told$id, 0)) Sys.sleep(0.01)
    failure <- function(call) tryCatch(call, mpi_worker_error = conditionMessage)
    errors <- c(failure(mpi.recv(1, 2, 1, 0)), failure(mpi.send(double(1e6), 2, 1, 0)))
    mpi.send(1, 2, 1, 0)
    errors <- c(errors, failure(mpi.bcast.cmd(1)))
    stopifnot(length(errors) == 3, grepl("rank 1 has (ended|finished).*would never end", errors))
  })))
})

test("rmpirun pins no rank, unless the user does", {
  path <- script(writeLines(.(allowed_cores)))
  cores_of_ranks <- function(...) {
    expect_job_succeeds(run_command(rmpirun(), c("-n", 2, "--spmd", path), ...))$output
  }
  expect_identical(cores_of_ranks(), rep(eval(allowed_cores), 2))
  core <- sub("^[^0-9]*([0-9]+).*", "\\1", eval(allowed_cores))
  pinned <- cores_of_ranks(env = c(I_MPI_PIN_PROCESSOR_LIST = core))
  expect_identical(pinned, rep(paste0("Cpus_allowed_list:\t", core), 2))
})
