//! Holds each ABI's table to a real header. This does without the `mpi` crate, which cannot be
//! built against the standard ABI.

use std::env;
use std::mem::MaybeUninit;
use std::process::{self, Command};

use super::Constants;
use crate::library::Library;

#[test]
#[ignore = "needs MPICC and RMPI_LIBRARY, as tools/with-mpi.sh sets them"]
fn constants_match_the_header() {
    let loaded = Library::open(&env::var_os("RMPI_LIBRARY").unwrap()).unwrap();
    let object = env::temp_dir().join(format!("rmpi-constants-{}.so", process::id()));
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/src/abi/linked.c");
    let compiled = Command::new(env::var_os("MPICC").unwrap())
        .args(["-shared", "-fPIC", source, "-o"])
        .arg(&object)
        .status();
    assert!(compiled.unwrap().success());

    // SAFETY: the object is our own C file, whose one function fills the whole struct.
    let from_header = unsafe {
        let object = libloading::Library::new(&object).unwrap();
        let fill = object.get::<unsafe extern "C" fn(*mut Constants)>("rmpi_linked_constants");
        let mut constants = MaybeUninit::uninit();
        fill.unwrap()(constants.as_mut_ptr());
        constants.assume_init()
    };
    std::fs::remove_file(object).unwrap();
    assert_eq!(loaded.constants, from_header);
}
