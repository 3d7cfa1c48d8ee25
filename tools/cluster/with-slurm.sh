#!/usr/bin/env bash
# usage: tools/cluster/with-slurm.sh COMMAND...
#
# Runs the command, as root, on the login host of a Slurm cluster. A bridge joins it to node1, node2
# and node3, which claim four CPUs each. All are namespaces of this machine, with their own name,
# process ids, /dev/shm and $RMPI_CLUSTER/scratch. Other files are shared, as on a cluster.
# It all ends with the command. slurm-node.sh runs a command on a node, loses it or brings it back.
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source=tools/cluster/namespaces.sh
source "$here/namespaces.sh"
# shellcheck source=tools/cluster/slurm-daemons.sh
source "$here/slurm-daemons.sh"
isolate "$@"

boot_host login
use_hosts_file "127.0.0.1 localhost" "192.0.2.100 login" \
  "192.0.2.1 node1" "192.0.2.2 node2" "192.0.2.3 node3"
# Without an address of its own, a bridge changes it as nodes come and go.
ip link add name eth0 address 02:00:00:00:01:00 type bridge
ip address add 192.0.2.100/24 dev eth0
ip link set eth0 up

state=$RMPI_CLUSTER
mkdir "$state/daemons"
export SLURM_CONF=$state/slurm.conf
cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=login
SlurmUser=root
StateSaveLocation=$state/daemons/controller
SlurmdSpoolDir=$state/daemons/node
SlurmctldPidFile=$state/daemons/slurmctld.pid
SlurmdPidFile=$state/daemons/slurmd.pid
TmpFS=$state/scratch
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=4000
SlurmdParameters=config_overrides
MpiDefault=none
LaunchParameters=use_interactive_step
# Only the backfill scheduler starts heterogeneous jobs.
SchedulerParameters=batch_sched_delay=0,sched_interval=1,bf_interval=1
# A requeued job waits until its credentials have expired.
AuthInfo=socket=$state/daemons/munge.socket,cred_expire=5
KillWait=5
SlurmdTimeout=10
MessageTimeout=5
ReturnToService=2
NodeName=node[1-3] CPUs=4 RealMemory=16000
PartitionName=test Nodes=node[1-3] Default=YES MaxTime=10
END
# No control group is used, but slurmd loads a plugin for them, and the one for v2 needs systemd.
echo CgroupPlugin=cgroup/v1 >"$state/cgroup.conf"

give_up_with_logs() {
  echo "Slurm did not start." >&2
  tail -n 20 "$state"/*.log >&2
  exit 1
}

mungekey --create --keyfile="$state/munge.key"
# munged wants a socket that every user can reach.
chmod 711 "$state"
start_munge &>"$state/munged.log" || give_up_with_logs
slurmctld -D &>"$state/slurmctld.log" &
await sinfo || give_up_with_logs
for node in node1 node2 node3; do "$here/slurm-node.sh" boot "$node" || give_up_with_logs; done

"$@" &
wait $!
