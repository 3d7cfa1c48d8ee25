//! The right result of a case, and its comparison with an operator's.

use super::case::{positions, Array, Case};
use crate::element::{is_na, NA};
use crate::Shape;

pub struct Expected {
    pub shape: Shape,
    /// Each with its tolerance.
    pub values: Vec<(f64, f64)>,
}

impl Expected {
    /// `alpha a b + beta C`, where `C` is the case's last operand.
    pub fn product(case: &Case, a: &Array, b: &Array) -> Self {
        let (alpha, beta) = (case.alpha(), case.description.number("beta", 0.0));
        let c = &case.operands[case.operands.len() - 1];
        let times = |a: f64, b: f64| if is_na(a) || is_na(b) { NA } else { a * b };
        let batch = a.shape.batch.max(b.shape.batch);
        let shape = Shape::matrix(a.shape.rows, b.shape.columns).times(batch);
        let depth = if alpha == 0.0 { 0 } else { a.shape.columns };
        let values = positions(shape).map(|(i, j, index)| {
            let products =
                (0..depth).map(|p| times(alpha, times(a.get(i, p, index), b.get(p, j, index))));
            case.sum(products.chain((beta != 0.0).then(|| beta * c.get(i, j, index))))
        });
        let values = values.collect();
        Self { shape, values }
    }

    pub fn compare(&self, shape: Shape, values: &[f64], keeps_na: bool) -> Result<(), String> {
        if shape != self.shape {
            return Err(format!("the result is {shape}, not {}", self.shape));
        }
        for (at, (&got, &(wanted, tolerance))) in values.iter().zip(&self.values).enumerate() {
            let agrees = match wanted {
                _ if wanted.is_finite() => (got - wanted).abs() <= tolerance,
                _ if wanted.is_infinite() => got == wanted,
                _ if keeps_na => got.is_nan() && is_na(got) == is_na(wanted),
                _ => got.is_nan(),
            };
            if !agrees {
                return Err(format!(
                    "number {at} is {got:e}, not {wanted:e} within {tolerance:.1e}"
                ));
            }
        }
        Ok(())
    }
}
