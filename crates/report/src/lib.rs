//! The snapshot format, diagnosis and rendering: pure functions of what was observed.

#![forbid(unsafe_code)]

mod describe;
pub mod diagnosis;
mod group_numbers;
pub mod handles;
pub mod html;
mod missing;
pub mod processes;
pub mod profile;
pub mod queues;
mod rank_set;
pub mod snapshot;
pub mod stacks;
pub mod text;
pub mod why;

pub use rank_set::{RankSet, RankSetError, alike};
pub use snapshot::Snapshot;
