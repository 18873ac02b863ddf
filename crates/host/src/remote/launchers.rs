//! What a launcher's process, command line and children say about its job.

use std::path::Path;

use super::{Hosts, RemoteShell};
use crate::job::Environment;
use crate::launch::family;
use crate::proc::Proc;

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

/// Whether a process is a launcher, or has started one that still runs.
pub fn has_launcher(pid: u32) -> bool {
    !launchers_under(Proc(pid)).is_empty()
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

/// The word after any of these options, which may begin with one dash or two.
fn value_of<'a>(words: &'a [String], names: &[&str]) -> Option<&'a str> {
    let is_named = |word: &String| names.contains(&word.trim_start_matches('-'));
    let pair = words.windows(2).find(|pair| is_named(&pair[0]))?;
    Some(&pair[1])
}

/// The remote shell that a launch was told to use, given its words and its environment.
pub fn remote_shell_of(
    words: &[String],
    variable: impl Fn(&str) -> Option<String>,
) -> Option<RemoteShell> {
    let options = [
        "plm_rsh_agent",
        "plm_ssh_agent",
        "launcher-exec",
        "bootstrap-exec",
    ];
    let variables = [
        "OMPI_MCA_plm_rsh_agent",
        "PRTE_MCA_plm_ssh_agent",
        "HYDRA_LAUNCHER_EXEC",
    ];
    let given = value_of(words, &options).map(str::to_owned);
    let agents = given.or_else(|| variables.into_iter().find_map(variable))?;
    // Open MPI takes alternatives. Our own options for plain ssh keep it from asking questions.
    let agent = agents.split(':').next()?.trim();
    (agent != "ssh").then(|| agent.parse().ok())?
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
        id = id.or_else(|| crate::job::hydra_id(&all_words));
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
    let is_list = |word: &String| ["H", "host", "hosts"].contains(&word.trim_start_matches('-'));
    if let Some(option) = words.iter().position(is_list) {
        // Hydra overwrites the commas and colons, so the list runs on to an option or the program.
        let search_path = Environment(&environment).get("PATH").unwrap_or_default();
        let is_program = |word: &str| {
            let mut places = search_path.split(':').chain(["."]);
            places.any(|place| launcher.path("cwd").join(place).join(word).is_file())
        };
        let parts = words[option + 1..].iter().map(String::as_str);
        let parts = parts.take_while(|word| !word.starts_with('-') && !is_program(word));
        let names = parts.filter(|word| word.parse::<u32>().is_err());
        return Vec::from_iter(names).join(",").parse().ok();
    }
    let file = value_of(&words, &["f", "hostfile", "machinefile"]);
    let file = file.or(Environment(&environment).get("HYDRA_HOST_FILE"))?;
    let path = launcher.path("cwd").join(file);
    Path::is_file(&path).then(|| Hosts::from_file(&path).ok())?
}
