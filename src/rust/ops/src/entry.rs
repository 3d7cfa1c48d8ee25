//! What the registry knows of an operator.

use crate::checks::{Case, Expected, Inputs};
use crate::devices::Open;
use crate::element::Element;
use crate::operator::Kernel;
use crate::{Description, Devices, Kind, Operator, Result, Signature, Type};

/// One combination of operation, types and device.
pub struct Entry {
    pub signature: &'static Signature,
    pub input: Type,
    pub output: Type,
    pub device: Kind,
    /// Refuses a description of any other combination.
    pub build: fn(&Devices, &Description) -> Result<Operator>,
    pub cases: fn(&mut Inputs) -> Vec<Case>,
    pub reference: fn(&Case) -> Expected,
}

pub(crate) const fn entry<K: Kernel<I, O, D>, I: Element, O: Element, D: Open>() -> Entry {
    Entry {
        signature: const { &K::SIGNATURE },
        input: I::TYPE,
        output: O::TYPE,
        device: D::KIND,
        build: Operator::build::<K, I, O, D>,
        cases: K::cases,
        reference: K::reference,
    }
}

/// The entries for lines of `Operation: input => output, ...;`, on the CPU and on the GPU.
macro_rules! on_both_devices {
    ($($operation:ty: $($input:ty => $output:ty),+;)+) => {
        &[$($(
            $crate::entry::entry::<$operation, $input, $output, $crate::cpu::Cpu>(),
            $crate::entry::entry::<$operation, $input, $output, $crate::gpu::Gpu>(),
        )+)+]
    };
}
pub(crate) use on_both_devices;
