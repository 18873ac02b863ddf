//! The causes behind a verdict, in a person's words.

mod collectives;
mod counterparts;
mod deadlock;
mod departed;
mod holdups;
mod inquiry;
mod knots;
mod rings;

use mpiscope_inspect::model::WorldRank;
use rustc_hash::FxHashMap;
use serde::{Serialize, Serializer};

pub(super) use deadlock::of_deadlock;
pub(super) use departed::of_abandoned_finalize;
pub(super) use holdups::{of_holdup, of_transfers};

use super::Scene;
use super::standing::State;
use crate::RankSet;

/// More findings than this, of one kind and at one place in the program, are told as one.
const MOST_REPEATS: usize = 2;

/// One cause.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    /// The most specific kind that fits.
    pub kind: Kind,
    /// The ranks that a person must look at, and not those held up behind them.
    #[serde(serialize_with = "every_rank")]
    pub ranks: RankSet,
    /// What is wrong, as a sentence without its capital and full stop.
    pub summary: String,
    /// The usual fix.
    pub hint: &'static str,
}

/// The kinds of [`Finding`], with those that tend to cause others first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// The awaited rank is gone.
    DeadRank,
    /// A message and a receive differ only in tag, source or communicator.
    NearMiss,
    /// Members are in different collectives, or differ in communicator or root.
    CollectiveMismatch,
    /// A send or receive has no counterpart, and its peer has moved on.
    NoPartner,
    /// Ranks wait for each other in a ring.
    Cycle,
    /// Members never entered the collective that the others are in.
    AbsentFromCollective,
    /// The awaited rank is in `MPI_Finalize`.
    FinalizedPeer,
    /// The awaited rank is stopped.
    StoppedRank,
    /// The awaited rank, or a thread of it that may still send, is not waiting in MPI.
    OutsideMpi,
    /// Operations match, yet nothing moves.
    StalledTransfer,
}

fn every_rank<S: Serializer>(ranks: &RankSet, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(ranks.iter())
}

/// Puts root causes first, and tells a fault that repeats across the job once.
fn arranged(scene: &Scene, findings: Vec<Finding>) -> Vec<Finding> {
    let mut groups: FxHashMap<_, Vec<Finding>> = FxHashMap::default();
    for finding in findings {
        let first = finding.ranks.first().and_then(|rank| scene.standing(rank));
        let key = (finding.kind, finding.hint, first.and_then(|s| s.site()));
        groups.entry(key).or_default().push(finding);
    }
    let mut arranged = Vec::new();
    for mut group in groups.into_values() {
        group.sort_by_key(|finding| finding.ranks.first());
        if group.len() > MOST_REPEATS {
            let ranks = RankSet::from_ranges(group.iter().flat_map(|f| f.ranks.ranges()));
            let more = format!(" (and {} more like it)", group.len() - 1);
            group[0].summary += &more;
            group[0].ranks = ranks;
            group.truncate(1);
        }
        arranged.append(&mut group);
    }
    arranged.sort_by(|a, b| (a.kind, &a.ranks, &a.summary).cmp(&(b.kind, &b.ranks, &b.summary)));
    arranged
}

/// `rank 2 is` or `ranks 0-1 are`.
fn subject(ranks: &RankSet, one: &str, several: &str) -> String {
    format!("{} {}", ranks.label(), ranks.agree(one, several))
}

/// Where a rank is, to follow `is` or `are`.
fn whereabouts(scene: &Scene, rank: WorldRank) -> String {
    let standing = scene.standing(rank);
    match standing.map(|standing| (standing.state, standing.call())) {
        Some((State::Exited, _)) => "gone".to_owned(),
        Some((State::Finalized, _)) => "past MPI_Finalize".to_owned(),
        Some((State::Finalizing, _)) => "in MPI_Finalize".to_owned(),
        Some((_, Some(call))) => format!("in {call}"),
        _ => "elsewhere".to_owned(),
    }
}
