# The sums in a `resume` folder of format 1. They depend on the order in which variables are met,
# so nothing here may change what it finds or how it writes it.

# `code` is what find_needs() was given.
format_1_sums <- function(input, code, comm) {
  reader <- variable_reader(code, comm)
  repeat {
    variables <- format_1_variables(code, reader)
    if (!reader$catch_up()) break
  }
  vapply(c(input, list(Variables = variables)), md5_of, "")
}

format_1_variables <- function(code, reader) {
  search <- list2env(list(
    reader = reader, seen = utils::hashtab("address"), uses = utils::hashtab("address"),
    globals = new.env(), captured = collector(), queue = collector(), called = collector()
  ))
  search$queue$add(code)
  while (length(queue <- search$queue$take())) {
    for (leaf in leaves_of(queue, search)) follow_leaf(leaf, search)
    follow_methods(search)
  }
  names <- sort(names(search$globals), method = "radix")
  globals <- if (length(names)) mget(names, search$globals) else list()
  list(globals = globals, captured = search$captured$take())
}

leaves_of <- function(values, search) {
  repeat {
    search$classes <- union(search$classes, unlist(lapply(values, oldClass), use.names = FALSE))
    values <- values[!vapply(values, is.atomic, NA)]
    is_nest <- vapply(values, is.list, NA) | vapply(values, is.expression, NA)
    if (!any(is_nest)) return(values[!vapply(values, identical, NA, substitute())])
    values[!is_nest] <- lapply(values[!is_nest], list)
    values[is_nest] <- lapply(values[is_nest], function(nest) as.list(unclass(nest)))
    values <- unlist(values, recursive = FALSE, use.names = FALSE)
  }
}

follow_leaf <- function(value, search) {
  if (typeof(value) == "closure") {
    env <- environment(value)
    if (!isNamespace(env)) follow_code(formals(value), body(value), env, search)
  } else if (inherits(value, "formula") && is.environment(environment(value))) {
    follow_code(NULL, unclass(value), environment(value), search)
  } else if (is.language(value)) {
    follow_code(NULL, unclass(value), globalenv(), search)
  } else if (is.environment(value) && is_own_environment(value)) {
    for (name in sort(names(value), method = "radix")) follow_name(name, value, FALSE, search)
  }
}

is_own_environment <- function(env) {
  !identical(env, emptyenv()) && !identical(topenv(env, NULL), env)
}

follow_code <- function(formals, body, env, search) {
  uses <- if (is.call(body)) search$uses[[body]]
  if (is.null(uses) || !identical(uses$formals, formals)) {
    uses <- c(free_names(call("function", formals, body), Inf), list(formals = formals))
    if (is.call(body)) utils::sethash(search$uses, body, uses)
    search$called$add(uses$called)
  }
  for (name in uses$read) follow_name(name, env, FALSE, search)
  for (name in uses$called) follow_name(name, env, TRUE, search)
}

follow_methods <- function(search) {
  called <- unique(unlist(search$called$take()))
  search$called$add(called)
  names <- sort(names(globalenv()), method = "radix")
  for (name in names[is_s3_method(names, called, search$classes)]) {
    follow_name(name, globalenv(), TRUE, search)
  }
  names_class <- any(sprintf(".__C__%s", c(called, search$classes)) %in% names)
  for (name in names[is_s4_definition(names) & names_class]) {
    follow_name(name, globalenv(), FALSE, search)
  }
}

follow_name <- function(name, env, is_call, search) {
  is_global <- FALSE
  while (!is_end_of_search(env)) {
    env <- search$reader$original(env)
    is_global <- is_global || identical(env, globalenv())
    is_here <- exists(name, env, inherits = FALSE)
    if (is_here && take_variable(name, env, is_call, is_global, search)) break
    env <- parent.env(env)
  }
}

is_end_of_search <- function(env) {
  identical(env, emptyenv()) || identical(env, baseenv()) || isNamespace(env)
}

# Returns whether the search ends here.
take_variable <- function(name, env, is_call, is_global, search) {
  if (startsWith(environmentName(env), "package:")) return(!is_call || has_function(env, name))
  value <- search$reader$value(name, as.environment(env))
  if (is_call && !is.function(value)) return(FALSE)
  note_variable(name, value, env, is_global, search)
  TRUE
}

note_variable <- function(name, value, env, is_global, search) {
  seen <- search$seen[[env]]
  if (is.null(seen)) seen <- utils::sethash(search$seen, env, new.env())
  if (!is.null(seen[[name]])) return(NULL)
  seen[[name]] <- TRUE
  if (!is_global) {
    search$captured$add(value)
  } else if (!exists(name, search$globals, inherits = FALSE)) {
    assign(name, value, search$globals)
  }
  if (!is.null(value) && (!is.atomic(value) || is.object(value))) search$queue$add(value)
}

md5_of <- function(value) {
  path <- tempfile()
  on.exit(unlink(path))
  file <- file(path, "w+b")
  # Version 2 writes a compact vector as a plain one. Its first 14 bytes name R's version.
  serialize(canonical(value), file, version = 2L)
  seek(file, 0, rw = "write")
  writeBin(raw(14L), file)
  close(file)
  unname(tools::md5sum(path))
}

canonical <- function(value) {
  if (is.function(value) || is.language(value)) {
    return(deparse(value, control = c("keepInteger", "keepNA", "niceNames", "hexNumeric")))
  }
  if (is.environment(value)) return(sort(names(value), method = "radix"))
  attributes <- attributes(value)
  if (is.list(value)) value <- lapply(unclass(value), canonical)
  if (is.null(attributes)) return(value)
  if (is.atomic(value)) attributes(value) <- NULL
  list(value, lapply(attributes[order(names(attributes), method = "radix")], canonical))
}
