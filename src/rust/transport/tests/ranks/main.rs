//! Tests on real ranks, without R. `tools/test.sh transport` launches them on each MPI:
//!
//!     mpiexec -n 4 <this program> --on-ranks waits messages agreements
//!
//! A failed assertion on any rank ends the job.

mod agreements;
mod doubles;
mod messages;
mod waits;

use rmpi_transport::collective::barrier;
use rmpi_transport::{Comm, Transport};

use doubles::{FakeMonitor, FAKE_HOST};

type Test = (&'static str, fn(&Comm));

#[macro_export]
macro_rules! tests {
    ($($test:ident),* $(,)?) => {
        pub const TESTS: &[$crate::Test] = &[$((stringify!($test), $test)),*];
    };
}

fn run(world: &Comm, (name, test): &Test) {
    let rank = world.rank();
    let report = format!("FAIL {name}, on rank {rank}");
    std::panic::set_hook(Box::new(move |panic| eprintln!("{report}: {panic}")));
    // The barriers between the tests also call the doubles.
    doubles::reset();
    test(world);
    doubles::reset();
}

fn main() {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let Some(("--on-ranks", groups)) = arguments.split_first().map(|(a, b)| (a.as_str(), b)) else {
        return println!("skipped: these need ranks, which tools/test.sh transport starts");
    };
    let transport = Transport::new(FAKE_HOST, &FakeMonitor);
    let world = transport.world().unwrap();
    assert!(world.size() >= 4, "a broadcast has no relay below 4 ranks");
    barrier(&world).unwrap();
    for group in groups {
        let tests = match group.as_str() {
            "waits" => waits::TESTS,
            "messages" => messages::TESTS,
            "agreements" => agreements::TESTS,
            other => panic!("no tests are called {other}"),
        };
        for (test, turn) in tests.iter().zip((0..world.size()).cycle()) {
            // A test of a wait needs one rank and takes long, so the ranks share them out.
            if group != "waits" || turn == world.rank() {
                run(&world, test);
            }
        }
        barrier(&world).unwrap();
    }
    run(&world, &waits::LAST);
    let rank = world.rank();
    transport.finalize().unwrap();
    println!("rank {rank} passed");
}
