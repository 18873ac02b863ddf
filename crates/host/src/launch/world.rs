//! What the ranks of one launch have said in the roll call.

use std::collections::{BTreeMap, BTreeSet};

use mpiscope_inspect::model::Process;

/// One `MPI_COMM_WORLD`, as far as its ranks have answered.
#[derive(Default)]
pub struct World {
    /// The launcher's name for it, or nothing.
    pub(super) name: String,
    /// How many ranks it has, once one of them has initialised MPI.
    size: Option<u32>,
    /// How many the launcher told the latest rank to expect.
    expected: usize,
    ranks: BTreeMap<u32, Process>,
    /// Processes inside `MPI_Init`, by host and pid, each with its daemon if it named one.
    entering: BTreeMap<(String, u32), Option<Process>>,
    daemons: BTreeMap<u32, Process>,
}

impl World {
    pub(super) fn named(name: String) -> Self {
        Self {
            name,
            ..Self::default()
        }
    }

    pub(super) fn enter(&mut self, who: (String, u32), size: Option<u32>, daemon: Option<Process>) {
        self.expected = size.unwrap_or(0) as usize;
        self.entering.insert(who, daemon);
    }

    /// Whether such a rank can be its own, and not a later world's of the same name.
    pub(super) fn has_room_for(&self, rank: u32, size: u32) -> bool {
        self.size.is_none_or(|own| own == size) && !self.ranks.contains_key(&rank)
    }

    pub(super) fn admit(&mut self, rank: u32, size: u32, process: Process) {
        if let Some(Some(daemon)) = self.entering.remove(&key(&process)) {
            self.daemons.insert(rank, daemon);
        }
        self.size = Some(size);
        self.ranks.insert(rank, process);
    }

    /// Whether all of its ranks have initialised MPI.
    pub fn is_whole(&self) -> bool {
        self.size == Some(self.ranks.len() as u32)
    }

    /// Its ranks that have initialised MPI.
    pub fn ranks(&self) -> &BTreeMap<u32, Process> {
        &self.ranks
    }

    /// The ranks that have not said so, although another has.
    pub fn silent(&self) -> impl Iterator<Item = u32> {
        (0..self.size.unwrap_or(0)).filter(|rank| !self.ranks.contains_key(rank))
    }

    /// The daemons that started its ranks, in the order of their first ranks.
    pub fn daemons(&self) -> Vec<Process> {
        let mut seen = BTreeSet::new();
        let daemons = self.daemons.values();
        let distinct = daemons.filter(|daemon| seen.insert((&daemon.host, daemon.pid)));
        distinct.cloned().collect()
    }

    /// How many processes are inside `MPI_Init`.
    pub fn entering(&self) -> usize {
        self.entering.len()
    }

    /// Whether this is one of them.
    pub fn is_entering(&self, process: &Process) -> bool {
        self.entering.contains_key(&key(process))
    }

    /// Whether this process has answered as that rank, or is about to.
    pub fn has(&self, rank: u32, process: &Process) -> bool {
        self.is_entering(process) || self.ranks.get(&rank).map(key) == Some(key(process))
    }

    /// How many ranks the launcher has told it to expect, or 0.
    pub fn expected(&self) -> usize {
        self.expected
    }

    /// Whether those inside `MPI_Init` wait for ranks that have not called it.
    pub fn awaits_others(&self) -> bool {
        (1..self.expected).contains(&self.entering())
    }
}

fn key(process: &Process) -> (String, u32) {
    (process.host.clone(), process.pid)
}
