# A job says what it resumes from, and stores nothing that it could not load.
#| launch: driver
#| mpi: any
source(project_file("tests", "mpi", "harness", "faults.R"))

job <- c("library(Rmpi.rs)", "setwd(tempdir())", "mpi.checkpoint.load()", "mpi.checkpoint(1)")

# The lines in which a job that runs these lines tells of resuming.
notices <- function(lines, ..., line_end = "\n", path = "the job.R") {
  writeLines(lines, "the job.R", sep = line_end)
  folder <- c(RMPI_CHECKPOINT_DIR = file.path(getwd(), "saved"), TZ = "UTC")
  result <- expect_job_succeeds(run_script(path, ..., env = folder))
  grep("resuming", result$output, value = TRUE)
}

test("a first run says nothing, and the next says once which version it has, and of when", {
  began <- trunc(Sys.time())
  expect_identical(notices(job), character())
  ended <- Sys.time()
  Sys.setFileTime("saved/version-00000001/global", "2001-02-03")
  said <- notices(c("# Comments do not count.", job), ranks = 2, line_end = "\r\n")
  expect_identical(length(said), 1L)
  expect_match(said, "resuming from version 1 in .*saved, written .* UTC. The script is the same.$")
  written <- as.POSIXct(sub(".*written (.*) UTC.*", "\\1", said), "UTC")
  expect_true(written >= began && written <= ended)
})

test("a change to the script, to its arguments or to a file that it is sourcing is told", {
  job <- c(job, "rate <- 2")
  expect_match(notices(job), "version 2 .*The script has CHANGED")
  expect_match(notices(job, args = "7"), "version 3 .*its arguments have CHANGED")
  writeLines('source("the job.R")', "driver.R")
  notices(job, path = "driver.R")
  expect_match(notices(job, path = "driver.R"), "The script is the same.$")
  expect_match(notices(c(job, "3"), path = "driver.R"), "The script has CHANGED")
})

test("a folder of the first release says what is known", {
  unlink("saved", recursive = TRUE)
  file.copy(project_file("tests", "mpi", "samples", "checkpoint-1"), ".", recursive = TRUE)
  file.rename("checkpoint-1", "saved")
  Sys.setFileTime("saved/version-00000003/global", as.POSIXct("2001-02-03 04:05:06", "UTC"))
  expect_match(
    notices(job, ranks = 2),
    "version 3 .*dated 2001-02-03 04:05:06 UTC. It does not record which script wrote it"
  )
})

test("what one rank could not load again is refused on all, and the job goes on", {
  result <- run_resilient("--checkpoint-dir=odd", ranks = 2, path = script({
    nest <- function(depth, wrap, x) Reduce(function(inner, i) wrap(inner), seq_len(depth), x)
    in_env <- function(x) list2env(list(x = x), parent = emptyenv())
    # Only unserialize() and C code can make names that do not fit.
    misnamed <- serialize(structure(1:2, namez = "a"), NULL)
    misnamed[grepRaw("namez", misnamed) + 4L] <- charToRaw("s")
    odd <- list(
      nest(10001, list, 1), nest(10000, list, quote(symbol)), in_env(nest(10000, list, 1)),
      structure(1, class = as.character(1:2000)), unserialize(misnamed)
    )
    rank <- mpi.resilient.rank()
    mpi.checkpoint.load()
    mpi.checkpoint("sound")
    for (object in odd) {
      error <- tryCatch(mpi.checkpoint(1, if (rank == 1) object), mpi_checkpoint_error = identity)
      stopifnot(grepl("rank 1 has a `local` that could not be loaded", conditionMessage(error)))
      stopifnot(inherits(try(mpi.checkpoint(object), silent = TRUE), "try-error"))
      stopifnot(identical(mpi.checkpoint.load()[1:2], list(version = 1L, global = "sound")))
    }
    fine <- list(nest(5000, list, 1), runif(1e5), sample(1e5), in_env(paste0("n", 1:1e4)))
    mpi.checkpoint(1, fine)
    stopifnot(all.equal(mpi.checkpoint.load()$local[-1], fine[-1]))
    cat("carried on\n")
  }))
  expect_job_succeeds(result, "carried on")
})
