# What a grid matrix takes and gives besides numbers: names, subscripts, arithmetic and refusals.
#| launch: adopted 2
#| mpi: any
#| needs: scalapack

set.seed(1)
n <- 10
A <- matrix(rnorm(n * n), n, dimnames = list(letters[1:n], LETTERS[1:n]))
S <- crossprod(A)
a <- mpi.distribute(A, layout = "grid")
s <- mpi.distribute(S, layout = "grid")
y <- rnorm(n)

test("results have R's names, and are ordinary if an operand is", {
  expect_equal(a %*% y, A %*% y)
  expect_equal(y %*% a, y %*% A)
  expect_equal(S %*% a, S %*% A)
  expect_equal(mpi.distribute(y, "grid") %*% 1:3, cbind(y, deparse.level = 0) %*% 1:3)
  expect_equal(solve(a, y), solve(A, y))
  expect_equal(solve(a, S), solve(A, S))
  expect_equal(as.matrix(solve(a)), solve(A))
  expect_equal(as.matrix(chol(s)), chol(S))
  expect_equal(mpi.backsolve(chol(s), y), backsolve(chol(S), y))
  expect_equal(det(a), det(A))
  expect_equal(as.matrix(mpi.crossprod(a)), S)
  expect_equal(mpi.crossprod(a, y), crossprod(A, y))
  expect_equal(as.matrix(a %*% mpi.to.device(S)), A %*% S)
})

test("parts are collected by subscripts", {
  pairs <- cbind(c(9, 1, 9), c(2, 10, 2))
  for (part in alist(
    x[c(9, 2, 2), -1], x["c", ], x[, 7, drop = FALSE], x[A[, 1] > 0, c("J", "A")], x[0, ], x[pairs],
    x[c(100, 1, 37)], head(x), head(x, c(2, 3)), tail(x, 2), diag(x), dim(x), dimnames(x), c(x, 1),
    as.vector(x), as.numeric(x), as.integer(x), as.data.frame(x), all.equal(x + 0, x)
  )) {
    expect_identical(eval(part, list(x = a)), eval(part, list(x = A)))
  }
  expect_error(a[11, 1], "not a row")
  expect_error(a[, "Z"], "not a column")
  expect_error(a[101], "positions from 1")
  expect_error(a[1, 1] <- 0, "cannot be changed")
})

test("arithmetic works element by element", {
  for (code in alist(
    2 * x - 1, -x, 1 / x, x * x, x + S, exp(x), round(x, 2), log(abs(x), base = 2), sum(x), mean(x),
    range(x), anyNA(x), anyNA(x * NA), max(x / 0 * 0, na.rm = FALSE), isSymmetric(x),
    isSymmetric(t(x) %*% x)
  )) {
    expect_equal(as.matrix(eval(code, list(x = a))), as.matrix(eval(code, list(x = A))))
  }
  expect_error(a + y, "do not conform")
  expect_error(a > 0, "does not work on a grid")
  expect_error(is.na(a), "does not work on a grid")
})

test("nothing answers for the handle in place of the matrix", {
  expect_identical(as.logical(a), as.logical(A))
  expect_identical(as.matrix(unlist(a)), A)
  for (code in alist(sapply(a, abs), a[[1]])) expect_error(eval(code), "does not work on a grid")
  for (code in alist(rep(a, 2), unique(a), duplicated(a), cbind(a, 1), rbind(1, a))) {
    expect_error(eval(code), "as.data.frame.. collects them")
  }
  for (code in alist(a[[1]] <- 0, a$b <- 0, dim(a) <- NULL, colnames(a) <- NULL, unname(a))) {
    expect_error(eval(code), "cannot be changed")
  }
  expect_error(which.max(a), "list", "error")
  expect_error(for (value in a) abs(value), "non-numeric", "error")
  expect_identical(mpi.map(1:2, function(i) i * nrow(a)), list(10L, 20L))
})

test("64-bit integers are not taken for the doubles that have their bits", {
  long <- structure(1:10 * 5e-324, class = "integer64")
  table <- list2DF(list(id = long, y = y))
  for (code in alist(
    solve(a, long), mpi.distribute(table, "grid"), mpi.distribute(mpi.distribute(table), "grid")
  )) {
    expect_error(eval(code), "integer64", "mpi_argument_error")
  }
})

test("tables of numbers and rows made on the workers go to the grid", {
  expect_identical(as.matrix(mpi.distribute(mtcars, "grid")), as.matrix(mtcars))
  expect_identical(as.matrix(mpi.distribute(mpi.distribute(mtcars), "grid")), as.matrix(mtcars))
  made <- mpi.distribute(matrix(mpi.comm.rank(), 3, 2), "grid", local = TRUE)
  expect_identical(as.matrix(made), matrix(rep(c(1, 2), each = 3), 6, 2))
})

test("the function that fills a matrix gets its variables, and a part at a time", {
  shift <- 3
  k <- mpi.outer(1:1100, 1:1000, function(i, j) if (length(i) < 3e5) i + 2 * j + shift)
  expect_identical(as.matrix(k), outer(1:1100, 2 * 1:1000 + shift, "+"))
  expect_identical(as.matrix(mpi.outer(99999L, 99998:99999)), outer(99999L, 99998:99999))
  expect_error(mpi.outer(1:9, 1:9, function(i, j) 1), "a number for each.*Vectorize")
})

test("what ScaLAPACK would abort on is refused", {
  refused <- function(code, pattern) expect_error(code, pattern, "mpi_argument_error")
  tall <- mpi.distribute(A[, 1:3], "grid")
  for (f in list(chol, solve, determinant, mpi.eigen)) refused(f(tall), "square, not 10 x 3")
  refused(tall %*% a, "do not conform: 10 x 3 and 10 x 10")
  refused(solve(a, t(tall)), "do not conform")
  refused(mpi.backsolve(a, 1:3), "do not conform")
  refused(solve(a, tol = NA), "`tol`")
  refused(chol(s, pivot = TRUE), "`pivot`")
  refused(mpi.eigen(S), "must be a grid matrix")
  refused(mpi.eigen(s, symmetric = FALSE), "`symmetric`")
  refused(mpi.distribute(A, "tiles"), "`layout`")
  for (x in list(A[0, ], iris, A * 1i)) refused(mpi.distribute(x, "grid"), "numeric matrix")
  refused(mpi.distribute(mpi.distribute(iris), "grid"), "numeric columns")
  refused(solve(a, mpi.distribute(A)), "spread by rows")
  refused(mpi.outer(1:70000, 1:70000), "can address only 2147483647. Use more ranks")
})

test("a matrix says what it is, until it is freed", {
  r <- chol(s)
  shown <- function() paste(capture.output(r), collapse = "\n")
  expect_match(shown(), "10 x 10 upper triangular matrix, on a . x . grid of workers.*800 B in all")
  mpi.free(r)
  expect_match(shown(), "freed")
  expect_error(t(r), "freed")
})
