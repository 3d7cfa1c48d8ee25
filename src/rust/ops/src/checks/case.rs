//! One call of an operator, and the rounding error that it is allowed.

use std::fmt;

use crate::element::{is_na, NA};
use crate::{Description, Shape, Type};

#[derive(Clone)]
pub struct Array {
    pub shape: Shape,
    pub values: Vec<f64>,
}

impl Array {
    /// An array of one matrix answers for every `index`.
    pub fn get(&self, row: usize, column: usize, index: usize) -> f64 {
        let Shape { rows, columns, .. } = self.shape;
        self.values[row + rows * (column + columns * (index % self.shape.batch))]
    }

    pub fn transposed_if(&self, transposed: bool) -> Self {
        if !transposed {
            return self.clone();
        }
        let shape = self.shape.transposed_if(true);
        let values = positions(shape).map(|(row, column, index)| self.get(column, row, index));
        let values = values.collect();
        Self { shape, values }
    }
}

/// Each (row, column, matrix), in the order of storage.
pub fn positions(shape: Shape) -> impl Iterator<Item = (usize, usize, usize)> {
    let Shape { rows, columns, .. } = shape;
    (0..shape.elements()).map(move |at| (at % rows, at / rows % columns, at / rows / columns))
}

pub struct Case {
    pub description: Description,
    pub operands: Vec<Array>,
}

impl Case {
    pub fn alpha(&self) -> f64 {
        self.description.number("alpha", 1.0)
    }

    pub fn switch(&self, name: &str) -> bool {
        self.description.number(name, 0.0) == 1.0
    }

    pub fn each(&self, operand: usize) -> impl Iterator<Item = f64> + '_ {
        self.operands[operand].values.iter().copied()
    }

    /// Of the type in which sums are made. TF32 has half's precision.
    pub fn epsilon(&self) -> f64 {
        epsilon(match self.description.input {
            _ if self.switch("tf32") || self.switch("half.sums") => Type::Half,
            Type::Double => Type::Double,
            _ => Type::Float,
        })
    }

    /// With its tolerance: the classical bound on a sum in any order, and then the rounding to the
    /// output type.
    pub fn sum(&self, terms: impl IntoIterator<Item = f64>) -> (f64, f64) {
        let (mut total, mut size, mut count, mut missing) = (0.0, 0.0, 2.0, false);
        for term in terms {
            (total, size, count) = (total + term, size + term.abs(), count + 1.0);
            missing |= is_na(term);
        }
        let output = self.description.output;
        let underflow = match output {
            Type::Half => 2f64.powi(-24),
            _ => 0.0,
        };
        let tolerance = count * self.epsilon() * size + epsilon(output) * total.abs() + underflow;
        (if missing { NA } else { total }, tolerance)
    }
}

impl fmt::Display for Case {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let shapes = self.operands.iter().map(|array| array.shape.to_string());
        let shapes: Vec<_> = shapes.collect();
        write!(out, "{shapes:?} with {:?}", self.description.parameters)
    }
}

fn epsilon(numbers: Type) -> f64 {
    match numbers {
        Type::Double => f64::EPSILON,
        Type::Float => f32::EPSILON.into(),
        Type::Half => 2f64.powi(-10),
        Type::Bfloat16 => 2f64.powi(-7),
    }
}
