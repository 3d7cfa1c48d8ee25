# The maps that wrote maps-1 and maps-2. The folders have fingerprints of this code, so it must not
# change: new cases belong in a new sample. Each map leaves the file "ran" if it runs a task.

noted <- function(value) {
  file.create("ran")
  value
}

rate <- 3
grown <- c()
for (place in 1:40) grown[place] <- place
format.money <- function(x, ...) paste0("$", rate * unclass(x))
reads <- 0
makeActiveBinding("gauge", function() (reads <<- reads + 1) * 0 + 7, globalenv())

scaler <- function(by, ...) function(x) noted(sum(by, ...) * x)

input_maps <- list(
  attributes = function(folder) {
    tagged <- structure(list(1), notes = list2env(list(v = 2), parent = emptyenv()))
    code <- call("levels", factor("a"))
    task <- function(x, extra) noted(list(attr(x, "notes")$v, eval(extra)))
    mpi.map(list(one = tagged), structure(task, label = "task"), extra = code, resume = folder)
  },
  enclosures = function(folder) {
    started <- Sys.time()
    offset <- 1.5
    shift <- function(x) x + offset + grown[[40]]
    table <- list2env(list(b = shift, a = 1:3, model = y ~ offset), parent = globalenv())
    mpi.map(1:2, function(i) noted(table$b(i)), seed = 1, resume = folder)
  },
  methods = function(folder) {
    mpi.map(list(structure(2, class = "money")), function(x) noted(format(x)), resume = folder)
  },
  promises = function(folder) {
    lazy <- new.env(parent = globalenv())
    delayedAssign("value", (reads <<- reads + 1) * 0 + rate, globalenv(), lazy)
    mpi.map(list(lazy), function(env) noted(env$value + gauge), resume = folder)
  },
  bindings = function(folder) {
    object <- list2env(list(inner = list2env(list(v = 6), parent = emptyenv())), parent = baseenv())
    makeActiveBinding("part", local(function() inner, object), object)
    filled <- numeric()
    for (place in 1:100) filled[place] <- place
    mpi.map(list(filled), function(x, y) noted(x[[100]] + y$part$v), object, resume = folder)
  },
  arguments = function(folder) mpi.map(1:2, scaler(rate, 1 + 1, sqrt(25)), resume = folder),
  grown_argument = function(folder) mpi.map(1, scaler(grown), resume = folder)
)

input_results <- list(
  attributes = list(one = list(2, "a")), enclosures = list(42.5, 43.5), methods = list("$6"),
  promises = list(10), bindings = list(106), arguments = list(10, 20), grown_argument = list(820)
)

run_input_maps <- function(parent) {
  Sys.unsetenv("TZ")
  Map(function(map, name) map(file.path(parent, name)), input_maps, names(input_maps))
}
