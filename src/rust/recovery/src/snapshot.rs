//! A checkpoint in memory: the global state on every rank, and each rank's part on a few.

use std::collections::BTreeMap;

use rmpi_mpi::Bytes;
use rmpi_transport::Result;

use crate::group::Group;
use crate::packing::{joined, words};

/// What a rank gives to a checkpoint, in pieces that belong end to end.
#[derive(Clone, Copy)]
pub struct State<'a> {
    pub global: &'a [&'a [u8]],
    /// No bytes means no local state.
    pub local: &'a [&'a [u8]],
    /// The rank's own too, but no reason to refuse another number of ranks.
    pub seed: &'a [u8],
}

/// What a rank gets back.
#[derive(Clone, Default)]
pub struct Checkpoint {
    pub version: u64,
    pub global: Bytes,
    pub local: Bytes,
    pub seed: Bytes,
}

pub struct Snapshot {
    pub global: Bytes,
    /// Whether any rank has local state or a seed. If not, there are no parts.
    pub has_parts: bool,
    /// By owner.
    pub parts: BTreeMap<usize, Bytes>,
}

/// The local state, the seed, and the length of the seed.
pub fn part(local: &[&[u8]], seed: &[u8]) -> Result<Bytes> {
    joined(&[local, &[seed, &(seed.len() as u64).to_ne_bytes()]].concat())
}

impl Snapshot {
    /// Collective. `keepers` has an entry for each rank, or none if nothing is to be replicated.
    pub fn spread(
        group: &Group,
        keepers: &[Vec<usize>],
        global: Bytes,
        own: Option<Bytes>,
    ) -> Result<Self> {
        let mut snapshot = Self {
            global,
            has_parts: own.is_some(),
            parts: own.map(|part| (group.rank(), part)).into_iter().collect(),
        };
        snapshot.replicate(group, keepers, |_, _| false)?;
        Ok(snapshot)
    }

    /// Collective. Owners send their parts to each of their keepers unless it `holds` the part.
    pub fn replicate(
        &mut self,
        group: &Group,
        keepers: &[Vec<usize>],
        holds: impl Fn(usize, usize) -> bool,
    ) -> Result<()> {
        let pairs = keepers
            .iter()
            .enumerate()
            .flat_map(|(owner, keepers)| keepers.iter().map(move |&keeper| (owner, keeper)));
        let wanted = pairs.filter(|&(owner, keeper)| self.has_parts && !holds(keeper, owner));
        self.carry(
            group,
            &wanted
                .map(|(owner, keeper)| Move {
                    owner,
                    from: owner,
                    to: keeper,
                })
                .collect::<Vec<_>>(),
        )
    }

    /// Collective, with the same moves on every rank.
    pub fn carry(&mut self, group: &Group, moves: &[Move]) -> Result<()> {
        let outgoing = moves.iter().filter(|step| step.from == group.rank());
        let sends: Vec<_> = outgoing
            .map(|step| (step.to, &self.parts[&step.owner]))
            .collect();
        let incoming = moves.iter().filter(|step| step.to == group.rank());
        let (owners, sources): (Vec<_>, Vec<_>) =
            incoming.map(|step| (step.owner, step.from)).unzip();
        let arrivals = group.exchange(&sends, &sources)?;
        self.parts.extend(owners.into_iter().zip(arrivals));
        Ok(())
    }

    pub fn checkpoint(&self, version: u64, rank: usize) -> Checkpoint {
        let mut checkpoint = Checkpoint {
            version,
            global: self.global.clone(),
            ..Checkpoint::default()
        };
        if let Some(part) = self.parts.get(&rank) {
            let end = part.len() - size_of::<u64>();
            let middle = end - words(&part.part(end..part.len()))[0] as usize;
            (checkpoint.local, checkpoint.seed) = (part.part(0..middle), part.part(middle..end));
        }
        checkpoint
    }
}

pub struct Move {
    pub owner: usize,
    pub from: usize,
    pub to: usize,
}
