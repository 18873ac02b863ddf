//! The lines of a snapshot file, which is gzipped JSON Lines.

use std::sync::Arc;

use mpiscope_inspect::model::{
    Frame, Group, Look, Object, Observation, Operation, Queue, Rank, Thread,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Job;
use super::bulk::{Placement, Request};

/// The version of the format. It rises when an older reader would misunderstand a file.
///
/// Version 2 has no `operations` and `requests` lines. In version 1, objects also hold their own groups.
pub const VERSION: u32 = 3;

/// One line of a snapshot: `mpiscope_snapshot`, `job`, each `rank` after its parts, then `end`.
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
    /// An irregular group, stored once for all that have it. These lines count from 0.
    Group(Group),
    /// Part of the next rank's queues, if those are long.
    Operations(Vec<Operation>),
    /// Some of the next rank's request objects, if it has many.
    Requests(Vec<Request>),
    /// One rank.
    Rank(RankLine),
    /// How many `rank` lines there were.
    End(u32),
}

/// A rank, without what other lines hold of it.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct RankLine {
    /// For each thread of the earlier look and then of the latest, an earlier `frames` line.
    pub frames: Vec<u32>,
    /// Groups that are left out: a place among the groups and remote groups of all of this
    /// line's communicators and then of its objects, and an earlier `group` line.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<(u32, u32)>,
    /// Long lists that are left out.
    #[serde(default, skip_serializing_if = "Placement::is_empty")]
    pub bulk: Placement,
    /// What was observed, with the frames of each stack left out.
    pub observed: Rank,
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

/// A look's queues, in the order that a `rank` line's `bulk` counts.
pub(super) fn queues(look: &mut Look) -> impl Iterator<Item = &mut Queue> {
    let communicators = look.mpi.iter_mut().flat_map(|it| &mut it.communicators);
    communicators.flat_map(|it| [&mut it.sends, &mut it.receives, &mut it.unexpected])
}

/// A rank's groups, in the order that a `rank` line's `groups` counts.
pub(super) fn groups(rank: &mut Rank) -> impl Iterator<Item = &mut Group> {
    let parts = looks(rank).map(|look| (&mut look.mpi, &mut look.objects));
    let (states, inventories): (Vec<_>, Vec<_>) = parts.unzip();
    let communicators = (states.into_iter().flatten()).flat_map(|state| &mut state.communicators);
    let objects = (inventories.into_iter().flatten().flatten()).flat_map(|it| &mut it.objects);
    communicators
        .flat_map(|it| std::iter::once(&mut it.group).chain(&mut it.remote_group))
        .chain(objects.flat_map(Object::groups_mut))
}
