# The arguments of the user's functions that tasks name, and that R has not evaluated yet.
#
# Each worker would evaluate such an argument for itself, and the master again later. With
# f(rnorm(9)) or f(tempfile()) they would then all have different values, and nobody would know.

# Functions that would show if the master called them.
effect_functions <- c("<-", "<<-", "=", "assign", "cat", "print", "message", "warning", "stop")

# These take a little of an object that may be large, or that only the master can read.
part_functions <- c("[", "[[", "$", "@", "length")

# Functions that give the same in any process.
plain_functions <- c(
  "{", "(", "if", "function", "+", "-", "*", "/", "^", "%%", "%/%", ":", "==", "!=", "<", ">", "<=",
  ">=", "!", "&", "&&", "|", "||", "c", "list", "paste", "paste0", effect_functions, part_functions
)

# Evaluates those of `promises` that cannot be left to the workers and have not been `tried`.
# Returns whether there were any.
force_arguments <- function(promises, tried) {
  force_argument <- function(env, name) {
    contents <- rs_variable(env, name)
    if (all(vapply(contents, can_travel, NA, env)) || !is_frame(env)) return(FALSE)
    if (!is.null(tried[[list(env, name)]])) return(FALSE)
    tried[[list(env, name)]] <- TRUE
    # An error is for the task that reads the argument, if any does.
    try(if (name == "...") eval(quote(list(...)), env) else get(name, env), silent = TRUE)
    TRUE
  }
  any(unlist(Map(force_argument, promises$envs, promises$names)))
}

# A promise takes its environment along, and that of another call may be large.
can_travel <- function(content, frame) {
  if (content$form != "promise") return(TRUE)
  (identical(content$env, globalenv()) || is_within(frame, content$env)) && is_plain(content$code)
}

is_within <- function(env, outer) {
  while (!identical(env, outer) && !identical(env, emptyenv())) env <- parent.env(env)
  identical(env, outer)
}

is_plain <- function(code) {
  parts <- list(code)
  called <- character()
  while (length(calls <- Filter(is.call, parts))) {
    heads <- lapply(calls, `[[`, 1L)
    if (!all(vapply(heads, is.name, NA))) return(FALSE)
    called <- union(called, vapply(heads, as.character, ""))
    if (!all(called %in% plain_functions)) return(FALSE)
    parts <- unlist(lapply(calls, as.list), recursive = FALSE)
  }
  any(called %in% effect_functions) || !any(called %in% part_functions)
}

# new.env() and local() make hashed environments, in which only delayedAssign() puts a promise.
is_frame <- function(env) is.null(tryCatch(env.profile(env), error = function(error) NULL))
