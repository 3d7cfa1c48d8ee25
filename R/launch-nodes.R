# The doctor's visit to each node of an allocation. It starts no MPI, and needs no file there.

# Each node has a launch of its own, so that one which is broken cannot hide the others' answers.
probes_at_once <- 32L

# A finding for each group of nodes that are alike, or NULL outside an allocation.
check_nodes <- function(timeout) {
  parts <- tryCatch(allocated_nodes(), mpi_error = identity)
  if (inherits(parts, "error")) return(finding("nodes", FALSE, conditionMessage(parts)))
  nodes <- unlist(parts)
  if (!length(nodes)) return(NULL)
  part <- if (length(parts) > 1L) rep(seq_along(parts) - 1L, lengths(parts))
  commands <- lapply(seq_along(nodes), function(index) node_shell(nodes[index], part[index]))
  answers <- lapply(run_probes(commands, timeout), read_probe, timeout)
  groups <- split(seq_along(nodes), vapply(answers, `[[`, "", "summary"))
  is_sound <- vapply(groups, function(group) !length(answers[[group[1L]]]$cures), NA)
  groups <- groups[order(!is_sound, vapply(groups, min, 0L))]
  do.call(rbind, lapply(unname(groups), function(group) node_finding(nodes[group], answers[group])))
}

# The command that starts a shell on one node, whether or not the working directory is there.
node_shell <- function(node, part) {
  launcher <- if (in_slurm_allocation()) {
    c(
      clearing(misleading_variables(count = 0L, overlaps = TRUE)), "srun", "--overlap",
      "--mpi=none", "--chdir=/", "--quit-on-interrupt", "--nodes=1", "--ntasks=1",
      paste0("--nodelist=", node), sprintf("--het-group=%d", part)
    )
  } else {
    c(mpiexec_command(mpi.library(), c("-host", node)), "-wdir", "/", "-n", "1")
  }
  c(launcher, "/bin/sh", "-s")
}

run_probes <- function(commands, timeout) {
  # A node that has a folder of the same name on its own disk does not see this file.
  marker <- tempfile(".Rmpi-doctor-", getwd())
  script <- tempfile("probe")
  on.exit(unlink(c(marker, script), expand = FALSE))
  settings <- c(
    shared_environment(), folder = getwd(), rscript = r_program("Rscript"),
    marker = if (file.create(marker, showWarnings = FALSE)) marker else "."
  )
  probe <- readLines(package_file("launch", "probe.sh"))
  writeLines(c(shell_line(c("export", as_assignments(settings))), probe), script, useBytes = TRUE)
  visit <- function(command) {
    run_program(command, stdout = TRUE, stderr = TRUE, stdin = script, timeout = timeout)
  }
  parallel::mclapply(commands, visit, mc.cores = probes_at_once, mc.preschedule = FALSE)
}

# A node's `summary`, `cores`, the `cures` for its faults, and what else it `said`.
read_probe <- function(output, timeout) {
  is_late <- identical(attr(output, "status"), 124L)
  output <- iconv(as.character(output), "", "", sub = "?")
  matches <- regmatches(output, regexec("Rmpi[.]rs fact ([A-Za-z]+): (.*)", output))
  is_fact <- lengths(matches) > 0L
  facts <- vapply(matches[is_fact], `[`, "", 3L)
  names(facts) <- vapply(matches[is_fact], `[`, "", 2L)
  ending <- if (is_late) paste("no answer within", timeout, "s") else "no answer"
  c(
    judge_facts(facts, ending),
    list(cores = facts["cores"], said = grep("[[:alnum:]]", output[!is_fact], value = TRUE))
  )
}

judge_facts <- function(facts, ending) {
  unreachable <- "tell your site's staff, and meanwhile leave the node out of your jobs"
  if (is.na(facts["folder"])) {
    waiting <- if (length(facts)) " on looking for the working directory"
    return(list(summary = paste0(ending, waiting), cures = unreachable))
  }
  library <- mpi.library()
  # Each of these needs the one before.
  software <- data.frame(
    name = c("R", "Rmpi.rs", "MPI library"), prefix = c("R ", "Rmpi.rs ", ""),
    there = facts[c("R", "package", "library")],
    here = c(
      format(getRversion()), getNamespaceVersion("Rmpi.rs"), paste(library$vendor, library$version)
    ),
    path = c(R.home(), dirname(package_file()), library$path), row.names = NULL
  )
  software <- software[seq_len(c(which(is.na(software$there)), 3L)[1L]), ]
  is_missing <- is.na(software$there)
  differs <- !is_missing & software$there != software$here
  has_hung <- any(is_missing) && is.na(facts["end"])
  phrases <- paste0(software$prefix, software$there)
  phrases[differs] <- paste0(phrases[differs], " (here it is ", software$here[differs], ")")
  lack <- if (has_hung) paste(ending, "on loading") else "no usable"
  phrases[is_missing] <- paste(lack, software$name[is_missing])
  folder <- switch(facts[["folder"]],
    shared = "the working directory",
    missing = "no working directory",
    "another working directory of the same name"
  )
  is_wrong <- differs | is_missing & !has_hung
  list(summary = toString(c(phrases, folder)), cures = c(
    sprintf("make %s the same on every node", software$path[is_wrong]),
    if (facts[["folder"]] != "shared") paste("work in a folder that all nodes share, not", getwd()),
    if (has_hung) unreachable
  ))
}

node_finding <- function(nodes, answers) {
  first <- answers[[1L]]
  is_sound <- !length(first$cures)
  cores <- split(nodes, suppressWarnings(as.integer(vapply(answers, `[[`, "", "cores"))))
  cores <- sprintf("%s on %s", names(cores), vapply(cores, name_nodes, ""))
  lines <- c(
    paste0(name_nodes(nodes), ": ", first$summary),
    if (length(cores)) paste("cores:", paste(cores, collapse = "; "))
  )
  lines <- c(strwrap(lines, 100L), if (!is_sound) sprintf("| %s", utils::head(first$said, 4L)))
  finding("nodes", is_sound, paste(lines, collapse = "\n"), paste(first$cures, collapse = "; "))
}

# As Slurm writes them, so that they can go to --exclude: "node[01-03,07],gpu1".
name_nodes <- function(nodes) {
  nodes <- unique(nodes)
  pattern <- "^(.*?)([0-9]{0,9})$"
  stems <- sub(pattern, "\\1", nodes, perl = TRUE)
  digits <- sub(pattern, "\\2", nodes, perl = TRUE)
  family <- paste(stems, nzchar(digits))
  name_family <- function(members) {
    if (length(members) == 1L) return(nodes[members])
    numbers <- digits[members][order(as.integer(digits[members]))]
    successors <- sprintf("%0*d", nchar(numbers), as.integer(numbers) + 1L)
    starts <- c(TRUE, numbers[-1L] != successors[-length(numbers)])
    first <- numbers[starts]
    last <- numbers[c(starts[-1L], TRUE)]
    ranges <- ifelse(first == last, first, paste0(first, "-", last))
    paste0(stems[members[1L]], "[", paste(ranges, collapse = ","), "]")
  }
  families <- split(seq_along(nodes), factor(family, unique(family)))
  paste(vapply(families, name_family, ""), collapse = ",")
}
