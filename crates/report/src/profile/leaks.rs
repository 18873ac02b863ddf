//! The objects that a program made and never freed, merged across ranks.

use mpiscope_inspect::model::{HandleKind, MpiState, Phase};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::RankProfile;
use super::sites::Origin;
use super::text::further_callers;
use crate::missing::Missing;
use crate::text::{Line, Style, Table, Text, count};
use crate::{RankSet, Snapshot, alike};

const NOT_TRACKED: &str = "leaks were not tracked\n\
    help: start the job with `mpiscope run --leaks -- LAUNCHER...`";
const NOT_ENDED: &str = "not checked for leaks, which show only at MPI_Finalize";

/// The report of `mpiscope run --leaks`.
#[derive(Serialize)]
pub struct Leaks<'a> {
    /// The ranks that were checked.
    ranks: RankSet,
    found: Vec<Found<'a>>,
    missing: Vec<Missing<'a>>,
}

/// Leaks that are alike.
#[derive(Serialize)]
struct Found<'a> {
    #[serde(flatten)]
    what: What<'a>,
    /// How many, on all ranks together.
    count: u64,
    ranks: RankSet,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
struct What<'a> {
    kind: HandleKind,
    #[serde(flatten)]
    origin: Origin<'a>,
    /// An info object's keys and values.
    entries: Option<&'a [(String, String)]>,
}

impl<'a> Leaks<'a> {
    /// `None` unless some of the `shown` ranks tracked leaks, and are past freeing anything.
    pub fn of(snapshot: &'a Snapshot, shown: &RankSet, depth: usize) -> Option<Self> {
        let (sources, mut missing) = RankProfile::all(
            snapshot,
            shown,
            |profile| profile.leaks.is_some(),
            NOT_TRACKED,
        );
        let has_ended =
            |state: &MpiState| matches!(state.phase, Phase::Finalizing | Phase::Finalized);
        let (sources, busy): (Vec<_>, Vec<_>) =
            (sources.into_iter()).partition(|source| source.look.mpi.as_ref().is_ok_and(has_ended));
        missing.extend(Missing::list(alike(
            busy.iter().map(|source| (source.rank, NOT_ENDED)),
        )));
        let (mut found, mut indices) = (Vec::<Found>::new(), FxHashMap::default());
        for &RankProfile { rank, profile, .. } in &sources {
            for leak in profile.leaks.iter().flatten() {
                let Some(site) = profile.sites.get(leak.site as usize) else {
                    continue;
                };
                let what = What {
                    kind: leak.kind,
                    origin: Origin::of(profile, site, depth),
                    entries: leak.entries.as_deref(),
                };
                let index = *indices.entry(what).or_insert_with_key(|what| {
                    found.push(Found {
                        what: what.clone(),
                        count: 0,
                        ranks: RankSet::default(),
                    });
                    found.len() - 1
                });
                found[index].count += 1;
                found[index].ranks.insert(rank);
            }
        }
        found.sort_by_key(|found| (found.what.kind, found.what.origin.caller.0.line()));
        let ranks: RankSet = sources.iter().map(|source| source.rank).collect();
        (!ranks.is_empty()).then_some(Self {
            ranks,
            found,
            missing,
        })
    }

    /// The text form.
    pub fn text(&self) -> Text {
        let mut text = Text::default();
        let ranks = self.ranks.label();
        let total = self.found.iter().map(|found| found.count).sum();
        if total == 0 {
            text.line(Style::Good.of("No leaks:") + format!(" {ranks} freed every MPI object."));
        } else {
            let heading = format!(" {} never freed or completed.", count(total, "MPI object"));
            text.line(Style::Bad.of("Leaks:") + heading);
            text.gap();
            text.append(2, self.table());
        }
        Missing::tell(&self.missing, &mut text);
        text
    }

    fn table(&self) -> Table {
        let mut table = Table::with_headings(&["count", "object", "ranks", "made by", "in", "at"])
            .align_right(&[0]);
        for Found { what, count, ranks } in &self.found {
            let caller = what.origin.caller.0;
            table.row([
                Line::from(count.to_string()),
                what.kind.c_type().into(),
                Style::Ranks.of(ranks.brief()),
                what.origin.call.into(),
                caller.function.unwrap_or_default().into(),
                Style::Strong.of(caller.place.to_string()),
            ]);
            further_callers(&mut table, 4, &what.origin);
            if what.entries.is_some_and(<[_]>::is_empty) {
                table.row([Line::default(), Style::Faint.of("  no keys")]);
            }
            for (key, value) in what.entries.unwrap_or_default() {
                table.row([Line::default(), format!("  {key} = {value}").into()]);
            }
        }
        table
    }
}
