//! Where MPI time goes, by rank and by call site, and what was never freed.

mod export;
mod leaks;
mod ranks;
mod sites;
mod text;

use std::collections::BTreeMap;

use mpiscope_inspect::model::{Look, Profile, SizeClass, Timing, Volume, WorldRank};
use serde::Serialize;

use crate::missing::Missing;
use crate::{RankSet, Snapshot, alike};
pub use leaks::Leaks;
use ranks::{RankTimes, Summary};
use sites::CallSite;
pub use sites::Order;

const NOT_PROFILED: &str = "no profile was kept\n\
    help: start the job with `mpiscope run --profile -- LAUNCHER...`";

/// How a report is cut.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// How many of the program's frames tell call sites apart.
    pub depth: usize,
    /// What ranks the call sites.
    pub order: Order,
    /// How many call sites, and pairs of ranks, to show.
    pub top: usize,
    /// Whether to show each rank's part in each site.
    pub per_rank: bool,
}

/// One rank's figures.
#[derive(Clone, Copy)]
struct RankProfile<'a> {
    rank: WorldRank,
    host: Option<&'a str>,
    look: &'a Look,
    profile: &'a Profile,
}

impl<'a> RankProfile<'a> {
    /// Those of the `shown` ranks whose profile has what is `wanted`, and why the others have not.
    fn all(
        snapshot: &'a Snapshot,
        shown: &RankSet,
        wanted: fn(&Profile) -> bool,
        otherwise: &'static str,
    ) -> (Vec<Self>, Vec<Missing<'a>>) {
        let (mut sources, mut lacking) = (Vec::new(), Vec::new());
        for (rank, look) in snapshot.looks(shown) {
            let listed = snapshot
                .index_of(rank)
                .map(|index| &snapshot.ranks()[index]);
            let host = listed.and_then(|listed| Some(&*listed.process.as_ref()?.host));
            let recording = look.mpi.as_ref().map(|state| state.recording.as_ref());
            match recording.map(|recording| recording?.profile.as_ref().filter(|it| wanted(it))) {
                Ok(Some(profile)) => sources.push(Self {
                    rank,
                    host,
                    look,
                    profile,
                }),
                Ok(None) => lacking.push((rank, otherwise)),
                Err(reason) => lacking.push((rank, reason)),
            }
        }
        (
            sources,
            Missing::list(alike(lacking).into_iter().chain(snapshot.unseen(shown))),
        )
    }

    /// The time from a moment, if there is one, to the look.
    fn since(self, moment_ns: Option<u64>) -> Option<u64> {
        Some(
            self.look
                .time_ms
                .saturating_mul(1_000_000)
                .saturating_sub(moment_ns?),
        )
    }

    fn timing(self) -> impl Iterator<Item = &'a Timing> {
        self.profile.timing.iter()
    }
}

/// The report of `mpiscope profile`. Times are in seconds, and shares are fractions.
#[derive(Serialize)]
pub struct Report<'a> {
    summary: Summary,
    ranks: Vec<RankTimes<'a>>,
    sites: Vec<CallSite<'a>>,
    sites_left_out: usize,
    message_sizes: Vec<Sizes>,
    collective_sizes: Vec<Sizes>,
    traffic: Vec<Flow>,
    traffic_left_out: usize,
    /// Null unless leaks were tracked and the job has ended.
    leaks: Option<Leaks<'a>>,
    missing: Vec<Missing<'a>>,
    #[serde(skip)]
    sources: Vec<RankProfile<'a>>,
    #[serde(skip)]
    options: Options,
}

/// One bar of a histogram.
#[derive(Serialize)]
struct Sizes {
    at_least: u64,
    at_most: u64,
    #[serde(flatten)]
    volume: Volume,
}

/// What one rank has sent or put to another.
#[derive(Serialize)]
struct Flow {
    from: WorldRank,
    to: WorldRank,
    #[serde(flatten)]
    volume: Volume,
}

impl<'a> Report<'a> {
    /// The profile of the `shown` ranks.
    pub fn of(snapshot: &'a Snapshot, shown: &RankSet, options: Options) -> Self {
        let (sources, missing) = RankProfile::all(
            snapshot,
            shown,
            |profile| profile.timing.is_some(),
            NOT_PROFILED,
        );
        let ranks: Vec<_> = sources
            .iter()
            .map(|&source| RankTimes::of(source))
            .collect();
        let mut sites = sites::merge(&sources, options);
        let mut traffic = flows(&sources);
        let [sites_left_out, traffic_left_out] =
            [sites.len(), traffic.len()].map(|all| all.saturating_sub(options.top));
        sites.truncate(options.top);
        traffic.truncate(options.top);
        Self {
            summary: Summary::of(&ranks),
            ranks,
            sites,
            sites_left_out,
            message_sizes: histogram(&sources, |timing| &timing.message_sizes),
            collective_sizes: histogram(&sources, |timing| &timing.collective_sizes),
            traffic,
            traffic_left_out,
            leaks: Leaks::of(snapshot, shown, options.depth),
            missing,
            sources,
            options,
        }
    }

    /// Each rank's seconds in all, and in MPI.
    pub(crate) fn times(&self) -> impl Iterator<Item = (WorldRank, f64, f64)> {
        (self.ranks.iter()).map(|it| (it.rank, it.application_seconds, it.mpi_seconds))
    }

    /// Every sender, receiver and number of bytes, and not only the top ones.
    pub(crate) fn flows(&self) -> impl Iterator<Item = (WorldRank, WorldRank, u64)> {
        (flows(&self.sources).into_iter()).map(|flow| (flow.from, flow.to, flow.volume.bytes))
    }

    /// Why there is nothing to show, if there is not.
    pub fn failure(&self) -> Option<String> {
        Missing::failure(&self.missing).filter(|_| self.ranks.is_empty() && self.leaks.is_none())
    }
}

fn histogram(sources: &[RankProfile], classes: fn(&Timing) -> &Vec<SizeClass>) -> Vec<Sizes> {
    let mut volumes: BTreeMap<u64, Volume> = BTreeMap::new();
    for class in sources
        .iter()
        .flat_map(|source| source.timing())
        .flat_map(classes)
    {
        *volumes.entry(class.at_least).or_default() += class.volume;
    }
    let bar = |(at_least, volume): (u64, _)| Sizes {
        at_least,
        at_most: at_least.saturating_add(at_least.saturating_sub(1)),
        volume,
    };
    volumes.into_iter().map(bar).collect()
}

/// The heaviest first.
fn flows(sources: &[RankProfile]) -> Vec<Flow> {
    let of_rank = |source: &RankProfile<'_>| {
        let (from, sent_to) = (
            source.rank,
            source.timing().flat_map(|timing| &timing.sent_to),
        );
        sent_to
            .map(|&(to, volume)| Flow { from, to, volume })
            .collect::<Vec<_>>()
    };
    let mut flows: Vec<_> = sources.iter().flat_map(of_rank).collect();
    flows.sort_by_key(|flow| std::cmp::Reverse((flow.volume.bytes, flow.volume.messages)));
    flows
}

fn seconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1e9
}

/// `part` as a fraction of `whole`, or 0 of nothing.
fn fraction(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}
