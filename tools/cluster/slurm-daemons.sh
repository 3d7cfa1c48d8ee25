# shellcheck shell=bash
# What every host of with-slurm.sh's cluster needs before a Slurm daemon. Sourced, not run.

# Mounts the host's own folder for daemons, and starts its munged. One for all hosts would refuse
# a message to several nodes as a replay.
start_munge() {
  local own=$RMPI_CLUSTER/daemons
  mount -t tmpfs -o mode=755 tmpfs "$own"
  munged --foreground --key-file="$RMPI_CLUSTER/munge.key" --socket="$own/munge.socket" \
    --pid-file="$own/munge.pid" --seed-file="$own/munge.seed" &
  await munge --no-input --socket="$own/munge.socket"
}
