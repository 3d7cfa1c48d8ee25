# A task in Rcpp is called back, for every cause and through every front end.
#| launch: workers 2
#| packages: Rcpp

source(fixture("endless.R"))
work <- function(mark) .Call("endless_rcpp", mark)

expect_unwound <- function(marks) {
  begun <- marks[file.exists(marks)]
  expect_true(wait_until(all(file.exists(sprintf("%s.left", begun)))))
}

test("another element fails", {
  fail_beside(work, mark <- new_mark())
  expect_unwound(mark)
  expect_pool_lives()
})

test("the task is late", {
  expect_late(work, mark <- new_mark())
  expect_unwound(mark)
  expect_pool_lives()
})

cluster <- mpi.makeCluster()
front_ends <- list(
  mpi.map = function(marks) mpi.map(marks, work),
  mpi.applyLB = function(marks) mpi.applyLB(marks, work),
  mpi.parSapply = function(marks) mpi.parSapply(rep(marks, each = 2), work),
  mpi.remote.exec = function(marks) {
    mpi.remote.exec(function(work, marks) work(marks[mpi.comm.rank()]), work, marks)
  },
  parLapply = function(marks) parallel::parLapply(cluster, marks, work),
  clusterApplyLB = function(marks) parallel::clusterApplyLB(cluster, marks, work)
)

for (name in names(front_ends)) {
  test(paste("Ctrl-C in", name), {
    marks <- c(new_mark(), new_mark())
    signal <- 'until [ -e "$1" ] && [ -e "$2" ]; do sleep 0.01; done; kill -INT "$3"'
    system2("sh", shQuote(c("-c", signal, "sh", marks, Sys.getpid())), wait = FALSE)
    outcome <- tryCatch(front_ends[[name]](marks), interrupt = function(e) "interrupted")
    expect_identical(outcome, "interrupted")
    expect_unwound(marks)
    expect_pool_lives()
  })

  test(paste("mpi.timeout in", name), {
    marks <- c(new_mark(), new_mark())
    before <- options(mpi.timeout = 0.05)
    expect_error(front_ends[[name]](marks), "gave up", "mpi_timeout_error")
    options(before)
    expect_unwound(marks)
    expect_identical(parallel::clusterApply(cluster, 1:2, sqrt), list(1, sqrt(2)))
  })
}

test("an apply that fails while it sends calls its first nodes back", {
  mark <- new_mark()
  argument <- function(i) {
    if (i == 2 && wait_until(file.exists(mark))) stop("no second argument")
    list(mark)
  }
  expect_error(parallel:::staticClusterApply(cluster, work, 2, argument), "no second", "error")
  expect_unwound(mark)
  expect_identical(parallel::clusterApply(cluster, 1:2, sqrt), list(1, sqrt(2)))
})

test("a call to a node whose result was given up does not wait for that", {
  parallel:::sendCall(cluster[[1]], work, list(new_mark()))
  before <- options(mpi.timeout = 0.05)
  expect_error(parallel:::recvResult(cluster[[1]]), "gave up", "mpi_timeout_error")
  options(before)
  expect_identical(parallel::clusterApply(cluster, 1:2, sqrt), list(1, sqrt(2)))
})
