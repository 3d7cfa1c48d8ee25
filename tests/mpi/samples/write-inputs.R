# Wrote maps-1 with the first release, and maps-2 in format 2.
# Run it in an empty folder: rmpirun -n 2 write-inputs.R FOLDER

library(Rmpi.rs)
source(file.path(Sys.getenv("RMPI_ROOT"), "tests", "mpi", "samples", "inputs.R"))
stopifnot(identical(run_input_maps(commandArgs(TRUE)), input_results))
