#!/usr/bin/env bash
# The mpicc of Intel MPI in tools/with-mpi.sh. conda-forge's impi_rt has no compiler wrapper and no
# header, so this compiles with MPICH's header, whose ABI Intel MPI shares, and links Intel's library.
compiler=(cc)
if [[ ${1:-} == -show ]]; then compiler=(echo cc) && shift; fi
exec "${compiler[@]}" -I"$RMPI_CONDA_ROOT/mpich5/include" "$@" -L"$I_MPI_ROOT/lib" -lmpi
