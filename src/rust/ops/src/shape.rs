//! The dimensions of an operand or a result.

use std::fmt;

/// `batch` matrices, one after another. A vector is one column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub rows: usize,
    pub columns: usize,
    pub batch: usize,
}

impl Shape {
    pub fn matrix(rows: usize, columns: usize) -> Self {
        Self {
            rows,
            columns,
            batch: 1,
        }
    }

    pub fn times(self, batch: usize) -> Self {
        Self { batch, ..self }
    }

    pub fn transposed_if(self, transposed: bool) -> Self {
        match transposed {
            true => Self::matrix(self.columns, self.rows).times(self.batch),
            false => self,
        }
    }

    /// Saturates, so that an absurd shape fails to be allocated instead of wrapping round.
    pub fn elements(self) -> usize {
        let each = self.rows.saturating_mul(self.columns);
        each.saturating_mul(self.batch)
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} x {}", self.rows, self.columns)?;
        if self.batch != 1 {
            write!(out, " x {}", self.batch)?;
        }
        Ok(())
    }
}
