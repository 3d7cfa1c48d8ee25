//! Finds the builder for a description.

use crate::{auto, operators, Description, Devices, Entry, Error, Kind, Operator, Result};

pub fn entries() -> impl Iterator<Item = &'static Entry> {
    operators::FAMILIES.iter().copied().flatten()
}

pub fn build(devices: &Devices, description: &Description) -> Result<Operator> {
    let on = |device| {
        let description = Description {
            device: Some(device),
            ..description.clone()
        };
        (find(&description, device)?.build)(devices, &description)
    };
    if let Some(device) = description.device {
        return on(device);
    }
    let on_cpu = on(Kind::Cpu)?;
    if auto::prefers_gpu(devices, &on_cpu, description)? {
        return Ok(on(Kind::Gpu).unwrap_or(on_cpu));
    }
    Ok(on_cpu)
}

fn find(description: &Description, device: Kind) -> Result<&'static Entry> {
    let (name, input, output) = (&description.name, description.input, description.output);
    let named = || entries().filter(|entry| entry.signature.name == name);
    if named().next().is_none() {
        let mut names: Vec<_> = entries().map(|entry| entry.signature.name).collect();
        names.dedup();
        return Err(Error::argument(format!(
            "there is no operator {name:?}; there are {}",
            names.join(", ")
        )));
    }
    let wanted = (input, output, device);
    named()
        .find(|entry| (entry.input, entry.output, entry.device) == wanted)
        .ok_or_else(|| {
            let existing: Vec<_> = named()
                .map(|entry| format!("{} -> {} ({})", entry.input, entry.output, entry.device))
                .collect();
            Error::argument(format!(
                "there is no {name} for {input} -> {output} ({device}); there is one for {}",
                existing.join(", ")
            ))
        })
}
