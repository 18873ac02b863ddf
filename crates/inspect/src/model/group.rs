//! Ranks, and ordered sets of processes.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A rank in `MPI_COMM_WORLD`.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(transparent)]
pub struct WorldRank(pub u32);

/// A rank in some communicator's group.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(transparent)]
pub struct LocalRank(pub u32);

impl fmt::Display for WorldRank {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Display for LocalRank {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// One process of a group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Member {
    /// The job it belongs to, if that is not ours: one that was spawned, or connected to.
    pub foreign_job: Option<u32>,
    /// Its rank in its own job's `MPI_COMM_WORLD`.
    pub rank: u32,
}

impl Member {
    /// Its rank in our `MPI_COMM_WORLD`, which a process of another job does not have.
    pub fn world_rank(self) -> Option<WorldRank> {
        self.foreign_job.is_none().then_some(WorldRank(self.rank))
    }
}

impl From<WorldRank> for Member {
    fn from(WorldRank(rank): WorldRank) -> Self {
        Self {
            foreign_job: None,
            rank,
        }
    }
}

/// Consecutive members of a group whose ranks are evenly spaced.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct Run {
    /// The first member's rank in its `MPI_COMM_WORLD`.
    pub first: u32,
    /// What each further member adds to that.
    pub stride: i32,
    /// How many members there are.
    pub count: u32,
    /// Their job, if that is not ours.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub foreign_job: Option<u32>,
}

impl Run {
    fn rank(&self, index: u32) -> i64 {
        i64::from(self.first) + i64::from(self.stride) * i64::from(index)
    }

    fn member(&self, index: u32) -> Member {
        Member {
            foreign_job: self.foreign_job,
            rank: self.rank(index) as u32,
        }
    }

    /// Takes `member` as the next one, if it continues the run.
    fn absorb(&mut self, member: Member) -> bool {
        if member.foreign_job != self.foreign_job {
            return false;
        }
        if self.count == 1 {
            match i32::try_from(i64::from(member.rank) - i64::from(self.first)) {
                Ok(stride) => self.stride = stride,
                Err(_) => return false,
            }
        }
        let continues = self.rank(self.count) == i64::from(member.rank);
        self.count += u32::from(continues);
        continues
    }
}

/// An ordered set of processes, kept as runs so that a million regular ranks take a few bytes.
///
/// Cloning is cheap. Groups collected from the same members are equal.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Vec<Run>", into = "Vec<Run>")]
pub struct Group {
    /// Each run, after the local rank at which it starts.
    runs: Arc<[(u32, Run)]>,
    /// Of the runs, which would otherwise be read again for each rank that has the group.
    digest: u64,
}

impl Default for Group {
    fn default() -> Self {
        Self::from_runs([])
    }
}

impl Hash for Group {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.digest.hash(state);
    }
}

impl Group {
    /// The most members a group may have, which is above the largest machine's core count.
    pub const MAX_SIZE: u32 = 1 << 24;

    /// World ranks 0 to `size - 1`, in order.
    pub fn world(size: u32) -> Self {
        let run = Run {
            first: 0,
            stride: 1,
            count: size,
            foreign_job: None,
        };
        Self::from_runs((size > 0).then_some(run))
    }

    fn from_runs(runs: impl IntoIterator<Item = Run>) -> Self {
        let mut size = 0;
        let placed = runs.into_iter().map(|run| {
            size += run.count;
            (size - run.count, run)
        });
        let (runs, mut hasher) = (Arc::from_iter(placed), DefaultHasher::new());
        runs.hash(&mut hasher);
        let digest = hasher.finish();
        Self { runs, digest }
    }

    /// How many members it has.
    pub fn size(&self) -> u32 {
        self.runs.last().map_or(0, |(start, run)| start + run.count)
    }

    /// The member with this rank in the group.
    pub fn member(&self, LocalRank(rank): LocalRank) -> Option<Member> {
        let after = self.runs.partition_point(|(start, _)| *start <= rank);
        let (start, run) = self.runs.get(after.checked_sub(1)?)?;
        (rank - start < run.count).then(|| run.member(rank - start))
    }

    /// The world rank of the member with this rank, unless it belongs to another job.
    pub fn world_rank(&self, rank: LocalRank) -> Option<WorldRank> {
        self.member(rank)?.world_rank()
    }

    /// The members in rank order.
    pub fn members(&self) -> impl Iterator<Item = Member> {
        self.runs()
            .flat_map(|run| (0..run.count).map(|index| run.member(index)))
    }

    /// The members in rank order, a run at a time.
    pub fn runs(&self) -> impl Iterator<Item = &Run> {
        self.runs.iter().map(|(_, run)| run)
    }
}

impl<M: Into<Member>> FromIterator<M> for Group {
    fn from_iter<I: IntoIterator<Item = M>>(members: I) -> Self {
        let mut runs: Vec<Run> = Vec::new();
        for member in members.into_iter().map(Into::into) {
            if !runs.last_mut().is_some_and(|run| run.absorb(member)) {
                runs.push(Run {
                    first: member.rank,
                    stride: 1,
                    count: 1,
                    foreign_job: member.foreign_job,
                });
            }
        }
        Self::from_runs(runs)
    }
}

/// Runs that describe no possible group.
#[derive(Debug, thiserror::Error)]
#[error(
    "a group has an empty run, a rank out of range, or more than {} members",
    Group::MAX_SIZE
)]
pub struct InvalidGroup;

impl TryFrom<Vec<Run>> for Group {
    type Error = InvalidGroup;

    fn try_from(runs: Vec<Run>) -> Result<Self, InvalidGroup> {
        let size: u64 = runs.iter().map(|run| u64::from(run.count)).sum();
        let in_range = |run: &Run| run.count > 0 && u32::try_from(run.rank(run.count - 1)).is_ok();
        if size > u64::from(Self::MAX_SIZE) || !runs.iter().all(in_range) {
            return Err(InvalidGroup);
        }
        Ok(Self::from_runs(runs))
    }
}

impl From<Group> for Vec<Run> {
    fn from(group: Group) -> Self {
        group.runs().copied().collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn regular_groups_take_one_run() {
        let reversed_evens: Group = (0..500_000).rev().map(|r| WorldRank(2 * r)).collect();
        assert_eq!(reversed_evens.runs().count(), 1);
        assert_eq!(Group::world(4), (0..4).map(WorldRank).collect());
    }

    #[test]
    fn impossible_runs_are_refused() {
        for runs in [
            r#"[{"first":0,"stride":1,"count":0}]"#,
            r#"[{"first":0,"stride":-1,"count":2}]"#,
            r#"[{"first":0,"stride":1,"count":4000000000}]"#,
        ] {
            assert!(serde_json::from_str::<Group>(runs).is_err(), "{runs}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn members_survive_compression_and_storage(
            listed in prop::collection::vec((prop::option::weighted(0.1, 0..2u32), 0..6u32), 0..40)
        ) {
            let members: Vec<_> =
                listed.into_iter().map(|(foreign_job, rank)| Member { foreign_job, rank }).collect();
            let stored = serde_json::to_string(&Group::from_iter(members.clone())).unwrap();
            let group: Group = serde_json::from_str(&stored).unwrap();
            prop_assert_eq!(group.members().collect::<Vec<_>>(), &members[..]);
            for rank in 0..=members.len() {
                prop_assert_eq!(group.member(LocalRank(rank as u32)), members.get(rank).copied());
            }
        }
    }
}
