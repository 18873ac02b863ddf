//! Why a job is not progressing.
//!
//! Each rank gets a [`standing`]: blocked, with the [`waits`] of its threads, or able to act.
//! [`release`] finds the ranks that nobody can ever release, and [`findings`] names the causes.
//! Whatever is in doubt counts as able to act, so that a healthy job is never accused.

pub(crate) mod calls;
pub(crate) mod directory;
mod findings;
mod motion;
pub(crate) mod needs;
pub(crate) mod parties;
pub(crate) mod recorded;
mod release;
pub(crate) mod standing;
mod verdict;
pub(crate) mod waits;

use std::time::Duration;

use mpiscope_inspect::model::WorldRank;
use serde::Serialize;

pub use findings::{Finding, Kind};

use crate::{RankSet, Snapshot};
use directory::Directory;
use parties::Parties;
use standing::Standing;

/// The answer in one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Some ranks are proved to wait for things that can never happen.
    Deadlock,
    /// Operations match, yet nothing moves.
    Stalled,
    /// Ranks are blocked behind ones that can still act.
    Waiting,
    /// Communication advanced, or no rank is blocked.
    Running,
    /// The evidence does not decide.
    Unknown,
}

/// What a verdict rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Evidence {
    /// Messages in flight were counted.
    Counted,
    /// Nothing moved for some time.
    Silence,
    /// Each rank was seen once.
    SingleLook,
}

/// What the evidence allows us to say.
#[derive(Debug)]
pub struct Conclusion {
    /// The answer in one word.
    pub verdict: Verdict,
    /// What it rests on.
    pub evidence: Evidence,
    /// The causes, root cause first. Under [`Verdict::Unknown`] they are only suspects.
    pub findings: Vec<Finding>,
    /// The ranks that can never go on.
    pub deadlocked: RankSet,
    /// For how long all the ranks in question were watched together.
    pub watched: Duration,
    /// If watching for longer could change the verdict, how long in all that would take.
    pub decisive: Option<Duration>,
}

/// A job's condition, and its causes.
pub struct Diagnosis<'a> {
    /// What the evidence allows us to say.
    pub conclusion: Conclusion,
    pub(crate) scene: Scene<'a>,
}

/// What each rank is doing, before any conclusion.
pub(crate) struct Scene<'a> {
    pub directory: Directory<'a>,
    /// One for each rank that the snapshot lists, in the same order.
    pub standings: Vec<Standing<'a>>,
    pub parties: Parties<'a>,
}

impl<'a> Diagnosis<'a> {
    /// Diagnoses a job, in time and memory proportional to the snapshot's size.
    pub fn of(snapshot: &'a Snapshot) -> Self {
        let directory = Directory::of(snapshot);
        let standing = |rank| Standing::of(&directory, rank);
        let standings: Vec<_> = snapshot.ranks().iter().map(standing).collect();
        let scene = Scene {
            parties: Parties::of(&directory, &standings),
            directory,
            standings,
        };
        Self {
            conclusion: verdict::conclude(&scene),
            scene,
        }
    }
}

impl<'a> Scene<'a> {
    pub fn snapshot(&self) -> &'a Snapshot {
        self.directory.snapshot
    }

    pub fn standing(&self, rank: WorldRank) -> Option<&Standing<'a>> {
        Some(&self.standings[self.snapshot().index_of(rank)?])
    }

    /// The ranks that `wanted` picks.
    pub fn ranks(&self, wanted: impl Fn(&Standing<'a>) -> bool) -> RankSet {
        let mut ranks = RankSet::default();
        (self.standings.iter().filter(|standing| wanted(standing)))
            .for_each(|standing| ranks.insert(standing.rank));
        ranks
    }
}
