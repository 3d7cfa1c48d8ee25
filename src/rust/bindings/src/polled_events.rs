//! Lets a worker hear its master, and keep a task's time limit, whenever R checks for an interrupt.
//! A thread could not do this: the task itself may be calling MPI.

use std::ffi::c_int;
use std::time::{Duration, Instant};

use crate::boundary::enter;
use crate::error::Error;
use crate::r;
use crate::runtime::{runtime, Kept};

const POLL_INTERVAL: Duration = Duration::from_millis(5);
/// How often `Sys.sleep` wakes for the hook.
const SLEEP_SLICE_MICROSECONDS: c_int = 20_000;

extern "C" {
    // The hooks of "Meshing event loops" in Writing R Extensions.
    static mut R_PolledEvents: Option<extern "C" fn()>;
    static mut R_wait_usec: c_int;
}

pub fn install(kept: &Kept) {
    if kept.last_poll.get().is_some() {
        return;
    }
    kept.last_poll.set(Some(Instant::now()));
    // SAFETY: only R's main thread uses these, and this library is never unloaded once MPI runs.
    unsafe {
        kept.earlier_hook.set(R_PolledEvents);
        R_PolledEvents = Some(hook);
        if R_wait_usec <= 0 {
            R_wait_usec = SLEEP_SLICE_MICROSECONDS;
        }
    }
}

extern "C" fn hook() {
    let (runtime, kept) = (runtime(), &runtime().kept);
    kept.earlier_hook.get().inspect(|earlier| earlier());
    let now = Instant::now();
    if kept.alarm.get().is_some_and(|alarm| now >= alarm) {
        kept.alarm.set(None);
        enter(|| r::call(c"stop_late_task", &[]));
    }
    let last_poll = kept.last_poll.get();
    let is_due = last_poll.is_some_and(|last| now - last >= POLL_INTERVAL);
    if is_due && runtime.mpi().is_running() {
        kept.last_poll.set(Some(now));
        enter(|| {
            runtime.mpi().reap_orphans();
            // An error here will show again in the next call that can report it.
            match runtime.pools.is_cancelled(false) {
                Ok(true) => Err(Error::new(
                    "abandoned",
                    "the master gave up on this command",
                )),
                _ => Ok(()),
            }
        });
    }
}
