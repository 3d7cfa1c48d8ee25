# shellcheck shell=sh
# Sourced by rmpirun for --interactive. The user's terminal passes each key on, Ctrl-C too, and the
# master's terminal (prompt.sh) gives it its meaning. Only Ctrl-\ is kept, to end a job that is stuck.
terminal=$(stty -g) || exit
trap 'stty "$terminal"' EXIT
trap 'kill -TERM $$' QUIT
stty -icanon -iexten -echo -icrnl -ixon intr undef susp undef min 1 time 0
