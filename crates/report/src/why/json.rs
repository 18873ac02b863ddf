//! The diagnosis for programs.

use mpiscope_inspect::model::WorldRank;
use serde::{Serialize, Serializer};

use super::Why;
use super::awaited::Awaited;
use crate::describe::offset;
use crate::diagnosis::standing::{Standing, State};
use crate::diagnosis::{Evidence, Finding, Verdict};
use crate::missing::Missing;
use crate::rank_set::alike_within;
use crate::{RankSet, alike};

/// Up to this many ranks, each has an entry of its own.
const MOST_UNGROUPED: usize = 64;

#[derive(Serialize)]
struct Report<'r> {
    verdict: Verdict,
    evidence: Evidence,
    watched_ms: u128,
    findings: &'r [Finding],
    deadlocked: &'r RankSet,
    ranks: Vec<Entry<'r>>,
    missing: Vec<Missing<'r>>,
    longest_pause_us: Option<u64>,
}

#[derive(Default, Serialize)]
struct Entry<'r> {
    rank: u32,
    /// All the ranks that the entry stands for, if there are several.
    #[serde(skip_serializing_if = "Option::is_none")]
    ranks: Option<RankSet>,
    state: &'static str,
    call: Option<&'r str>,
    function: Option<&'r str>,
    file: Option<&'r str>,
    line: Option<u32>,
    waits_for: Option<Vec<WorldRank>>,
    /// Set if each of the ranks waits for those at these distances, and not for the same ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    waits_for_offsets: Option<Vec<i64>>,
    /// In a large job, a wildcard's senders or a collective's absent members, if `waits_for` has
    /// other peers too. Listing them for every rank would grow with the square of the job.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    waits_for_groups: Vec<String>,
    needs: &'static str,
}

impl Serialize for Why<'_, '_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let conclusion = &self.diagnosis.conclusion;
        let all = RankSet::all();
        let pauses = self
            .scene()
            .snapshot()
            .looks(&all)
            .map(|(_, look)| look.paused_us);
        let report = Report {
            verdict: conclusion.verdict,
            evidence: conclusion.evidence,
            watched_ms: conclusion.watched.as_millis(),
            findings: &conclusion.findings,
            deadlocked: &conclusion.deadlocked,
            ranks: self.entries(),
            missing: Missing::list(self.doubts()),
            longest_pause_us: pauses.max(),
        };
        report.serialize(serializer)
    }
}

impl<'r, 'a> Why<'r, 'a> {
    fn entries(&self) -> Vec<Entry<'r>> {
        let snapshot = self.scene().snapshot();
        let shown = || {
            self.shown
                .iter()
                .take_while(|rank| rank.0 < snapshot.job().size)
        };
        if shown().nth(MOST_UNGROUPED).is_none() {
            return shown().map(|rank| self.entry(rank.into(), None)).collect();
        }
        let rows = self.rows().into_iter();
        let mut entries: Vec<_> = rows.flat_map(|row| self.grouped(&row.ranks)).collect();
        let left_out = snapshot.left_out(self.shown);
        entries.extend((!left_out.is_empty()).then(|| self.entry(left_out, None)));
        entries.sort_by_key(|entry| entry.rank);
        entries
    }

    fn grouped(&self, ranks: &RankSet) -> Vec<Entry<'r>> {
        let scene = self.scene();
        let awaited = || {
            let standings = ranks.iter().filter_map(|rank| scene.standing(rank));
            standings.map(|standing| (standing.rank, Awaited::by(scene, standing)))
        };
        if let Some(groups) = alike_within(MOST_UNGROUPED / 4, awaited()) {
            return groups
                .into_iter()
                .map(|(ranks, _)| self.entry(ranks, None))
                .collect();
        }
        let size = scene.snapshot().job().size;
        let relative = awaited().map(|(rank, mut awaited)| {
            let peers = awaited
                .iter_mut()
                .flat_map(|awaited| awaited.peers.drain(..));
            let mut offsets: Vec<_> = peers.map(|peer| offset(rank, peer, size)).collect();
            offsets.sort_unstable();
            (rank, (offsets, awaited))
        });
        let entry = |(ranks, (offsets, _))| self.entry(ranks, Some(offsets));
        alike(relative).into_iter().map(entry).collect()
    }

    fn entry(&self, ranks: RankSet, offsets: Option<Vec<i64>>) -> Entry<'r> {
        let (rank, several) = (ranks.first().unwrap_or(WorldRank(0)), ranks.len() > 1);
        let is_large = offsets.is_some();
        let entry = Entry {
            rank: rank.0,
            ranks: several.then_some(ranks),
            state: "unknown",
            waits_for_offsets: offsets.filter(|offsets| several && !offsets.is_empty()),
            needs: "all",
            ..Entry::default()
        };
        let Some(standing) = self.scene().standing(rank) else {
            return entry;
        };
        let mut awaited = Awaited::by(self.scene(), standing);
        let site = standing.site();
        let (file, line) = site.and_then(|site| site.line()).unzip();
        let apart = (awaited.as_mut()).filter(|it| is_large && !it.peers.is_empty());
        let groups = apart
            .into_iter()
            .flat_map(|it| std::mem::take(&mut it.sets));
        let waits_for_groups = groups.map(|set| set.0.brief()).collect();
        let peers = |awaited: &Awaited| awaited.ranks((!several).then_some(rank)).iter().collect();
        Entry {
            state: state(standing),
            waits_for_groups,
            call: standing.call(),
            function: site.and_then(|site| site.function),
            file,
            line,
            waits_for: awaited.as_ref().map(peers),
            needs: if awaited.is_some_and(|a| a.any) {
                "any"
            } else {
                "all"
            },
            ..entry
        }
    }
}

fn state(standing: &Standing) -> &'static str {
    match standing.state {
        State::Blocked => "blocked",
        State::Moving => "running",
        State::Outside => "outside_mpi",
        State::Polling => "polling",
        State::OtherThread(_) => "thread_running",
        State::Stopped => "stopped",
        State::Starting => "starting",
        State::Finalizing => "finalizing",
        State::Finalized => "finalized",
        State::Exited => "exited",
        State::Unsure(_) => "unknown",
    }
}
