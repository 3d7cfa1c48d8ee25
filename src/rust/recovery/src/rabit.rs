//! rabit's C interface, less `RabitInit`, which is the host's. inst/include/rabit.h declares it.

use std::ffi::{c_char, c_int, c_long, c_ulong, c_void, CStr};
use std::ptr::null;
use std::rc::Rc;

use rmpi_mpi::Bytes;
use rmpi_transport::{Error, Result};

use crate::print::{print_line, say};
use crate::Number::{F32, F64, I32, I64, I8, U32, U64, U8};
use crate::{joined, Combine, Number, Participant, Recovery, Reduction, State};

const LONGS: [Number; 2] = match size_of::<c_long>() {
    8 => [I64, U64],
    _ => [I32, U32],
};
const CHAR: Number = if c_char::MIN == 0 { U8 } else { I8 };
const TYPES: [Number; 10] = [CHAR, U8, I32, U32, LONGS[0], LONGS[1], F32, F64, I64, U64];
const OPERATIONS: [Combine; 4] = [Combine::Max, Combine::Min, Combine::Sum, Combine::Or];

/// A C function is given no context, so the host says where its one `Recovery` is.
pub trait Host {
    fn recovery() -> &'static Recovery;

    /// The value, or the end of the job: these calls cannot return a failure.
    fn or_end<T>(function: &str, outcome: Result<T>) -> T {
        outcome.unwrap_or_else(|error| {
            let identity = Self::recovery().identity();
            let place = identity.map_or(String::new(), |(rank, _)| format!(" on rank {rank}"));
            say(&format!("{function}(){place}: {error}"));
            Self::recovery().transport.abort(1)
        })
    }

    fn call<T>(function: &str, body: impl FnOnce(&mut Participant) -> Result<T>) -> T {
        let outcome = Self::recovery().with_participant(|own| {
            let outcome = body(own);
            for warning in own.take_warnings() {
                say(&format!("warning: {warning}"));
            }
            own.take_notice().inspect(|notice| say(notice));
            outcome
        });
        Self::or_end(function, outcome)
    }
}

fn choose<T: Copy>(choices: &[T], code: c_int, what: &str) -> Result<T> {
    let last = choices.len() - 1;
    let refusal = || Error::argument(format!("the {what} is {code}, but must be 0 to {last}"));
    choices.get(code as usize).copied().ok_or_else(refusal)
}

/// # Safety
/// `start` must be null or point to `length` bytes.
unsafe fn bytes<'a>(start: *const c_void, length: usize) -> Result<&'a [u8]> {
    match length {
        0 => Ok(&[]),
        _ if start.is_null() => Err(Error::argument(format!(
            "a buffer of {length} bytes is NULL"
        ))),
        _ if length > isize::MAX as usize => Err(Error::argument("a buffer is impossibly long")),
        _ => Ok(std::slice::from_raw_parts(start.cast(), length)),
    }
}

/// # Safety
/// `place` must be null or valid.
unsafe fn store<T>(place: *mut T, value: T) {
    if !place.is_null() {
        place.write(value);
    }
}

/// MPI goes on for R, and the ranks agree on the end of the job when the process exits.
extern "C" fn finalize<H: Host>() {
    H::recovery().loaded_by_c.take();
}

extern "C" fn rank<H: Host>() -> c_int {
    H::call("RabitGetRank", |own| Ok(own.rank as c_int))
}

extern "C" fn world_size<H: Host>() -> c_int {
    H::call("RabitGetWorldSize", |own| Ok(own.group.size() as c_int))
}

extern "C" fn version_number<H: Host>() -> c_int {
    H::call("RabitVersionNumber", |own| Ok(own.version() as c_int))
}

unsafe extern "C" fn tracker_print(text: *const c_char) {
    let text = (!text.is_null()).then(|| CStr::from_ptr(text));
    print_line(text.unwrap_or_default().to_bytes());
}

/// A name that does not fit is cut, and always ends in a zero, which `length` does not count.
unsafe extern "C" fn processor_name<H: Host>(
    buffer: *mut c_char,
    length: *mut c_ulong,
    capacity: c_ulong,
) {
    let mut name = [0 as c_char; 256];
    libc::gethostname(name.as_mut_ptr(), name.len() - 1);
    let room = bytes(buffer.cast(), capacity as usize);
    let room = H::or_end("RabitGetProcessorName", room).len();
    let whole = CStr::from_ptr(name.as_ptr()).count_bytes();
    let kept = whole.min(room.saturating_sub(1));
    if room > 0 {
        name[kept] = 0;
        buffer.copy_from(name.as_ptr(), kept + 1);
    }
    store(length, kept as c_ulong);
}

unsafe extern "C" fn broadcast<H: Host>(buffer: *mut c_void, length: c_ulong, root: c_int) {
    H::call("RabitBroadcast", |own| {
        let root = choose(&(0..own.group.size()).collect::<Vec<_>>(), root, "root")?;
        let given = bytes(buffer, length as usize)?;
        let data = match root == own.rank {
            true => joined(&[given])?,
            false => Bytes::default(),
        };
        let result = own.broadcast(&data, root, Some(given.len()))?;
        // The root's buffer may be read-only, and changes only in a replay.
        if !result.is_empty() && (root != own.rank || *result != *data) {
            buffer.copy_from(result.as_ptr().cast(), result.len());
        }
        Ok(())
    });
}

unsafe extern "C" fn allreduce<H: Host>(
    buffer: *mut c_void,
    count: usize,
    datatype: c_int,
    operation: c_int,
    prepare: Option<unsafe extern "C" fn(*mut c_void)>,
    argument: *mut c_void,
) {
    // The callback may call us, or leave by one of R's long jumps, so nothing is held meanwhile.
    let is_replaying = || H::call("RabitAllreduce", |own| own.is_replaying());
    if let Some(prepare) = prepare.filter(|_| !is_replaying()) {
        prepare(argument);
    }
    H::call("RabitAllreduce", |own| {
        let number = choose(&TYPES, datatype, "type")?;
        let combine = choose(&OPERATIONS, operation, "operation")?;
        let given = bytes(buffer, count.saturating_mul(number.width()))?;
        let data = Bytes::lent(given, Rc::new(()));
        let share = Reduction {
            number,
            data,
            shape: Bytes::default(),
            seed: Bytes::default(),
        };
        let allocate = &mut |bytes| Ok(Bytes::zeros(bytes)?);
        let result = own.allreduce(combine, Some(share), allocate)?.data;
        if !result.is_empty() {
            buffer.copy_from(result.as_ptr().cast(), result.len());
        }
        Ok(())
    });
}

unsafe extern "C" fn load_checkpoint<H: Host>(
    global: *mut *const u8,
    global_length: *mut c_ulong,
    local: *mut *const u8,
    local_length: *mut c_ulong,
) -> c_int {
    let checkpoint = H::call("RabitLoadCheckPoint", |own| {
        // Copies, since a C caller may change them, and may take them to be aligned.
        let mut found = own.load()?;
        (found.global, found.local) = (joined(&[&found.global])?, joined(&[&found.local])?);
        Ok(found)
    });
    for (state, start, length) in [
        (&checkpoint.global, global, global_length),
        (&checkpoint.local, local, local_length),
    ] {
        store(start, state.first().map_or(null(), |_| state.as_ptr()));
        store(length, state.len() as c_ulong);
    }
    let version = checkpoint.version as c_int;
    H::recovery().loaded_by_c.replace(Some(checkpoint));
    version
}

unsafe extern "C" fn checkpoint<H: Host>(
    global: *const c_void,
    global_length: c_ulong,
    local: *const c_void,
    local_length: c_ulong,
) {
    H::call("RabitCheckPoint", |own| {
        let local_length = if local.is_null() { 0 } else { local_length };
        let local = bytes(local, local_length as usize)?;
        own.checkpoint(State {
            global: &[bytes(global, global_length as usize)?],
            local: &[local],
            seed: &[],
        })
    });
}

/// Each function by its name in C, for the host to offer.
pub fn functions<H: Host>() -> [(&'static CStr, *const c_void); 10] {
    [
        (c"RabitFinalize", finalize::<H> as _),
        (c"RabitGetRank", rank::<H> as _),
        (c"RabitGetWorldSize", world_size::<H> as _),
        (c"RabitVersionNumber", version_number::<H> as _),
        (c"RabitTrackerPrint", tracker_print as _),
        (c"RabitGetProcessorName", processor_name::<H> as _),
        (c"RabitBroadcast", broadcast::<H> as _),
        (c"RabitAllreduce", allreduce::<H> as _),
        (c"RabitLoadCheckPoint", load_checkpoint::<H> as _),
        (c"RabitCheckPoint", checkpoint::<H> as _),
    ]
}
