//! The lines of a snapshot file, which is gzipped JSON Lines.

use std::sync::Arc;

use mpiscope_inspect::model::{Frame, Group, Look, Observation, Rank, Thread};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Job;

/// The version of the format. It rises when an older reader would misunderstand a file.
pub const VERSION: u32 = 1;

/// One line of a snapshot: `mpiscope_snapshot`, `job`, any `frames`, `group` and `rank`, then `end`.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(title = "A line of an mpiscope snapshot")]
pub(super) enum Record {
    /// The version of the format.
    MpiscopeSnapshot(u32),
    /// The job.
    Job(Job),
    /// A stack's frames, stored once for all threads that have them. These lines count from 0.
    Frames(Vec<Arc<Frame>>),
    /// An irregular group, stored once for all communicators that have it. These lines count from 0.
    Group(Group),
    /// One rank.
    Rank {
        /// For each thread of the earlier look and then of the latest, an earlier `frames` line.
        frames: Vec<u32>,
        /// Groups that are left out: a place among all of this line's communicators' groups and
        /// remote groups, and an earlier `group` line.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        groups: Vec<(u32, u32)>,
        /// What was observed, with the frames of each stack left out.
        observed: Rank,
    },
    /// How many `rank` lines there were.
    End(u32),
}

/// The JSON Schema that each line of a snapshot obeys.
pub fn schema() -> String {
    format!("{:#}\n", schemars::schema_for!(Record).as_value())
}

/// A rank's looks, the earlier one first.
pub(super) fn looks(rank: &mut Rank) -> impl Iterator<Item = &mut Box<Look>> {
    let looks = match &mut rank.observation {
        Observation::Seen { earlier, latest } => [earlier.as_mut(), Some(latest)],
        Observation::Exited | Observation::Unreachable(_) => [None, None],
    };
    looks.into_iter().flatten()
}

/// A rank's threads, in the order of a `rank` line's `frames`.
pub(super) fn threads(rank: &mut Rank) -> impl Iterator<Item = &mut Thread> {
    looks(rank).flat_map(|look| &mut look.threads)
}

/// The groups of a rank's communicators, in the order that a `rank` line's `groups` counts.
pub(super) fn groups(rank: &mut Rank) -> impl Iterator<Item = &mut Group> {
    let states = looks(rank).flat_map(|look| &mut look.mpi);
    let communicators = states.flat_map(|state| &mut state.communicators);
    communicators.flat_map(|it| std::iter::once(&mut it.group).chain(&mut it.remote_group))
}
