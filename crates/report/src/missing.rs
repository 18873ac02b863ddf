//! Ranks that a report must leave out, and why.

use serde::Serialize;

use crate::RankSet;
use crate::text::Text;

/// Ranks of which a report can say nothing.
#[derive(Serialize)]
pub(crate) struct Missing<'a> {
    pub ranks: RankSet,
    pub reason: &'a str,
}

impl<'a> Missing<'a> {
    pub fn list(notes: impl IntoIterator<Item = (RankSet, &'a str)>) -> Vec<Self> {
        let missing = |(ranks, reason)| Self { ranks, reason };
        notes.into_iter().map(missing).collect()
    }

    pub fn failure(missing: &[Self]) -> Option<String> {
        let Self { ranks, reason } = missing.first()?;
        Some(format!("{}: {reason}", ranks.label()))
    }

    pub fn tell(missing: &[Self], text: &mut Text) {
        let note = |missing: &Self| (missing.ranks.clone(), missing.reason);
        text.notes(&missing.iter().map(note).collect::<Vec<_>>());
    }
}
