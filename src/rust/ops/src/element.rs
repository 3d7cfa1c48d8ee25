//! The number types, at run time ([`Type`]) and at compile time ([`Element`]).

use std::fmt;
use std::ops::{Add, Mul};
use std::str::FromStr;

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};

use crate::{Error, Result};

/// R's missing value.
pub const NA: f64 = f64::from_bits(0x7FF0_0000_0000_07A2);

pub fn is_na(value: f64) -> bool {
    value.is_nan() && value.to_bits() as u32 == NA.to_bits() as u32
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Double,
    Float,
    Half,
    Bfloat16,
}

impl Type {
    pub const ALL: [Self; 4] = [Self::Double, Self::Float, Self::Half, Self::Bfloat16];

    pub fn name(self) -> &'static str {
        match self {
            Self::Double => "double",
            Self::Float => "float",
            Self::Half => "half",
            Self::Bfloat16 => "bfloat16",
        }
    }

    pub fn bytes(self) -> usize {
        match self {
            Self::Double => 8,
            Self::Float => 4,
            Self::Half | Self::Bfloat16 => 2,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(self.name())
    }
}

impl FromStr for Type {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let known = Self::ALL.map(Self::name);
        match known.iter().position(|known| *known == name) {
            Some(index) => Ok(Self::ALL[index]),
            None => refuse!("there is no type {name:?}; the types are {known:?}"),
        }
    }
}

/// A number as a device stores it. Every bit pattern is valid, and all zeros is 0.
pub trait Element: Copy + Send + Sync + 'static {
    const TYPE: Type;
    /// The type in which products of this one are summed.
    type Wide: Real;

    fn from_double(value: f64) -> Self;
    fn to_double(self) -> f64;

    fn from_doubles(from: &[f64], to: &mut [Self]) {
        for (to, from) in to.iter_mut().zip(from) {
            *to = Self::from_double(*from);
        }
    }

    fn to_doubles(from: &[Self], to: &mut [f64]) {
        for (to, from) in to.iter_mut().zip(from) {
            *to = from.to_double();
        }
    }
}

/// Double or float: the types with arithmetic of their own, and with vector operators.
pub trait Real: Element + PartialEq + Add<Output = Self> + Mul<Output = Self> {
    const ZERO: Self;
}

macro_rules! real {
    ($real:ty, $type:ident) => {
        impl Element for $real {
            const TYPE: Type = Type::$type;
            type Wide = Self;

            fn from_double(value: f64) -> Self {
                value as Self
            }

            fn to_double(self) -> f64 {
                self.into()
            }
        }

        impl Real for $real {
            const ZERO: Self = 0.0;
        }
    };
}
real!(f64, Double);
real!(f32, Float);

impl Element for f16 {
    const TYPE: Type = Type::Half;
    type Wide = f32;

    fn from_double(value: f64) -> Self {
        Self::from_f64(value)
    }

    fn to_double(self) -> f64 {
        self.to_f64()
    }

    // The slice forms use the processor's conversion instructions.
    fn from_doubles(from: &[f64], to: &mut [Self]) {
        to.convert_from_f64_slice(from);
    }

    fn to_doubles(from: &[Self], to: &mut [f64]) {
        from.convert_to_f64_slice(to);
    }
}

// By way of float, whose upper half a bfloat16 is, because that vectorises.
impl Element for bf16 {
    const TYPE: Type = Type::Bfloat16;
    type Wide = f32;

    fn from_double(value: f64) -> Self {
        Self::from_f32(value as f32)
    }

    fn to_double(self) -> f64 {
        self.to_f32().into()
    }
}
