# Correct collectives stay correct when unrelated commands fail between them, also if the master
# makes its calls only after it has given several commands.
#| launch: workers 3 6
#| quick: openmpi4=3
mpi.bcast.cmd(source, fixture("each-collective.R"))
source(fixture("each-collective.R"))

wrong <- NULL
check <- function(terms, slow) {
  # Long enough for the others to ask what this rank is doing.
  if (me == slow) Sys.sleep(0.12)
  outcome <- outcome_of(terms)
  if (!is_right(outcome, terms)) wrong <<- c(wrong, complaint(terms$name, outcome))
}
mpi.bcast.Robj2slave(wrong)
mpi.bcast.Robj2slave(check)

failures <- list(
  function(rank) NULL,
  function(rank) mpi.remote.exec(function(rank) if (me == rank) stop("unrelated"), rank),
  function(rank) mpi.applyLB(ranks, function(i, rank) if (i == rank) stop("unrelated"), rank)
)

for (seed in seq_len(if (nzchar(Sys.getenv("RMPI_TEST_SLOW"))) 600 else 100)) {
  test(paste("seed", seed), {
    set.seed(seed)
    sample(failures, 1)[[1]](sample(ranks[-1], 1))
    calls <- lapply(sample(names(collectives), sample(3, 1), TRUE), function(name) {
      terms <- terms_of(name, sample(c(1, 1, 30000), 1) + sample(9, 1), sample(ranks, 1))
      list(terms = terms, slow = sample(c(ranks, rep(-1, 16)), 1))
    })
    for (call in calls) mpi.bcast.cmd(check, call$terms, call$slow)
    for (call in calls) check(call$terms, call$slow)
    expect_identical(unlist(c(wrong, mpi.remote.exec(wrong, simplify = FALSE))), NULL)
  })
}
