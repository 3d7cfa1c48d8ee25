#!/bin/sh
# Runs a job's launcher, and runs it again if the job fails:
#   attend.sh REPORTS RESTARTS RESCUES COMMAND...
# RESCUES is - without --survive. With it, it is how many more starts a job gets that was lost to
# deaths, and the ranks write the job's verdict into the folder REPORTS: after a death the
# launcher's own status means nothing, and it may never exit.
reports=$1 restarts=$2 rescues=$3
shift 3
# shellcheck source=inst/launch/lost-nodes.sh
. "${0%/*}/lost-nodes.sh"
mkdir -m 700 "$reports" || exit
trap 'rm -rf "$reports"' EXIT
job='' signalled=''
trap 'signalled=1; echo 143 >"$reports/verdict"; kill -TERM "$job" 2>/dev/null' INT TERM HUP
trap 'signalled=1; kill -USR1 "$job" 2>/dev/null' USR1 USR2
exec 3<&0

is_running() { kill -0 "$job" 2>/dev/null; }

# Waits for at most this many twentieths of a second.
linger() {
  ticks=$1
  while [ "$ticks" -gt 0 ] && is_running; do
    sleep 0.05
    ticks=$((ticks - 1))
  done
}

await_verdict() {
  while [ ! -s "$reports/verdict" ] && [ -z "$signalled" ] && is_running; do sleep 0.1; done
  # The launcher may still be passing on output.
  linger 30
  is_running && [ -z "$signalled" ] && kill -TERM "$job" 2>/dev/null
  linger 60
  is_running && kill -KILL "$job" 2>/dev/null
}

# Whether a rank was killed while MPI started, which no rank can recover from.
is_false_start() {
  [ "$verdict" = lost ] && [ ! -e "$reports/begun" ] && [ "$(cat "$reports/first-died" 2>/dev/null)" = 137 ]
}

map_state() { cat "${RMPI_MAP_STATE-}" 2>/dev/null; }

# Whether a signal has ended the ranks without reaching this script, as Slurm's --signal does.
was_stopped() {
  case $status:$(map_state) in
    75:stopped | 138:* | 140:*) return 0 ;;
  esac
  set -- "$reports"/signalled-*
  [ "$(cat "$1" 2>/dev/null)" = $# ]
}

start=0 false_starts=0
while :; do
  rm -f "$reports/verdict" "$reports/first-died" "$reports/begun" "$reports"/signalled-*
  [ -z "${RMPI_MAP_STATE-}" ] || : >"$RMPI_MAP_STATE"
  echo "$start" >"$reports/restarts"
  "$@" <&3 3<&- &
  job=$!
  watch_nodes "$job" "$@"
  [ "$rescues" = - ] || await_verdict
  while :; do
    wait "$job" 2>/dev/null
    status=$?
    is_running || break
  done
  stop_watching_nodes

  verdict=$status
  if [ "$rescues" != - ]; then
    verdict=$(cat "$reports/verdict" 2>/dev/null)
    [ -n "$verdict$signalled" ] || echo "rmpirun: the job ended with no rank left to finish it." >&2
    case $verdict in
      '' | *[!0-9]*) verdict=lost status=$((status > 0 ? status : 1)) ;;
      *) status=$verdict ;;
    esac
  fi
  [ -z "$signalled" ] || exit $((status > 0 ? status : 143))
  [ "$status" -ne 0 ] || exit 0
  if was_stopped; then
    # Slurm may have killed a worker after the master's end.
    [ "$(map_state)" != stopped ] || status=75
    exit "$status"
  fi
  if [ "$false_starts" -lt 3 ] && is_false_start; then
    false_starts=$((false_starts + 1))
  elif [ "$restarts" -gt 0 ]; then
    restarts=$((restarts - 1))
  elif [ "$verdict" = lost ] && [ "$rescues" -gt 0 ]; then
    rescues=$((rescues - 1))
  else
    exit "$status"
  fi
  start=$((start + 1))
  echo "rmpirun: the job failed with status $status, and starts again (restart $start)." >&2
  use_nodes_left || continue
  # The launcher's own options end at -n.
  is_option=yes
  for word do
    case $is_option:$word in
      yes:-n) is_option=no ;;
      yes:--nodes=*) [ "${word#*=}" -le "$SLURM_JOB_NUM_NODES" ] 2>/dev/null || word=--nodes=$SLURM_JOB_NUM_NODES ;;
    esac
    shift
    set -- "$@" "$word"
  done
done
