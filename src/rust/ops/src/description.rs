//! What a caller asks the registry for.

use crate::{Kind, Result, Shape, Type};

#[derive(Clone, Debug)]
pub struct Description {
    pub name: String,
    pub input: Type,
    pub output: Type,
    /// `None` is "auto".
    pub device: Option<Kind>,
    /// By name; a switch is 0 or 1.
    pub parameters: Vec<(String, f64)>,
    /// The shapes of the operands to come, if known, so that "auto" can weigh the transfer.
    pub expected: Vec<Shape>,
}

impl Description {
    pub fn new(name: &str, numbers: Type, device: Option<Kind>) -> Self {
        Self {
            name: name.into(),
            input: numbers,
            output: numbers,
            device,
            parameters: Vec::new(),
            expected: Vec::new(),
        }
    }

    pub fn with(mut self, parameter: &str, value: impl Into<f64>) -> Self {
        self.parameters.push((parameter.into(), value.into()));
        self
    }

    pub(crate) fn number(&self, parameter: &str, default: f64) -> f64 {
        let given = self.parameters.iter().find(|(name, _)| name == parameter);
        given.map_or(default, |(_, value)| *value)
    }

    pub(crate) fn switch(&self, parameter: &str, default: bool) -> Result<bool> {
        match self.number(parameter, default.into()) {
            0.0 => Ok(false),
            1.0 => Ok(true),
            _ => refuse!("`{parameter}` must be TRUE or FALSE"),
        }
    }

    /// A switch that has a meaning only when input and output are both `only`.
    pub(crate) fn switch_for(&self, parameter: &str, only: Type) -> Result<bool> {
        let on = self.switch(parameter, false)?;
        if on && (self.input, self.output) != (only, only) {
            refuse!("`{parameter}` applies only with {only} input and output");
        }
        Ok(on)
    }
}
