# After `z <- 0` in a function, `z` is the constant in that function's code, and a receive that
# filled it in place would change the function.

# If `value` is such a constant, this gives the user's variable a copy, and returns that; otherwise
# NULL. Rust calls it from the package's function that has `argument`.
replace_constant <- function(value, argument) {
  entry <- sys.nframe() - 1L
  parents <- pmin(sys.parents(), seq_len(sys.nframe()) - 1L)
  owner <- parents[entry]
  while (owner > 0L && !rs_contains(sys.function(owner), value)) owner <- parents[owner]
  if (owner == 0L) return(NULL)
  copy <- value[]
  copy[seq_along(copy)] <- value
  target <- do.call(substitute, list(as.name(argument), sys.frame(entry)))
  is_rebound <- rebind_in_callers(target, parents, entry, owner, value, copy)
  if (!is_rebound && is.language(target) && identical(sys.function(entry), mpi.irecv)) {
    raise("argument", "`x` is a constant in a function's code; make it with double() or integer()")
  }
  copy
}

# Follows `target` through the functions that passed it on, from `frame`'s caller up to `owner`.
rebind_in_callers <- function(target, parents, frame, owner, value, copy) {
  is_rebound <- FALSE
  while ((frame <- parents[frame]) >= owner && !is.null(variable <- variable_of(target))) {
    env <- sys.frame(frame)
    outer <- do.call(substitute, list(target, env))
    is_rebound <- rebind(target, variable, env, value, copy) || is_rebound
    if (!variable %in% names(formals(sys.function(frame)))) break
    target <- outer
  }
  is_rebound
}

# The variable in `a`, `a$b` or `a[[i]]$b`; NULL for any other expression.
variable_of <- function(target) {
  while (is.call(target) && deparse(target[[1L]])[1L] %in% c("[[", "$", "@")) target <- target[[2L]]
  if (is.name(target)) as.character(target)
}

# Assigns `copy` to `target`, if that is where `value` lies. Returns whether it did.
rebind <- function(target, variable, env, value, copy) {
  current <- tryCatch(eval(target, env), error = function(e) NULL)
  if (!is.atomic(current) || !rs_contains(current, value)) return(FALSE)
  eval(call(if (exists(variable, env, inherits = FALSE)) "<-" else "<<-", target, copy), env)
  TRUE
}
