//! With the `linked` feature, reads from the real headers what the `mpi` crate does not export.

fn main() {
    println!("cargo:rerun-if-changed=src/abi/linked.c");
    println!("cargo:rerun-if-env-changed=MPICC");
    #[cfg(feature = "linked")]
    cc::Build::new()
        .compiler(std::env::var("MPICC").unwrap_or_else(|_| "mpicc".into()))
        .file("src/abi/linked.c")
        .compile("rmpi_linked");
}
