# The package's own help page, and what it imports.

#' MPI for R
#'
#' @description
#' Run simulation studies, loops and large data on many \R processes, on one machine or a cluster.
#' If MPI is new to you, begin with `vignette("getting-started", package = "Rmpi.rs")`, which
#' explains ranks, workers and communicators. [`mpi.index`] lists every function by task.
#'
#' No call is needed to start MPI. The library is chosen when it is first needed; see
#' [`mpi.library`].
#'
#' @section The manual:
#' These are the names to give to [`vignette`]. A package that was installed straight from a
#' checkout lacks them; they are in its folder \file{vignettes}.
#' \tabular{ll}{
#'   First steps \tab `getting-started` \cr
#'   Work for the workers \tab `simulation-study`, `maps`, `workers` \cr
#'   Large data \tab `distributed-data`, `regression`, `square-matrices`, `matrices` \cr
#'   Your own algorithms \tab `every-rank` \cr
#'   Clusters \tab `clusters`, `launching`, `mpi-libraries` \cr
#'   When things go wrong \tab `surviving-failures`, `troubleshooting` \cr
#'   Coming from elsewhere \tab `from-rmpi`, `from-parallel`, `from-pbdmpi`
#' }
#' An example that starts processes is marked \dQuote{Not run}, and its first line gives the command
#' that runs it as a script.
#'
#' @section Errors:
#' Every error that the package raises has the class `mpi_error` and one of these:
#' \tabular{ll}{
#'   `mpi_argument_error` \tab An argument is wrong; the message names it. \cr
#'   `mpi_library_error` \tab No usable MPI library was found, or it cannot start. \cr
#'   `mpi_comm_error` \tab A communication failed, or came after MPI had ended. \cr
#'   `mpi_worker_error` \tab A worker failed. \cr
#'   `mpi_timeout_error` \tab A wait went past its time limit. \cr
#'   `mpi_crash_error` \tab An isolated task ended its process; see [`mpi.start.workers`]. \cr
#'   `mpi_matrix_error` \tab A grid matrix is singular, not positive definite, or not finite. \cr
#'   `mpi_device_error` \tab A GPU or its libraries are missing, or failed. \cr
#'   `mpi_checkpoint_error` \tab A checkpoint could not be written or read. \cr
#'   `mpi_internal_error` \tab A bug in the package.
#' }
#'
#' @section Options:
#' \describe{
#'   \item{`mpi.timeout`}{The seconds that one wait may take. By default there is no limit.}
#'   \item{`mpi.start.timeout`}{The seconds for spawned processes to start MPI, 300 by default. It
#'     applies to a master that started alone, and to the trial start of an interactive session.}
#'   \item{`mpi.replace.workers`}{Whether a dead worker is replaced under
#'     \command{rmpirun --survive}, as it is by default.}
#'   \item{`mpi.progress.interval`}{The seconds between reports of [`mpi.map`].}
#'   \item{`mpi.thread`}{Whether a second thread looks after the maps of [`mpi.submit`]. By default
#'     it does.}
#' }
#'
#' @section Environment variables:
#' \describe{
#'   \item{\env{RMPI_LIBRARY}}{The MPI library to load, as a path or a file name.}
#'   \item{\env{RMPI_R}}{The \R program for \command{rmpirun}, if it is not the one on \env{PATH}.}
#'   \item{\env{RMPI_THREADS}}{The threads in each rank, as \command{rmpirun --threads} sets them,
#'     for BLAS and for [`mpi.gemm`].}
#'   \item{\env{RMPI_USE_BLAS}}{With 0, [`mpi.gemm`] never calls \R's BLAS. With 1, it calls it for
#'     doubles even if it is not known to be a tuned one.}
#'   \item{\env{RMPI_GPU_DIRECT}}{With 0, a [device matrix][mpi.to.device] in a message goes through
#'     the host's memory, even if the MPI library can read a GPU's.}
#'   \item{\env{RMPI_ISOLATE}}{With 1, workers run their tasks in child processes, as under
#'     \command{rmpirun --isolate}.}
#'   \item{\env{RMPI_MIXED_WORLD}}{1 says that the job holds programs other than \R, so collectives
#'     on bare vectors must be MPI's own, without checks. 0 says that it holds only \R.}
#'   \item{\env{RMPI_SCALAPACK}}{The path of the ScaLAPACK library for [grid matrices][mpi_grid], if
#'     it is in an unusual folder.}
#'   \item{\env{RMPI_KEEP_FREED_MB}}{How much freed memory a process keeps for later objects, from 0
#'     to 2047, and 256 by default. It is read when MPI starts, and workers get the master's value.}
#'   \item{\env{RMPI_CHECKPOINT_DIR}}{The folder for [`mpi.checkpoint`], under any launcher.}
#' }
#' These apply under \command{rmpirun --survive}:
#' \describe{
#'   \item{\env{RMPI_REPLICAS}}{How many other ranks keep a copy of each rank's `local` state, 2 by
#'     default. They are the next ranks, on other hosts where there are any.}
#'   \item{\env{RMPI_REPLAY_LIMIT_MB}}{The most memory on each rank for the results of collectives
#'     since the last checkpoint, 256 by default.}
#'   \item{\env{RMPI_RECOVERY_TIMEOUT}}{The seconds that MPI may take to start, or to take in a
#'     replacement, before the stuck process leaves the job. The default is 120.}
#' }
#'
#' @examples
#' tryCatch(string(0), mpi_argument_error = conditionMessage)
#' @keywords package
#' @aliases Rmpi.rs mpi_error
#' @name Rmpi.rs-package
#' @docType package
#' @useDynLib Rmpi.rs, .registration = TRUE
#' @importFrom stats rnorm runif
NULL
