//! Where the waiting begins: sets of stuck ranks that wait for each other and for nobody else.

use std::collections::VecDeque;
use std::rc::Rc;

use mpiscope_inspect::model::WorldRank;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::FxHashMap;

use crate::RankSet;
use crate::diagnosis::Scene;
use crate::diagnosis::needs::Need;
use crate::diagnosis::release::Release;
use crate::diagnosis::waits::Wait;

/// Stuck ranks that wait only for each other, or for ranks that are gone.
pub struct Knot {
    pub ranks: RankSet,
    /// The collectives that miss one of them.
    pub parties: Vec<usize>,
    /// A shortest ring through the lowest rank.
    pub ring: Vec<WorldRank>,
}

/// The needs that keep the rank at this index stuck.
pub fn hopeless<'s, 'a>(
    scene: &'s Scene<'a>,
    release: &'s Release,
    index: usize,
) -> impl Iterator<Item = &'s Need<'a>> {
    let waits = match is_stuck(scene, release, index) {
        true => &scene.standings[index].waits[..],
        false => &[],
    };
    (waits.iter().flat_map(Wait::likely)).filter(|need| release.is_hopeless(need))
}

fn is_stuck(scene: &Scene, release: &Release, index: usize) -> bool {
    release.is_stuck(index) && !scene.standings[index].state.is_gone()
}

/// Who waits for whom. The ranks' nodes come first, then the parties', then those of shared sets.
struct Graph<'s, 'a> {
    scene: &'s Scene<'a>,
    release: &'s Release<'s>,
    edges: DiGraph<(), ()>,
    sets: FxHashMap<*const RankSet, NodeIndex>,
}

pub fn knots(scene: &Scene, release: &Release) -> Vec<Knot> {
    let graph = Graph::of(scene, release);
    let components = kosaraju_scc(&graph.edges);
    let mut component_of = vec![0; graph.edges.node_count()];
    for (number, nodes) in components.iter().enumerate() {
        (nodes.iter()).for_each(|node| component_of[node.index()] = number);
    }
    let is_knot = |(number, nodes): &(usize, &Vec<NodeIndex>)| {
        let mut awaited = nodes.iter().flat_map(|&node| graph.edges.neighbors(node));
        let inside = |node: NodeIndex| component_of[node.index()] == *number;
        // A collective or wildcard that waits only for ranks that are gone leads nowhere.
        let leads_nowhere = |node| graph.rank(node).is_none() && graph.is_dead_end(node);
        awaited.clone().any(inside) && awaited.all(|node| inside(node) || leads_nowhere(node))
    };
    let knots = components.iter().enumerate().filter(is_knot);
    knots.map(|(_, nodes)| graph.knot(nodes)).collect()
}

impl<'s, 'a> Graph<'s, 'a> {
    fn of(scene: &'s Scene<'a>, release: &'s Release<'s>) -> Self {
        let mut graph = Self {
            scene,
            release,
            edges: DiGraph::new(),
            sets: FxHashMap::default(),
        };
        let ranks = scene.standings.len();
        for _ in 0..ranks + scene.parties.all.len() {
            graph.edges.add_node(());
        }
        let mut has_absentees = Vec::new();
        for (number, party) in scene.parties.all.iter().enumerate() {
            graph.link(NodeIndex::new(ranks + number), party.missing.iter());
            let mut missing = party
                .missing
                .iter()
                .flat_map(|r| scene.snapshot().index_of(r));
            has_absentees.push(missing.any(|index| release.is_stuck(index)));
        }
        for index in 0..ranks {
            let node = NodeIndex::new(index);
            for need in hopeless(scene, release, index) {
                match scene.parties.number(need).filter(|&n| has_absentees[n]) {
                    Some(party) => {
                        _ = graph
                            .edges
                            .add_edge(node, NodeIndex::new(ranks + party), ())
                    }
                    None => graph.link_suppliers(node, need),
                }
            }
        }
        graph
    }

    fn link_suppliers(&mut self, from: NodeIndex, need: &Need) {
        self.link(from, need.suppliers.iter().filter_map(|s| s.rank()));
        for ranks in need.suppliers.iter().filter_map(|supplier| supplier.set()) {
            let known = self.sets.get(&Rc::as_ptr(ranks)).copied();
            let set = known.unwrap_or_else(|| {
                let set = self.edges.add_node(());
                self.sets.insert(Rc::as_ptr(ranks), set);
                self.link(set, ranks.iter());
                set
            });
            self.edges.add_edge(from, set, ());
        }
    }

    fn link(&mut self, from: NodeIndex, awaited: impl Iterator<Item = WorldRank>) {
        for index in awaited.filter_map(|rank| self.scene.snapshot().index_of(rank)) {
            if is_stuck(self.scene, self.release, index) {
                self.edges.add_edge(from, NodeIndex::new(index), ());
            }
        }
    }

    fn rank(&self, node: NodeIndex) -> Option<WorldRank> {
        Some(self.scene.standings.get(node.index())?.rank)
    }

    fn is_dead_end(&self, node: NodeIndex) -> bool {
        self.edges.neighbors(node).next().is_none()
    }

    fn knot(&self, nodes: &[NodeIndex]) -> Knot {
        let party = |node: &NodeIndex| node.index().checked_sub(self.scene.standings.len());
        let parties = nodes.iter().filter_map(party);
        let mut parties: Vec<_> = parties
            .filter(|&n| n < self.scene.parties.all.len())
            .collect();
        parties.sort_unstable();
        Knot {
            ranks: nodes.iter().filter_map(|&node| self.rank(node)).collect(),
            parties,
            ring: nodes.iter().min().map_or(Vec::new(), |&n| self.ring(n)),
        }
    }

    /// A breadth-first search, which cannot leave the knot.
    fn ring(&self, start: NodeIndex) -> Vec<WorldRank> {
        let mut came_from = FxHashMap::default();
        let mut frontier = VecDeque::from([start]);
        while let Some(node) = frontier.pop_front() {
            for next in self.edges.neighbors(node) {
                if next == start {
                    let back = std::iter::successors(Some(node), |n| came_from.get(n).copied());
                    let mut ring: Vec<_> = back.filter_map(|node| self.rank(node)).collect();
                    ring.reverse();
                    return ring;
                }
                came_from.entry(next).or_insert_with(|| {
                    frontier.push_back(next);
                    node
                });
            }
        }
        Vec::new()
    }
}
