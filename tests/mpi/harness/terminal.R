# A user at a pseudo-terminal, for tests with `launch: driver`.

# Starts a program there. `answers()` types keys, and waits until what follows shows `pattern`.
open_terminal <- function(command, args = character()) {
  marker <- paste0("RMPIJOB", toupper(basename(tempfile(""))), "_0")
  process <- processx::process$new(
    command, as.character(args),
    env = c("current", TERM = "xterm", stats::setNames("YES", marker)),
    pty = TRUE, pty_options = list(echo = TRUE, rows = 30L, cols = 100L)
  )
  screen <- ""
  shows <- function(pattern) {
    screen <<- paste0(screen, tryCatch(process$read_output(), error = function(error) ""))
    grepl(pattern, screen)
  }
  list(
    type = process$write_input,
    screen = function() screen,
    answers = function(keys, pattern) {
      screen <<- ""
      process$write_input(keys)
      wait_until(shows(pattern) || !process$is_alive(), 40)
      if (!expect(shows(pattern), screen, sys.call())) stop("nothing more can be typed")
    },
    # Expects the program to end and leave nothing behind. Returns its status.
    ends = function() {
      has_ended <- function() shows("$^") || !length(job_processes(list(marker = marker)))
      expect(wait_until(has_ended(), 30), screen, sys.call())
      ps::ps_kill_tree(marker)
      process$wait()$get_exit_status()
    }
  )
}

# All that a user does at the prompt of `rmpirun --interactive` with `workers` workers, but quit.
try_prompt <- function(terminal, workers) {
  total <- sum(seq_len(workers))
  ask <- "cat('sum', sum(unlist(mpi.remote.exec(mpi.comm.rank()))), interactive(), fill = TRUE)\r"
  terminal$answers(ask, paste("sum", total, "TRUE.*> $"))
  # Two steps back and one deletion; then the line before, again; then the completion of a name.
  terminal$answers("6 * 79\033[D\033[D\033[3~1\r", "\\[1\\] 114.*> $")
  terminal$answers("\033[A + 1\r", "\\[1\\] 115.*> $")
  terminal$answers("mpi.universe.s\t()\r", paste0("\\[1\\] ", workers + 1, ".*> $"))
  terminal$answers("stop('no ', 'good')\r", "Error: no good.*> $")
  expect_no_match(terminal$screen(), "On rank")
  terminal$answers("mpi.map(list('a'), sqrt)\r", "element 1 failed on rank.*> $")
  terminal$answers("pids <- mpi.remote.exec(Sys.getpid()); 2 + 2\r", "\\[1\\] 4.*> $")
  terminal$type("mpi.map(1:9, function(i) {file.create('began'); Sys.sleep(1000)})\r")
  expect_true(wait_until(file.exists("began")))
  unlink("began")
  terminal$answers("\003", "\n(.\\[\\?2004h)?> $")
  terminal$answers("stop('typed'\003", "\n(.\\[\\?2004h)?> $")
  terminal$answers("identical(pids, mpi.remote.exec(Sys.getpid()))\r", "\\[1\\] TRUE.*> $")
}
