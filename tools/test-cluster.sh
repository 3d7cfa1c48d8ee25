#!/usr/bin/env bash
# Runs tests/cluster: jobs across two hosts, and under a three-node Slurm. Needs root on Debian.
#
# usage: tools/test-cluster.sh [OPTION...] [two-hosts] [slurm] [FILE...]
#
# A cluster's name runs all its files. A file, such as slurm.R or slurm-doctor, runs alone.
#
#   -m, --mpi NAME   only openmpi4 or mpich4
#   -n, --no-build   test the package as it was last installed, and skip the set-up
#   -v, --verbose    show the output of tests that pass, too
set -euo pipefail
tools=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source=tools/setup.sh
source "$tools/setup.sh"
# shellcheck source=tools/tally.sh
source "$tools/tally.sh"
cd "$RMPI_ROOT"

mpis=openmpi4,mpich4 build=yes files=()
while (($#)); do
  case $1 in
    -m | --mpi) mpis=${2:?--mpi needs a value} && shift ;;
    -n | --no-build) build="" ;;
    -v | --verbose) export RMPI_TEST_VERBOSE=1 ;;
    -h | --help) show_help && exit ;;
    two-hosts | slurm) files+=(tests/cluster/"$1"*.R) ;;
    *)
      files+=("tests/cluster/$(basename -- "$1" .R).R")
      [[ -f ${files[-1]} ]] || give_up "Unknown argument '$1'. See tools/test-cluster.sh --help."
      ;;
  esac
  shift
done
((${#files[@]})) || files=(tests/cluster/*.R)
((EUID == 0)) || give_up "Run this as root: it makes network namespaces and starts slurmd."

if [[ -n $build ]]; then
  need_r
  need_rust
  packages=(openmpi-bin mpich r-cran-processx r-cran-ps iproute2)
  if [[ ${files[*]} == */slurm* ]]; then
    packages+=(munge slurmctld slurmd slurm-client libpmix-dev)
  fi
  need_debian "${packages[@]}"
  install_package
fi

for cluster in two-hosts slurm; do
  mapfile -t chosen < <(printf '%s\n' "${files[@]}" | grep "/$cluster")
  ((${#chosen[@]})) || continue
  delegate "$cluster" "$tools/cluster/with-$cluster.sh" \
    Rscript tests/mpi/harness/run.R "$mpis" 1 "${chosen[@]}"
done
report
