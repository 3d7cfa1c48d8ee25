# tools/circles.R finds circles of imports however they are written, and nothing else.
#| launch: driver
#| mpi: any

# Checks a crate of these files, each given by its path under src and its code.
check_crate <- function(...) {
  files <- list(...)
  crate <- tempfile("crate")
  for (name in names(files)) {
    path <- file.path(crate, "src", name)
    dir.create(dirname(path), showWarnings = FALSE, recursive = TRUE)
    writeLines(files[[name]], path)
  }
  run_script(project_file("tools", "circles.R"), args = crate)
}

# `a` imports `b`, and `b` has the code given.
check_pair <- function(b) {
  check_crate(
    lib.rs = "mod a; mod b; pub use a::{A, B as Renamed};",
    a.rs = "use crate::b::f; pub struct A; pub struct B; macro_rules! m { () => {} }",
    b.rs = c("pub fn f() {}", b)
  )
}

test("two files that import each other are a circle", {
  for (import in c(
    "use crate::a::A;",
    "use super::{a::{self, B}, b};",
    "use crate::Renamed;",
    "use crate::a::*;",
    "use super::*; fn g(_: A) {}",
    "fn g() { crate::a::A::new() }",
    "use crate::a as other; fn g(_: other::A) {}",
    "mod inner { use super::super::A; }",
    "fn g() { m!() }"
  )) {
    expect_job_fails(check_pair(import), "a circle of 2 files\n  a.rs -> b.rs\n  b.rs -> a.rs$")
  }
})

test("comments, strings and test modules import nothing", {
  expect_job_succeeds(pattern = "^No circles$", check_pair(c(
    "// use crate::a::A;",
    "fn g<'a>(_: &'a str) { ('\"', \"crate::a::A\", r#\"\" crate::a::A\"#); }",
    "#[cfg(test)]",
    "mod tests { fn g() { '}'; } use crate::a::A; }"
  )))
})

family <- list(
  lib.rs = "mod a; mod b;",
  `a/mod.rs` = "mod child; use child::C; pub struct A;",
  `a/child.rs` = c("use super::A; use crate::b::B; pub struct C;", "impl A {}")
)

test("a module and its children may use each other", {
  expect_job_succeeds(do.call(check_crate, c(family, b.rs = "pub struct B;")), "^No circles$")
})

test("a circle may pass from a module through its child", {
  result <- do.call(check_crate, c(family, b.rs = "use crate::a::A; pub struct B;"))
  expect_job_fails(result, "a circle of 3 files")
})

test("a type's own methods stay with it, and its traits need not", {
  check_impl <- function(code) {
    b <- c("use crate::a::A;", code)
    check_crate(lib.rs = "mod a; mod b;", a.rs = "pub struct A;", b.rs = b)
  }
  stray <- check_impl("impl<T: Into<u8>> A<T> {}")
  expect_job_fails(stray, "b.rs: `impl A` belongs in or below a.rs")
  expect_job_succeeds(check_impl("impl<T> From<T> for A {}"), "^No circles$")
})

test("a folder with no crate is an error", {
  expect_job_fails(check_crate(notes.txt = ""), "is not the folder of a crate")
})
