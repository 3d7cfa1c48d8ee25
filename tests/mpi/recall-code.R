# Whatever a task does about interrupts and errors, it stops when it is called back.
#| launch: workers 2
#| mpi: any
#| packages: Rcpp

source(fixture("endless.R"))

endless_r <- function(mark) {
  file.create(mark)
  repeat NULL
}
endless_rcpp <- function(mark) .Call("endless_rcpp", mark)
mpi.bcast.Rfun2slave()

kinds <- list(
  "C" = function(mark) .Call("endless_c", mark),
  "C that returns when interrupted" = function(mark) .Call("endless_until_interrupted", mark),
  "C that is called again" = function(mark) repeat .Call("endless_until_interrupted", mark),
  "C whose interrupt becomes an error" = function(mark) {
    stop(.Call("endless_until_interrupted", mark))
  },
  "R that retries" = function(mark) repeat try(endless_r(mark), silent = TRUE),
  "R that catches interrupts" = function(mark) {
    repeat tryCatch(endless_r(mark), interrupt = identity)
  },
  "R that catches every condition" = function(mark) {
    repeat tryCatch(endless_r(mark), condition = identity)
  },
  "Rcpp under try" = function(mark) repeat try(endless_rcpp(mark), silent = TRUE),
  "Rcpp whose interrupt is caught" = function(mark) {
    tryCatch(endless_rcpp(mark), interrupt = function(e) "half done")
  },
  "Rcpp that is retried after each interrupt" = compiler::cmpfun(function(mark) {
    repeat tryCatch(endless_rcpp(mark), interrupt = identity)
  })
)

for (name in names(kinds)) {
  test(paste(name, "beside a failure"), {
    fail_beside(kinds[[name]], new_mark())
    expect_pool_lives()
  })
  test(paste(name, "past its limit"), {
    expect_late(kinds[[name]], new_mark())
    expect_pool_lives()
  })
}

test("on.exit runs to its end, though that takes long", {
  for (work in list(endless_r, endless_rcpp)) {
    careful <- function(mark) {
      on.exit({
        Sys.sleep(0.7)
        file.create(paste0(mark, ".saved"))
      })
      work(mark)
    }
    fail_beside(careful, mark <- new_mark())
    expect_pool_lives()
    expect_true(file.exists(paste0(mark, ".saved")))
  }
})

test("a late task in Rcpp tells where it was, and is tried again", {
  late <- mpi.map(new_mark(), function(m) endless_rcpp(m), timeout = 0.5, errors = "return")[[1]]
  expect_identical(attr(late, "traceback"), c("FUN(X, ...)", "endless_rcpp(m)"))
  second_try <- function(mark) if (file.exists(mark)) "done" else endless_rcpp(mark)
  expect_identical(mpi.map(new_mark(), second_try, timeout = 0.5, retries = 3), list("done"))
})
