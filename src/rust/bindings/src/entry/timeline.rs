//! Recording where this rank's time goes.

use rmpi_transport::trace::{self, Event, Trace};

use crate::error::Result;
use crate::r::{Held, Kind, Sexp};
use crate::runtime::runtime;

fn recorder() -> &'static Trace {
    &runtime().transport.process.trace
}

/// Five numbers for each event. A subject of -1 is none.
fn numbers(events: &[Event]) -> Result<Held> {
    let fields = |event: &Event| {
        [
            f64::from(event.kind as u8),
            event.start,
            event.end,
            event.subject as f64,
            event.bytes as f64,
        ]
    };
    let numbers = Sexp::allocate(Kind::DOUBLE, 5 * events.len())?.hold()?;
    for (place, number) in numbers
        .get()
        .bytes_mut()?
        .chunks_exact_mut(8)
        .zip(events.iter().flat_map(fields))
    {
        place.copy_from_slice(&number.to_ne_bytes());
    }
    Ok(numbers)
}

entry_points!(
    fn rs_trace_start() -> Result<()> {
        recorder().switch(true);
        Ok(())
    }

    /// `list(events, how many more were dropped)`.
    fn rs_trace_stop() -> Result<(Held, usize)> {
        let record = recorder().switch(false);
        Ok((numbers(&record.events)?, record.dropped))
    }

    /// An empty `number` ends the last task.
    fn rs_trace_task(number: Sexp) -> Result<()> {
        let number = if number.len() == 1 {
            number.number(0)?
        } else {
            None
        };
        recorder().turn_to(number.map(|number| (trace::Kind::Task, number as i64)));
        Ok(())
    }
);
