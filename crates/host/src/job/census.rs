//! Sorts this machine's processes into jobs.

use std::collections::BTreeMap;
use std::path::PathBuf;

use mpiscope_inspect::claim::{Claim, Environment, hydra_id};
use mpiscope_inspect::model::{Process, WorldRank};
use nix::unistd::{SysconfVar, sysconf};

use super::{Job, Launcher, Member, Place, host_name};
use crate::binary::{self, owner};
use crate::parallel;
use crate::proc::{MapsLine, Proc, Stat};

/// For this long after a rank starts, its launcher may still be starting the others.
const LAUNCH_SECONDS: f64 = 1.0;

const SHELLS: &[&str] = &["sh", "bash", "dash", "zsh", "ksh", "csh", "tcsh", "time"];

/// The processes that were alive at one moment.
pub struct Census {
    pub(super) processes: BTreeMap<Proc, Entry>,
    /// When it began, in seconds since boot. Nothing that started later need be in it.
    taken: f64,
}

pub(super) struct Entry {
    pub stat: Stat,
    pub claim: Option<Claim>,
}

/// The processes of one job.
#[derive(Default)]
struct World {
    /// For each rank, its process with any wrappers above it and children below it.
    claimants: BTreeMap<u32, Vec<Proc>>,
    daemon: Option<Proc>,
}

impl Census {
    pub fn take() -> Self {
        let taken = uptime().unwrap_or(0.0);
        let all = Proc::all();
        let entries = parallel::map(parallel::for_processes(all.len()), all, |process| {
            let stat = process.stat().filter(|stat| !stat.has_exited())?;
            let environment = process.environment().unwrap_or_default();
            // A launcher starts our own remote collectors, but they are no job.
            let claim = Environment(&environment).claim();
            let claim = claim.filter(|claim| process.0 != std::process::id() && claim.fits());
            Some((process, Entry { stat, claim }))
        });
        Self {
            processes: entries.into_iter().flatten().collect(),
            taken,
        }
    }

    /// Every launched job, then the programs that use MPI without a launcher.
    pub fn jobs(&self) -> Vec<Job> {
        let mut jobs = self.launched(|_| true);
        jobs.extend(self.singletons(|_| true));
        jobs
    }

    /// The job that `process` is part of, or else those that it started.
    pub fn jobs_of(&self, process: Proc) -> Vec<Job> {
        let own = self.launched(|claimant| claimant == process);
        if !own.is_empty() {
            return own;
        }
        let descends = |descendant| self.lineage(descendant).any(|up| up == process);
        let mut started = self.launched(descends);
        // A launcher stands for its first world, not for those that were spawned from it.
        started.dedup_by(|later, earlier| later.launcher == earlier.launcher);
        if started.is_empty() {
            started.extend(self.listed_job(process));
        }
        if started.is_empty() {
            // Under Slurm, hydra's ranks descend from slurmstepd, but its srun names their job.
            let family = self.processes.keys().filter(|&&it| descends(it));
            let ids = Vec::from_iter(family.filter_map(|it| hydra_id(&it.arguments())));
            started = self.launched(|_| !ids.is_empty());
            started.retain(|job| ids.contains(&job.id));
        }
        if started.is_empty() {
            started = self.singletons(descends);
        }
        if started.is_empty() && self.processes.contains_key(&process) && contains_mpi(process) {
            started.push(self.singleton(process));
        }
        started
    }

    /// A process, then its ancestors.
    pub(super) fn lineage(&self, process: Proc) -> impl Iterator<Item = Proc> {
        let parent = |child: &Proc| Some(self.processes.get(child)?.stat.parent);
        // Ids that were reused during the census could form a loop.
        let ancestors = std::iter::successors(Some(process), parent).take(self.processes.len());
        ancestors.filter(|process| self.processes.contains_key(process))
    }

    /// The launched jobs in which some process is `wanted`, oldest first.
    pub(super) fn launched(&self, wanted: impl Fn(Proc) -> bool) -> Vec<Job> {
        let mut jobs: Vec<_> = self
            .worlds()
            .into_iter()
            .filter(|(_, world)| world.claimants.values().flatten().any(|&p| wanted(p)))
            .filter_map(|((id, _), world)| self.job(id, &world))
            .collect();
        jobs.sort_by_key(|job| {
            let pid = job.pid().map(Proc);
            (
                pid.and_then(|p| Some(self.processes.get(&p)?.stat.started)),
                pid,
            )
        });
        jobs
    }

    /// Worlds by name and process namespace: launchers in two containers may choose one name.
    fn worlds(&self) -> BTreeMap<(String, Option<PathBuf>), World> {
        let mut names = BTreeMap::new();
        let mut worlds = BTreeMap::<_, World>::new();
        for (&process, entry) in &self.processes {
            let Some(claim) = &entry.claim else { continue };
            let mut lineage = self.lineage(process);
            let daemon = lineage.find(|up| self.processes[up].claim.as_ref() != Some(claim));
            let name = names.entry((daemon, &claim.job)).or_insert_with(|| {
                let id = claim.job.clone().or_else(|| daemon.map(name_from_daemon));
                let namespace = daemon.and_then(|daemon| daemon.path("ns/pid").read_link().ok());
                (id.unwrap_or_default(), namespace)
            });
            let world = worlds.entry(name.clone()).or_default();
            world.claimants.entry(claim.rank).or_default().push(process);
            // A rank's orphaned child has init for a parent, and the true daemon is younger.
            let age = |daemon: &Proc| (self.processes[daemon].stat.started, *daemon);
            world.daemon = world.daemon.into_iter().chain(daemon).max_by_key(age);
        }
        worlds
    }

    fn job(&self, id: String, world: &World) -> Option<Job> {
        let first = world.claimants.values().flatten().next()?;
        let claim = self.processes[first].claim.as_ref()?;
        let any = |test: fn(Proc) -> bool| world.claimants.values().flatten().any(|&p| test(p));
        if claim.needs_mpi && !any(uses_mpi) && !any(contains_mpi) {
            return None;
        }
        let highest = *world.claimants.last_key_value()?.0;
        let size = claim.size.unwrap_or(0).max(highest + 1);
        let missing = self.place_of_missing(world, claim);
        let threads = parallel::for_processes(world.claimants.len());
        let members = parallel::map(threads, 0..size, |rank| {
            let claimants = world.claimants.get(&rank);
            match claimants.and_then(|claimants| self.choose(claimants)) {
                Some(process) => self.member(rank, process),
                None => Member {
                    rank: WorldRank(rank),
                    process: None,
                    place: missing.clone(),
                },
            }
        });
        let mut job = Job {
            id,
            launcher: world.daemon.map(|daemon| self.named(self.launcher(daemon))),
            daemon: world.daemon.map(|daemon| self.named(daemon)),
            exited_here: self.exited_here(world, claim),
            members,
        };
        if let Some(launcher) = &job.launcher
            && job.members.len() > world.claimants.len()
        {
            self.complete(&mut job.members, super::mpir_table(launcher.pid));
        }
        Some(job)
    }

    /// The rank itself, among the wrappers above it and the children that it has forked.
    fn choose(&self, claimants: &[Proc]) -> Option<Proc> {
        if let [only] = claimants {
            return Some(*only);
        }
        claimants.iter().copied().min_by_key(|process| {
            let stat = &self.processes[process].stat;
            let is_shell = SHELLS.contains(&stat.name.as_str());
            let depth = self.lineage(*process).count();
            (!uses_mpi(*process), is_shell, stat.started, depth)
        })
    }

    /// A rank without a process has exited only if it cannot be anywhere else.
    fn place_of_missing(&self, world: &World, claim: &Claim) -> Place {
        if claim.size.is_none() || claim.local_size != claim.size {
            let remedy = "help: name the job's other nodes with --hosts or --hostfile";
            return Place::Unknown(format!("it was not found on {}\n{remedy}", host_name()));
        }
        self.place_of_local_missing(world)
    }

    fn exited_here(&self, world: &World, claim: &Claim) -> u32 {
        let started = claim.local_size.unwrap_or(0);
        let missing = started.saturating_sub(world.claimants.len() as u32);
        let are_gone = missing > 0 && matches!(self.place_of_local_missing(world), Place::Exited);
        if are_gone { missing } else { 0 }
    }

    /// What became of the ranks that were to start on this machine, and have no process.
    fn place_of_local_missing(&self, world: &World) -> Place {
        let is_child = |entry: &&Entry| Some(entry.stat.parent) == world.daemon;
        let mut children = self.processes.values().filter(is_child);
        if children.clone().any(|child| child.claim.is_none()) {
            return Place::Unknown(
                "it was not found, but may be a child of the launcher that cannot be identified\n\
                 help: try again, as root if the program is set-id"
                    .into(),
            );
        }
        let age = |child: &Entry| self.taken - seconds(child.stat.started);
        if children.any(|child| age(child) < LAUNCH_SECONDS) {
            return Place::Unknown("it may not have started yet\nhelp: try again".into());
        }
        Place::Exited
    }

    fn launcher(&self, daemon: Proc) -> Proc {
        let is_hydra = |up: &Proc| self.processes[up].stat.name.starts_with("mpi");
        let process = match self.processes[&daemon].stat.name.as_str() {
            "hydra_pmi_proxy" => self.lineage(daemon).nth(1).filter(is_hydra),
            _ => None,
        };
        process.unwrap_or(daemon)
    }

    pub(super) fn named(&self, process: Proc) -> Launcher {
        let name = self.processes[&process].stat.name.clone();
        let pid = process.0;
        Launcher { pid, name }
    }

    fn member(&self, rank: u32, process: Proc) -> Member {
        let (pid, stat) = (process.0, &self.processes[&process].stat);
        let program = process.executable().map(|path| path.display().to_string());
        Member {
            rank: WorldRank(rank),
            process: Some(Process {
                host: host_name().to_owned(),
                pid,
                program: program.unwrap_or_else(|_| stat.name.clone()),
            }),
            place: Place::Local {
                pid,
                started: stat.started,
            },
        }
    }

    /// A job of one rank for each `wanted` process that uses MPI and did not inherit it.
    fn singletons(&self, wanted: impl Fn(Proc) -> bool + Sync) -> Vec<Job> {
        let threads = parallel::for_processes(self.processes.len());
        let jobs = parallel::map(threads, &self.processes, |(&process, entry)| {
            let is_free = entry.claim.is_none() && wanted(process);
            (is_free && uses_mpi(process) && !uses_mpi(entry.stat.parent))
                .then(|| self.singleton(process))
        });
        jobs.into_iter().flatten().collect()
    }

    fn singleton(&self, process: Proc) -> Job {
        Job {
            id: local_id(process),
            launcher: None,
            daemon: None,
            exited_here: 0,
            members: vec![self.member(0, process)],
        }
    }
}

/// A name for a job that has none, from the process that stands for it.
pub(super) fn local_id(process: Proc) -> String {
    format!("{}:{}", host_name(), process.0)
}

fn name_from_daemon(daemon: Proc) -> String {
    hydra_id(&daemon.arguments()).unwrap_or_else(|| local_id(daemon))
}

/// How long ago a process began.
pub fn age(process: Proc) -> Option<std::time::Duration> {
    let age = uptime()? - seconds(process.stat()?.started);
    std::time::Duration::try_from_secs_f64(age.max(0.0)).ok()
}

fn seconds(clock_ticks: u64) -> f64 {
    let rate = sysconf(SysconfVar::CLK_TCK).ok().flatten();
    clock_ticks as f64 / rate.unwrap_or(100) as f64
}

fn uptime() -> Option<f64> {
    let times = std::fs::read_to_string("/proc/uptime").ok()?;
    times.split(' ').next()?.parse().ok()
}

/// As [`uses_mpi`], but also sees a static link, at the cost of reading symbols.
fn contains_mpi(process: Proc) -> bool {
    crate::live::address_space(process).is_ok_and(|space| space.has_mpi())
}

pub fn uses_mpi(process: Proc) -> bool {
    let is_mpi = |line: &MapsLine| owner::is_mpi_library(&binary::file_name(&line.mapping.path));
    process.maps().unwrap_or_default().iter().any(is_mpi)
}
