# shellcheck shell=sh
# Sourced before R starts: BLAS, OpenMP and some packages would each start a thread for every core of
# the host, in every rank. This gives the rank its share, and leaves the user's own values alone.
threads=${RMPI_THREADS:-${OMP_NUM_THREADS-}}
# OpenMP's value may be a list, with a number for each level of nesting.
threads=${threads%%,*}
case $threads in
  '' | *[!0-9]*)
    neighbours=${OMPI_COMM_WORLD_LOCAL_SIZE:-${MPI_LOCALNRANKS:-${PALS_LOCAL_SIZE-}}}
    if [ -z "$neighbours" ] && [ -n "${SLURM_STEP_ID-}" ]; then
      threads=${SLURM_CPUS_PER_TASK:-1}
    else
      cores=$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)
      [ "${SLURM_CPUS_ON_NODE:-$cores}" -ge "$cores" ] || cores=$SLURM_CPUS_ON_NODE
      threads=$((cores / ${neighbours:-1}))
      [ "$threads" -gt 0 ] || threads=1
    fi
    ;;
esac
export OMP_NUM_THREADS="${OMP_NUM_THREADS:-$threads}" \
  OPENBLAS_NUM_THREADS="${OPENBLAS_NUM_THREADS:-$threads}" \
  MKL_NUM_THREADS="${MKL_NUM_THREADS:-$threads}" \
  BLIS_NUM_THREADS="${BLIS_NUM_THREADS:-$threads}" \
  VECLIB_MAXIMUM_THREADS="${VECLIB_MAXIMUM_THREADS:-$threads}" \
  R_DATATABLE_NUM_THREADS="${R_DATATABLE_NUM_THREADS:-$threads}" \
  RCPP_PARALLEL_NUM_THREADS="${RCPP_PARALLEL_NUM_THREADS:-$threads}" \
  MC_CORES="${MC_CORES:-$threads}"
