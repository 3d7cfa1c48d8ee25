//! Operators and device matrices. R has checked the type and length of every argument.

use rmpi_ops::{gpu, Description, Kind as Device, Matrix, Operand, Operator, Seat, Shape};

use crate::device_values::{doubles, doubles_mut, with_room, DeviceValues};
use crate::error::{Error, Result};
use crate::r::{named_list, Held, IntoR, Kind, Sexp};
use crate::runtime::runtime;

fn text(strings: Sexp, index: usize) -> Result<String> {
    Ok(String::from_utf8_lossy(strings.string_bytes(index)?.unwrap_or_default()).into())
}

fn held(value: impl IntoR) -> Result<Held> {
    value.into_held()
}

fn list<T>(
    items: impl IntoIterator<Item = T>,
    convert: impl Fn(T) -> Result<Sexp>,
) -> Result<Held> {
    let items: Vec<_> = items.into_iter().collect();
    let list = Sexp::allocate(Kind::LIST, items.len())?.hold()?;
    for (index, item) in items.into_iter().enumerate() {
        list.get().set_element(index, convert(item)?);
    }
    Ok(list)
}

fn shape(sizes: Sexp) -> Result<Shape> {
    let sizes = doubles(sizes)?;
    Ok(Shape::matrix(sizes[0] as usize, sizes[1] as usize).times(sizes[2] as usize))
}

fn shapes(list: Sexp) -> Result<Vec<Shape>> {
    (0..list.len())
        .map(|index| shape(list.element(index)))
        .collect()
}

/// From `list(c(name, input, output), parameter names, parameter values)`.
fn description(request: Sexp, device: Sexp) -> Result<Description> {
    let (words, names) = (request.element(0), request.element(1));
    let values = doubles(request.element(2))?.iter().enumerate();
    Ok(Description {
        name: text(words, 0)?,
        input: text(words, 1)?.parse()?,
        output: text(words, 2)?.parse()?,
        device: Device::parse(&text(device, 0)?)?,
        parameters: values
            .map(|(index, value)| Ok((text(names, index)?, *value)))
            .collect::<Result<_>>()?,
        expected: Vec::new(),
    })
}

fn build(description: &Description) -> Result<Operator> {
    Ok(rmpi_ops::build(&runtime().devices, description)?)
}

fn device_values(values: Sexp) -> Result<DeviceValues> {
    DeviceValues::of(values).ok_or_else(|| Error::argument("the device matrix is damaged"))
}

fn placed(values: DeviceValues) -> Result<Matrix> {
    values
        .matrix()
        .ok_or_else(|| Error::argument("the device matrix has been freed"))
}

fn operand<'a>(values: Sexp, shape: Shape) -> Result<Operand<'a>> {
    match DeviceValues::of(values) {
        Some(values) => Ok(Operand::resident(&placed(values)?)),
        None => Ok(Operand::host(doubles(values)?, shape)?),
    }
}

fn names(names: &[&str]) -> Result<Held> {
    list(names, |name| name.into_r())
}

entry_points!(
    fn rs_ops() -> Result<Held> {
        list(rmpi_ops::entries(), |entry| {
            named_list(&[
                ("name", held(entry.signature.name)?),
                ("input", held(entry.input.name())?),
                ("output", held(entry.output.name())?),
                ("device", held(entry.device.name())?),
                ("operands", held(entry.signature.operands.join(", "))?),
                ("parameters", held(entry.signature.parameters.join(", "))?),
            ])
        })
    }

    /// The CPU's threads, and the GPUs that can be used.
    fn rs_devices() -> Result<(usize, Held)> {
        let devices = &runtime().devices;
        let gpus = gpu::list().unwrap_or_default();
        let mine = devices.gpu_properties().map(|gpu| gpu.index).ok();
        let gpus = list(gpus, |gpu| {
            named_list(&[
                ("index", held(gpu.index)?),
                ("name", held(gpu.name)?),
                ("memory", held(gpu.memory as f64)?),
                ("mine", held(Some(gpu.index) == mine)?),
            ])
        })?;
        Ok((devices.placement().threads(), gpus))
    }

    /// Takes `c(rank, ranks)` on this host, or an empty vector to go back to what the launcher said.
    fn rs_take_seat(seat: Sexp) -> Result<()> {
        let seat = doubles(seat)?.first_chunk();
        let placement = runtime().devices.placement();
        placement.assign(seat.map(|&[rank, ranks]| Seat {
            rank: rank as usize,
            ranks: ranks as usize,
        }));
        Ok(())
    }

    /// Builds an operator, and says what it takes and where it is. Given the shapes of operands,
    /// "auto" weighs them.
    fn rs_op_build(request: Sexp, device: Sexp, sizes: Sexp) -> Result<Sexp> {
        let expected = shapes(sizes)?;
        let operator = build(&Description {
            expected,
            ..description(request, device)?
        })?;
        let signature = operator.signature();
        named_list(&[
            ("device", held(operator.location().kind().name())?),
            ("operands", names(signature.operands)?),
            ("required", held(signature.required)?),
            ("reduces", held(signature.reduces)?),
        ])
    }

    /// The rows, columns and batch of the result.
    fn rs_op_shape(request: Sexp, device: Sexp, sizes: Sexp) -> Result<Held> {
        let operator = build(&description(request, device)?)?;
        let shape = operator.plan(&shapes(sizes)?)?.result;
        list([shape.rows, shape.columns, shape.batch], usize::into_r)
    }

    /// The result's numbers, which stay on the device unless `keep` is `NULL`.
    fn rs_op_run(
        request: Sexp,
        device: Sexp,
        values: Sexp,
        sizes: Sexp,
        keep: Sexp,
    ) -> Result<Sexp> {
        let operator = build(&description(request, device)?)?;
        let operands = shapes(sizes)?.into_iter().enumerate();
        let operands = operands.map(|(index, shape)| operand(values.element(index), shape));
        let operands = operands.collect::<Result<Vec<_>>>()?;
        let device = operator.location().kind();
        if !keep.is_null() {
            return DeviceValues::holding(with_room(device, || operator.to_device(&operands))?)?
                .into_r();
        }
        let length = operator
            .result_shape(&operands)?
            .elements()
            .min(isize::MAX as usize);
        let result = Sexp::allocate(Kind::DOUBLE, length)?.hold()?;
        let numbers = doubles_mut(result.get())?;
        with_room(device, || operator.to_host(&operands, numbers))?;
        result.into_r()
    }

    fn rs_device_values(numbers: Sexp) -> Result<DeviceValues> {
        DeviceValues::of(numbers).map_or_else(|| DeviceValues::waiting(numbers), Ok)
    }

    /// Moves the numbers to the device unless they are there, and gives its kind.
    fn rs_device_place(
        values: Sexp,
        sizes: Sexp,
        numbers: Sexp,
        device: Sexp,
    ) -> Result<&'static str> {
        let values = device_values(values)?;
        if let Some(matrix) = values.matrix() {
            return Ok(matrix.location().kind().name());
        }
        let (shape, numbers) = (shape(sizes)?, text(numbers, 0)?.parse()?);
        let devices = &runtime().devices;
        let device = Device::parse(&text(device, 0)?)?.unwrap_or_else(|| devices.for_storage());
        let on_host = values.to_doubles()?.hold()?;
        let on_host = doubles(on_host.get())?;
        values.place(with_room(device, || {
            Matrix::upload(devices, on_host, shape, numbers, device)
        })?);
        Ok(device.name())
    }

    /// Such as "gpu 0", or `NULL` before the numbers have been placed.
    fn rs_device_location(values: Sexp) -> Result<Option<String>> {
        Ok(device_values(values)?
            .matrix()
            .map(|matrix| matrix.location().to_string()))
    }

    fn rs_device_transpose(values: Sexp) -> Result<DeviceValues> {
        DeviceValues::holding(placed(device_values(values)?)?.transpose())
    }

    fn rs_device_fetch(values: Sexp) -> Result<Sexp> {
        device_values(values)?.to_doubles()
    }

    fn rs_device_free(values: Sexp) -> Result<()> {
        device_values(values)?.free();
        runtime().devices.release_spare_memory();
        Ok(())
    }
);
