#!/usr/bin/env bash
# Handles one node of with-slurm.sh's cluster, from its login host.
#
# usage: slurm-node.sh run NODE COMMAND...   runs the command there, outside Slurm
#        slurm-node.sh lose NODE             cuts its cable and kills all its processes
#        slurm-node.sh boot NODE             starts it afresh, and waits until Slurm has it idle
set -euo pipefail
self=$(realpath "${BASH_SOURCE[0]}")
# shellcheck source=tools/cluster/namespaces.sh
source "${self%/*}/namespaces.sh"
# shellcheck source=tools/cluster/slurm-daemons.sh
source "${self%/*}/slurm-daemons.sh"

if (($# < 2)) || [[ ! $2 =~ ^node[123]$ || ! -e ${RMPI_CLUSTER:-}/slurm.conf ]]; then
  sed -n '2,/^set /s/^# \{0,1\}//p' "$self" >&2
  exit 2
fi
action=$1 node=$2
shift 2
number=${node#node}
# It names the unshare that made the node, which is itself outside the node's process ids.
pid_file=$RMPI_CLUSTER/$node.pid

run() {
  local pid
  pid=$(<"$pid_file")
  # The node may lack the working directory.
  # shellcheck disable=SC2016
  nsenter --target "$pid" --net --uts --ipc --mount --pid="/proc/$pid/ns/pid_for_children" \
    sh -c 'cd "$0" 2>/dev/null; exec "$@"' "$PWD" "$@"
}

# As in a power cut, the other hosts hear nothing, not even that a connection has closed.
lose() {
  ip link delete "$node"
  kill -KILL "$(<"$pid_file")"
  rm "$pid_file"
}

is_idle() { [[ $(sinfo --noheader --nodes="$node" --format=%t) == idle ]]; }

boot() {
  if [[ -e $pid_file ]]; then
    echo "$node is running already." >&2
    exit 1
  fi
  # The node outlives its caller, so it takes none of the caller's session, folder or variables.
  env -i --chdir=/ PATH=/usr/sbin:/usr/bin:/sbin:/bin \
    RMPI_CLUSTER="$RMPI_CLUSTER" SLURM_CONF="$SLURM_CONF" \
    setsid "${new_host[@]}" bash "$self" init "$node" </dev/null &>>"$RMPI_CLUSTER/$node.log" &
  echo $! >"$pid_file"
  await test -e "$RMPI_CLUSTER/$node.booted"
  rm "$RMPI_CLUSTER/$node.booted"
  # The other hosts remember the hardware address from before a loss.
  ip link add name "$node" type veth peer name eth0 address "02:00:00:00:00:0$number" netns $!
  ip link set "$node" master eth0 up
  await is_idle
}

# The node's first process. It stays, to collect the processes that lose their parent.
init() {
  boot_host "$node"
  touch "$RMPI_CLUSTER/$node.booted"
  await ip address add "192.0.2.$number/24" dev eth0
  ip link set eth0 up
  start_munge
  slurmd -D &
  wait
}

case $action in
  run | lose | boot | init) "$action" "$@" ;;
  *) echo "Unknown action '$action'. Choose run, lose or boot." >&2 && exit 2 ;;
esac
