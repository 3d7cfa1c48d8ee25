//! The inputs that operators are checked on.

use half::{bf16, f16};

use super::{Array, Case};
use crate::element::NA;
use crate::{Description, Shape, Type};

/// Rows, columns and depth.
const SIZES: [(usize, usize, usize); 5] =
    [(1, 1, 1), (5, 3, 2), (1, 19, 7), (35, 1, 9), (17, 26, 11)];
const EMPTY_SIZES: [(usize, usize, usize); 3] = [(0, 3, 2), (3, 0, 2), (3, 2, 0)];
/// Five kinds of scalars, so that they meet each of the four kinds of transposes.
const ALPHAS: [f64; 5] = [1.0, -0.75, 2.0, 1.0, 0.0];
const BETAS: [f64; 5] = [0.0, 1.5, 0.0, 1.0, -2.0];

/// A source of cases for one combination of types.
pub struct Inputs {
    state: u64,
    description: Description,
    large: bool,
}

impl Inputs {
    /// `large` adds sizes that reach a real GPU's tensor cores, and several threads.
    pub fn new(description: Description, large: bool) -> Self {
        Self {
            state: 1,
            description,
            large,
        }
    }

    /// Numbers between -1 and 1 that the input type holds exactly.
    pub fn array(&mut self, shape: Shape) -> Array {
        let values = (0..shape.elements()).map(|_| {
            let scaled = self.state.wrapping_mul(6364136223846793005);
            self.state = scaled.wrapping_add(1442695040888963407);
            let value = (self.state >> 11) as f64 / (1u64 << 52) as f64 - 1.0;
            match self.description.input {
                Type::Double => value,
                Type::Float => (value as f32).into(),
                Type::Half => f16::from_f64(value).into(),
                Type::Bfloat16 => bf16::from_f64(value).into(),
            }
        });
        let values = values.collect();
        Array { shape, values }
    }

    pub fn case(&self, parameters: Vec<(&'static str, f64)>, operands: Vec<Array>) -> Case {
        let mut description = self.description.clone();
        for (name, value) in parameters {
            description = description.with(name, value);
        }
        Case {
            description,
            operands,
        }
    }

    /// `switches` names the parameter that transposes each factor. A lone factor is multiplied by
    /// its own transpose.
    pub fn products(&mut self, batches: &[(usize, usize)], switches: &[&'static str]) -> Vec<Case> {
        let mut sizes = [&SIZES[..], &EMPTY_SIZES].concat();
        if self.large {
            sizes.extend([(256, 192, 320), (201, 263, 299)]);
        }
        let mut cases = Vec::new();
        for size in sizes {
            for &batches in batches {
                for transposes in [(false, false), (true, false), (false, true), (true, true)] {
                    let scalars = (ALPHAS[cases.len() % 5], BETAS[cases.len() % 5]);
                    cases.push(self.product(switches, size, batches, transposes, scalars));
                }
            }
        }
        let types = (self.description.input, self.description.output);
        let mut ordinary =
            || self.product(switches, (9, 12, 6), batches[0], (true, false), (1.0, 0.0));
        cases.push(with_special_values(ordinary()));
        for (permission, only) in [("tf32", Type::Float), ("half.sums", Type::Half)] {
            if types == (only, only) {
                let mut permitted = ordinary();
                permitted.description = permitted.description.with(permission, 1.0);
                // The second shows that the permission has ended.
                cases.extend([permitted, ordinary()]);
            }
        }
        cases
    }

    fn product(
        &mut self,
        switches: &[&'static str],
        (m, n, k): (usize, usize, usize),
        (batch_a, batch_b): (usize, usize),
        (trans_a, trans_b): (bool, bool),
        (alpha, beta): (f64, f64),
    ) -> Case {
        let mut parameters = vec![("alpha", alpha), ("beta", beta)];
        let mut operands =
            vec![self.array(Shape::matrix(m, k).times(batch_a).transposed_if(trans_a))];
        let mut result = Shape::matrix(m, m);
        parameters.push((switches[0], trans_a.into()));
        if let Some(switch) = switches.get(1) {
            parameters.push((switch, trans_b.into()));
            operands.push(self.array(Shape::matrix(k, n).times(batch_b).transposed_if(trans_b)));
            result = Shape::matrix(m, n).times(batch_a.max(batch_b));
        }
        if alpha == 0.0 {
            operands[0].values.fill(f64::NAN);
        }
        if beta != 0.0 {
            operands.push(self.array(result));
        } else if alpha != 1.0 {
            // With `beta` zero, `C` must not be read.
            let (shape, values) = (result, vec![f64::NAN; result.elements()]);
            operands.push(Array { shape, values });
        }
        self.case(parameters, operands)
    }

    pub fn vectors(&mut self, operands: usize, parameters: &[&'static str]) -> Vec<Case> {
        let in_double = self.description.input == Type::Double;
        let mut case = |shape| {
            let parameters = parameters.iter().map(|name| (*name, -1.5)).collect();
            let operands = (0..operands).map(|_| self.array(shape)).collect();
            self.case(parameters, operands)
        };
        let shapes = [(0, 1), (1, 1), (7, 1), (13, 5), (1031, 1)];
        let mut cases = Vec::from(shapes.map(|(rows, columns)| case(Shape::matrix(rows, columns))));
        for special in [f64::NAN, f64::NEG_INFINITY] {
            let mut case = case(Shape::matrix(130, 1));
            case.operands[0].values[120] = special;
            cases.push(case);
        }
        // Squares of these overflow and underflow.
        let exponent = if in_double { 700 } else { 80 };
        for scale in [2f64.powi(exponent), 2f64.powi(-exponent)] {
            let mut case = case(Shape::matrix(130, 1));
            let values = &mut case.operands[0].values;
            values.iter_mut().for_each(|value| *value *= scale);
            cases.push(case);
        }
        cases
    }
}

/// Among others, a sum with a NaN before an `NA`, and one with an `NA` before a NaN.
fn with_special_values(mut case: Case) -> Case {
    let a = &mut case.operands[0].values;
    (a[0], a[2], a[6], a[8]) = (f64::NAN, NA, NA, f64::NAN);
    (a[13], a[20], a[25]) = (f64::INFINITY, f64::NAN, 0.0);
    if let Some(b) = case.operands.get_mut(1) {
        let last = b.values.len() - 1;
        (b.values[1], b.values[7], b.values[last]) = (0.0, f64::NEG_INFINITY, NA);
    }
    case
}
