# reduce and allreduce: every operation, missing values and overflow.
#| launch: ranks 3

me <- mpi.comm.rank()
mine <- function(...) list(...)[[me + 1]]
rows <- list(c(1L, -5L, 2L), c(4L, 3L, 2L), c(2L, 3L, -7L))
expected <- list(
  sum = c(7L, 1L, -3L), prod = c(8L, -45L, -28L), max = c(4L, 3L, 2L), min = c(1L, -5L, -7L),
  maxloc = c(4L, 1L, 3L, 1L, 2L, 0L), minloc = c(1L, 0L, -5L, 0L, -7L, 2L)
)

test("every operation, in both types; ties go to the lowest rank", {
  for (type in 1:2) {
    for (op in names(expected)) {
      x <- .force.type(rows[[me + 1]], type)
      answer <- .force.type(expected[[op]], type)
      expect_visible(mpi.allreduce(x, type, op), answer)
      reduced <- mpi.reduce(x, type, op, dest = 1)
      expect_identical(typeof(reduced), typeof(answer))
      expect_identical(length(reduced), length(answer))
      if (me == 1) expect_identical(reduced, answer)
      expect_identical(x, .force.type(rows[[me + 1]], type))
    }
  }
})

test("the default is a sum of doubles; op is partially matched; attributes are dropped", {
  expect_identical(mpi.allreduce(matrix(0.5, 1, 2)), c(1.5, 1.5))
  expect_identical(mpi.allreduce(c(a = me + 1), op = "pr"), 6)
  expect_identical(mpi.allreduce(me, 1, "maxl"), c(2L, 2L))
  expect_identical(mpi.allreduce(double(0)), double(0))
  expect_identical(mpi.allreduce(1:3, 1), c(3L, 6L, 9L))
})

test("integers are taken for doubles, and give doubles", {
  expect_identical(mpi.allreduce(nrow(iris)), 450)
  expect_identical(mpi.allreduce(c(.Machine$integer.max, NA)), c(3 * .Machine$integer.max, NA))
  expect_identical(mpi.allreduce(if (me == 1) 0.5 else 1L), 2.5)
  expect_identical(mpi.reduce(me, op = "maxloc"), if (me == 0) c(2, 2) else c(0, 0))
  expect_identical(mpi.scan(1L), me + 1)
  expect_identical(mpi.reduce.scatter(1:3), 3 * (me + 1))
  total <- double(1)
  mpi.iallreduce(1L, rdata = total)
  mpi.wait(0)
  expect_identical(total, 3)
})

test("other data must already have the type", {
  expect_error(mpi.allreduce(1, 1))
  expect_error(mpi.reduce("a", 3))
})

test("off the root, reduce returns zeros", {
  expect_identical(mpi.reduce(rep(1, 500)), rep(mine(3, 0, 0), 500))
  expect_identical(mpi.reduce(me + 1L, 1, "maxloc"), mine(c(3L, 2L), integer(2), integer(2)))
})

test("NA on any rank gives NA", {
  # Element i is missing on rank i - 1, the fourth on every rank and the fifth on none.
  x <- c(replace(rep(5L, 3), me + 1, NA), NA, 5L)
  last <- c(sum = 15L, prod = 125L, max = 5L, min = 5L)
  for (op in names(last)) {
    answer <- c(rep(NA, 4), last[[op]])
    expect_identical(mpi.allreduce(x, 1, op), answer)
    expect_identical(mpi.allreduce(as.double(x), 2, op), as.double(answer))
    expect_identical(mpi.reduce(x, 1, op), mine(answer, integer(5), integer(5)))
    expect_identical(mpi.allreduce(rep(x, 4000), 1, op), rep(answer, 4000))
  }
  for (op in c("maxloc", "minloc")) {
    expect_identical(mpi.allreduce(x, 1, op)[c(TRUE, FALSE)], c(rep(NA, 4), 5L))
    expect_identical(mpi.allreduce(as.double(x), 2, op)[c(TRUE, FALSE)], c(rep(NA, 4), 5))
  }
})

test("long vectors reduce to any root", {
  for (dest in 0:2) {
    for (n in c(1000, 1e4)) {
      expect_identical(mpi.reduce(rep(1L, n), 1, dest = dest), rep(3L * (me == dest), n))
      expect_identical(mpi.reduce(rep(1, n), dest = dest), rep(3 * (me == dest), n))
    }
  }
})

test("integer overflow gives NA", {
  largest <- .Machine$integer.max
  sums <- suppressWarnings(mpi.allreduce(c(largest, -largest, mine(largest, 0L, 0L)), 1))
  expect_identical(sums, c(NA, NA, largest))
  expect_identical(suppressWarnings(mpi.allreduce(c(2000L, 1000L), 1, "prod")), c(NA, 1000000000L))
})

test("infinities and NaN reduce as in R", {
  expect_identical(mpi.allreduce(mine(-Inf, 0, Inf), 2, "max"), Inf)
  expect_identical(mpi.allreduce(mine(-Inf, 0, Inf), 2, "sum"), NaN)
  expect_identical(mpi.allreduce(replace(double(3), me + 1, NaN), 2, "min"), rep(NaN, 3))
})
