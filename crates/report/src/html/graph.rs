//! Draws the wait-for graph. Its few nodes go round an ellipse, in the order of their waiting.

use std::f64::consts::TAU;
use std::fmt::Write;

use super::markup::Html;
use crate::text::{count, shortened};
use crate::why::{Edge, Graph, Node};

/// Half the width and height of a node's box.
const BOX: Point = Point(88.0, 31.0);

/// How many characters fit across a box.
const BOX_CHARACTERS: usize = 21;

/// How far an edge bows to its left, so that the one coming back runs beside it.
const BOW: f64 = 44.0;

/// With more edges than this, their labels would hide each other, and show on hovering only.
const MOST_LABELS: usize = 10;

#[derive(Clone, Copy)]
struct Point(f64, f64);

impl Point {
    fn toward(self, other: Self, part: f64) -> Self {
        Self(
            self.0 + (other.0 - self.0) * part,
            self.1 + (other.1 - self.1) * part,
        )
    }

    /// Where a line to `other` leaves the box that is centred here.
    fn rim(self, other: Self) -> Self {
        let (across, down) = ((other.0 - self.0).abs(), (other.1 - self.1).abs());
        self.toward(
            other,
            ((BOX.0 + 3.0) / across).min((BOX.1 + 3.0) / down).min(1.0),
        )
    }
}

impl std::fmt::Display for Point {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:.0},{:.0}", self.0, self.1)
    }
}

/// The graph as a figure, unless nobody waits.
pub fn figure(graph: &Graph) -> Option<String> {
    graph.edges.first()?;
    let centres = centres(graph);
    let loops = graph.edges.iter().any(|edge| edge.from == edge.to);
    let reach = |axis: fn(&Point) -> f64| centres.iter().map(axis).fold(0.0, f64::max);
    let (right, margin) = (
        reach(|p| p.0.abs()) + BOX.0 + 8.0,
        if loops { 62.0 } else { 8.0 },
    );
    let (top, bottom) = (
        reach(|p| -p.1) + BOX.1 + margin,
        reach(|p| p.1) + BOX.1 + margin,
    );
    let (width, height) = (2.0 * right, top + bottom);
    let mut svg = format!(
        r#"<figure><svg role="img" aria-label="The wait-for graph" width="{width:.0}" viewBox="-{right:.0} -{top:.0} {width:.0} {height:.0}">"#
    );
    for id in ["arrow", "cycle"] {
        let _ = writeln!(
            svg,
            r#"<marker id="{id}" markerUnits="userSpaceOnUse" markerWidth="11" markerHeight="10" refX="10" refY="5" orient="auto"><polygon points="0,0 11,5 0,10"/></marker>"#
        );
    }
    let labelled = graph.edges.len() <= MOST_LABELS;
    svg.extend(graph.edges.iter().map(|it| edge(it, &centres, labelled)));
    svg.extend(
        graph
            .nodes
            .iter()
            .zip(&centres)
            .map(|(it, &at)| node(it, at)),
    );
    let caption = "An arrow points to those awaited. Red marks the ranks to look at, and cycles; \
                   of dashed arrows, any one is enough.";
    Some(format!(
        "{svg}</svg><figcaption>{caption}</figcaption></figure>"
    ))
}

fn centres(graph: &Graph) -> Vec<Point> {
    let count = graph.nodes.len();
    let mut order = Vec::new();
    let mut pending: Vec<_> = (0..count).rev().collect();
    while let Some(node) = pending.pop() {
        if !order.contains(&node) {
            order.push(node);
            let onward = graph.edges.iter().filter(|edge| edge.from == node);
            pending.extend(onward.rev().map(|edge| edge.to));
        }
    }
    let (across, down) = match count {
        1 => (0.0, 0.0),
        _ => (
            (32.0 * count as f64).max(230.0),
            (24.0 * count as f64).max(100.0),
        ),
    };
    let mut centres = vec![Point(0.0, 0.0); count];
    for (place, node) in order.into_iter().enumerate() {
        let angle = TAU * place as f64 / count as f64;
        centres[node] = Point(-across * angle.cos(), -down * angle.sin());
    }
    centres
}

fn node(node: &Node, Point(x, y): Point) -> String {
    let class = if node.is_blamed {
        "node blamed"
    } else {
        "node"
    };
    let [label, call, place] = [&node.ranks.label(), &node.caption[0], &node.caption[1]];
    let whole = format!("{label}  {call}  {place}");
    let number = count(node.ranks.len(), "rank");
    let fits = label.chars().count() <= BOX_CHARACTERS;
    let lines = [if fits { label } else { &number }, call, place];
    let mut svg = format!(
        r#"<g class="{class}" transform="translate({x:.0},{y:.0})"><title>{}</title><rect x="-{}" y="-{}" width="{}" height="{}" rx="7"/>"#,
        Html(&whole),
        BOX.0,
        BOX.1,
        2.0 * BOX.0,
        2.0 * BOX.1,
    );
    for (line, (class, y)) in lines.iter().zip([("ranks", -12), ("", 5), ("faint", 21)]) {
        let line = shortened(line, BOX_CHARACTERS);
        let _ = write!(
            svg,
            r#"<text class="{class}" y="{y}">{}</text>"#,
            Html(&line)
        );
    }
    svg + "</g>\n"
}

fn edge(edge: &Edge, centres: &[Point], labelled: bool) -> String {
    let (from, to) = (centres[edge.from], centres[edge.to]);
    let (path, Point(x, y)) = if edge.from == edge.to {
        let outward = if from.1 > 1.0 { 1.0 } else { -1.0 };
        let at = |across, out| Point(from.0 + across, from.1 + outward * (BOX.1 + out));
        let bends = (at(-50.0, 48.0), at(50.0, 48.0));
        let (start, end) = (at(-24.0, 2.0), at(24.0, 3.0));
        (
            format!("M{start}C{} {} {end}", bends.0, bends.1),
            at(0.0, 48.0),
        )
    } else {
        let (across, down) = (to.0 - from.0, to.1 - from.1);
        let (middle, scale) = (from.toward(to, 0.5), BOW / across.hypot(down));
        let bend = Point(middle.0 + down * scale, middle.1 - across * scale);
        let (start, end) = (from.rim(bend), to.rim(bend));
        (
            format!("M{start}Q{bend} {end}"),
            start.toward(end, 0.5).toward(bend, 0.5),
        )
    };
    let cycle = if edge.is_in_cycle { " cycle" } else { "" };
    let any = if edge.is_alternative { " any" } else { "" };
    let label = Html(&edge.label);
    let caption = match labelled {
        true => format!(r#"<text class="faint" x="{x:.0}" y="{y:.0}" dy="4">{label}</text>"#),
        false => format!("<title>{label}</title>"),
    };
    format!("<g class=\"edge{cycle}{any}\"><path d=\"{path}\"/>{caption}</g>\n")
}
