//! The operators. A family's file holds all of its members: their checks, their code for each
//! device, their plain references, and a line of `ENTRIES` with the types of each.

mod gemm;
mod gemm_cublas;
mod missing;
mod product;
mod syrk;
mod vector;

use crate::{Entry, Result, Shape};

pub const FAMILIES: &[&[Entry]] = &[vector::ENTRIES, gemm::ENTRIES, syrk::ENTRIES];

/// Checks the `C` of `alpha * product + beta * C`.
fn check_addend(addend: Option<&Shape>, beta: f64, result: Shape) -> Result<()> {
    match addend {
        Some(&addend) if addend != result => refuse!("`C` is {addend} but the product is {result}"),
        None if beta != 0.0 => refuse!("`beta` is not 0, so `C` must be given"),
        _ => Ok(()),
    }
}
