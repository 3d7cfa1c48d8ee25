//! What operators describe their own checks with. `ops-check` runs them.

mod case;
mod expected;
mod inputs;

pub use case::{Array, Case};
pub use expected::Expected;
pub use inputs::Inputs;
