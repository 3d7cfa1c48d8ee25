# A task's failure neither strands its fellows nor upsets the next call's collectives.
#| launch: workers 4
#| quick: openmpi4=4 mpich4=4
options(mpi.timeout = 30)

# The last worker stays outside, for other work.
inside <- 1:3
mpi.bcast.cmd(if (mpi.comm.rank() <= 3) c(mpi.comm.split(1, 0, 0, 6), mpi.barrier(6)) else
  mpi.comm.split(1, NA, 0, 6))
mpi.comm.split(1, NA, 0, 6)
cluster <- mpi.makeCluster()

# The master is then so slow that each node has answered before the next gets its task.
registerS3method("[[", "slow", function(x, i) {
  Sys.sleep(0.05)
  unclass(x)[[i]]
})
on_nodes <- function(loop, X) function(...) try(loop(cluster[inside], X, ...), silent = TRUE)
by_hand <- function(FUN, ...) {
  for (rank in inside) {
    parallel:::sendCall(cluster[[rank]], FUN, list(rank, ...))
    Sys.sleep(0.02)
  }
  lapply(cluster[inside], parallel:::recvResult)
}
front_ends <- list(
  "calls as future sends them" = by_hand,
  mpi.apply = function(...) mpi.apply(inside, ...),
  clusterApply = on_nodes(parallel::clusterApply, inside),
  "a slow clusterApply" = on_nodes(parallel::clusterApply, structure(inside, class = "slow")),
  "a slow clusterApplyLB" = on_nodes(parallel::clusterApplyLB, structure(inside, class = "slow"))
)

# Each starts some other work, and returns the function that ends it.
other_work <- list(
  "in an idle pool" = function() function() NULL,
  "beside a map" = function() {
    handle <- mpi.submit(rep(0.01, 1e5), Sys.sleep)
    function() mpi.stop(handle)
  },
  "beside a result that nobody has fetched" = function() {
    parallel:::sendCall(cluster[[4]], identity, list("kept"))
    function() expect_identical(parallel:::recvResult(cluster[[4]]), "kept")
  }
)

disagree <- function(rank) {
  try(mpi.allreduce(double(rank), comm = 6), silent = TRUE)
  mpi.allreduce(1, comm = 6)
}

gather <- function(rank, value, failing = 0) {
  if (rank == failing) stop("broken")
  mpi.gather(value, 2, double(3), comm = 6)
}

for (situation in names(other_work)) {
  end_other_work <- other_work[[situation]]()
  for (name in names(front_ends)) {
    on_each <- front_ends[[name]]
    test(paste("tasks that catch a disagreement can go on:", name, situation), {
      expect_identical(unlist(on_each(disagree)), c(3, 3, 3))
    })

    test(paste("a task that fails leaves nothing for the next call:", name, situation), {
      on_each(gather, 0, failing = 1)
      expect_identical(on_each(gather, 1)[[1]], c(1, 1, 1))
      on_each(gather, 0, failing = 1)
      expect_identical(by_hand(gather, 2)[[1]], c(2, 2, 2))
    })
  }
  end_other_work()
}

# Each of these has the others wait for the task that fails.
waits <- list(
  function(rank, failing) mpi.gather(1, 2, double(3), root = failing %% 3, comm = 6),
  function(rank, failing) mpi.allreduce(1, comm = 6),
  function(rank, failing) mpi.recv.Robj(failing, 0)
)
strand <- function(rank, failing, wait) {
  if (rank == failing) stop("broken", rawToChar(as.raw(255)))
  wait(rank, failing)
}
front_ends <- list(
  function(...) mpi.apply(inside, ...),
  function(...) parallel::clusterApply(cluster[inside], inside, ...)
)
for (on_each in front_ends) {
  test("tasks that wait for one that has failed end in an error, and the next call is right", {
    for (failing in inside) {
      expect_error(
        on_each(strand, failing, waits[[failing]]),
        paste0("failed on rank ", failing, ".*would never end.*broken"), "mpi_worker_error"
      )
      expect_identical(on_each(gather, 7)[[1]], c(7, 7, 7))
    }
  })

  test("a failure does not end tasks that wait for one that is only slow", {
    results <- try(silent = TRUE, on_each(function(rank) {
      if (rank == 1) stop("broken")
      if (rank == 2) mpi.send.Robj(Sys.sleep(1.5), 3, 0) else mpi.recv.Robj(2, 0)
      is_done <<- TRUE
    }))
    expect_no_match(as.character(results), "would never end")
    expect_identical(mpi.apply(inside, function(...) exists("is_done")), list(FALSE, TRUE, TRUE))
    mpi.remote.exec(suppressWarnings(rm(is_done, envir = globalenv())))
  })
}

test("tasks that wait for a failed one are noticed once a map beside them has ended", {
  handle <- mpi.submit(rep(0.02, 100), Sys.sleep)
  expect_error(front_ends[[2]](strand, 1, waits[[2]]), "failed on rank 1.*would never end")
  expect_identical(length(mpi.collect(handle)), 100L)
})

test("a failed task is not blamed for a worker that is stuck in an older command", {
  mpi.bcast.cmd(if (mpi.comm.rank() == 3) mpi.recv.Robj(0, 9))
  results <- suppressWarnings(mpi.apply(inside, function(i) if (i == 1) stop("broken") else i))
  expect_identical(results[2:3], list(2L, 3L))
})
