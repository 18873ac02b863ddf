//! `mpiscope queues`: sends, receives and unexpected messages.

mod json;
mod text;

use mpiscope_inspect::model::{Communicator, MpiState, Operation, Queue, WorldRank};

use crate::missing::Missing;
use crate::{RankSet, Snapshot};

/// The queues of some ranks. It serializes as the JSON form.
pub struct Queues<'a> {
    states: Vec<(WorldRank, &'a MpiState)>,
    missing: Vec<Missing<'a>>,
    job_size: u32,
    internals: bool,
}

impl<'a> Queues<'a> {
    /// The queues of the `shown` ranks: the program's own, or with `internals` also the library's
    /// traffic and communicators, and persistent requests that are not started.
    pub fn of(snapshot: &'a Snapshot, shown: &RankSet, internals: bool) -> Self {
        Self {
            states: snapshot.states(shown).collect(),
            missing: Missing::list(
                [snapshot.without_queues(shown), snapshot.unseen(shown)].concat(),
            ),
            job_size: snapshot.job().size,
            internals,
        }
    }

    /// The queues of one process, as a debugger shows them.
    pub fn of_process(rank: WorldRank, state: &'a MpiState) -> Self {
        Self {
            states: vec![(rank, state)],
            missing: Vec::new(),
            job_size: 1,
            internals: false,
        }
    }

    /// Why there is no answer at all, if no rank's queues could be read.
    pub fn failure(&self) -> Option<String> {
        Missing::failure(&self.missing).filter(|_| self.states.is_empty())
    }

    fn communicators(&self, state: &'a MpiState) -> impl Iterator<Item = &'a Communicator> {
        let shown = |communicator: &&Communicator| self.internals || communicator.hidden.is_none();
        state.communicators.iter().filter(shown)
    }

    fn operations(&self, queue: &'a Queue) -> impl Iterator<Item = &'a Operation> {
        let listed = queue.operations().into_iter().flatten();
        listed.filter(|operation| self.internals || operation.is_queued_by_program())
    }
}

/// A communicator's queues, each with its name.
fn named_queues(communicator: &Communicator) -> [(&'static str, &Queue); 3] {
    [
        ("sends", &communicator.sends),
        ("receives", &communicator.receives),
        ("unexpected messages", &communicator.unexpected),
    ]
}
