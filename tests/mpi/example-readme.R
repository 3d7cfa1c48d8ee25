# The study that opens the README prints the table that is shown there.
#| launch: driver
#| mpi: openmpi4
source(fixture("readme-study.R"))

test("under Rscript, and when it is run again", {
  expect_readme_table(run_command(rscript(), "study.R"))
  expect_readme_table(run_command(rscript(), "study.R"))
})
