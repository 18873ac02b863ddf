//! `mpiscope why`: a diagnosis as text, JSON or a graph.

mod awaited;
mod graph;
mod json;
mod rows;
mod text;

pub(crate) use graph::{Edge, Graph, Node};

use crate::diagnosis::standing::{Doubt, State};
use crate::diagnosis::{Diagnosis, Scene, Verdict};
use crate::{RankSet, alike};

/// Gives a line of a source file, by its path and number, if the file is at hand.
pub type Quote<'q> = &'q dyn Fn(&str, u32) -> Option<String>;

/// A diagnosis, and which ranks to show of it. It serializes as the JSON form.
pub struct Why<'r, 'a> {
    diagnosis: &'r Diagnosis<'a>,
    shown: &'r RankSet,
}

impl<'r, 'a> Why<'r, 'a> {
    /// The verdict and findings are the whole job's, whichever ranks are `shown`.
    pub fn of(diagnosis: &'r Diagnosis<'a>, shown: &'r RankSet) -> Self {
        Self { diagnosis, shown }
    }

    /// The wait-for graph in Graphviz's language.
    pub fn dot(&self) -> String {
        Graph::of(self).dot()
    }

    fn is_narrowed(&self) -> bool {
        *self.shown != RankSet::all()
    }

    fn scene(&self) -> &'r Scene<'a> {
        &self.diagnosis.scene
    }

    /// What is missing from the evidence, by rank. It bears on the verdict, so all ranks count.
    fn doubts(&self) -> Vec<(RankSet, &'a str)> {
        let running = self.diagnosis.conclusion.verdict == Verdict::Running;
        let seen = self.scene().standings.iter().filter(|s| s.thread.is_some());
        let mut doubts = alike(seen.filter_map(|standing| match standing.state {
            State::Unsure(doubt) if !running || matches!(doubt, Doubt::Unreadable(_)) => {
                Some((standing.rank, explain(doubt)))
            }
            _ => None,
        }));
        let unseen = self.scene().snapshot().unseen(&RankSet::all());
        let is_alive =
            |ranks: &RankSet| !ranks.iter().all(|r| self.scene().directory.has_exited(r));
        doubts.extend(unseen.into_iter().filter(|(ranks, _)| is_alive(ranks)));
        doubts
    }
}

fn explain(doubt: Doubt<'_>) -> &str {
    match doubt {
        Doubt::Unreadable(reason) | Doubt::Unmodelled(reason) => reason,
        Doubt::Traceless => {
            "what the call waits for is on no queue\n\
             help: start the job with `mpiscope run`, which records the arguments of calls"
        }
        Doubt::Unlisted => {
            "the call may be waiting for a request of a file, a window or MPI_Comm_idup, which is \
             on no queue\nhelp: start the job with `mpiscope run`, which records each call's requests"
        }
        Doubt::Opaque => {
            "this call can wait for a lock or an event that is on no queue\n\
             help: see whether a rank above holds the lock, or has yet to make its matching call"
        }
        Doubt::Uncounted => {
            "messages on this communicator are not counted, so progress would not show\n\
             help: start the job with `mpiscope run`, which counts them"
        }
        Doubt::Starved => {
            "too little processor time between the looks to tell waiting from slowness\n\
             help: try again when the node is less busy"
        }
        Doubt::Busy => {
            "working inside MPI, and not seen to wait\n\
             help: try again; `mpiscope stacks --all` shows what it is doing"
        }
        Doubt::SingleLook => {
            "one look cannot show whether the awaited request has just finished\n\
             help: run `mpiscope why` on the live job, which looks twice"
        }
    }
}
