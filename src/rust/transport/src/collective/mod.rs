//! One collective of each kind, for every-rank programs, pools and recovery alike.
//!
//! Between R processes each is checked and can be interrupted. Broadcast, gather, scatter and
//! all-to-all are `messages`. The barrier and small reductions are an agreement (`agree`), which
//! also goes before MPI's own call for a large one. Wherever a peer may be another program, each is
//! the one built-in operation and nothing more.

mod agree;
mod expected;
mod messages;
mod operation;
mod reduce;
mod typed;
mod values;

pub use agree::barrier;
pub(crate) use agree::confirm;
pub use messages::{
    exchange, gather_at_root, receive_broadcast, receive_from_root, scatter_from_root,
    send_broadcast, send_to_root,
};
pub use reduce::{iallreduce, reduce, reduce_scatter, reduce_with, scan};
pub use typed::{allgather, alltoall, broadcast, gather, scatter, Exchange};
