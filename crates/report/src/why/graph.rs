//! The wait-for graph, with like ranks in one node.

use std::collections::BTreeMap;
use std::fmt::Write;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use rustc_hash::FxHashSet;

use super::Why;
use super::awaited::Awaited;
use super::rows::{Item, Variant};
use super::text::doing;
use crate::RankSet;
use crate::describe::{Whom, is_send};
use crate::text::Escaped;

/// More nodes than this make a picture that nobody can read, so the rest share one.
const MOST_NODES: usize = 16;

pub struct Graph {
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
}

pub struct Node {
    pub ranks: RankSet,
    /// The call, and where the program made it.
    pub caption: [String; 2],
    pub is_blamed: bool,
    is_deadlocked: bool,
    /// What its edges say.
    need: String,
}

pub struct Edge {
    pub from: usize,
    pub to: usize,
    pub label: String,
    /// Whether any one of the node's edges would be enough.
    pub is_alternative: bool,
    /// Whether it is part of a cycle of deadlocked ranks.
    pub is_in_cycle: bool,
}

impl Graph {
    pub fn of(why: &Why) -> Self {
        let nodes = nodes(why);
        let edges = edges(why, &nodes);
        let mut graph = Self { nodes, edges };
        graph.mark_cycles();
        graph
    }

    fn mark_cycles(&mut self) {
        let is_deadlocked = |node: usize| self.nodes[node].is_deadlocked;
        let stuck = (self.edges.iter()).filter(|e| is_deadlocked(e.from) && is_deadlocked(e.to));
        let stuck = DiGraph::<(), (), usize>::from_edges(stuck.map(|edge| (edge.from, edge.to)));
        for component in kosaraju_scc(&stuck) {
            let inside = |node: usize| component.contains(&node.into()) && is_deadlocked(node);
            for edge in self
                .edges
                .iter_mut()
                .filter(|e| inside(e.from) && inside(e.to))
            {
                // Ranks that merely queue behind each other also make a node point to itself.
                edge.is_in_cycle = edge.from != edge.to || self.nodes[edge.from].is_blamed;
            }
        }
    }

    /// In Graphviz's language.
    pub fn dot(&self) -> String {
        let mut dot = String::from("digraph waits_for {\n    node [shape=box, style=rounded];\n");
        for (number, node) in self.nodes.iter().enumerate() {
            let lines = [&node.ranks.label(), &node.caption[0], &node.caption[1]];
            let lines = lines.into_iter().filter(|line| !line.is_empty());
            let label = lines
                .map(|line| quoted(line))
                .collect::<Vec<_>>()
                .join("\\n");
            let emphasis = if node.is_blamed {
                ", color=red, penwidth=2"
            } else {
                ""
            };
            let _ = writeln!(dot, "    n{number} [label=\"{label}\"{emphasis}];");
        }
        for edge in &self.edges {
            let (from, to, label) = (edge.from, edge.to, quoted(&edge.label));
            let colour = if edge.is_in_cycle { ", color=red" } else { "" };
            let style = if edge.is_alternative {
                ", style=dashed"
            } else {
                ""
            };
            let _ = writeln!(
                dot,
                "    n{from} -> n{to} [label=\"{label}\"{colour}{style}];"
            );
        }
        dot + "}\n"
    }
}

/// Graphviz reads escapes and entities inside a quoted label.
fn quoted(text: &str) -> String {
    let text = Escaped(text).to_string().replace('\\', "\\\\");
    text.replace('"', "\\\"").replace('&', "&amp;")
}

fn nodes(why: &Why) -> Vec<Node> {
    let mut nodes = Vec::new();
    for row in why.rows() {
        let place = row
            .first
            .site()
            .map_or(String::new(), |site| site.place.to_string());
        nodes.extend(why.variants(&row).into_iter().map(|variant| Node {
            need: need(&variant),
            ranks: variant.ranks,
            caption: [doing(row.first).to_owned(), place.clone()],
            is_blamed: row.is_blamed,
            is_deadlocked: row.is_deadlocked,
        }));
    }
    let left_out = why.scene().snapshot().left_out(why.shown);
    let kept = if nodes.len() > MOST_NODES {
        MOST_NODES - 1
    } else {
        nodes.len()
    };
    let rest = nodes.split_off(kept);
    let rest = RankSet::from_ranges(rest.iter().flat_map(|node| node.ranks.ranges()));
    for (ranks, caption) in [(rest, "elsewhere"), (left_out, "unknown")] {
        nodes.extend((!ranks.is_empty()).then(|| Node {
            ranks,
            caption: [caption.to_owned(), String::new()],
            is_blamed: false,
            is_deadlocked: false,
            need: String::new(),
        }));
    }
    nodes
}

/// A few words on what a variant waits for, if that is one thing.
fn need(variant: &Variant) -> String {
    match (&variant.detail.waits[..], variant.is_example) {
        ([wait], false) if wait.total == 1 => match &wait.items[..] {
            [Item::Operation { outline, .. }] => {
                let verb = if is_send(outline.kind) {
                    "send"
                } else {
                    "receive"
                };
                match outline.peer {
                    Whom::Offset(_) => format!("{verb} {}", outline.direction()),
                    _ => format!("{verb} {}", outline.tag_words()),
                }
            }
            _ => "collective".to_owned(),
        },
        _ => String::new(),
    }
}

fn edges(why: &Why, nodes: &[Node]) -> Vec<Edge> {
    let scene = why.scene();
    let node_of = |rank| nodes.iter().position(|node| node.ranks.contains(rank));
    let mut alternatives = BTreeMap::new();
    for (from, node) in nodes.iter().enumerate() {
        let (mut followed, has_several) = (FxHashSet::default(), node.ranks.len() > 1);
        let standings = node.ranks.iter().filter_map(|rank| scene.standing(rank));
        for awaited in standings.filter_map(|standing| Awaited::by(scene, standing)) {
            let sets = awaited.sets.iter().filter(|&&set| followed.insert(set));
            let is_other = |&rank: &_| has_several || !node.ranks.contains(rank);
            let shared = sets.flat_map(|set| set.0.iter()).filter(is_other);
            for to in shared
                .chain(awaited.peers.iter().copied())
                .filter_map(node_of)
            {
                alternatives.insert((from, to), awaited.any);
            }
        }
    }
    let edge = |((from, to), is_alternative): ((usize, usize), bool)| Edge {
        from,
        to,
        label: nodes[from].need.clone(),
        is_alternative,
        is_in_cycle: false,
    };
    alternatives.into_iter().map(edge).collect()
}
