# shellcheck shell=sh
# Sourced by rmpirun and attend.sh. Under `sbatch --no-kill`, a job outlives the loss of a node, and
# its variables still name that node.

# Sets `nodes_left` as Slurm writes it, and `nodes_lost` to their names. Fails if none is lost.
find_lost_nodes() {
  case ${SLURM_JOB_NUM_NODES:-1} in 1) return 1 ;; esac
  # One task of a job array has the number of the whole array, for which squeue lists them all.
  nodes_left=$(squeue --noheader --states=RUNNING --format='%A %N' --jobs="$SLURM_JOB_ID" 2>/dev/null |
    sed -n "s/^$SLURM_JOB_ID //p")
  [ -n "$nodes_left" ] && [ "$nodes_left" != "$SLURM_JOB_NODELIST" ] || return 1
  names_left=$(scontrol show hostnames "$nodes_left") || return 1
  nodes_lost=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | grep -vxF "$names_left" | paste -sd , -)
  [ -n "$nodes_lost" ]
}

# The job keeps its number of ranks, which a checkpoint may need. Fails if nothing changes.
use_nodes_left() {
  [ -z "${SLURM_HET_SIZE-}" ] && find_lost_nodes || return
  echo "rmpirun: the job has lost $nodes_lost, so all its ranks now run on $nodes_left." >&2
  count=$(echo "$names_left" | grep -c .)
  unset SLURM_NTASKS_PER_NODE
  export SLURM_JOB_NODELIST="$nodes_left" SLURM_NODELIST="$nodes_left" SLURM_OVERCOMMIT=1 \
    SLURM_JOB_NUM_NODES="$count" SLURM_NNODES="$count" SLURM_TASKS_PER_NODE="1(x$count)"
}

# watch_nodes PID COMMAND...: srun ends when it loses a node, but mpiexec may wait for ever.
watch_nodes() {
  watcher=''
  case "${SLURM_JOB_NUM_NODES:-1}:$*" in 1:* | *' --kill-on-bad-exit=1 '* | */attend.sh\ *) return ;; esac
  (
    trap '' USR1 USR2
    trap 'kill $!; exit' TERM
    until sleep 30 & wait $! && find_lost_nodes; do kill -0 "$1" || exit; done
    echo "rmpirun: Slurm has lost $nodes_lost, so the ranks are ended." >&3
    kill -TERM "$1"
    sleep 5 &
    wait $! && kill -KILL "$1"
  ) 3>&2 >/dev/null 2>&1 &
  watcher=$!
}

stop_watching_nodes() { [ -z "$watcher" ] || kill "$watcher" 2>/dev/null; }
