# Telling MPI which host each spawned process is to run on. One hint holds only 255 bytes in Open
# MPI and 1,024 in MPICH, so the names never travel as one list.

# Hydra logs in to a host once for each run of its name, and waits 15 s after this many logins.
most_logins <- 8L

check_hosts <- function(hosts) {
  is_bad <- is.na(hosts) | !grepl("^[^[:space:]#]+$", hosts)
  if (any(is_bad)) refuse("hosts", "names of hosts, without spaces", hosts[is_bad][1L])
  as.vector(hosts)
}

# The parts of a spawn: their `counts`, and the `hints` of one after those of another. The caller
# removes the `hostfile`, if there is one.
place_processes <- function(count, hints, hosts, library) {
  if (is.null(hosts) || !must_name_hosts(hosts, library)) {
    return(list(counts = count, hints = hints))
  }
  # Hydra applies one part's hosts to all parts, but follows a file line by line.
  if (rs_uses_hydra()) {
    if (max(table(rle(hosts)$values)) > most_logins) hosts <- hosts[order(match(hosts, hosts))]
    hostfile <- write_hostfile(hosts)
    return(list(counts = count, hints = c(hints, hostfile = hostfile), hostfile = hostfile))
  }
  # Open MPI 5 may hang in a spawn whose ranks on this host come after those on another.
  if (library$vendor == "Open MPI" && !startsWith(library$version, "4.")) {
    hosts <- hosts[order(!is_this_host(hosts))]
  }
  # Open MPI fills each host of a list or a file before the next, however often that is named. So
  # each run of one name is a part.
  runs <- rle(hosts)
  names <- runs$values
  if (library$vendor == "Open MPI") {
    # A bare name offers one slot.
    is_bare <- !grepl("[:,]", names)
    names[is_bare] <- paste0(names, ":", table(hosts)[names])[is_bare]
  }
  list(counts = runs$lengths, hints = unlist(lapply(names, function(name) c(hints, host = name))))
}

# MVAPICH's mpiexec kills the master when the last worker on a named host ends, as it does a C
# program. Without a launcher, workers start on this host unasked.
must_name_hosts <- function(hosts, library) {
  if (library$vendor != "MVAPICH") return(TRUE)
  if (is.null(rs_launcher()) && all(is_this_host(hosts))) return(FALSE)
  # A master that is killed would never show a deferred warning.
  message(
    "Rmpi.rs: MVAPICH may kill this R when workers on named hosts are closed, so save your ",
    "results first. `rmpirun -n N script.R` starts workers without that risk."
  )
  TRUE
}

is_this_host <- function(hosts) {
  short <- function(names) sub("[.].*", "", names)
  short(hosts) %in% c("localhost", "127", short(Sys.info()[["nodename"]]))
}

# A launcher may run on another host, which sees the working directory but not our temporary one.
write_hostfile <- function(hosts) {
  is_shared <- !is.null(rs_launcher()) && file.access(getwd(), 2L) == 0L
  path <- tempfile(".Rmpi-hosts-", if (is_shared) getwd() else tempdir(check = TRUE))
  writeLines(unlist(strsplit(hosts, ",", fixed = TRUE)), path)
  path
}
