//! A checkpoint in memory: the global state on every rank, and each rank's part on a few.

use std::collections::BTreeMap;

use rmpi_mpi::Bytes;
use rmpi_transport::Result;

use crate::group::Group;
use crate::packing::{joined, words};

/// What a rank gives to a checkpoint, in pieces that belong end to end.
#[derive(Clone, Copy, Default)]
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

impl Checkpoint {
    pub(crate) fn new(version: u64, global: Bytes, [local, seed]: [Bytes; 2]) -> Self {
        Self {
            version,
            global,
            local,
            seed,
        }
    }
}

pub struct Snapshot {
    pub global: Bytes,
    /// Whether any rank has local state or a seed. If not, there are no parts.
    pub has_parts: bool,
    /// By owner.
    pub parts: BTreeMap<usize, Bytes>,
}

/// The owner of a part, the rank that sends it, and the rank that gets it.
pub type Move = [usize; 3];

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
        let mut moves = Vec::new();
        for (owner, keepers) in keepers.iter().enumerate().filter(|_| self.has_parts) {
            let lacking = keepers.iter().filter(|&&keeper| !holds(keeper, owner));
            moves.extend(lacking.map(|&keeper| [owner, owner, keeper]));
        }
        self.carry(group, &moves)
    }

    /// Collective, with the same moves on every rank.
    pub fn carry(&mut self, group: &Group, moves: &[Move]) -> Result<()> {
        let outgoing = moves.iter().filter(|[_, from, _]| *from == group.rank());
        let sends = Vec::from_iter(outgoing.map(|[owner, _, to]| (*to, &self.parts[owner])));
        let incoming = moves.iter().filter(|[.., to]| *to == group.rank());
        let (owners, sources): (Vec<_>, Vec<_>) =
            incoming.map(|&[owner, from, _]| (owner, from)).unzip();
        let arrivals = group.exchange(&sends, &sources)?;
        self.parts.extend(owners.into_iter().zip(arrivals));
        Ok(())
    }

    pub fn checkpoint(&self, version: u64, rank: usize) -> Checkpoint {
        let own = self.parts.get(&rank).map(|part| {
            let end = part.len() - size_of::<u64>();
            let middle = end - words(&part.part(end..part.len()))[0] as usize;
            [part.part(0..middle), part.part(middle..end)]
        });
        Checkpoint::new(version, self.global.clone(), own.unwrap_or_default())
    }
}
