//! Telling one job from the others on a node.

use mpiscope_inspect::claim::Environment;
use nix::errno::Errno;
use nix::sys::signal::kill;
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};

use crate::proc::Proc;
use crate::{Job, Place, find_jobs};

/// What is known of a job before its node is visited. With nothing known, any job will do.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Selector {
    /// Its [`Job::id`].
    pub id: Option<String>,
    /// The Slurm job that it runs in.
    pub slurm_job: Option<u32>,
    /// What the launcher started on this node: ranks, or wrappers around them.
    pub pids: Vec<u32>,
}

impl Selector {
    /// The jobs on this node that fit.
    pub fn jobs(&self) -> Vec<Job> {
        let mut jobs = find_jobs();
        jobs.retain(|job| {
            local_ranks(job).any(|rank| is_on_this_node(rank) && self.fits(job, rank))
        });
        jobs
    }

    fn fits(&self, job: &Job, rank: Proc) -> bool {
        // Ids that are reused while we read could form a loop.
        const DEEPEST_WRAPPER: usize = 64;
        if let Some(id) = &self.id {
            return *id == job.id;
        }
        let lineage = std::iter::successors(Some(rank), |it| Some(it.stat()?.parent));
        let mut lineage = lineage.take(DEEPEST_WRAPPER);
        self.slurm_job
            .is_none_or(|wanted| slurm_job_of(rank) == Some(wanted))
            && (self.pids.is_empty() || lineage.any(|process| self.pids.contains(&process.0)))
    }

    /// Those of its pids that no process has.
    pub fn vanished(&self) -> Vec<u32> {
        // Unlike /proc, this sees other users' processes under `hidepid`.
        let is_free = |pid: u32| kill(Pid::from_raw(pid.cast_signed()), None) == Err(Errno::ESRCH);
        let pids = self.pids.iter().copied();
        pids.filter(|&pid| pid.cast_signed() > 0 && is_free(pid))
            .collect()
    }
}

pub(super) fn local_ranks(job: &Job) -> impl Iterator<Item = Proc> {
    job.members.iter().filter_map(|member| match member.place {
        Place::Local { pid, .. } => Some(Proc(pid)),
        _ => None,
    })
}

pub(super) fn slurm_job_of(process: Proc) -> Option<u32> {
    let environment = process.environment().ok()?;
    Environment(&environment).get("SLURM_JOB_ID")?.parse().ok()
}

/// A machine that hosts virtual nodes sees their processes too, but each has a network of its own.
fn is_on_this_node(process: Proc) -> bool {
    let differs = |namespace| {
        let of = |process: Proc| process.path(namespace).read_link().ok();
        of(process).is_some_and(|theirs| Some(theirs) != of(Proc(std::process::id())))
    };
    !(differs("ns/uts") && differs("ns/net"))
}
