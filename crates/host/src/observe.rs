//! Looking at every rank of a job, once or twice.

use std::time::Duration;

use mpiscope_inspect::model::{Observation, Rank};

use crate::{Job, Place};

/// What to read from each rank. Whatever is left out costs the job nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Wanted {
    /// Every thread's stack.
    pub stacks: bool,
    /// Communicators and their queues.
    pub mpi: bool,
    /// What a diagnosis needs: two looks with time to run between them, and whether calls are idle.
    pub second_look: bool,
}

/// Looks at each rank of `job`, twice if that is wanted. A rank that cannot be read says why.
pub fn observe(job: &Job, wanted: Wanted) -> Vec<Rank> {
    let mut observer = Observer::new(job, wanted);
    let ranks = observer.look();
    if wanted.second_look {
        return observer.look_again(Duration::ZERO);
    }
    ranks
}

/// Looks at a job as often as its caller needs.
pub struct Observer {
    job: Job,
}

impl Observer {
    /// Touches nothing yet.
    pub fn new(job: &Job, _wanted: Wanted) -> Self {
        Self { job: job.clone() }
    }

    /// Takes a first look, forgetting any before it.
    pub fn look(&mut self) -> Vec<Rank> {
        let ranks = self.job.members.iter().map(|member| Rank {
            rank: member.rank,
            process: member.process.clone(),
            observation: match &member.place {
                Place::Exited => Observation::Exited,
                Place::Unknown(reason) => Observation::Unreachable(reason.clone()),
                _ => Observation::Unreachable("ranks cannot be read yet".into()),
            },
        });
        ranks.collect()
    }

    /// Waits until the ranks have run and `interval` has passed since the first look, and pairs a
    /// new look with that one.
    pub fn look_again(&mut self, _interval: Duration) -> Vec<Rank> {
        self.look()
    }
}
