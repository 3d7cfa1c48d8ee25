//! The scheduler's tests. Every event and action in them is checked by `model`.

mod model;
mod rules;
mod simulation;
