//! Which processes are known to have ended. That may be learnt on one communicator, or from a
//! spawn's supervisors, and matter to a wait on another.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Weak;

use rmpi_mpi::{Communicator, Group};

use crate::Result;

/// For each rank that has ended, words that complete "rank 3 ...".
pub type Ended = BTreeMap<i32, String>;

/// Something that may know of the end of a communicator's ranks.
pub trait Witness {
    fn communicator(&self) -> &Communicator;

    fn ended(&self) -> Ended;
}

#[derive(Default)]
pub struct Witnesses(RefCell<Vec<Weak<dyn Witness>>>);

impl Witnesses {
    pub fn add(&self, witness: Weak<dyn Witness>) {
        let mut all = self.0.borrow_mut();
        if all.len() == all.capacity() {
            all.retain(|other| other.strong_count() > 0);
        }
        all.push(witness);
    }

    /// What they all know, in the ranks of `group`.
    pub fn ended_in(&self, group: &Group) -> Result<Ended> {
        let mut all = Ended::new();
        let witnesses = Vec::from_iter(self.0.borrow().iter().filter_map(Weak::upgrade));
        for witness in witnesses {
            let (communicator, ended) = (witness.communicator(), witness.ended());
            if !ended.is_empty() && !communicator.is_freed() {
                all.extend(translate(ended, &Group::local(communicator)?, group)?);
            }
        }
        Ok(all)
    }
}

/// Leaves out the processes that `to` lacks.
pub fn translate(ended: Ended, from: &Group, to: &Group) -> Result<Ended> {
    let ranks = from.translate(&Vec::from_iter(ended.keys().copied()), to)?;
    let pairs = ranks.into_iter().zip(ended.into_values());
    Ok(pairs.filter_map(|(rank, how)| Some((rank?, how))).collect())
}
