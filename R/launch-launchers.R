# Choosing between mpiexec and srun, and their options.

launcher_command <- function(choice, extra) {
  if (!is.null(choice) && !choice %in% c("mpiexec", "srun")) {
    refuse("--launcher", "mpiexec or srun", choice)
  }
  library <- mpi.library()
  if (identical(choice, "srun")) return(srun_command(library, extra, must = TRUE))
  srun <- if (is.null(choice) && in_slurm_allocation()) {
    srun_command(library, extra, must = is.na(library$mpiexec))
  }
  if (is.null(srun)) mpiexec_command(library, extra) else srun
}

# The command by which `launcher`, with its options, starts `count` ranks of `program`.
launch_words <- function(launcher, count, program) c(launcher, "-n", count, program)

# Without a plugin that fits, every rank would be alone. Then it is NULL, unless it `must` be srun.
srun_command <- function(library, extra, must) {
  srun <- Sys.which("srun")[[1L]]
  if (!nzchar(srun)) return(if (must) raise("library", "srun is not on PATH"))
  plugin <- srun_plugin(srun, library, extra)
  if (must || !is.null(plugin)) c(srun, "--kill-on-bad-exit=1", plugin, extra)
}

mpiexec_command <- function(library, extra) {
  if (is.na(library$mpiexec)) {
    raise("library", "found no mpiexec that belongs to ", library$path, "; put its folder on PATH")
  }
  # Open MPI would refuse more ranks than physical cores, and pin each rank to a single one.
  lenience <- if (library$vendor == "Open MPI") {
    c(
      if (!any(grepl("oversubscribe|map-by", extra))) "--oversubscribe",
      if (!any(grepl("bind-to|[:=](PE|pe)=|cpus-per", extra))) c("--bind-to", "none"),
      # Unless it was built for PBS, it would start every rank on this host.
      if (length(unique(pbs_slots())) > 1L && !any(grepl("^--?(H$|host|machinefile)", extra))) {
        c("--hostfile", Sys.getenv("PBS_NODEFILE"))
      }
    )
  }
  c(library$mpiexec, lenience, extra)
}

# Open MPI's mpiexec then fails before any rank can speak, with words that do not name the cause.
warn_of_wrong_prefix <- function() {
  prefix <- Sys.getenv("OPAL_PREFIX")
  is_wrong <- nzchar(prefix) && !dir.exists(file.path(prefix, "share", "openmpi"))
  if (is_wrong && mpi.library()$vendor == "Open MPI") {
    message(
      "rmpirun: OPAL_PREFIX is ", prefix, ", which holds no Open MPI. If the job fails to start, ",
      "unset it, or see `rmpirun --doctor`."
    )
  }
}

is_hydra <- function(program) {
  library <- mpi.library()
  library$vendor != "Open MPI" && identical(program, library$mpiexec)
}

# The option that makes srun speak the library's protocol; none if the user chose; else NULL.
srun_plugin <- function(srun, library, extra) {
  if (nzchar(Sys.getenv("SLURM_MPI_TYPE")) || any(grepl("^--mpi(=|$)", extra))) return(character())
  listing <- run_program(c(srun, "--mpi=list"), stdout = TRUE, stderr = TRUE, timeout = 20)
  offered <- unlist(strsplit(listing, "[^a-z0-9_]+"))
  if (!any(c("pmix", "pmi2", "none") %in% offered)) return(character())
  wanted <- switch(library$vendor,
    "Open MPI" = "pmix",
    "Cray MPICH" = "cray_shasta",
    if (grepl("--with-pmix", library$description, fixed = TRUE)) "pmix" else "pmi2"
  )
  if (wanted %in% offered) paste0("--mpi=", wanted)
}
