//! Sets of ranks, written as people write them: `0-3,7`.

use std::fmt;
use std::hash::Hash;
use std::str::FromStr;

use mpiscope_inspect::model::WorldRank;
use rustc_hash::FxHashMap;
use serde::{Serialize, Serializer};

/// How many ranges [`RankSet::brief`] spells out.
const BRIEF_RANGES: usize = 5;

/// A set of world ranks, kept as ranges. It displays and serializes as `0-3,7`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RankSet {
    /// First and last ranks, ascending, with a gap between any two ranges.
    ranges: Vec<(u32, u32)>,
}

impl RankSet {
    /// Every rank that a job could have.
    pub fn all() -> Self {
        Self::from_ranges([(0, u32::MAX)])
    }

    /// The ranks from each first to each last, given in any order.
    pub fn from_ranges(ranges: impl IntoIterator<Item = (u32, u32)>) -> Self {
        let mut ranges: Vec<_> = ranges.into_iter().collect();
        ranges.sort_unstable();
        ranges.dedup_by(|next, kept| {
            let touches = next.0 <= kept.1.saturating_add(1);
            if touches {
                kept.1 = kept.1.max(next.1);
            }
            touches
        });
        ranges.shrink_to_fit();
        Self { ranges }
    }

    /// Adds a rank. Adding them in ascending order takes constant time.
    pub fn insert(&mut self, WorldRank(rank): WorldRank) {
        match self.ranges.last_mut() {
            Some((first, last)) if *first <= rank && rank <= last.saturating_add(1) => {
                *last = rank.max(*last);
            }
            Some((first, _)) if rank < *first => {
                *self = Self::from_ranges(self.ranges().chain([(rank, rank)]));
            }
            _ => self.ranges.push((rank, rank)),
        }
    }

    /// Whether it holds this rank.
    pub fn contains(&self, WorldRank(rank): WorldRank) -> bool {
        let index = self.ranges.partition_point(|&(_, last)| last < rank);
        self.ranges.get(index).is_some_and(|range| range.0 <= rank)
    }

    /// How many ranks it holds.
    pub fn len(&self) -> u64 {
        let length = |(first, last)| u64::from(last - first) + 1;
        self.ranges().map(length).sum()
    }

    /// Whether it holds none.
    pub fn is_empty(&self) -> bool {
        self.ranges.is_empty()
    }

    /// Its lowest rank.
    pub fn first(&self) -> Option<WorldRank> {
        self.iter().next()
    }

    /// Its ranks, ascending.
    pub fn iter(&self) -> impl Iterator<Item = WorldRank> {
        self.ranges()
            .flat_map(|(first, last)| first..=last)
            .map(WorldRank)
    }

    /// The first and last rank of each range, ascending.
    pub fn ranges(&self) -> impl Iterator<Item = (u32, u32)> {
        self.ranges.iter().copied()
    }

    /// `0-3,7`, shortened to a few words however scattered the ranks are.
    pub fn brief(&self) -> String {
        if self.ranges.len() <= BRIEF_RANGES {
            return self.to_string();
        }
        let starts = self.ranges.iter().map(|range| range.0);
        let stride = self.ranges[1].0 - self.ranges[0].0;
        let evenly_spaced = self.len() == self.ranges.len() as u64
            && (starts.clone().zip(starts.skip(1))).all(|(a, b)| b - a == stride);
        let head = Self::from_ranges(self.ranges().take(if evenly_spaced { 2 } else { 3 }));
        if evenly_spaced {
            format!("{head},…,{}", self.ranges[self.ranges.len() - 1].1)
        } else {
            format!("{head} and {} more", self.len() - head.len())
        }
    }

    /// `rank 2` or `ranks 0-1,3`, shortened as by [`Self::brief`].
    pub fn label(&self) -> String {
        format!("{} {}", self.agree("rank", "ranks"), self.brief())
    }

    /// Whichever word agrees with the number of ranks.
    pub fn agree<'a>(&self, one: &'a str, several: &'a str) -> &'a str {
        if self.len() == 1 { one } else { several }
    }
}

/// Groups ranks that have equal keys, in order of each key's first appearance.
pub fn alike<K: Hash + Eq>(keyed: impl IntoIterator<Item = (WorldRank, K)>) -> Vec<(RankSet, K)> {
    alike_within(usize::MAX, keyed).unwrap_or_default()
}

/// The same, but gives up as soon as there are more than `most` groups.
pub(crate) fn alike_within<K: Hash + Eq>(
    most: usize,
    keyed: impl IntoIterator<Item = (WorldRank, K)>,
) -> Option<Vec<(RankSet, K)>> {
    let mut groups: FxHashMap<K, (usize, Vec<WorldRank>)> = FxHashMap::default();
    for (rank, key) in keyed {
        let next = groups.len();
        groups.entry(key).or_insert((next, Vec::new())).1.push(rank);
        if groups.len() > most {
            return None;
        }
    }
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_unstable_by_key(|(_, (order, _))| *order);
    let finish = |(key, (_, ranks))| (RankSet::from_iter(ranks), key);
    Some(groups.into_iter().map(finish).collect())
}

impl FromIterator<WorldRank> for RankSet {
    fn from_iter<I: IntoIterator<Item = WorldRank>>(ranks: I) -> Self {
        Self::from_ranges(ranks.into_iter().map(|WorldRank(rank)| (rank, rank)))
    }
}

impl From<WorldRank> for RankSet {
    fn from(rank: WorldRank) -> Self {
        Self::from_iter([rank])
    }
}

impl fmt::Display for RankSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, (first, last)) in self.ranges().enumerate() {
            write!(f, "{}{first}", if index == 0 { "" } else { "," })?;
            if last > first {
                write!(f, "-{last}")?;
            }
        }
        Ok(())
    }
}

impl Serialize for RankSet {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// A part of a list of ranks that makes no sense.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is neither a rank nor an ascending range; write ranks like 0-3,7")]
pub struct RankSetError(String);

impl FromStr for RankSet {
    type Err = RankSetError;

    fn from_str(list: &str) -> Result<Self, RankSetError> {
        let range = |part: &str| {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            match (first.trim().parse(), last.trim().parse()) {
                (Ok(first), Ok(last)) if first <= last => Ok((first, last)),
                _ => Err(RankSetError(part.to_owned())),
            }
        };
        let ranges: Result<Vec<_>, _> = list.split(',').map(range).collect();
        ranges.map(Self::from_ranges)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn set(list: &str) -> RankSet {
        list.parse().unwrap()
    }

    #[test]
    fn lists_are_read_as_people_type_them() {
        assert_eq!(set("7, 2-3,0 - 1,3").to_string(), "0-3,7");
        assert_eq!(set("0-4294967295"), RankSet::all());
        for wrong in ["", "3-1", "-1", "1-", "1,,2", "a", "1-2-3", "4294967296"] {
            assert!(wrong.parse::<RankSet>().is_err(), "{wrong}");
        }
    }

    #[test]
    fn scattered_ranks_take_a_few_words() {
        let odd: RankSet = (1..100_000).step_by(2).map(WorldRank).collect();
        assert_eq!(odd.label(), "ranks 1,3,…,99999");
        assert_eq!(set("0-1,4,9,16,25,36").brief(), "0-1,4,9 and 3 more");
        assert_eq!(set("2").label(), "rank 2");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn it_behaves_as_a_set(ranks in prop::collection::vec(0..40u32, 1..30)) {
            let ranks = ranks.into_iter().map(WorldRank);
            let expected: BTreeSet<_> = ranks.clone().collect();
            let mut inserted = RankSet::default();
            ranks.clone().for_each(|rank| inserted.insert(rank));
            prop_assert_eq!(&inserted, &ranks.collect());
            prop_assert_eq!(&inserted, &set(&inserted.to_string()));
            prop_assert!(inserted.iter().eq(expected.iter().copied()));
            for rank in (0..41).map(WorldRank) {
                prop_assert_eq!(inserted.contains(rank), expected.contains(&rank));
            }
        }

        #[test]
        fn any_text_is_read_or_refused(list in "([0-9]{1,10}|429496729[4-6]|[-, é]){0,24}") {
            if let Ok(ranks) = list.parse::<RankSet>() {
                prop_assert!(ranks.label().len() < 128);
                prop_assert_eq!(set(&ranks.to_string()), ranks);
            }
        }
    }
}
