#!/usr/bin/env bash
# Compares every collective, the apply family and mpi.map with a serial answer, on up to 33 ranks
# and on every MPI, and has up to 7 ranks disagree and fail in each collective. With fewer cores than
# ranks, MPICH is very slow.
#
# usage: tools/test-slow.sh [OPTION...]    with the options of tools/test.sh
export RMPI_TEST_SLOW=1
# A waiting rank of MPICH 5 then sleeps, and leaves its core to one that has work.
export MPIR_CVAR_CH4_PROGRESS_THROTTLE=1 MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT=4
exec bash "$(dirname "${BASH_SOURCE[0]}")/test.sh" "$@" 'serial-*' '*disagreements' '*failures' pool-pairing
