# The doctor in an allocation whose nodes differ, by mounts that only one node sees.
#| launch: driver
#| timeout: 600

source(project_file("tests", "cluster", "fixtures", "slurm.R"))
package <- system.file(package = "Rmpi.rs")
version <- format(utils::packageVersion("Rmpi.rs"))
empty <- tempfile("empty")
dir.create(empty)
dir.create("home/project", recursive = TRUE)
home <- normalizePath("home")
setwd("home/project")

# Runs a command on all three nodes, while each named node sees one path in the place of another.
run_with_mounts <- function(command, ...) {
  mounts <- list(...)
  on.exit(for (node in names(mounts)) on_node(node, "umount", "--lazy", mounts[[node]][2]))
  for (node in names(mounts)) on_node(node, "mount", "--bind", mounts[[node]])
  finish_batch(start_batch(command, options = c("--nodes=3", "--ntasks-per-node=2")))
}
doctor <- c(rmpirun(), "--doctor")

# The report's lines are wrapped.
expect_report <- function(result, ...) {
  report <- gsub(" +", " ", paste(result$output, collapse = " "))
  for (text in c(...)) expect(grepl(text, report), c(text, describe_job(result)))
}

test("nodes that agree, and an exchange across them", {
  result <- expect_job_succeeds(run_with_mounts(doctor))
  expect_report(
    result,
    sprintf("nodes ok node.1-3.: R %s, Rmpi.rs %s, [^,]+ [0-9.]+, the", getRversion(), version),
    "cores: [0-9]+ on node.1-3.", "exchange ok 3 ranks on 3 nodes"
  )
  expect_identical(list.files(all.files = TRUE, no.. = TRUE), character())
})

test("every part of a heterogeneous job", {
  result <- run_batch(doctor, options = c("--ntasks=1", "hetjob", "--nodes=2"))
  expect_report(expect_job_succeeds(result), "nodes ok node.1-3.:", "ok 3 ranks on 3 nodes")
})

test("a node without R, and one without the package", {
  result <- run_with_mounts(doctor, node2 = c(empty, R.home()), node3 = c(empty, package))
  expect_report(
    expect_job_fails(result), "nodes ok node1: ", "nodes FAILED node2: no usable R,",
    "nodes FAILED node3: R [0-9.]+, no usable Rmpi.rs,", "exchange FAILED not tried"
  )
})

test("a node without the library, and one with another version of the package", {
  older <- tempfile("older")
  description <- readRDS(file.path(package, "Meta", "package.rds"))
  description$DESCRIPTION["Version"] <- "0.0.1"
  saveRDS(description, older)
  result <- run_with_mounts(
    doctor,
    node2 = c("/dev/null", normalizePath(this_mpi()$library)),
    node3 = c(older, file.path(package, "Meta", "package.rds"))
  )
  expect_report(
    expect_job_fails(result), "nodes ok node1: ", "FAILED node2: [^:]* no usable MPI library",
    sprintf("FAILED node3: R [0-9.]+, Rmpi.rs 0.0.1 .here it is %s.", version)
  )
})

test("a node without the working directory, and one with its own of that name", {
  result <- run_with_mounts(doctor, node2 = c(empty, home), node3 = c(empty, getwd()))
  expect_report(
    expect_job_fails(result), "nodes ok node1: ", "FAILED node2: [^:]* no working directory",
    "FAILED node3: [^:]* another working directory"
  )
})

test("a node on which R hangs", {
  hanging <- tempfile("hanging")
  writeLines(c("#!/bin/sh", "# A test double of Rscript.", "exec sleep 1000"), hanging)
  Sys.chmod(hanging, "755")
  command <- c(rscript(), "-e", "Rmpi.rs::mpi.doctor(timeout = 10)")
  expect_report(
    expect_job_succeeds(run_with_mounts(command, node2 = c(hanging, rscript()))),
    "nodes ok node.1,3.: ", "FAILED node2: no answer within 10 s on loading R"
  )
})
