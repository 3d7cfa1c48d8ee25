//! This process's part in a resilient job, and the calls that it can make.

mod recover;

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::PathBuf;

use rmpi_mpi::Bytes;
use rmpi_transport::{Error, ErrorKind, Result, Transport};

use crate::disk;
use crate::fault::{Faults, Moment};
use crate::folder::Folder;
use crate::format::{Header, Trouble, GLOBAL};
use crate::group::Group;
use crate::log::{Call, Entry, Log, Outcome};
use crate::numbers::{Combine, Number};
use crate::origin::{self, Script};
use crate::packing::{joined, pack, text};
use crate::settings::{self, Survival};
use crate::snapshot::{self, Checkpoint, Snapshot, State};

pub struct Participant {
    pub(crate) group: Group,
    pub(crate) rank: usize,
    folder: Option<Folder>,
    /// Under `--survive`.
    resilience: Option<Resilience>,
    /// `None` until the job has loaded, which a replacement finds already done.
    version: Option<u64>,
    /// Not kept if the disk will do.
    snapshot: Option<Snapshot>,
    log: Log,
    /// How many this process has made since the checkpoint.
    calls: usize,
    has_loaded: bool,
    /// After a call that was given up half-way, the ranks are out of step.
    is_torn: bool,
    faults: Faults,
    restarts: u64,
    warnings: Vec<String>,
    /// What the host runs, if it knows.
    pub script: Option<Script>,
    notice: Option<String>,
}

pub struct Resilience {
    pub settings: Survival,
    /// For each rank, how often it has been replaced.
    pub deaths: Vec<u64>,
    /// For each rank, those that keep a copy of its part.
    pub keepers: Vec<Vec<usize>>,
    /// Attempts at a recovery since a call last succeeded.
    pub setbacks: u64,
    /// Whether this process has the job's state.
    pub is_briefed: bool,
}

/// A rank's share in an allreduce, or the result with what that share had besides its data.
pub struct Reduction {
    pub number: Number,
    pub data: Bytes,
    /// What a replay that has no data needs to give the result its form.
    pub shape: Bytes,
    /// This rank's random state, if preparing the data has changed it.
    pub seed: Bytes,
}

pub fn not_loaded() -> Error {
    Error::checkpoint(
        "a resilient collective before mpi.checkpoint.load() (in C, RabitLoadCheckPoint) could not be \
         replayed. Load first.",
    )
}

/// The same in every process.
fn digest(bytes: &[u8]) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(bytes)
}

impl Participant {
    /// A job of one rank, with its checkpoints in `folder` or else in memory.
    pub fn alone(transport: &'static Transport, folder: Option<PathBuf>) -> Result<Self> {
        Ok(Self {
            group: Group::alone(transport),
            rank: 0,
            folder: folder.map(Folder::new),
            resilience: None,
            version: None,
            snapshot: None,
            log: Log::default(),
            calls: 0,
            has_loaded: false,
            is_torn: false,
            faults: Faults::parse(&settings::faults())?,
            restarts: settings::restarts(),
            warnings: Vec::new(),
            script: None,
            notice: None,
        })
    }

    pub fn version(&self) -> u64 {
        self.version.filter(|_| self.has_loaded).unwrap_or(0)
    }

    pub fn calls(&self) -> usize {
        self.calls
    }

    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.warnings)
    }

    /// What is to be said of the version that the job has resumed from. Only rank 0 has it, once.
    pub fn take_notice(&mut self) -> Option<String> {
        self.notice.take()
    }

    /// Whether the host should set `script` before it loads.
    pub fn wants_script(&self) -> bool {
        self.rank == 0 && self.folder.is_some() && !self.has_loaded
    }

    /// Whether the next call will be answered from the log. Fails if no call can be made.
    pub fn is_replaying(&self) -> Result<bool> {
        if !self.has_loaded {
            return Err(not_loaded());
        }
        Ok(self.log.has(self.calls))
    }

    /// Collective the first time.
    pub fn load(&mut self) -> Result<Checkpoint> {
        self.reach(Moment::Load);
        let checkpoint = match (self.version, &self.snapshot, &self.folder) {
            (None, ..) => self.load_together()?,
            (Some(version), Some(snapshot), _) => snapshot.checkpoint(version, self.rank),
            (Some(version @ 1..), None, Some(folder)) => {
                disk::read_again(folder, self.rank, version)?
            }
            (Some(_), ..) => Checkpoint::default(),
        };
        self.has_loaded = true;
        self.folder.iter_mut().for_each(Folder::share_lock);
        Ok(checkpoint)
    }

    fn load_together(&mut self) -> Result<Checkpoint> {
        let (checkpoint, snapshot) = self.step(|this| {
            let has_folder = this.folder.is_some();
            if this.meet(Call::Load, [has_folder, !has_folder].map(u64::from))? == [1, 1] {
                return Err(Error::checkpoint(
                    "only some ranks have a checkpoint folder. Give RMPI_CHECKPOINT_DIR to all of them, as \
                     rmpirun --checkpoint-dir does.",
                ));
            }
            this.warnings.clear();
            let (checkpoint, has_parts) = match &mut this.folder {
                Some(folder) => disk::load(&this.group, folder, &mut this.warnings)?,
                None => (Checkpoint::default(), false),
            };
            let local = [&checkpoint.local[..]];
let own = has_parts.then_some((&local[..], &checkpoint.seed[..]));
let snapshot = this.keep(|| Ok(checkpoint.global.clone()), own)?;
            Ok((checkpoint, snapshot))
        })?;
        (self.version, self.snapshot) = (Some(checkpoint.version), snapshot);
        if let (0, Some(folder), version @ 1..) = (self.rank, &self.folder, checkpoint.version) {
            self.notice = Some(origin::describe(folder, version, self.script.as_ref()));
        }
        Ok(checkpoint)
    }

    /// Collective. `own` is this rank's local state and seed, if ranks have parts.
    fn keep(
        &self,
        global: impl FnOnce() -> Result<Bytes>,
        own: Option<(&[&[u8]], &[u8])>,
    ) -> Result<Option<Snapshot>> {
        let keepers = match (&self.resilience, &self.folder) {
            (Some(resilience), _) => &resilience.keepers[..],
            (None, Some(_)) => return Ok(None),
            (None, None) => &[],
        };
        let own = own.map(|(local, seed)| snapshot::part(local, seed));
        Snapshot::spread(&self.group, keepers, global()?, own.transpose()?).map(Some)
    }

    /// Ends a stage, and gives the new version.
    pub fn checkpoint(&mut self, state: State) -> Result<u64> {
        self.end_stage(state, None)
    }

    /// Takes part in a checkpoint with the reason why this rank has no state, which fails it on all.
    pub fn refuse_checkpoint(&mut self, reason: &str) -> Result<u64> {
        let reason = format!("rank {} {reason}", self.rank);
        self.end_stage(State::default(), Some(Trouble::Fatal(reason)))
    }

    fn end_stage(&mut self, state: State, refusal: Option<Trouble>) -> Result<u64> {
        let (version, mut snapshot) = (self.version() + 1, None);
        let has_local = state.local.iter().any(|piece| !piece.is_empty());
        self.collective(Call::Checkpoint, |this| {
            let has_part = has_local || !state.seed.is_empty();
            let own = [has_local, has_part, refusal.is_some()];
            let any = this.meet(Call::Checkpoint, own.map(u64::from))?;
            let [has_local, has_parts, is_refused] = any.map(|word| word == 1);
            if is_refused {
                disk::damage(&this.group, refusal.clone())?;
            }
            let part = has_parts.then_some((state.local, state.seed));
            snapshot = this.keep(|| joined(state.global), part)?;
            if let Some(folder) = &this.folder {
                let header = Header {
                    rank: GLOBAL,
                    ranks: this.group.size() as u32,
                    version,
                    has_local,
                    has_parts,
                };
                let reach = |moment| this.reach(moment);
                disk::save(
                    &this.group,
                    folder,
                    header,
                    state,
                    this.script.as_ref(),
                    &reach,
                )?;
            }
            Ok(Outcome::default())
        })?;
        (self.version, self.snapshot) = (Some(version), snapshot);
        (self.log, self.calls) = (Log::default(), 0);
        Ok(version)
    }

    /// `own` may be `None` in a replay. `allocate` gives new memory for each attempt at the result.
    pub fn allreduce(
        &mut self,
        combine: Combine,
        own: Option<Reduction>,
        allocate: &mut dyn FnMut(usize) -> Result<Bytes>,
    ) -> Result<Reduction> {
        let mut numbers = None;
        if let Some(Reduction { number, data, .. }) = &own {
            number.method(combine)?;
            numbers = Some((*number, data.len() / number.width()));
        }
        let call = Call::Allreduce(combine, numbers);
        let (made, outcome) = self.collective(call, |this| {
            let Some(own) = &own else {
                return Err(Error::argument("there are no data to reduce"));
            };
            let into = allocate(own.data.len())?;
            let is_logged = this.resilience.is_some();
            let shape = if is_logged { digest(&own.shape) } else { 0 };
            let has_seed = is_logged && !own.seed.is_empty();
            let [highest, lowest, has_seed] = this.meet(call, [shape, !shape, has_seed.into()])?;
            let data = this.group.allreduce(&own.data, into, own.number, combine)?;
            let extras = if has_seed == 1 || highest != !lowest {
                pack(&this.group.allgather(&pack([&own.shape, &own.seed])?)?)?
            } else {
                Bytes::default()
            };
            Ok(Outcome {
                data,
                shape: own.shape.clone(),
                extras,
            })
        })?;
        let Call::Allreduce(_, Some((number, _))) = made else {
            unreachable!("a call that was made has its numbers")
        };
        let (shape, seed) = outcome.shape_and_seed(self.rank);
        Ok(Reduction {
            number,
            data: outcome.data,
            shape,
            seed,
        })
    }

    /// Only the root's `data` count, and not in a replay. `length` is given where all ranks know it.
    pub fn broadcast(&mut self, data: &Bytes, root: usize, length: Option<usize>) -> Result<Bytes> {
        let call = Call::Broadcast(root, length);
        let (_, outcome) = self.collective(call, |this| {
            this.meet(call, [])?;
            this.group.broadcast(data, root).map(Outcome::plain)
        })?;
        Ok(outcome.data)
    }

    /// Waits until every rank, a replacement too, has reached the end of the script.
    pub(crate) fn finish(&mut self) -> Result<()> {
        self.reach(Moment::End);
        if self.log.has(self.calls) {
            self.log.replay(self.calls, Call::End)?;
        }
        self.step(|this| this.meet(Call::End, []).map(drop))?;
        self.reach(Moment::Exit);
        Ok(())
    }

    /// Replays a call, or makes and logs it. Gives the call as it was made.
    fn collective(
        &mut self,
        call: Call,
        attempt: impl FnMut(&mut Self) -> Result<Outcome>,
    ) -> Result<(Call, Outcome)> {
        let is_replay = self.is_replaying()?;
        self.reach(Moment::Before);
        if is_replay {
            let entry = self.log.replay(self.calls, call)?;
            self.calls += 1;
            return Ok((entry.call, entry.outcome.clone()?));
        }
        let outcome = self.step(attempt);
        self.calls += 1;
        if let Some(resilience) = &self.resilience {
            let (limit, was_whole) = (resilience.settings.log_limit, !self.log.has_overflowed);
            let outcome = outcome.clone();
            self.log.record(Entry { call, outcome }, limit);
            if was_whole && self.log.has_overflowed && call != Call::Checkpoint {
                self.warnings.push(format!(
                    "the results since the last checkpoint exceed the replay log's limit of {} MB, so no rank \
                     can be replaced until the next. Make checkpoints more often, or raise RMPI_REPLAY_LIMIT_MB.",
                    limit / 1_000_000
                ));
            }
        }
        Ok((call, outcome?))
    }

    /// Tries until every rank has got through. An error of the kind `Checkpoint` is every rank's.
    fn step<T>(&mut self, mut attempt: impl FnMut(&mut Self) -> Result<T>) -> Result<T> {
        if self.group.size() > 1 {
            self.group.transport.process.mpi.require_running()?;
        }
        if std::mem::replace(&mut self.is_torn, self.group.size() > 1) {
            return Err(Error::checkpoint(
                "an earlier resilient call was given up half-way, so the job must be started again",
            ));
        }
        loop {
            let outcome = attempt(self);
            self.reach(Moment::During);
            let kind = outcome.as_ref().err().map(|error| error.kind);
            let is_through = matches!(kind, None | Some(ErrorKind::Checkpoint));
            match &mut self.resilience {
                Some(resilience) if is_through || kind == Some(ErrorKind::Comm) => {
                    if !self.group.all_succeeded(is_through)? {
                        self.recover(outcome.err());
                        continue;
                    }
                    resilience.setbacks = 0;
                }
                _ => {}
            }
            self.is_torn &= !is_through;
            return outcome;
        }
    }

    /// Waits for all ranks, checks that they make the same call, and gives the largest `extras`.
    fn meet<const N: usize>(&self, call: Call, extras: [u64; N]) -> Result<[u64; N]> {
        let own = call.words();
        // Ranks in different calls must still send equally many words.
        let mut words = [own, own.map(|word| !word), [0; 4]];
        words[2][..N].copy_from_slice(&extras);
        let largest = self.group.maxima(words.as_flattened())?;
        if (0..4).all(|index| largest[index] == !largest[4 + index]) {
            return Ok(std::array::from_fn(|index| largest[8 + index]));
        }
        let own = call.describe().into_bytes().into();
        let calls: Vec<_> = self.group.allgather(&own)?.iter().map(text).collect();
        let other = calls.iter().position(|call| *call != calls[0]).unwrap_or(0);
        Err(Error::checkpoint(format!(
            "the ranks are in different calls: rank 0 is at {}, and rank {other} at {}",
            calls[0], calls[other]
        )))
    }

    /// How often each rank has been replaced. Empty without `--survive`.
    pub(crate) fn deaths(&self) -> &[u64] {
        self.resilience.as_ref().map_or(&[], |own| &own.deaths)
    }

    fn reach(&self, moment: Moment) {
        let attempt = self.restarts + self.deaths().get(self.rank).unwrap_or(&0);
        let version = self.version.unwrap_or(0);
        let place = [self.rank as u64, version, self.calls as u64, attempt];
        self.faults.strike(place, moment);
    }
}
