//! `mpiscope stacks`: every rank's stacks, merged into one tree.

use std::collections::HashMap;

use mpiscope_inspect::model::{Frame, Owner, Stack};
use serde::Serialize;

use crate::describe::{Place, Site};
use crate::missing::Missing;
use crate::text::{Line, Style, Table, Text, count};
use crate::{RankSet, Snapshot, alike};

/// Deeper branches are not indented further.
const DEEPEST_INDENT: usize = 24;

/// The distinct stacks of some ranks. It serializes as the JSON form.
#[derive(Serialize)]
pub struct Stacks<'a> {
    stacks: Vec<Distinct<'a>>,
    stopped: RankSet,
    hidden_helper_threads: u64,
    missing: Vec<Missing<'a>>,
}

#[derive(Serialize)]
struct Distinct<'a> {
    ranks: RankSet,
    threads: u64,
    #[serde(flatten)]
    path: Path<'a>,
}

#[derive(PartialEq, Eq, Hash, Serialize)]
struct Path<'a> {
    call: Option<&'a str>,
    /// Outermost first.
    frames: Vec<Step<'a>>,
    truncated: Option<&'a str>,
}

/// A frame, or several equal ones in a row.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(into = "StepEntry")]
struct Step<'a> {
    site: Site<'a>,
    owner: Owner,
    times: u32,
}

#[derive(Serialize)]
struct StepEntry<'a> {
    function: Option<&'a str>,
    file: Option<&'a str>,
    line: Option<u32>,
    address: Option<String>,
    owner: Owner,
    times: u32,
}

impl<'a> From<Step<'a>> for StepEntry<'a> {
    fn from(Step { site, owner, times }: Step<'a>) -> Self {
        let (file, line) = site.line().unzip();
        Self {
            function: site.function,
            file,
            line,
            address: matches!(site.place, Place::Address(..)).then(|| site.place.to_string()),
            owner,
            times,
        }
    }
}

impl<'a> Stacks<'a> {
    /// The stacks of the `shown` ranks. Without `internals`, libraries' own frames and threads are
    /// folded away.
    pub fn of(snapshot: &'a Snapshot, shown: &RankSet, internals: bool) -> Self {
        let mut hidden_helper_threads = 0;
        let mut paths: HashMap<Path, (RankSet, u64, usize)> = HashMap::new();
        for (rank, look) in snapshot.looks(shown) {
            for thread in &look.threads {
                if thread.stack.helper && !internals {
                    hidden_helper_threads += 1;
                    continue;
                }
                let new = (RankSet::default(), 0, paths.len());
                let path = Path::of(&thread.stack, internals);
                let (ranks, threads, _) = paths.entry(path).or_insert(new);
                ranks.insert(rank);
                *threads += 1;
            }
        }
        let mut paths: Vec<_> = paths.into_iter().collect();
        paths.sort_unstable_by_key(|(_, (_, _, order))| *order);
        let distinct = |(path, (ranks, threads, _))| Distinct {
            ranks,
            threads,
            path,
        };
        let stopped = snapshot.looks(shown).filter(|(_, look)| look.stopped);
        Self {
            stacks: paths.into_iter().map(distinct).collect(),
            stopped: stopped.map(|(rank, _)| rank).collect(),
            hidden_helper_threads,
            missing: Missing::list(snapshot.unseen(shown)),
        }
    }

    /// Why there is no answer at all, if no rank was seen.
    pub fn failure(&self) -> Option<String> {
        Missing::failure(&self.missing).filter(|_| self.stacks.is_empty())
    }

    /// The text form.
    pub fn text(&self) -> Text {
        let mut text = Text::from(Tree::of(&self.stacks).table());
        text.gap();
        if !self.stopped.is_empty() {
            text.line(
                Style::Doubt.of(self.stopped.label()) + ": stopped by a signal or a debugger",
            );
        }
        if self.hidden_helper_threads > 0 {
            let threads = count(self.hidden_helper_threads, "helper thread");
            text.line(Style::Faint.of(format!(
                "`mpiscope stacks --all` adds {threads} and libraries' frames."
            )));
        }
        let truncated = self.stacks.iter().filter_map(|stack| {
            let reason = stack.path.truncated?;
            Some(stack.ranks.iter().map(move |rank| (rank, reason)))
        });
        let incomplete = |(ranks, reason)| (ranks, format!("outer frames are missing: {reason}"));
        let truncated = alike(truncated.flatten()).into_iter().map(incomplete);
        text.notes(&truncated.collect::<Vec<_>>());
        Missing::tell(&self.missing, &mut text);
        text.trimmed()
    }
}

impl<'a> Path<'a> {
    fn of(stack: &'a Stack, internals: bool) -> Self {
        let call = stack.call.as_ref().and_then(|call| call.name.as_deref());
        let frames: Vec<&Frame> = stack.frames.iter().rev().map(|frame| &**frame).collect();
        let program = frames.iter().position(|f| f.owner == Owner::Program);
        let mut steps = match program.filter(|_| !internals) {
            Some(start) => folded(&frames[start..], call),
            None => frames.into_iter().map(Step::of).collect(),
        };
        steps.dedup_by(|next, kept| {
            let repeats = next.site == kept.site;
            kept.times += u32::from(repeats);
            repeats
        });
        Self {
            call,
            frames: steps,
            truncated: stack.truncated.as_deref(),
        }
    }
}

/// The program's frames, and of each library that it calls, only the way in.
fn folded<'a>(frames: &[&'a Frame], call: Option<&'a str>) -> Vec<Step<'a>> {
    let mut steps = Vec::new();
    let mut innermost_mpi = None;
    for run in frames.chunk_by(|a, b| a.owner != Owner::Program && b.owner != Owner::Program) {
        if run[0].owner == Owner::Program {
            steps.push(Step::of(run[0]));
            continue;
        }
        let mpi = run.iter().find(|frame| frame.owner == Owner::Mpi);
        innermost_mpi = mpi.map(|_| steps.len()).or(innermost_mpi);
        let entry = mpi.unwrap_or(&run[0]);
        let mut step = Step::of(entry);
        step.site = Site {
            function: step.site.function.or(entry.module.as_deref()),
            place: Place::Anywhere,
        };
        steps.push(step);
    }
    if let (Some(index), Some(_)) = (innermost_mpi, call) {
        steps[index].site.function = call;
    }
    steps
}

impl<'a> Step<'a> {
    fn of(frame: &'a Frame) -> Self {
        Self {
            site: Site::of(frame),
            owner: frame.owner,
            times: 1,
        }
    }

    fn label(&self) -> Line {
        let style = match self.owner {
            Owner::Program => Style::Plain,
            Owner::Mpi => Style::Strong,
            Owner::System => Style::Faint,
        };
        let label = style.of(self.site.function.unwrap_or("?"));
        match self.times {
            1 => label,
            times => label + format!(" ({times} deep)"),
        }
    }
}

/// Paths merged from the outside in. Node 0 is the root, and stands for no frame.
struct Tree<'a> {
    nodes: Vec<Node<'a>>,
}

#[derive(Default)]
struct Node<'a> {
    step: Option<Step<'a>>,
    children: Vec<usize>,
    /// The stacks that pass through it.
    stacks: Vec<&'a Distinct<'a>>,
}

impl<'a> Tree<'a> {
    fn of(stacks: &'a [Distinct<'a>]) -> Self {
        let mut nodes = vec![Node::default()];
        let mut known = HashMap::new();
        for stack in stacks {
            let mut at = 0;
            for &step in &stack.path.frames {
                let (parent, next) = (at, nodes.len());
                at = *known.entry((parent, step)).or_insert(next);
                if at == next {
                    nodes[parent].children.push(at);
                    nodes.push(Node {
                        step: Some(step),
                        ..Node::default()
                    });
                }
                nodes[at].stacks.push(stack);
            }
        }
        Self { nodes }
    }

    /// A row for each frame. Only a fork indents, and ranks are named only where they change.
    fn table(&self) -> Table {
        let mut table = Table::default();
        // Each entry: a node, how many stacks its parent has, its own prefix, and its children's.
        let roots = self.nodes[0].children.iter().rev();
        let mut pending: Vec<_> = roots
            .map(|&r| (r, 0, String::new(), String::new()))
            .collect();
        let mut first = true;
        while let Some((at, above, prefix, beneath)) = pending.pop() {
            let node = &self.nodes[at];
            let Some(step) = node.step else { continue };
            if above == 0 && !std::mem::take(&mut first) {
                table.row([""]);
            }
            let same_ranks = node.stacks.len() == above;
            table.row([
                if same_ranks { "".into() } else { node.who() },
                Style::Faint.of(prefix) + step.label(),
                step.site.place.to_string().into(),
            ]);
            for (index, &child) in node.children.iter().rev().enumerate() {
                let (branch, rail) = match (node.children.len(), index) {
                    _ if beneath.chars().count() > 3 * DEEPEST_INDENT => ("", ""),
                    (1, _) => ("", ""),
                    (_, 0) => ("└─ ", "   "),
                    _ => ("├─ ", "│  "),
                };
                let (prefix, beneath) = (beneath.clone() + branch, beneath.clone() + rail);
                pending.push((child, node.stacks.len(), prefix, beneath));
            }
        }
        table
    }
}

impl Node<'_> {
    fn who(&self) -> Line {
        let ranks = RankSet::from_ranges(self.stacks.iter().flat_map(|s| s.ranks.ranges()));
        let threads: u64 = self.stacks.iter().map(|stack| stack.threads).sum();
        let label = Line::ranks(&ranks);
        match threads == ranks.len() {
            true => label,
            false => label + format!(" ({threads} threads)"),
        }
    }
}
