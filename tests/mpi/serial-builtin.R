# Every collective gives the serial answer where a peer may be a C program, so MPI's own are used.
#| launch: ranks 1 2 7 13 33
#| quick: openmpi4=1 mpich4=2 abi=2 openmpi5=7
#| env: RMPI_MIXED_WORLD=1
#| timeout: 300
source(fixture("serial-collectives.R"))

for (name in names(groups)) test(name, expect_all_right(run_group(name, slot = 0)))
