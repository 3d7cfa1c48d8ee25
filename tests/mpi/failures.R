# One rank's failure in a collective leaves no other waiting, and the communicator works afterwards.
#| launch: ranks 2 4 7
#| quick: mpich4=2 openmpi4=4
#| timeout: 300
source(fixture("each-collective.R"))
source(fixture("failure.R"))

for (kind in names(injections)) test(kind, expect_identical(try_failures(kind), NULL))
