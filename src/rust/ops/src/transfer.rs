//! How operands get to a device, and results back from it.

use std::borrow::{Borrow, BorrowMut};
use std::ops::Deref;

use crate::device::Device;
use crate::element::Element;
use crate::matrix::Source;
use crate::{Matrix, Operand, Result, Shape};

/// An operand on the device: where it already was, or a temporary copy.
pub enum Input<'a, T: Element, D: Device> {
    Borrowed(&'a D::Slice<T>),
    Owned(D::Buffer<T>),
}

impl<T: Element, D: Device> Deref for Input<'_, T, D> {
    type Target = D::Slice<T>;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::Borrowed(slice) => slice,
            Self::Owned(buffer) => buffer.borrow(),
        }
    }
}

pub fn already_there<'a, T: Element, D: Device>(operand: &'a Operand) -> Option<&'a D::Slice<T>> {
    match &operand.0 {
        Source::Host(values, _) => D::in_place(values),
        Source::Resident(matrix) => matrix.in_order::<T, D>(),
    }
}

pub fn read<'a, T: Element, D: Device>(
    device: &D,
    operand: &'a Operand,
) -> Result<Input<'a, T, D>> {
    if let Some(slice) = already_there::<T, D>(operand) {
        return Ok(Input::Borrowed(slice));
    }
    filled::<T, D>(device, operand.shape(), Some(operand)).map(Input::Owned)
}

fn load<T: Element, D: Device>(
    device: &D,
    from: Option<&Operand>,
    to: &mut D::Slice<T>,
) -> Result<()> {
    let Some(from) = from else { return Ok(()) };
    match already_there::<T, D>(from) {
        Some(slice) => device.copy::<T>(slice, to),
        None => device.upload::<T>(&from.on_host()?, to),
    }
}

/// A new buffer, holding `initial` if there is one.
pub fn filled<T: Element, D: Device>(
    device: &D,
    shape: Shape,
    initial: Option<&Operand>,
) -> Result<D::Buffer<T>> {
    let mut buffer = device.allocate::<T>(shape.elements())?;
    load::<T, D>(device, initial, buffer.borrow_mut())?;
    Ok(buffer)
}

/// Where a result goes.
pub enum Target<'a> {
    Host(&'a mut [f64]),
    Resident(&'a mut Option<Matrix>, Shape),
}

impl Target<'_> {
    /// Has `compute` fill the result, which starts as a copy of `initial` if there is one.
    pub fn produce<T: Element, D: Device>(
        &mut self,
        device: &D,
        initial: Option<&Operand>,
        compute: impl FnOnce(&mut D::Slice<T>) -> Result<()>,
    ) -> Result<()> {
        match self {
            Self::Host(values) => {
                if let Some(result) = D::in_place_mut::<T>(values) {
                    load::<T, D>(device, initial, result)?;
                    return compute(result);
                }
                let mut result = filled::<T, D>(device, Shape::matrix(values.len(), 1), initial)?;
                compute(result.borrow_mut())?;
                device.download::<T>(result.borrow(), values)
            }
            Self::Resident(slot, shape) => {
                let mut result = filled::<T, D>(device, *shape, initial)?;
                compute(result.borrow_mut())?;
                **slot = Some(Matrix::new::<T, D>(device.clone(), result, *shape));
                Ok(())
            }
        }
    }

    /// Delivers the result of a reduction, rounded to `T`.
    pub fn scalar<T: Element, D: Device>(&mut self, device: &D, value: f64) -> Result<()> {
        if let Self::Host(values) = self {
            values.fill(T::from_double(value).to_double());
            return Ok(());
        }
        self.produce::<T, D>(device, None, |result| device.upload::<T>(&[value], result))
    }
}
