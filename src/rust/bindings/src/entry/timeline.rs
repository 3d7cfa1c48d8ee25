//! Recording where this rank's time goes.

use std::rc::Rc;

use rmpi_transport::trace::{self, Event, Trace};
use rmpi_transport::{collective, Comm};

use crate::error::Result;
use crate::r::Sexp;
use crate::runtime::runtime;

fn recorder() -> &'static Trace {
    &runtime().transport.process.trace
}

/// Five numbers for each event. A subject of -1 is none.
fn numbers(event: &Event) -> [f64; 5] {
    let (kind, subject) = (f64::from(event.kind as u8), event.subject as f64);
    [kind, event.start, event.end, subject, event.bytes as f64]
}

entry_points!(
    fn rs_trace_start() -> Result<()> {
        recorder().switch(true);
        Ok(())
    }

    /// `list(events, how many more were dropped)`.
    fn rs_trace_stop() -> Result<(Vec<f64>, usize)> {
        let record = recorder().switch(false);
        let events = record.events.iter().flat_map(numbers).collect();
        Ok((events, record.dropped))
    }

    /// Collective. What this rank must add to its clock to get rank 0's.
    fn rs_clock_offset(comm: Rc<Comm>) -> Result<f64> {
        Ok(collective::clock_offset(&comm)?)
    }

    /// An empty `number` ends the last task.
    fn rs_trace_task(number: Sexp) -> Result<()> {
        let number = number.lone_number()?;
        recorder().turn_to(number.map(|number| (trace::Kind::Task, number as i64)));
        Ok(())
    }
);
