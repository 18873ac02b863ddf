//! Finds the ranks that nothing can release.
//!
//! Whoever can act is released, and releases those that it could supply, until nothing changes.
//! Each edge is followed once.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::needs::{Need, Supplier};
use super::standing::{Standing, State};
use super::waits::Mode;
use crate::{RankSet, Snapshot};

/// How much is taken on trust.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Trust {
    /// Only waits whose messages were counted.
    Counted,
    /// Also those that a long enough silence would confirm.
    Silence,
    /// Every wait that was seen, which yields suspects and no proof.
    Appearances,
}

type Node = u32;

/// Stands for all that is on its way, or beyond our sight.
const FREE: Node = 0;

/// Who can be released. After [`FREE`] come a node for each rank, and one for its background work.
pub struct Release<'s> {
    snapshot: &'s Snapshot,
    trust: Trust,
    /// How many more of its inputs each node needs. At zero it is released.
    lacking: Vec<u32>,
    /// Each input, and the node that it counts towards.
    edges: Vec<(Node, Node)>,
    shared: FxHashMap<*const RankSet, Node>,
}

impl<'s> Release<'s> {
    pub fn of(snapshot: &'s Snapshot, standings: &[Standing], trust: Trust) -> Self {
        let mut release = Self {
            snapshot,
            trust,
            lacking: vec![1; 1 + 2 * standings.len()],
            edges: Vec::new(),
            shared: FxHashMap::default(),
        };
        release.lacking[FREE as usize] = 0;
        for (index, standing) in standings.iter().enumerate() {
            release.add_rank(index, standing);
        }
        release.propagate();
        release
    }

    /// Whether the rank at this index of the snapshot can never act again.
    pub fn is_stuck(&self, index: usize) -> bool {
        self.lacking[rank_node(index) as usize] > 0
    }

    /// Whether nobody can ever meet this need of a stuck rank.
    pub fn is_hopeless(&self, need: &Need) -> bool {
        let lacks = |node: Node| self.lacking[node as usize] > 0;
        self.trusts(need) && (need.suppliers.iter()).all(|s| self.node(s).is_some_and(lacks))
    }

    fn trusts(&self, need: &Need) -> bool {
        self.trust != Trust::Counted || need.silence.is_zero()
    }

    fn add_rank(&mut self, index: usize, standing: &Standing) {
        let (rank, background) = (rank_node(index), rank_node(index) + 1);
        self.edges.push((rank, background));
        for need in &standing.background {
            self.add_need(need, background);
        }
        let blocked = match standing.state {
            State::Unsure(_) => self.trust == Trust::Appearances && !standing.waits.is_empty(),
            state => state == State::Blocked || state.is_gone(),
        };
        if !blocked {
            self.edges.push((FREE, rank));
            return;
        }
        for wait in standing.waits.iter().filter(|_| !standing.state.is_gone()) {
            if wait.mode == Mode::All && wait.needs.len() > 1 {
                let all = self.add_node(wait.needs.len() as u32);
                self.edges.push((all, rank));
                for need in &wait.needs {
                    let any = self.add_node(1);
                    self.edges.push((any, all));
                    self.add_need(need, any);
                }
            } else {
                wait.needs.iter().for_each(|need| self.add_need(need, rank));
            }
        }
    }

    /// Makes any supplier of `need` count towards `node`.
    fn add_need(&mut self, need: &Need, node: Node) {
        if !self.trusts(need) {
            self.edges.push((FREE, node));
        }
        for supplier in &need.suppliers {
            match (supplier, self.node(supplier)) {
                (Supplier::AnyOf(ranks), None) => self.add_shared(ranks, 1),
                (Supplier::AllOf(ranks), None) => self.add_shared(ranks, ranks.len() as u32),
                _ => {}
            }
            self.edges
                .extend(self.node(supplier).map(|from| (from, node)));
        }
    }

    fn add_shared(&mut self, ranks: &Rc<RankSet>, needed: u32) {
        let shared = self.add_node(needed);
        self.shared.insert(Rc::as_ptr(ranks), shared);
        for rank in ranks.iter() {
            let member = self.snapshot.index_of(rank).map_or(FREE, rank_node);
            self.edges.push((member, shared));
        }
    }

    fn add_node(&mut self, needed: u32) -> Node {
        self.lacking.push(needed);
        (self.lacking.len() - 1) as Node
    }

    /// `None` for a set that has no node yet.
    fn node(&self, supplier: &Supplier) -> Option<Node> {
        let listed = |rank| self.snapshot.index_of(rank).map(rank_node);
        Some(match supplier {
            Supplier::Rank(rank) => listed(*rank).unwrap_or(FREE),
            Supplier::Background(rank) => listed(*rank).map_or(FREE, |node| node + 1),
            Supplier::AnyOf(ranks) | Supplier::AllOf(ranks) => {
                *self.shared.get(&Rc::as_ptr(ranks))?
            }
            Supplier::Transit(_) | Supplier::Outsider => FREE,
        })
    }

    fn propagate(&mut self) {
        let mut edges = std::mem::take(&mut self.edges);
        edges.sort_unstable();
        let mut released = vec![FREE];
        while let Some(input) = released.pop() {
            let start = edges.partition_point(|&(from, _)| from < input);
            for &(_, node) in edges[start..].iter().take_while(|edge| edge.0 == input) {
                let lacking = &mut self.lacking[node as usize];
                if *lacking == 1 {
                    released.push(node);
                }
                *lacking = lacking.saturating_sub(1);
            }
        }
    }
}

fn rank_node(index: usize) -> Node {
    1 + 2 * index as Node
}
