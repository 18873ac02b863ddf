//! Who is in each collective, and who is missing from it.

use std::fmt;
use std::rc::Rc;

use mpiscope_inspect::model::{HiddenPurpose, WorldRank};
use rustc_hash::{FxHashMap, FxHashSet};

use super::directory::{CommunicatorId, Directory, View};
use super::needs::{Collective, Need, Subject, Supplier};
use super::recorded::Attendance;
use super::standing::{Standing, State};
use crate::RankSet;
use crate::describe::Name;

/// The ranks that are in one collective operation.
#[derive(Debug)]
pub struct Party<'a> {
    pub collective: Collective<'a>,
    /// Its communicator, window or file, as its first member sees it.
    pub view: View<'a>,
    pub object: Object<'a>,
    /// Those that wait for it.
    pub waiting: RankSet,
    /// Members that it needs, and that were seen to be elsewhere.
    pub missing: RankSet,
}

/// What a collective is called on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Object<'a> {
    purpose: Option<HiddenPurpose>,
    name: Name<'a>,
}

impl fmt::Display for Object<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.purpose {
            Some(HiddenPurpose::Window) => write!(f, "a window of {}", self.name),
            Some(HiddenPurpose::File) => write!(f, "a file of {}", self.name),
            _ => self.name.fmt(f),
        }
    }
}

/// `MPI_Barrier on MPI_COMM_WORLD`.
impl fmt::Display for Party<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on {}", self.function(), self.object)
    }
}

impl<'a> Party<'a> {
    pub fn function(&self) -> &'a str {
        let function = self.collective.function;
        function.unwrap_or("a non-blocking collective")
    }
}

/// Every collective under way.
#[derive(Debug)]
pub struct Parties<'a> {
    pub all: Vec<Party<'a>>,
    numbers: FxHashMap<(CommunicatorId, Collective<'a>), usize>,
}

/// What the members of one party show, taken together.
#[derive(Default)]
struct Roll {
    present: RankSet,
    awaited: Vec<WorldRank>,
    awaited_sets: FxHashSet<*const RankSet>,
}

impl<'a> Parties<'a> {
    pub fn of(directory: &Directory<'a>, standings: &[Standing<'a>]) -> Self {
        let mut parties = Self {
            all: Vec::new(),
            numbers: FxHashMap::default(),
        };
        let mut rolls: Vec<Roll> = Vec::new();
        for standing in standings {
            let awaited = standing.needs().map(|need| (need, true));
            for (need, waits) in awaited.chain(standing.background.iter().map(|n| (n, false))) {
                let Some(number) = parties.enter(directory, need) else {
                    continue;
                };
                rolls.resize_with(parties.all.len(), Roll::default);
                rolls[number].add(standing.rank, need);
                if waits {
                    parties.all[number].waiting.insert(standing.rank);
                }
            }
        }
        for (party, roll) in parties.all.iter_mut().zip(rolls) {
            party.missing = roll.missing(party, directory, standings);
        }
        parties
    }

    /// Where in [`Self::all`] the collective is that `need` stands for.
    pub fn number(&self, need: &Need<'a>) -> Option<usize> {
        match need.subject {
            Subject::Collective(collective) => {
                self.numbers.get(&(need.view.id, collective)).copied()
            }
            Subject::Operation(_) => None,
        }
    }

    fn enter(&mut self, directory: &Directory<'a>, need: &Need<'a>) -> Option<usize> {
        let Subject::Collective(collective) = need.subject else {
            return None;
        };
        let (view, next) = (need.view, self.all.len());
        let number = *self.numbers.entry((view.id, collective)).or_insert(next);
        if number == next {
            let object = Object {
                purpose: view.communicator.hidden.map(|hidden| hidden.purpose),
                name: Name::of(directory.parent(view).unwrap_or(view).communicator),
            };
            self.all.push(Party {
                collective,
                view,
                object,
                waiting: RankSet::default(),
                missing: RankSet::default(),
            });
        }
        Some(number)
    }
}

impl Roll {
    fn add(&mut self, rank: WorldRank, need: &Need) {
        self.present.insert(rank);
        for supplier in &need.suppliers {
            if let Supplier::Rank(peer) = supplier {
                self.awaited.push(*peer);
            }
            if let Some(ranks) = supplier.set()
                && self.awaited_sets.insert(Rc::as_ptr(ranks))
            {
                self.awaited.extend(ranks.iter());
            }
        }
    }

    /// A member that has left a collective looks like one that never entered. So unless nobody can
    /// leave early, only those count that a member is seen to wait for.
    fn missing<'a>(
        mut self,
        party: &Party<'a>,
        directory: &Directory<'a>,
        standings: &[Standing],
    ) -> RankSet {
        let communicator = party.view.communicator;
        if let Some((function, place)) = party.collective.function.zip(party.collective.place)
            && let Ok(attendance) = Attendance::of(directory, party.view, function, place)
            && communicator
                .ledger
                .as_ref()
                .is_some_and(|ledger| ledger.unmodelled.is_none())
        {
            return attendance.missing.clone();
        }
        if party.collective.needs_everyone {
            let groups = [
                Some(&communicator.group),
                communicator.remote_group.as_ref(),
            ];
            for members in groups
                .into_iter()
                .flatten()
                .flat_map(|g| directory.members(g))
            {
                self.awaited.extend(members.iter());
            }
        }
        let is_elsewhere = |standing: &Standing| match standing.state {
            State::Unsure(_) | State::Moving if standing.waits.is_empty() => {
                standing.thread.is_some() && standing.call() != party.collective.function
            }
            _ => true,
        };
        let seen_elsewhere = |&rank: &WorldRank| {
            let index = directory.snapshot.index_of(rank);
            !self.present.contains(rank) && index.is_some_and(|i| is_elsewhere(&standings[i]))
        };
        self.awaited
            .iter()
            .copied()
            .filter(seen_elsewhere)
            .collect()
    }
}
