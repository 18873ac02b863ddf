//! Jobs, and where each of their ranks is.

mod census;
mod cores;
mod mpir;

use std::sync::LazyLock;

use mpiscope_inspect::claim::Environment;
use mpiscope_inspect::model::{Observation, Process, Rank, WorldRank};

use crate::live::LiveRank;
use crate::proc::Proc;
use crate::{Core, Error};
use census::Census;
pub(crate) use census::{age, uses_mpi};
pub use mpir::mpir_table;

/// One `MPI_COMM_WORLD`. A spawned world is a job of its own.
#[derive(Clone, Debug)]
pub struct Job {
    /// The launcher's name for the job, which is the same on every node. A Slurm step's is
    /// `slurm:JOBID.STEP`.
    pub id: String,
    /// The launcher, or on another node its daemon.
    pub launcher: Option<Launcher>,
    /// The parent of this machine's ranks, which may be the launcher itself.
    pub daemon: Option<Launcher>,
    /// How many of the ranks that were started on this machine are gone, whichever they were.
    pub exited_here: u32,
    /// Every rank, in order, whether it was found or not.
    pub members: Vec<Member>,
}

/// The process on this machine that started a job's ranks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launcher {
    /// Its process id.
    pub pid: u32,
    /// Its name, such as `prterun`.
    pub name: String,
}

/// One rank of a job.
#[derive(Clone, Debug)]
pub struct Member {
    /// Its rank.
    pub rank: WorldRank,
    /// Its process, if that is known.
    pub process: Option<Process>,
    /// Where it can be read.
    pub place: Place,
}

/// Where a rank can be read.
#[derive(Clone, Debug)]
pub enum Place {
    /// In a process on this machine.
    Local {
        /// The process's id.
        pid: u32,
        /// When it began, in clock ticks since boot, which tells it from a later one with that id.
        started: u64,
    },
    /// In a core file.
    Core(Core),
    /// On the other machine that the launcher names.
    Remote,
    /// Nowhere: it was started on this machine, and is gone.
    Exited,
    /// It was not found, and may be alive. This says why, and what would help.
    Unknown(String),
}

/// The jobs on this machine that this user can see, oldest first.
pub fn find_jobs() -> Vec<Job> {
    Census::take().jobs()
}

/// This machine's name.
pub fn host_name() -> &'static str {
    static NAME: LazyLock<String> = LazyLock::new(|| {
        let name = nix::unistd::gethostname().unwrap_or_default();
        name.to_string_lossy().into_owned()
    });
    &NAME
}

/// Whether a launcher's name for a machine, with or without its domain, means this one.
pub fn is_this_host(name: &str) -> bool {
    let is_short_for = |short, long: &str| {
        long.strip_prefix(short)
            .is_some_and(|rest| rest.starts_with('.'))
    };
    let own = host_name();
    name == own || name == "localhost" || is_short_for(name, own) || is_short_for(own, name)
}

impl Job {
    /// This user's only job on this machine.
    pub fn only() -> Result<Self, Error> {
        Self::one_of(find_jobs())?.ok_or(Error::NoJob)
    }

    /// The job of a rank, of its wrapper, of its launcher, or of whatever started the launcher.
    pub fn of_pid(pid: u32) -> Result<Self, Error> {
        // A thread's id names its process too.
        let process = Proc(Proc(pid).status("Tgid").ok_or(Error::NoProcess(pid))?);
        let environment = process.environment();
        let claim = Environment(environment.as_deref().unwrap_or_default()).claim();
        if claim.is_some_and(|claim| !claim.fits()) {
            return Err(Error::TooManyRanks);
        }
        if let Some(job) = Self::one_of(Census::take().jobs_of(process))? {
            return Ok(job);
        }
        let name = process.name();
        Err(match environment {
            Ok(_) => Error::NotMpi { pid, name },
            Err(error) => Error::of_process(pid, error),
        })
    }

    fn one_of(mut jobs: Vec<Self>) -> Result<Option<Self>, Error> {
        match jobs.len() {
            0 | 1 => Ok(jobs.pop()),
            _ => Err(Error::SeveralJobs(jobs)),
        }
    }

    /// A process id that names this job and no other: that of its first rank on this machine.
    pub fn pid(&self) -> Option<u32> {
        let first = self.members.iter().find_map(|member| match member.place {
            Place::Local { pid, .. } => Some(pid),
            _ => None,
        });
        first.or(self.launcher.as_ref().map(|launcher| launcher.pid))
    }

    /// The program of the first rank that was found.
    pub fn program(&self) -> Option<&str> {
        let mut processes = self.members.iter().flat_map(|member| &member.process);
        processes.next().map(|process| process.program.as_str())
    }
}

impl Member {
    /// The rank in the model's terms, given what was seen of it.
    pub fn seen_as(&self, observation: Observation) -> Rank {
        Rank {
            rank: self.rank,
            process: self.process.clone(),
            observation,
        }
    }

    pub(crate) fn live(&self) -> Option<LiveRank> {
        let Place::Local { pid, started } = self.place else {
            return None;
        };
        let process = Proc(pid);
        Some(LiveRank { process, started })
    }
}

impl Place {
    /// Why a rank that is neither here nor in a core cannot be read.
    pub(crate) fn absence(&self) -> Observation {
        match self {
            Self::Exited => Observation::Exited,
            Self::Unknown(reason) => Observation::Unreachable(reason.clone()),
            _ => Observation::Unreachable(
                "it runs on another machine\nhelp: run mpiscope there".into(),
            ),
        }
    }
}
