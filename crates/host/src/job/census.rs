//! Sorts this machine's processes into jobs.

use std::collections::BTreeMap;
use std::path::PathBuf;

use mpiscope_inspect::model::{Process, WorldRank};
use rayon::prelude::*;

use super::claim::{Claim, Environment};
use super::{Job, Launcher, Member, Place, host_name, is_this_host, mpir_table};
use crate::binary::{self, owner};
use crate::proc::{MapsLine, Proc, Stat};

/// For this long after a rank starts, its launcher may still be starting the others.
const LAUNCH_SECONDS: f64 = 1.0;

/// The unit of the times in `/proc`, on every processor that Linux still supports.
const TICKS_PER_SECOND: f64 = 100.0;

/// How many of a process's nearest descendants are searched for an MPIR table.
const MAX_STARTERS: usize = 16;

const SHELLS: &[&str] = &["sh", "bash", "dash", "zsh", "ksh", "csh", "tcsh", "time"];

/// The processes that were alive at one moment.
pub struct Census(BTreeMap<Proc, Entry>);

struct Entry {
    stat: Stat,
    claim: Option<Claim>,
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
        let entries = Proc::all().into_par_iter().filter_map(|process| {
            let stat = process.stat().filter(|stat| !stat.has_exited())?;
            let environment = process.read("environ").unwrap_or_default();
            // A launcher starts our own remote collectors, but they are no job.
            let claim = Environment(&environment).claim();
            let claim = claim.filter(|_| process.0 != std::process::id());
            Some((process, Entry { stat, claim }))
        });
        Self(entries.collect())
    }

    /// Every launched job. If there is none, the programs that use MPI without a launcher.
    pub fn jobs(&self) -> Vec<Job> {
        let jobs = self.launched(|_| true);
        if jobs.is_empty() {
            return self.singletons(|_| true);
        }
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
            let listed = self.listed_job(process);
            return listed.map_or_else(|| self.singletons(descends), |job| vec![job]);
        }
        started
    }

    /// A process, then its ancestors.
    fn lineage(&self, process: Proc) -> impl Iterator<Item = Proc> {
        let parent = |child: &Proc| Some(self.0.get(child)?.stat.parent);
        // Ids that were reused during the census could form a loop.
        let ancestors = std::iter::successors(Some(process), parent).take(self.0.len());
        ancestors.filter(|process| self.0.contains_key(process))
    }

    /// The launched jobs in which some process is `wanted`, oldest first.
    fn launched(&self, wanted: impl Fn(Proc) -> bool) -> Vec<Job> {
        let mut jobs: Vec<_> = self
            .worlds()
            .into_iter()
            .filter(|(_, world)| world.claimants.values().flatten().any(|&p| wanted(p)))
            .filter_map(|((id, _), world)| self.job(id, &world))
            .collect();
        jobs.sort_by_key(|job| {
            let pid = job.pid().map(Proc);
            (pid.and_then(|p| Some(self.0.get(&p)?.stat.started)), pid)
        });
        jobs
    }

    /// Worlds by name and process namespace: launchers in two containers may choose one name.
    fn worlds(&self) -> BTreeMap<(String, Option<PathBuf>), World> {
        let mut names = BTreeMap::new();
        let mut worlds = BTreeMap::<_, World>::new();
        for (&process, entry) in &self.0 {
            let Some(claim) = &entry.claim else { continue };
            let mut lineage = self.lineage(process);
            let daemon = lineage.find(|up| self.0[up].claim.as_ref() != Some(claim));
            let name = names.entry((daemon, &claim.job)).or_insert_with(|| {
                let id = claim.job.clone().or_else(|| daemon.map(name_from_daemon));
                let namespace = daemon.and_then(|daemon| daemon.path("ns/pid").read_link().ok());
                (id.unwrap_or_default(), namespace)
            });
            let world = worlds.entry(name.clone()).or_default();
            world.claimants.entry(claim.rank).or_default().push(process);
            // A rank's orphaned child has init for a parent, and the true daemon is younger.
            let age = |daemon: &Proc| (self.0[daemon].stat.started, *daemon);
            world.daemon = world.daemon.into_iter().chain(daemon).max_by_key(age);
        }
        worlds
    }

    fn job(&self, id: String, world: &World) -> Option<Job> {
        let first = world.claimants.values().flatten().next()?;
        let claim = self.0[first].claim.as_ref()?;
        if claim.needs_mpi && !world.claimants.values().flatten().any(|&p| uses_mpi(p)) {
            return None;
        }
        let highest = *world.claimants.last_key_value()?.0;
        let size = claim.size.unwrap_or(0).max(highest + 1);
        let missing = self.place_of_missing(world, claim);
        let members = (0..size).into_par_iter().map(|rank| {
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
            members: members.collect(),
        };
        if job.members.len() > world.claimants.len() {
            let table = job
                .launcher
                .as_ref()
                .map(|launcher| mpir_table(launcher.pid));
            self.complete(&mut job.members, table.unwrap_or_default());
        }
        Some(job)
    }

    /// The job in the MPIR table of `process` or of a descendant, for ranks that do not descend
    /// from their launcher: srun's, and those on other machines.
    fn listed_job(&self, process: Proc) -> Option<Job> {
        let depth =
            |&below: &Proc| Some((self.lineage(below).position(|up| up == process)?, below));
        let mut starters: Vec<_> = self.0.keys().filter_map(depth).collect();
        starters.sort_unstable();
        let (starter, table) =
            starters
                .into_iter()
                .take(MAX_STARTERS)
                .find_map(|(_, starter)| {
                    Some((starter, mpir_table(starter.0))).filter(|(_, table)| !table.is_empty())
                })?;
        let is_listed = |claimant: Proc| {
            let rank = self.0[&claimant].claim.as_ref().map(|claim| claim.rank);
            let entry = rank.and_then(|rank| table.get(rank as usize));
            entry.is_some_and(|entry| entry.pid == claimant.0 && is_this_host(&entry.host))
        };
        let mut job = self.launched(is_listed).pop().unwrap_or_else(|| Job {
            id: format!("{}:{}", host_name(), starter.0),
            launcher: None,
            daemon: None,
            members: Vec::new(),
        });
        let unlisted = (job.members.len()..table.len()).map(|rank| Member {
            rank: WorldRank(rank as u32),
            process: None,
            place: Place::Remote,
        });
        job.members.extend(unlisted);
        job.launcher = Some(self.named(starter));
        self.complete(&mut job.members, table);
        Some(job)
    }

    /// Places the ranks that were not found by what their launcher's table says.
    fn complete(&self, members: &mut [Member], table: Vec<Process>) {
        // A spawned world shares its launcher with the world that the table describes.
        let agrees = |(member, entry): (&Member, &Process)| match member.place {
            Place::Local { pid, .. } => self.lineage(Proc(pid)).any(|up| up.0 == entry.pid),
            _ => true,
        };
        if table.len() != members.len() || !members.iter().zip(&table).all(agrees) {
            return;
        }
        // The launcher may know this machine by a name that is not its own.
        let found = members
            .iter()
            .zip(&table)
            .find(|(member, _)| member.process.is_some());
        let alias = found.map(|(_, entry)| entry.host.clone());
        for (member, entry) in members.iter_mut().zip(table) {
            if member.process.is_some() || entry.pid == 0 {
                continue;
            }
            let process = Proc(entry.pid);
            member.place = match self.0.get(&process) {
                _ if !is_this_host(&entry.host) && Some(&entry.host) != alias.as_ref() => {
                    Place::Remote
                }
                Some(found) if found.claim.is_none() => Place::Local {
                    pid: entry.pid,
                    started: found.stat.started,
                },
                // It may have started since the census, or be hidden from it.
                None if process.may_exist() => member.place.clone(),
                _ => Place::Exited,
            };
            member.process = Some(entry);
        }
    }

    /// The rank itself, among the wrappers above it and the children that it has forked.
    fn choose(&self, claimants: &[Proc]) -> Option<Proc> {
        if let [only] = claimants {
            return Some(*only);
        }
        claimants.iter().copied().min_by_key(|process| {
            let stat = &self.0[process].stat;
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
        let is_child = |entry: &&Entry| Some(entry.stat.parent) == world.daemon;
        let mut children = self.0.values().filter(is_child);
        if children.clone().any(|child| child.claim.is_none()) {
            return Place::Unknown(
                "it was not found, but may be a child of the launcher that cannot be identified\n\
                 help: try again, as root if the program is set-id"
                    .into(),
            );
        }
        if children.any(|child| age_in_seconds(&child.stat) < LAUNCH_SECONDS) {
            return Place::Unknown("it may not have started yet\nhelp: try again".into());
        }
        Place::Exited
    }

    fn launcher(&self, daemon: Proc) -> Proc {
        let is_hydra = |up: &Proc| self.0[up].stat.name.starts_with("mpi");
        let process = match self.0[&daemon].stat.name.as_str() {
            "hydra_pmi_proxy" => self.lineage(daemon).nth(1).filter(is_hydra),
            _ => None,
        };
        process.unwrap_or(daemon)
    }

    fn named(&self, process: Proc) -> Launcher {
        let name = self.0[&process].stat.name.clone();
        let pid = process.0;
        Launcher { pid, name }
    }

    fn member(&self, rank: u32, process: Proc) -> Member {
        let (pid, stat) = (process.0, &self.0[&process].stat);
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
    fn singletons(&self, wanted: impl Fn(Proc) -> bool) -> Vec<Job> {
        let is_singleton = |&(&process, entry): &(&Proc, &Entry)| {
            wanted(process) && uses_mpi(process) && !uses_mpi(entry.stat.parent)
        };
        let job = |(&process, _): (&Proc, _)| Job {
            id: format!("{}:{}", host_name(), process.0),
            launcher: None,
            daemon: None,
            members: vec![self.member(0, process)],
        };
        self.0.iter().filter(is_singleton).map(job).collect()
    }
}

fn name_from_daemon(daemon: Proc) -> String {
    hydra_id(&daemon.arguments()).unwrap_or_else(|| format!("{}:{}", host_name(), daemon.0))
}

/// Hydra tells only its daemons which job they serve, in these arguments.
pub fn hydra_id(arguments: &[String]) -> Option<String> {
    let value = |option| arguments.iter().skip_while(|word| *word != option).nth(1);
    Some(format!(
        "hydra:{}:{}",
        value("--control-port")?,
        value("--pgid")?
    ))
}

fn age_in_seconds(stat: &Stat) -> f64 {
    let uptime = std::fs::read_to_string("/proc/uptime").unwrap_or_default();
    let uptime = uptime.split(' ').next().and_then(|s| s.parse().ok());
    uptime.unwrap_or(0.0) - stat.started as f64 / TICKS_PER_SECOND
}

fn uses_mpi(process: Proc) -> bool {
    let is_mpi = |line: &MapsLine| owner::is_mpi_library(&binary::file_name(&line.mapping.path));
    process.maps().unwrap_or_default().iter().any(is_mpi)
}
