# The batch jobs of the cluster guide and the README, as printed there, on a smaller cluster.
#| launch: driver
#| timeout: 600
source(project_file("tests", "cluster", "fixtures", "slurm.R"))
source(fixture("readme-study.R"))

guide <- readLines(project_file("vignettes", "clusters.Rmd.orig"))
fences <- grep("^```", guide)
for (start in grep("^```[{]script", guide)) {
  name <- sub('.*name = "(.*)".*', "\\1", guide[start])
  writeLines(guide[(start + 1):(min(fences[fences > start]) - 1)], name)
}
Sys.setenv(PATH = paste0(dirname(rmpirun()), ":", Sys.getenv("PATH")))

submit <- function(file, log, tasks, minutes) {
  sizes <- c("--nodes=3", paste0("--ntasks-per-node=", tasks), paste0("--time=", minutes))
  result <- run_command("sbatch", c("--wait", sizes, file), timeout = 300)
  result$output <- c(result$output, readLines(log))
  result
}

interval_of <- function(result) grep("^-[0-9.]+ -[0-9.]+ $", result$output, value = TRUE)

# The elements in a `resume` folder, by the format in docs/architecture.md.
stored_elements <- function(file) {
  log <- file(file, "rb")
  on.exit(close(log))
  elements <- integer()
  while (length(size <- readBin(log, "double", endian = "little"))) {
    elements <- c(elements, unserialize(readBin(log, "raw", size + 4))[[1]])
  }
  elements
}

test("the README's study", {
  command <- grep("^sbatch ", readme, value = TRUE)
  command <- sub("--ntasks=256", "--ntasks=6 --wait --output=study.out", command)
  result <- run_command("sh", c("-c", command), timeout = 300)
  result$output <- readLines("study.out")
  expect_readme_table(result)
})

test("four nodes of 32 cores", {
  undisturbed <- submit("cores.sh", "cores.out", tasks = 2, minutes = 5)
  expect_job_succeeds(undisturbed, "workers on: node1 node2 node2 node3 node3")
  expect_identical(length(interval_of(undisturbed)), 1L)
})

test("tasks with four threads", {
  result <- submit("threads.sh", "threads.out", tasks = 1, minutes = 5)
  expect_job_succeeds(result, "threads of each worker: 4 4 \n")
})

test("a job that requeues itself at Slurm's warning", {
  result <- submit("requeue.sh", "long.out", tasks = 2, minutes = 3)
  expect_job_succeeds(result, "stopped by a signal, with [1-9][0-9]* of 1000 results")
  expect_identical(interval_of(result), interval_of(undisturbed))
  runs <- lapply(Sys.glob("slopes/results-*.log"), stored_elements)
  expect_true(length(runs) > 1)
  expect_identical(sort(unlist(runs)), 1:1000)
})
