//! Everything that was observed of a job, and the file that keeps it.

mod bulk;
mod error;
mod format;
mod lines;
mod read;
mod size;
mod write;

use mpiscope_inspect::model::{Group, Look, MpiState, Observation, Process, Rank, WorldRank};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use bulk::Needs;
pub use error::ReadError;
pub use format::{VERSION, schema};
pub use size::check_size;

use crate::diagnosis::recorded;
use crate::missing::Missing;
use crate::{RankSet, alike};

/// Why there is nothing to say of a rank that a snapshot leaves out.
pub const NOT_LOOKED_AT: &str = "not looked at: no process or core file of it was found\n\
    help: name its node with --hosts, or give a snapshot from each node together";

const EXITED: &str = "exited\nhelp: the job's output or the node's log may say why";

/// What identifies a job.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Job {
    /// The launcher's name for it, the same on every node, if there is one.
    pub id: Option<String>,
    /// The size of `MPI_COMM_WORLD`.
    pub size: u32,
    /// What started the ranks on the machine where the job was found.
    pub launcher: Option<Launcher>,
    /// The parent of the ranks on each node that was visited.
    #[serde(default)]
    pub daemons: Vec<Process>,
}

/// A launcher, or its daemon on another node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Launcher {
    /// Its process id.
    pub pid: u32,
    /// Its name, such as `prterun`.
    pub name: String,
}

/// A job as it was observed. Ranks that nobody looked at may be left out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Snapshot {
    job: Job,
    /// Ascending, without repeats, and each below the job's size.
    ranks: Vec<Rank>,
}

/// Snapshots that cannot be parts of one.
#[derive(Debug, thiserror::Error)]
pub enum MergeError {
    /// Their jobs differ in name or size.
    #[error("the snapshots are of different jobs\nhelp: give only those of one job's nodes")]
    DifferentJobs,
    /// They overlap.
    #[error(
        "rank {0} is in two of the snapshots\nhelp: give one snapshot of each node, taken together"
    )]
    RankTwice(WorldRank),
}

impl Snapshot {
    /// Takes ranks in any order. Of two reports on one rank, it keeps the one that says more.
    ///
    /// Where the recorder supplies the queues, it adds what their counts show together.
    pub fn new(mut job: Job, mut ranks: Vec<Rank>) -> Self {
        ranks.retain(|rank| rank.rank.0 < Group::MAX_SIZE);
        ranks.sort_by_key(|rank| {
            let ignorance = match rank.observation {
                Observation::Seen { .. } => 0,
                Observation::Exited => 1,
                Observation::Unreachable(_) => 2,
            };
            (rank.rank, ignorance, rank.process.is_none())
        });
        ranks.dedup_by_key(|rank| rank.rank);
        let listed = ranks.last().map_or(0, |last| last.rank.0 + 1);
        job.size = job.size.clamp(listed, Group::MAX_SIZE);
        let mut snapshot = Self { job, ranks };
        recorded::infer(&snapshot).apply(&mut snapshot.ranks);
        snapshot
    }

    /// Joins snapshots of different nodes of one job.
    pub fn merge(parts: impl IntoIterator<Item = Self>) -> Result<Self, MergeError> {
        let mut parts = parts.into_iter();
        let Self { mut job, mut ranks } = parts
            .next()
            .unwrap_or_else(|| Self::new(Job::default(), Vec::new()));
        for mut part in parts {
            let ids = job.id.as_ref().zip(part.job.id.as_ref());
            // A node may know no size but its own highest rank.
            if !ids.map_or(job.size == part.job.size, |(ours, theirs)| ours == theirs) {
                return Err(MergeError::DifferentJobs);
            }
            job.size = job.size.max(part.job.size);
            job.id = job.id.or(part.job.id);
            job.daemons.append(&mut part.job.daemons);
            ranks.append(&mut part.ranks);
        }
        let seen = ranks.iter().filter(|rank| latest(rank).is_some());
        let mut seen: Vec<_> = seen.map(|rank| rank.rank).collect();
        seen.sort_unstable();
        match seen.windows(2).find(|pair| pair[0] == pair[1]) {
            Some(pair) => Err(MergeError::RankTwice(pair[0])),
            None => Ok(Self::new(job, ranks)),
        }
    }

    /// Pairs the first look of this snapshot with the latest of a `later` one of the same job.
    pub fn followed_by(self, mut later: Self) -> Self {
        for ours in self.ranks {
            let theirs = later.index_of(ours.rank).map(|at| &mut later.ranks[at]);
            if let Some(theirs) = theirs.filter(|theirs| theirs.process == ours.process)
                && let Observation::Seen { earlier: slot, .. } = &mut theirs.observation
                && let Observation::Seen { earlier, latest } = ours.observation
            {
                // A look that could not read the queues gives way to the next.
                *slot = earlier
                    .filter(|look| look.mpi.is_ok() || latest.mpi.is_err())
                    .or(Some(latest));
            }
        }
        later
    }

    /// Which job it is.
    pub fn job(&self) -> &Job {
        &self.job
    }

    /// The ranks that it lists, ascending.
    pub fn ranks(&self) -> &[Rank] {
        &self.ranks
    }

    /// Gives up the ranks that it lists.
    pub fn into_ranks(self) -> Vec<Rank> {
        self.ranks
    }

    /// Where a rank is in [`Self::ranks`], if it is listed.
    pub fn index_of(&self, rank: WorldRank) -> Option<usize> {
        match self.ranks.get(rank.0 as usize) {
            Some(listed) if listed.rank == rank => Some(rank.0 as usize),
            _ => self.ranks.binary_search_by_key(&rank, |r| r.rank).ok(),
        }
    }

    /// The latest look at each of the `shown` ranks that was seen.
    pub fn looks(&self, shown: &RankSet) -> impl Iterator<Item = (WorldRank, &Look)> {
        let ranks = self.ranks.iter().filter(|rank| shown.contains(rank.rank));
        ranks.filter_map(|rank| Some((rank.rank, latest(rank)?)))
    }

    /// The MPI library's latest state in each of the `shown` ranks where it could be read.
    pub fn states(&self, shown: &RankSet) -> impl Iterator<Item = (WorldRank, &MpiState)> {
        let looks = self.looks(shown);
        looks.filter_map(|(rank, look)| Some((rank, look.mpi.as_ref().ok()?)))
    }

    /// Why the MPI state of some of the `shown` ranks could not be read, though they were seen.
    pub fn without_queues(&self, shown: &RankSet) -> Vec<(RankSet, &str)> {
        let looks = self.looks(shown);
        alike(looks.filter_map(|(rank, look)| Some((rank, look.mpi.as_ref().err()?.as_str()))))
    }

    /// Why there is no answer at all, if no rank was seen.
    pub fn failure(&self) -> Option<String> {
        let all = RankSet::all();
        if self.looks(&all).next().is_some() {
            return None;
        }
        Missing::failure(&Missing::list(self.unseen(&all)))
    }

    /// Those of the `shown` ranks that it does not list.
    pub fn left_out(&self, shown: &RankSet) -> RankSet {
        let mut left_out = RankSet::default();
        (shown.iter().take_while(|rank| rank.0 < self.job.size))
            .filter(|&rank| self.index_of(rank).is_none())
            .for_each(|rank| left_out.insert(rank));
        left_out
    }

    /// Those of the `shown` ranks that were not seen, by reason. A report must mention them.
    pub fn unseen(&self, shown: &RankSet) -> Vec<(RankSet, &str)> {
        let listed = self.ranks.iter().filter(|rank| shown.contains(rank.rank));
        let mut unseen = alike(listed.filter_map(|rank| match &rank.observation {
            Observation::Seen { .. } => None,
            Observation::Exited => Some((rank.rank, EXITED)),
            Observation::Unreachable(reason) => Some((rank.rank, reason.as_str())),
        }));
        let left_out = self.left_out(shown);
        if !left_out.is_empty() {
            unseen.push((left_out, NOT_LOOKED_AT));
        }
        unseen
    }
}

/// The latest look at a rank, if it was seen.
pub fn latest(rank: &Rank) -> Option<&Look> {
    match &rank.observation {
        Observation::Seen { latest, .. } => Some(latest),
        Observation::Exited | Observation::Unreachable(_) => None,
    }
}
