//! Call sites, merged across threads and ranks by their place in the source.

use mpiscope_inspect::model::{self, Owner, Profile, WorldRank};
use rustc_hash::FxHashMap;
use serde::ser::SerializeStruct;
use serde::{Serialize, Serializer};

use super::ranks::Spread;
use super::{Options, RankProfile, fraction, seconds};
use crate::RankSet;
use crate::describe::{Place, Site};
use crate::text::file_name;

/// What ranks the call sites, the largest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Total time.
    Time,
    /// Number of calls.
    Calls,
    /// Mean time.
    Mean,
    /// Longest call.
    Max,
    /// Bytes moved.
    Bytes,
    /// The busiest rank's time over the mean.
    Imbalance,
}

/// One of the program's frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Caller<'a>(pub Site<'a>);

impl Serialize for Caller<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (file, line) = self.0.line().unzip();
        let mut entry = serializer.serialize_struct("Caller", 4)?;
        entry.serialize_field("function", &self.0.function)?;
        entry.serialize_field("file", &file)?;
        entry.serialize_field("line", &line)?;
        entry.serialize_field("address", &line.is_none().then(|| self.0.place.to_string()))?;
        entry.end()
    }
}

/// An MPI function, and the program's innermost frames that led to it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Origin<'a> {
    pub call: &'a str,
    #[serde(flatten)]
    pub caller: Caller<'a>,
    /// The further frames, innermost first.
    pub called_from: Vec<Caller<'a>>,
}

impl<'a> Origin<'a> {
    pub fn of(profile: &'a Profile, site: &'a model::Site, depth: usize) -> Self {
        // C++ bindings are compiled into the program, and only their names give them away.
        let own = site
            .frames
            .iter()
            .filter(|frame| frame.owner == Owner::Program);
        let mut callers: Vec<_> = own
            .take(depth)
            .map(|frame| Caller(Site::of(frame)))
            .collect();
        if callers.is_empty() {
            callers.extend(
                site.frames
                    .iter()
                    .take(depth)
                    .map(|frame| Caller(Site::of(frame))),
            );
        }
        if callers.is_empty() {
            let raw = |&address| {
                let place = match profile.module_at(address) {
                    Some(module) => {
                        Place::Address(Some(file_name(&module.path)), module.call_before(address))
                    }
                    None => Place::Address(None, address.0),
                };
                Caller(Site {
                    function: None,
                    place,
                })
            };
            callers.extend(site.callers.iter().take(depth).map(raw));
        }
        let unknown = Caller(Site {
            function: None,
            place: Place::Anywhere,
        });
        let mut callers = callers.into_iter();
        Self {
            call: &site.function,
            caller: callers.next().unwrap_or(unknown),
            called_from: callers.collect(),
        }
    }

    /// Innermost first.
    pub fn callers(&self) -> impl DoubleEndedIterator<Item = Site<'a>> {
        std::iter::once(&self.caller)
            .chain(&self.called_from)
            .map(|caller| caller.0)
    }
}

/// Some calls, including any that have not returned.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Figures {
    pub calls: u64,
    pub total_seconds: f64,
    pub mean_seconds: f64,
    pub min_seconds: f64,
    pub max_seconds: f64,
    pub bytes: u64,
}

impl Figures {
    fn add(&mut self, more: Self) {
        if more.calls > 0 && (self.calls == 0 || more.min_seconds < self.min_seconds) {
            self.min_seconds = more.min_seconds;
        }
        self.calls = self.calls.saturating_add(more.calls);
        self.bytes = self.bytes.saturating_add(more.bytes);
        self.total_seconds += more.total_seconds;
        self.max_seconds = self.max_seconds.max(more.max_seconds);
        self.mean_seconds = fraction(self.total_seconds, self.calls as f64);
    }

    fn of(source: RankProfile, site: &model::Site) -> Self {
        let mut figures = Self::default();
        figures.add(Self {
            calls: site.calls,
            total_seconds: seconds(site.total_ns),
            mean_seconds: 0.0,
            min_seconds: seconds(site.shortest_ns),
            max_seconds: seconds(site.longest_ns),
            bytes: site.bytes,
        });
        if let Some(so_far) = source.since(site.in_progress_since_ns).map(seconds) {
            figures.add(Self {
                calls: 1,
                total_seconds: so_far,
                mean_seconds: so_far,
                min_seconds: so_far,
                max_seconds: so_far,
                bytes: 0,
            });
        }
        figures
    }
}

#[derive(Serialize)]
pub struct RankFigures {
    pub rank: WorldRank,
    #[serde(flatten)]
    pub figures: Figures,
}

#[derive(Serialize)]
pub struct CallSite<'a> {
    #[serde(flatten)]
    pub origin: Origin<'a>,
    #[serde(flatten)]
    pub figures: Figures,
    /// Its part of all time in MPI.
    pub share: f64,
    /// The busiest rank's time here, over the mean of the ranks that call it.
    pub imbalance: f64,
    pub busiest_rank: Option<WorldRank>,
    pub ranks: RankSet,
    /// The ranks that were in a call here when they were looked at.
    pub in_progress: RankSet,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub per_rank: Vec<RankFigures>,
}

/// Every site that has had a call, in the order asked for.
pub fn merge<'a>(sources: &[RankProfile<'a>], options: Options) -> Vec<CallSite<'a>> {
    let (mut merged, mut indices) = (Vec::new(), FxHashMap::default());
    for &source in sources {
        for site in &source.profile.sites {
            let figures = Figures::of(source, site);
            if figures.calls == 0 {
                continue;
            }
            let origin = Origin::of(source.profile, site, options.depth);
            let index = *indices.entry(origin).or_insert_with_key(|origin| {
                merged.push(CallSite::new(origin.clone()));
                merged.len() - 1
            });
            merged[index].add(source.rank, figures, site.in_progress_since_ns.is_some());
        }
    }
    let all = merged.iter().map(|site| site.figures.total_seconds).sum();
    for site in &mut merged {
        let spread = Spread::of(
            site.per_rank
                .iter()
                .map(|part| (part.rank, part.figures.total_seconds)),
        );
        site.share = fraction(site.figures.total_seconds, all);
        (site.imbalance, site.busiest_rank) = (fraction(spread.max, spread.mean), spread.max_rank);
        site.per_rank.retain(|_| options.per_rank);
    }
    merged.sort_by(|a, b| b.key(options.order).total_cmp(&a.key(options.order)));
    merged
}

impl<'a> CallSite<'a> {
    fn new(origin: Origin<'a>) -> Self {
        Self {
            origin,
            figures: Figures::default(),
            share: 0.0,
            imbalance: 0.0,
            busiest_rank: None,
            ranks: RankSet::default(),
            in_progress: RankSet::default(),
            per_rank: Vec::new(),
        }
    }

    fn add(&mut self, rank: WorldRank, figures: Figures, in_progress: bool) {
        self.figures.add(figures);
        self.ranks.insert(rank);
        if in_progress {
            self.in_progress.insert(rank);
        }
        match self.per_rank.last_mut() {
            Some(part) if part.rank == rank => part.figures.add(figures),
            _ => self.per_rank.push(RankFigures { rank, figures }),
        }
    }

    fn key(&self, order: Order) -> f64 {
        match order {
            Order::Time => self.figures.total_seconds,
            Order::Calls => self.figures.calls as f64,
            Order::Mean => self.figures.mean_seconds,
            Order::Max => self.figures.max_seconds,
            Order::Bytes => self.figures.bytes as f64,
            Order::Imbalance => self.imbalance,
        }
    }
}
