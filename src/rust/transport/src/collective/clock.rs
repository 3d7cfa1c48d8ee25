//! Putting the ranks' traces on one clock.

use rmpi_mpi::Bytes;

use super::messages::{receive_from, send_to};
use super::part::{take_part, Part};
use crate::call::{Call, Collective};
use crate::{Comm, Message, Result};

const ROUND_TRIPS: usize = 8;

/// What this rank must add to its trace's clock to get rank 0's, by the quickest round trip.
pub fn clock_offset(comm: &Comm) -> Result<f64> {
    let now = || comm.process.trace.now();
    let tell_time = |part: &Part, rank| {
        let time = Bytes::copy_of(&now().to_ne_bytes())?;
        send_to(part, Message::plain(time.buffer()), rank)
    };
    take_part(comm, Call::new(Collective::Trace), |part| {
        if comm.rank() == 0 {
            for rank in comm.other_ranks().flat_map(|rank| [rank; ROUND_TRIPS]) {
                receive_from(part, rank)?;
                tell_time(part, rank)?;
            }
            return Ok(0.0);
        }
        let (mut quickest, mut offset) = (f64::INFINITY, 0.0);
        for _ in 0..ROUND_TRIPS {
            let asked = now();
            tell_time(part, 0)?;
            let answer: f64 = receive_from(part, 0)?.body()?.items::<f64>().sum();
            let trip = now() - asked;
            if trip < quickest {
                (quickest, offset) = (trip, answer - asked - trip / 2.0);
            }
        }
        Ok(offset)
    })
}
