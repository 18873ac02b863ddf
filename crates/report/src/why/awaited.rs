//! The ranks that one rank waits for.

use std::hash::{Hash, Hasher};

use mpiscope_inspect::model::WorldRank;

use crate::RankSet;
use crate::diagnosis::Scene;
use crate::diagnosis::needs::{Need, Supplier};
use crate::diagnosis::standing::{Standing, State};
use crate::diagnosis::waits::Mode;

/// A set that many ranks wait for. It is compared by address, which takes no time at any size.
#[derive(Clone, Copy)]
pub struct Shared<'s>(pub &'s RankSet);

impl PartialEq for Shared<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Shared<'_> {}

impl Hash for Shared<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.0, state);
    }
}

#[derive(Default, PartialEq, Eq, Hash)]
pub struct Awaited<'s> {
    pub peers: Vec<WorldRank>,
    /// A collective's missing members, or a wildcard's senders.
    pub sets: Vec<Shared<'s>>,
    /// Whether one of them is enough.
    pub any: bool,
}

impl<'s> Awaited<'s> {
    /// `None` if that cannot be known.
    pub fn by<'a>(scene: &'s Scene<'a>, standing: &'s Standing<'a>) -> Option<Self> {
        let mut awaited = Self::default();
        for wait in &standing.waits {
            // A mark is a fact, and narrows the list. A register's hint does not.
            let needs: Vec<_> = match wait.mode {
                Mode::Any => wait.likely().collect(),
                Mode::All | Mode::Ambiguous => wait.needs.iter().collect(),
            };
            needs
                .into_iter()
                .try_for_each(|need| awaited.add(scene, need))?;
        }
        awaited.peers.sort_unstable();
        awaited.peers.dedup();
        awaited.sets.dedup();
        let is_wildcard = |need: &Need<'a>| {
            scene.parties.number(need).is_none() && need.suppliers[0].set().is_some()
        };
        awaited.any = match &standing.waits[..] {
            [] if standing.state.is_gone() => false,
            [] if standing.is_in_blocking_call() || matches!(standing.state, State::Unsure(_)) => {
                return None;
            }
            [] => false,
            [wait] => wait.mode != Mode::All || wait.needs.iter().all(is_wildcard),
            _ => true,
        };
        Some(awaited)
    }

    fn add<'a>(&mut self, scene: &'s Scene<'a>, need: &'s Need<'a>) -> Option<()> {
        let party = scene.parties.number(need).map(|n| &scene.parties.all[n]);
        if let Some(party) = party.filter(|party| !party.missing.is_empty()) {
            self.sets.push(Shared(&party.missing));
            return Some(());
        }
        for supplier in &need.suppliers {
            self.peers.extend(supplier.rank());
            self.sets.extend(supplier.set().map(|set| Shared(set)));
        }
        let is_outsider = |supplier| matches!(supplier, &Supplier::Outsider);
        (!need.suppliers.iter().any(is_outsider)).then_some(())
    }

    /// All of them. A rank that waits `alone` is no sender for its own wildcard.
    pub fn ranks(&self, alone: Option<WorldRank>) -> RankSet {
        let shared = self.sets.iter().flat_map(|set| set.0.iter());
        let others = shared.filter(|&rank| Some(rank) != alone);
        others.chain(self.peers.iter().copied()).collect()
    }
}
