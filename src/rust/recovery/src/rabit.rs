//! rabit's C interface, less `RabitInit`, which is the host's. inst/include/rabit.h declares it.

use std::ffi::{c_char, c_int, c_long, c_ulong, c_void, CStr};
use std::rc::Rc;

use rmpi_mpi::Bytes;
use rmpi_transport::{Error, Result};

use crate::print::{print_line, say};
use crate::{joined, Checkpoint, Combine, Number, Participant, Recovery, Reduction, State};

const LONGS: [Number; 2] = match size_of::<c_long>() {
    8 => [Number::I64, Number::U64],
    _ => [Number::I32, Number::U32],
};
const CHAR: Number = if c_char::MIN == 0 {
    Number::U8
} else {
    Number::I8
};
const TYPES: [Number; 10] = [
    CHAR,
    Number::U8,
    Number::I32,
    Number::U32,
    LONGS[0],
    LONGS[1],
    Number::F32,
    Number::F64,
    Number::I64,
    Number::U64,
];
const OPERATIONS: [Combine; 4] = [Combine::Max, Combine::Min, Combine::Sum, Combine::Or];

/// A C function is given no context, so the host says where its one `Recovery` is.
pub trait Host {
    fn recovery() -> &'static Recovery;
}

/// The value, or the end of the job: these calls cannot return a failure.
pub fn or_end<T>(recovery: &Recovery, function: &str, outcome: Result<T>) -> T {
    outcome.unwrap_or_else(|error| {
        let rank = recovery
            .identity()
            .map(|(rank, _)| format!(" on rank {rank}"));
        say(&format!(
            "{function}(){}: {error}",
            rank.unwrap_or_default()
        ));
        recovery.transport.abort(1)
    })
}

fn call<T>(
    recovery: &Recovery,
    function: &str,
    body: impl FnOnce(&mut Participant) -> Result<T>,
) -> T {
    let outcome = recovery.with_participant(|own| {
        let outcome = body(own);
        own.take_warnings()
            .iter()
            .for_each(|warning| say(&format!("warning: {warning}")));
        outcome
    });
    or_end(recovery, function, outcome)
}

fn choose<T: Copy>(choices: &[T], code: c_int, what: &str) -> Result<T> {
    let choice = usize::try_from(code)
        .ok()
        .and_then(|code| choices.get(code).copied());
    choice.ok_or_else(|| {
        Error::argument(format!(
            "the {what} is {code}, but must be 0 to {}",
            choices.len() - 1
        ))
    })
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
    call(H::recovery(), "RabitGetRank", |own| Ok(own.rank as c_int))
}

extern "C" fn world_size<H: Host>() -> c_int {
    call(H::recovery(), "RabitGetWorldSize", |own| {
        Ok(own.group.size() as c_int)
    })
}

extern "C" fn version_number<H: Host>() -> c_int {
    call(H::recovery(), "RabitVersionNumber", |own| {
        Ok(own.version() as c_int)
    })
}

unsafe extern "C" fn tracker_print(text: *const c_char) {
    print_line(if text.is_null() {
        b""
    } else {
        CStr::from_ptr(text).to_bytes()
    });
}

/// A name that does not fit is cut, and always ends in a zero, which `length` does not count.
unsafe extern "C" fn processor_name<H: Host>(
    buffer: *mut c_char,
    length: *mut c_ulong,
    capacity: c_ulong,
) {
    let mut name = [0 as c_char; 256];
    libc::gethostname(name.as_mut_ptr(), name.len() - 1);
    let room = or_end(
        H::recovery(),
        "RabitGetProcessorName",
        bytes(buffer.cast(), capacity as usize),
    )
    .len();
    let kept = CStr::from_ptr(name.as_ptr())
        .count_bytes()
        .min(room.saturating_sub(1));
    if room > 0 {
        name[kept] = 0;
        buffer.copy_from(name.as_ptr(), kept + 1);
    }
    store(length, kept as c_ulong);
}

unsafe extern "C" fn broadcast<H: Host>(buffer: *mut c_void, length: c_ulong, root: c_int) {
    call(H::recovery(), "RabitBroadcast", |own| {
        let root = choose(&(0..own.group.size()).collect::<Vec<_>>(), root, "root")?;
        let given = bytes(buffer, length as usize)?;
        let data = if root == own.rank {
            joined(&[given])?
        } else {
            Bytes::default()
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
    if let Some(prepare) =
        prepare.filter(|_| !call(H::recovery(), "RabitAllreduce", |own| own.is_replaying()))
    {
        prepare(argument);
    }
    call(H::recovery(), "RabitAllreduce", |own| {
        let (number, combine) = (
            choose(&TYPES, datatype, "type")?,
            choose(&OPERATIONS, operation, "operation")?,
        );
        let data = Bytes::lent(
            bytes(buffer, count.saturating_mul(number.width()))?,
            Rc::new(()),
        );
        let share = Reduction {
            number,
            data,
            shape: Bytes::default(),
            seed: Bytes::default(),
        };
        let result = own
            .allreduce(combine, Some(share), &mut |bytes| Ok(Bytes::zeros(bytes)?))?
            .data;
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
    let checkpoint = call(H::recovery(), "RabitLoadCheckPoint", |own| {
        // Copies, since a C caller may change them, and may take them to be aligned.
        let found = own.load()?;
        let (global, local) = (joined(&[&found.global])?, joined(&[&found.local])?);
        Ok(Checkpoint {
            global,
            local,
            ..found
        })
    });
    for (state, start, length) in [
        (&checkpoint.global, global, global_length),
        (&checkpoint.local, local, local_length),
    ] {
        store(
            start,
            if state.is_empty() {
                std::ptr::null()
            } else {
                state.as_ptr()
            },
        );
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
    call(H::recovery(), "RabitCheckPoint", |own| {
        let local = bytes(
            local,
            if local.is_null() {
                0
            } else {
                local_length as usize
            },
        )?;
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
