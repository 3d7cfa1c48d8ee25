//! Times square products, and prints the median seconds of each as tab-separated lines.
//!
//! usage: ops-bench cpu|gpu N [TYPE...]
//!
//! The route "device" has the factors and the result on the device. The route "host" goes from
//! doubles in ordinary host memory to doubles there, as a call from R does.

use std::error::Error;
use std::time::Instant;

use rmpi_ops::{build, Description, Devices, Kind, Matrix, Operand, Shape, Type};

const USAGE: &str = "usage: ops-bench cpu|gpu N [TYPE...]";
// bench/matrices-pytorch.py has the same two.
const WARM_UPS: usize = 2;
const RUNS: usize = 9;

fn median_seconds(mut work: impl FnMut() -> rmpi_ops::Result<()>) -> rmpi_ops::Result<f64> {
    let mut seconds = Vec::new();
    for _ in 0..WARM_UPS + RUNS {
        let start = Instant::now();
        work()?;
        seconds.push(start.elapsed().as_secs_f64());
    }
    seconds[WARM_UPS..].sort_by(f64::total_cmp);
    Ok(seconds[WARM_UPS + RUNS / 2])
}

/// Uniform between -1 and 1. A GPU's clock depends on the data, so they must not be regular.
fn random(length: usize, mut state: u64) -> Vec<f64> {
    let next = || {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        state as i64 as f64 / i64::MAX as f64
    };
    std::iter::repeat_with(next).take(length).collect()
}

fn run(arguments: &[String]) -> Result<(), Box<dyn Error>> {
    let [device, n, types @ ..] = arguments else {
        return Err(USAGE.into());
    };
    let device = Kind::parse(device)?.ok_or(USAGE)?;
    let n = n.parse().map_err(|_| USAGE)?;
    let types = types.iter().map(|name| name.parse());
    let mut types = types.collect::<Result<Vec<Type>, _>>()?;
    if types.is_empty() {
        types.extend(Type::ALL);
    }
    let shape = Shape::matrix(n, n);
    let a = random(shape.elements(), 0x9E37_79B9_7F4A_7C15);
    let b = random(shape.elements(), 0xD1B5_4A32_D192_ED03);
    let mut result = vec![0.0; shape.elements()];
    let devices = Devices::default();
    for numbers in types {
        let gemm = build(&devices, &Description::new("gemm", numbers, Some(device)))?;
        let upload = |values| Matrix::upload(&devices, values, shape, numbers, device);
        let resident = [&upload(&a)?, &upload(&b)?].map(Operand::resident);
        let host = [Operand::host(&a, shape)?, Operand::host(&b, shape)?];
        let seconds = median_seconds(|| gemm.to_device(&resident).map(drop))?;
        println!("{numbers}\tdevice\t{seconds:.6}");
        let seconds = median_seconds(|| gemm.to_host(&host, &mut result))?;
        println!("{numbers}\thost\t{seconds:.6}");
    }
    Ok(())
}

fn main() {
    if let Err(error) = run(&std::env::args().skip(1).collect::<Vec<_>>()) {
        eprintln!("{error}");
        std::process::exit(1);
    }
}
