# What the first release returned and raised still has its classes, its fields and its attributes.
# fixtures/released-values.tsv lists them. Any of the three may be added to, but none may go.
#| launch: workers 2
#| mpi: any
#| env: CUDA_VISIBLE_DEVICES=-1

caught <- function(code) tryCatch(code, error = identity, warning = identity)
with_options <- function(settings, code) {
  before <- options(settings)
  on.exit(options(before))
  code
}
fail <- function(x) stop("no good")
slow <- function(x) Sys.sleep(10)
trace <- mpi.trace(mpi.parSapply(1:4, sqrt))
writeLines("", "a file")

cases <- alist(
  library = mpi.library(),
  devices = mpi.devices(),
  ops = mpi.ops(),
  operator = mpi.op("gemm", device = "cpu"),
  device_matrix = mpi.to.device(diag(2), device = "cpu"),
  product = mpi.gemm(diag(2), diag(2), device = "cpu"),
  trace = trace,
  trace_events = trace$events,
  trace_summary = summary(trace),
  trace_ranks = summary(trace)$ranks,
  trace_slowest = summary(trace)$slowest,
  checkpoint = mpi.checkpoint.load(),
  checkpoint_version = mpi.checkpoint(1),
  resilient_rank = mpi.resilient.rank(),
  resilient_size = mpi.resilient.size(),
  time = mpi.wtime(),
  command = mpi.run("a file", dry.run = TRUE),
  answers_table = mpi.remote.exec(mpi.comm.rank()),
  answers_list = mpi.remote.exec("text"),
  failed_command = mpi.remote.exec(stop("no good"))$slave1,
  failed_task = mpi.applyLB(1, fail)[[1]],
  failed_chunk = mpi.parLapply(1:3, fail)[[3]],
  failed_element = mpi.map(1, fail, errors = "return")[[1]],
  late_element = attr(mpi.map(1, slow, timeout = 0.05, errors = "return")[[1]], "condition"),
  argument_error = caught(mpi.map(1, fail, retries = -1)),
  typed_argument_error = caught(mpi.send(1, 9, 1, 0)),
  comm_error = caught({
    mpi.bcast.cmd(if (mpi.comm.rank() == 1) mpi.send(as.raw(1:9), 4, 0, 0))
    mpi.recv.Robj(1, 0)
  }),
  timeout_error = caught(with_options(list(mpi.timeout = 0.05), mpi.recv(0, 2, 0, 77))),
  device_error = caught(mpi.gemm(diag(2), diag(2), device = "gpu")),
  checkpoint_error = caught(mpi.map(1, fail, resume = "a file/folder")),
  map_error = caught(mpi.map(1, fail)),
  apply_error = caught(mpi.parApply(diag(2), 1, fail)),
  worker_warning = caught({
    mpi.bcast.cmd(stop("no good"))
    mpi.remote.exec(1)
  }),
  cluster = cluster <- mpi.makeCluster(),
  node = cluster[[1]]
)

released <- utils::read.delim(fixture("released-values.tsv"), colClasses = "character")
words <- function(text) strsplit(text, " ")[[1]]
# As name:class.
parts_of <- function(parts) paste0(names(parts), ":", vapply(parts, function(x) class(x)[1], ""))

for (name in released$case) {
  test(name, {
    value <- eval(cases[[name]])
    record <- released[released$case == name, ]
    expect_identical(intersect(class(value), words(record$class)), words(record$class))
    fields <- if (is.list(value)) parts_of(unclass(value))
    expect_identical(setdiff(words(record$fields), fields), character())
    expect_identical(setdiff(words(record$attributes), parts_of(attributes(value))), character())
  })
}

test("every case is recorded", expect_identical(released$case, names(cases)))

test("a cluster has the methods that the parallel package calls", {
  expect_identical(parallel::clusterApplyLB(cluster, 1:3, `-`), list(-1L, -2L, -3L))
  expect_identical(parallel::clusterEvalQ(cluster, Rmpi.rs::mpi.comm.rank()), list(1L, 2L))
})
