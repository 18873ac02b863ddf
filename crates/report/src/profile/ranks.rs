//! Each rank's time in MPI, and which ranks stand out.

use mpiscope_inspect::model::WorldRank;
use serde::Serialize;

use super::{RankProfile, fraction, seconds};
use crate::RankSet;

/// A rank stands out if its share is this far from the median, and also four times as far as the
/// median rank's is.
const NOTABLE: f64 = 0.1;

#[derive(Serialize)]
pub struct RankTimes<'a> {
    pub rank: WorldRank,
    pub host: Option<&'a str>,
    pub application_seconds: f64,
    /// Summed over threads, so it can pass the application's.
    pub mpi_seconds: f64,
    pub share: f64,
}

impl<'a> RankTimes<'a> {
    pub fn of(source: RankProfile<'a>) -> Self {
        let periods = source.timing().flat_map(|timing| {
            [
                Some(timing.elapsed_ns),
                source.since(timing.running_since_ns),
            ]
        });
        let sites = source.profile.sites.iter();
        let calls =
            sites.flat_map(|site| [Some(site.total_ns), source.since(site.in_progress_since_ns)]);
        let application_seconds = periods
            .flatten()
            .map(seconds)
            .fold(0.0, |sum, more| sum + more);
        let mpi_seconds = calls
            .flatten()
            .map(seconds)
            .fold(0.0, |sum, more| sum + more);
        Self {
            rank: source.rank,
            host: source.host,
            application_seconds,
            mpi_seconds,
            share: fraction(mpi_seconds, application_seconds),
        }
    }
}

/// One figure across the ranks.
#[derive(Default, Serialize)]
pub struct Spread {
    pub min: f64,
    pub min_rank: Option<WorldRank>,
    pub mean: f64,
    pub max: f64,
    pub max_rank: Option<WorldRank>,
}

impl Spread {
    /// Of equal ranks, it names the first.
    pub fn of(values: impl Iterator<Item = (WorldRank, f64)>) -> Self {
        let (mut spread, mut count) = (Self::default(), 0.0);
        for (rank, value) in values {
            if spread.min_rank.is_none() || value < spread.min {
                (spread.min, spread.min_rank) = (value, Some(rank));
            }
            if spread.max_rank.is_none() || value > spread.max {
                (spread.max, spread.max_rank) = (value, Some(rank));
            }
            spread.mean += value;
            count += 1.0;
        }
        spread.mean = fraction(spread.mean, count);
        spread
    }
}

#[derive(Serialize)]
pub struct Summary {
    pub application_seconds: Spread,
    pub mpi_seconds: Spread,
    pub share: Spread,
    /// The ranks with a far smaller share than most. Others may be waiting for them.
    pub low_outliers: RankSet,
    pub high_outliers: RankSet,
}

impl Summary {
    pub fn of(ranks: &[RankTimes]) -> Self {
        let spread =
            |figure: fn(&RankTimes) -> f64| Spread::of(ranks.iter().map(|r| (r.rank, figure(r))));
        // Of two ranks, the one that waits is taken for the usual one.
        let usual = nth_smallest(ranks.iter().map(|r| r.share), ranks.len() / 2);
        let distances = ranks.iter().map(|r| (r.share - usual).abs());
        let far = NOTABLE.max(4.0 * nth_smallest(distances, ranks.len().saturating_sub(1) / 2));
        let beyond = |sign: f64| {
            let outliers = ranks.iter().filter(|r| (r.share - usual) * sign > far);
            outliers.map(|r| r.rank).collect()
        };
        Self {
            application_seconds: spread(|r| r.application_seconds),
            mpi_seconds: spread(|r| r.mpi_seconds),
            share: spread(|r| r.share),
            low_outliers: beyond(-1.0),
            high_outliers: beyond(1.0),
        }
    }
}

fn nth_smallest(values: impl Iterator<Item = f64>, n: usize) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values.get(n).copied().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outliers(shares: &[f64]) -> [String; 2] {
        let times = |(rank, &share)| RankTimes {
            rank: WorldRank(rank),
            host: None,
            application_seconds: 1.0,
            mpi_seconds: share,
            share,
        };
        let summary = Summary::of(&(0..).zip(shares).map(times).collect::<Vec<_>>());
        [summary.low_outliers, summary.high_outliers].map(|ranks| ranks.to_string())
    }

    #[test]
    fn only_ranks_far_from_the_rest_stand_out() {
        assert_eq!(outliers(&[0.5, 0.02, 0.52, 0.49, 0.95]), ["1", "4"]);
        assert_eq!(outliers(&[0.01, 0.9]), ["0", ""]);
        assert_eq!(outliers(&[0.1, 0.2, 0.3, 0.4, 0.5, 0.6]), ["", ""]);
        assert_eq!(outliers(&[]), ["", ""]);
    }
}
