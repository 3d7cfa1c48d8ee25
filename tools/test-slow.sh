#!/usr/bin/env bash
# The slow suite, in two parts. The first compares every collective, the apply family and mpi.map
# with a serial answer, on up to 33 ranks and on every MPI, and has up to 7 ranks disagree and fail in
# each collective. With fewer cores than ranks, MPICH and its relatives are very slow at that.
# It also compares distributed rows, models and grid matrices with R's own, on up to 7 ranks.
# The second runs all of tests/mpi on the MPIs that usually run a sample, or on those of --mpi.
#
# usage: tools/test-slow.sh [--few-ranks] [OPTION...]    with the options of tools/test.sh
#
#   --few-ranks   only the second part
set -euo pipefail
tools=$(dirname "${BASH_SOURCE[0]}")
# shellcheck source=tools/setup.sh
source "$tools/setup.sh"
# shellcheck source=tools/tally.sh
source "$tools/tally.sh"

# A waiting rank of MPICH 5 then sleeps, and leaves its core to one that has work.
export MPIR_CVAR_CH4_PROGRESS_THROTTLE=1 MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT=4

case ${1:-} in
  -h | --help) show_help && exit ;;
  --few-ranks) shift ;;
  *)
    RMPI_TEST_SLOW=1 delegate "the tests on many ranks" \
      bash "$tools/test.sh" "$@" 'serial-*' '*disagreements' '*failures' pool-pairing \
      pool-task-collectives 'rows-*' 'models-*' 'grid-*'
    set -- --no-build "$@"
    ;;
esac
delegate "all of tests/mpi" bash "$tools/test.sh" --mpi "$(sampled_mpis | paste -sd ,)" "$@" transport mpi
report
