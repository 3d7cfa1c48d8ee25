//! Checks every registered operator against a plain reference, on each device that is present.
//!
//! usage: ops-check [--require-gpu] [--large]
//!
//! `--large` adds products big enough for a real GPU's tensor cores and for several threads.

use std::process::ExitCode;

use rmpi_ops::checks::{Array, Case, Inputs};
use rmpi_ops::gpu::{self, Limits};
use rmpi_ops::{
    build, entries, Description, Devices, Entry, Kind, Matrix, Operand, Result, Shape, Type,
};
use Route::*;

/// Small enough that the cases cross every seam between calls, copies and panels.
const TINY: Limits = Limits {
    vector_length: 100,
    staged_bytes: 512,
    panel_numbers: 16,
};

#[derive(Clone, Copy, Debug)]
enum Route {
    HostToHost,
    HostToDevice,
    DeviceToHost,
    DeviceToDevice,
    /// Each operand is the transpose of a matrix on the device.
    Transposes,
}

const ROUTES: [Route; 5] = [
    HostToHost,
    HostToDevice,
    DeviceToHost,
    DeviceToDevice,
    Transposes,
];

fn compute(
    devices: &Devices,
    entry: &Entry,
    case: &Case,
    route: Route,
) -> Result<(Shape, Vec<f64>)> {
    let operator = build(devices, &case.description)?;
    let named = case.operands.iter().zip(entry.signature.operands);
    let operands = named.map(|(array, &name)| {
        let numbers = if name == "C" {
            entry.output
        } else {
            entry.input
        };
        let upload = |array: &Array| {
            Matrix::upload(devices, &array.values, array.shape, numbers, entry.device)
        };
        let matrix = match route {
            HostToHost | HostToDevice => return Operand::host(&array.values, array.shape),
            DeviceToHost | DeviceToDevice => upload(array)?,
            Transposes => upload(&array.transposed_if(true))?.transpose(),
        };
        Ok(Operand::resident(&matrix))
    });
    let operands = operands.collect::<Result<Vec<_>>>()?;
    let shape = operator.result_shape(&operands)?;
    // A number that no case produces, so that a result that is not written shows.
    let mut values = vec![-12345.0; shape.elements()];
    match route {
        HostToDevice | DeviceToDevice => operator.to_device(&operands)?.download(&mut values)?,
        _ => operator.to_host(&operands, &mut values)?,
    }
    Ok((shape, values))
}

/// The number of comparisons made, or the first that failed.
fn check(devices: &Devices, entry: &Entry, large: bool) -> std::result::Result<usize, String> {
    let on_gpu = entry.device == Kind::Gpu;
    let limits = [Some(Limits::USUAL), on_gpu.then_some(TINY)];
    let mut made = 0;
    let mut description = Description::new(entry.signature.name, entry.input, Some(entry.device));
    description.output = entry.output;
    for case in (entry.cases)(&mut Inputs::new(description, large)) {
        let expected = (entry.reference)(&case);
        for route in ROUTES {
            for limits in limits.into_iter().flatten() {
                if on_gpu {
                    devices.set_gpu_limits(limits).map_err(|e| e.message)?;
                }
                let keeps_na = entry.signature.compute_bound
                    && entry.output == Type::Double
                    && !matches!(route, HostToDevice | DeviceToDevice);
                compute(devices, entry, &case, route)
                    .map_err(|error| error.message)
                    .and_then(|(shape, values)| expected.compare(shape, &values, keeps_na))
                    .map_err(|fault| format!("{case}, {route:?}: {fault}"))?;
                made += 1;
            }
        }
    }
    Ok(made)
}

fn check_device(devices: &Devices, device: Kind, large: bool) -> usize {
    let mut failures = 0;
    for entry in entries().filter(|entry| entry.device == device) {
        let verdict = check(devices, entry, large).map(|made| format!("ok ({made} comparisons)"));
        failures += usize::from(verdict.is_err());
        let verdict = verdict.unwrap_or_else(|fault| format!("FAILED: {fault}"));
        let (name, input, output) = (entry.signature.name, entry.input, entry.output);
        println!("  {name:13}{input:>8} -> {output:9}{verdict}");
    }
    failures
}

fn main() -> ExitCode {
    let options: Vec<_> = std::env::args().skip(1).collect();
    let [require_gpu, large] =
        ["--require-gpu", "--large"].map(|known| options.iter().any(|given| given == known));
    if options.len() != usize::from(require_gpu) + usize::from(large) {
        eprintln!("usage: ops-check [--require-gpu] [--large]");
        return ExitCode::from(2);
    }
    println!("cpu");
    let mut failures = check_device(&Devices::default(), Kind::Cpu, large);
    match gpu::list() {
        Ok(gpus) => {
            for found in gpus {
                println!("gpu {}: {}", found.index, found.name);
                failures += check_device(&Devices::with_gpu(found.index), Kind::Gpu, large);
            }
        }
        Err(error) => {
            println!("gpu: not checked: {error}");
            failures += usize::from(require_gpu);
        }
    }
    println!("{failures} failed");
    ExitCode::from(u8::from(failures > 0))
}
