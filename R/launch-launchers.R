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

# Whether this is the R that inst/bin/rmpirun starts to read its arguments.
is_planning_job <- function() {
  identical(commandArgs()[match("-e", commandArgs()) + 1L], "Rmpi.rs:::rmpirun_main()")
}

# The command by which `launcher`, with its options, starts `count` ranks of `program`.
launch_words <- function(launcher, count, program) {
  if (!in_slurm_allocation()) return(c(launcher, "-n", count, program))
  words <- if (is_srun(launcher)) srun_words else mpiexec_words_under_slurm
  words(launcher, count, program)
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
  # Intel MPI would pin each rank to a share of the cores.
  is_pinning_chosen <- any(grepl("I_MPI_PIN|^-binding", c(names(Sys.getenv()), extra)))
  if (library$vendor == "Intel MPI" && !is_pinning_chosen) {
    lenience <- c("-genv", "I_MPI_PIN", "off")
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
