//! Ranks that are alike, gathered so that a job of any size takes a few rows.

use std::mem::{Discriminant, discriminant};

use mpiscope_inspect::model::{OperationKind, WorldRank};

use super::Why;
use crate::describe::{FEW_RANKS, Outline, Site, is_send};
use crate::diagnosis::directory::View;
use crate::diagnosis::needs::{Need, Subject};
use crate::diagnosis::standing::{Standing, State, call_name, site};
use crate::diagnosis::waits::Mode;
use crate::rank_set::alike_within;
use crate::{RankSet, alike};

/// How many needs, and how many unmatched messages, are kept for one rank.
const MOST_LISTED: usize = 4;

/// In a large job, a row may have this many variants before one rank has to stand for all.
const MOST_VARIANTS: usize = 4;

/// Both limits are this instead, when certain ranks are asked for.
const MOST_ON_REQUEST: usize = 64;

/// Ranks in the same state, at the same place in the program.
pub struct Row<'r, 'a> {
    pub ranks: RankSet,
    /// The lowest of them.
    pub first: &'r Standing<'a>,
    /// Whether findings name any of them, and whether all.
    pub is_named: bool,
    pub is_blamed: bool,
    pub is_deadlocked: bool,
}

/// Ranks of one row that wait for the same things.
pub struct Variant<'a> {
    pub ranks: RankSet,
    pub detail: Detail<'a>,
    /// Whether the detail is only the lowest rank's.
    pub is_example: bool,
}

#[derive(Default, PartialEq, Eq, Hash)]
pub struct Detail<'a> {
    /// For each waiting thread.
    pub waits: Vec<Listed<'a>>,
    /// Unmatched messages, and how many there are in all.
    pub arrived: (Vec<Outline<'a>>, usize),
}

#[derive(PartialEq, Eq, Hash)]
pub struct Listed<'a> {
    pub mode: Mode,
    pub items: Vec<Item<'a>>,
    /// How many of the needs are likely to be the awaited ones, and how many there are.
    pub likely: usize,
    pub total: usize,
    /// The call and place of any thread but the first.
    pub elsewhere: Option<(Option<&'a str>, Option<Site<'a>>)>,
}

#[derive(PartialEq, Eq, Hash)]
pub enum Item<'a> {
    Operation {
        outline: Outline<'a>,
        in_transit: bool,
    },
    /// The party with this number.
    Collective(usize),
}

#[derive(PartialEq, Eq, Hash)]
struct Shape<'a> {
    blamed: bool,
    deadlocked: bool,
    state: Discriminant<State<'a>>,
    call: Option<&'a str>,
    site: Option<Site<'a>>,
}

impl<'r, 'a> Why<'r, 'a> {
    /// The shown ranks, with those that the first finding names in front.
    pub(super) fn rows(&self) -> Vec<Row<'r, 'a>> {
        let conclusion = &self.diagnosis.conclusion;
        let named = conclusion.findings.iter().flat_map(|f| f.ranks.ranges());
        let named = RankSet::from_ranges(named);
        let shape = |standing: &Standing<'a>| Shape {
            // The members of a collective stay together, whichever of them are named.
            blamed: named.contains(standing.rank) && !self.is_in_collective(standing),
            deadlocked: conclusion.deadlocked.contains(standing.rank),
            state: discriminant(&standing.state),
            call: standing.call(),
            site: standing.site(),
        };
        let shown = (self.scene().standings.iter()).filter(|s| self.shown.contains(s.rank));
        let row = |(ranks, shape): (RankSet, Shape)| {
            let blamed = ranks.iter().filter(|&rank| named.contains(rank)).count() as u64;
            Some(Row {
                first: self.scene().standing(ranks.first()?)?,
                is_named: blamed > 0,
                is_blamed: blamed == ranks.len(),
                ranks,
                is_deadlocked: shape.deadlocked,
            })
        };
        let groups = alike(shown.map(|standing| (standing.rank, shape(standing))));
        let mut rows: Vec<_> = groups.into_iter().filter_map(row).collect();
        let cause = conclusion.findings.first().map(|finding| &finding.ranks);
        rows.sort_by_cached_key(|row| {
            let is_cause = cause.is_some_and(|cause| row.ranks.iter().any(|r| cause.contains(r)));
            let idle = (row.first.waits.is_empty(), self.is_in_collective(row.first));
            (
                !is_cause,
                !row.is_named,
                !row.is_deadlocked,
                idle,
                row.ranks.len(),
            )
        });
        rows
    }

    fn is_in_collective(&self, standing: &Standing<'a>) -> bool {
        (standing.needs()).any(|need| self.scene().parties.number(need).is_some())
    }

    /// Tells a row's ranks apart by their peers if that takes few variants, else by the distances
    /// to their peers, else not at all.
    pub(super) fn variants(&self, row: &Row<'r, 'a>) -> Vec<Variant<'a>> {
        let size = self.scene().snapshot().job().size;
        let most = match row.ranks.len() <= FEW_RANKS.into() {
            _ if self.is_narrowed() => MOST_ON_REQUEST,
            true => FEW_RANKS as usize,
            false => MOST_VARIANTS,
        };
        let grouped = |relative: bool| {
            let standings = row.ranks.iter().filter_map(|r| self.scene().standing(r));
            let detail = |s: &Standing<'a>| self.detail(s, row, relative.then_some((s.rank, size)));
            alike_within(
                most,
                standings.map(|standing| (standing.rank, detail(standing))),
            )
        };
        let variant = |(ranks, detail), is_example| Variant {
            ranks,
            detail,
            is_example,
        };
        match grouped(false).or_else(|| grouped(true)) {
            Some(mut groups) => {
                groups.sort_by_key(|(ranks, _)| std::cmp::Reverse(ranks.len()));
                groups.into_iter().map(|g| variant(g, false)).collect()
            }
            None => vec![variant(
                (row.ranks.clone(), self.detail(row.first, row, None)),
                true,
            )],
        }
    }

    /// With `origin`, a rank and the job's size, peers are given by their distance.
    fn detail(&self, of: &Standing<'a>, row: &Row, origin: Option<(WorldRank, u32)>) -> Detail<'a> {
        if of.state == State::Moving {
            return Detail::default();
        }
        let most = if self.is_narrowed() {
            MOST_ON_REQUEST
        } else {
            MOST_LISTED
        };
        let placed =
            |outline: Outline<'a>| origin.map_or(outline, |(r, n)| outline.relative_to(r, n));
        let item = |need: &Need<'a>| match need.subject {
            Subject::Operation(outline) => Some(Item::Operation {
                outline: placed(outline),
                in_transit: need.transits().next().is_some(),
            }),
            Subject::Collective(_) => self.scene().parties.number(need).map(Item::Collective),
        };
        let waits = of.waits.iter().map(|wait| Listed {
            mode: wait.mode,
            items: wait.likely().filter_map(item).take(most).collect(),
            likely: wait.likely().count(),
            total: wait.needs.len(),
            elsewhere: (of.thread.is_some_and(|shown| shown.id != wait.thread.id))
                .then(|| (call_name(wait.thread), site(wait.thread))),
        });
        let is_sending =
            |need: &Need| matches!(need.subject, Subject::Operation(o) if is_send(o.kind));
        let only_sends = !of.waits.is_empty() && of.needs().all(is_sending);
        let is_telling = row.is_blamed && !only_sends;
        let arrived = || {
            (self
                .scene()
                .directory
                .own_operations(of.rank, View::unexpected))
            .filter(|(_, message)| is_telling && message.kind == OperationKind::Message)
            .map(|(view, message)| placed(Outline::of(message, view.communicator)))
        };
        Detail {
            waits: waits.collect(),
            arrived: (arrived().take(most).collect(), arrived().count()),
        }
    }
}
