# shellcheck shell=sh disable=SC2154
# What mpi.doctor() asks of a node. It arrives on standard input, since the node may lack this file,
# after lines that set `folder`, `marker`, `rscript` and the variables that a rank would get.
# Each fact is printed once it is known, so that the last one shows where a node has hung.
{
  exec </dev/null
  fact() { printf 'Rmpi.rs fact %s: %s\n' "$1" "$2"; }
  # nproc would give OpenMP's setting instead.
  fact cores "$(env -u OMP_NUM_THREADS -u OMP_THREAD_LIMIT nproc || getconf _NPROCESSORS_ONLN)"

  if ! cd "$folder" 2>/dev/null; then
    fact folder missing
  elif [ -e "$marker" ]; then
    fact folder shared
  else
    fact folder separate
  fi

  R_DEFAULT_PACKAGES=NULL "$rscript" --vanilla \
    -e 'fact <- function(name, ...) { cat("Rmpi.rs fact ", name, ": ", paste(...), "\n", sep = ""); flush(stdout()) }' \
    -e 'fact("R", getRversion())' \
    -e 'fact("package", getNamespaceVersion(loadNamespace("Rmpi.rs")))' \
    -e 'with(Rmpi.rs::mpi.library(), fact("library", vendor, version))' 2>&1
  fact end reached
  exit 0
}
