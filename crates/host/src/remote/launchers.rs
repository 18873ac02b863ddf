//! What a launcher's process, command line and children say about its job.

use std::collections::HashSet;
use std::path::Path;

use mpiscope_inspect::claim::{Environment, hydra_id};

use super::command_line::HOST_LISTS;
use super::{CommandLine, Hosts, find_program};
use crate::job::uses_mpi;
use crate::launch::family;
use crate::proc::Proc;
use crate::{Error, Job};

/// The programs that know where a job's ranks are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LauncherKind {
    /// `mpiscope run`.
    Starter,
    /// The `mpirun` of Open MPI 3 and 4.
    Orterun,
    /// That of Open MPI 5.
    Prterun,
    /// That of MPICH.
    Hydra,
    /// Slurm's.
    Srun,
}

impl LauncherKind {
    /// Which launcher this file is. Links to it must have been followed.
    pub fn of_program(program: &Path) -> Option<Self> {
        match program.file_name()?.to_str()? {
            "orterun" => Some(Self::Orterun),
            "prte" | "prterun" | "ompi-prterun" => Some(Self::Prterun),
            "mpiexec.hydra" => Some(Self::Hydra),
            "srun" => Some(Self::Srun),
            _ => None,
        }
    }

    pub(super) fn of(process: Proc) -> Option<Self> {
        let program = process.executable().ok()?;
        if program.ends_with("mpiscope") {
            return (process.arguments().get(1)? == "run").then_some(Self::Starter);
        }
        Self::of_program(&program)
    }
}

/// The launchers that are `root` or descend from it, outermost first.
pub(super) fn launchers_under(root: Proc) -> Vec<(Proc, LauncherKind)> {
    let processes = family(|process, _| process == root).into_iter();
    let launchers =
        processes.filter_map(|(process, _)| Some((process, LauncherKind::of(process)?)));
    launchers.collect()
}

/// The pids of the outermost MPI launchers that are `pid` or descend from it.
pub fn outermost_launchers(pid: u32) -> Vec<u32> {
    let (mut launchers, mut launched) = (Vec::new(), HashSet::new());
    for (process, stat) in family(|process, _| process.0 == pid) {
        if launched.contains(&stat.parent) {
            launched.insert(process);
        } else if LauncherKind::of(process).is_some_and(|kind| kind != LauncherKind::Starter) {
            launched.insert(process);
            launchers.push(process.0);
        }
    }
    launchers
}

/// Whether a launcher's MPIR table may hold other processes than the ranks of the job under it.
pub fn may_list_other_processes(launcher: Proc) -> bool {
    let parent = |process: Proc| Some(process.stat()?.parent);
    match LauncherKind::of(launcher) {
        Some(LauncherKind::Starter) => {
            let words = launcher.arguments();
            let mut options = words.iter().take_while(|word| *word != "--");
            // A script's table is of the launch that started last, which may have ended.
            let is_child = |pid| parent(Proc(pid)) == Some(launcher);
            options.any(|word| word == "--daemons")
                || !outermost_launchers(launcher.0).into_iter().all(is_child)
        }
        // Inside an allocation, mpirun has srun start its daemons.
        Some(LauncherKind::Srun) => parent(launcher)
            .and_then(LauncherKind::of)
            .is_some_and(|kind| kind != LauncherKind::Starter),
        _ => false,
    }
}

/// A pid for each job that `pid` has started and that still runs. A script may have none or several.
pub fn launches(pid: u32) -> Vec<u32> {
    let launchers = outermost_launchers(pid);
    if !launchers.is_empty() {
        return [singletons_beside(&launchers, pid), launchers].concat();
    }
    match Job::of_pid(pid) {
        Err(Error::NotMpi { .. } | Error::NoProcess(_)) => Vec::new(),
        Err(Error::SeveralJobs(jobs)) => jobs.iter().filter_map(Job::pid).collect(),
        found => vec![found.ok().and_then(|job| job.pid()).unwrap_or(pid)],
    }
}

/// The MPI processes under `pid` that neither descend from these launchers nor started one.
fn singletons_beside(launchers: &[u32], pid: u32) -> Vec<u32> {
    let (mut singletons, mut taken) = (Vec::new(), HashSet::new());
    for (process, stat) in family(|process, _| process.0 == pid) {
        if taken.contains(&stat.parent) || launchers.contains(&process.0) {
            taken.insert(process);
        } else if uses_mpi(process) && outermost_launchers(process.0).is_empty() {
            taken.insert(process);
            singletons.push(process.0);
        }
    }
    singletons
}

/// The pids of this user's launchers here, without those that another one started.
pub fn own_launchers() -> Vec<u32> {
    let user = nix::unistd::geteuid().as_raw();
    let is_ours =
        |process: Proc| LauncherKind::of(process).is_some() && process.status("Uid") == Some(user);
    let members = family(|process, _| is_ours(process));
    let has_parent_among = |parent| members.iter().any(|(process, _)| *process == parent);
    let outermost = members
        .iter()
        .filter(|(_, stat)| !has_parent_among(stat.parent));
    outermost.map(|(process, _)| process.0).collect()
}

/// The name and the hosts of a hydra job, whose launcher may be stripped of its MPIR table.
pub(super) fn hydra_job(mpiexec: Proc) -> (Option<String>, Hosts) {
    const PROXY: &str = "hydra_pmi_proxy";
    let (mut id, mut hosts) = (None, Hosts::default());
    // It keeps one remote shell running for each other node.
    let descendants = family(|_, stat| stat.parent == mpiexec).into_iter();
    for (child, stat) in descendants.filter(|(_, stat)| stat.parent == mpiexec) {
        let words = child.arguments();
        let proxy = words
            .iter()
            .position(|word| word.trim_matches('"').ends_with(PROXY));
        let line = words.join(" ");
        let all_words = Vec::from_iter(line.split(' ').map(str::to_owned));
        id = id.or_else(|| hydra_id(&all_words));
        if let Some(index @ 2..) = proxy.filter(|_| stat.name != "srun") {
            hosts.extend(words[index - 1].parse().ok());
        }
    }
    if hosts.as_slice().is_empty() {
        hosts = given_hosts(mpiexec).unwrap_or_default();
    }
    (id, hosts)
}

/// The hosts on a launcher's command line, or in the file that it was given.
pub(super) fn given_hosts(launcher: Proc) -> Option<Hosts> {
    let words = launcher.arguments();
    let environment = launcher.read("environ").unwrap_or_default();
    let environment = Environment(&environment);
    let (search_path, directory) = (
        environment.get("PATH").unwrap_or_default(),
        launcher.path("cwd"),
    );
    let is_program = |word: &_| find_program(word, search_path.as_ref(), &directory).is_some();
    let line = CommandLine::parse(&words, 0, is_program);
    let values = |names: &[&str]| {
        let indices = line.values(names).into_iter().flatten();
        Vec::from_iter(indices.map(|index| CommandLine::bare(&words[index])))
    };
    let mut names = values(&HOST_LISTS);
    names.retain(|name| name.parse::<u32>().is_err());
    if !names.is_empty() {
        return names.join(",").parse().ok();
    }
    let file = values(&["f", "hostfile", "machinefile"]).pop();
    let path = directory.join(file.or(environment.get("HYDRA_HOST_FILE"))?);
    path.is_file().then(|| Hosts::from_file(&path).ok())?
}
