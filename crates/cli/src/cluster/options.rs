//! The options that reach other nodes, and the choice between one machine and many.

use std::collections::HashSet;
use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use mpiscope_host::remote::{
    Engine, Host, Hosts, Plan, RemoteShell, SlurmName, outermost_launchers, own_launchers,
};
use mpiscope_host::{Error, Job, Place};

use super::{Cluster, is_address, short_name};
use crate::job::Source;
use crate::{Result, time};

const HEADING: &str = "Other nodes";

/// Which other nodes to visit.
#[derive(clap::Args)]
pub struct Nodes {
    /// Read this Slurm job or step, through srun
    #[arg(help_heading = HEADING, long, value_name = "JOBID[.STEP]", conflicts_with = "job")]
    slurm: Option<SlurmName>,
    /// Visit these nodes too, such as n[01-16],gpu3
    #[arg(help_heading = HEADING, long, value_name = "LIST")]
    hosts: Vec<Hosts>,
    /// Visit the nodes in a launcher's host file too
    #[arg(help_heading = HEADING, long, value_name = "FILE")]
    hostfile: Vec<PathBuf>,
    /// Read only the ranks on this machine
    #[arg(help_heading = HEADING, long, conflicts_with_all = ["slurm", "hosts", "hostfile", "rsh"])]
    local: bool,
    #[command(flatten)]
    access: Access,
}

/// How to visit them.
#[derive(Clone, clap::Args)]
pub struct Access {
    /// Reach nodes with this command [default: srun in a Slurm job, otherwise ssh]
    #[arg(help_heading = HEADING, long, value_name = "COMMAND")]
    pub rsh: Option<RemoteShell>,
    /// Where mpiscope is on them [default: the same path as here]
    #[arg(help_heading = HEADING, long, value_name = "PATH")]
    pub remote_mpiscope: Option<String>,
    /// Visit this many at once
    #[arg(help_heading = HEADING, long, value_name = "NODES", default_value = "64")]
    pub fanout: NonZero<usize>,
    /// Spend at most this long waiting for them
    #[arg(help_heading = HEADING, long, value_name = "TIME", default_value = "60s", value_parser = time::parse)]
    pub timeout: Duration,
}

impl Nodes {
    /// Whether they name a job, or nodes to find one on.
    pub fn are_named(&self) -> bool {
        self.slurm.is_some() || !self.hosts.is_empty() || !self.hostfile.is_empty()
    }

    /// Whether no other machine is to be asked anything.
    pub fn are_local(&self) -> bool {
        self.local
    }

    /// Finds the live job of this process, or else the one that the options or this machine have.
    pub fn find(&self, pid: Option<u32>) -> Result<Source> {
        let mut named = Hosts::default();
        for file in &self.hostfile {
            named.extend(Hosts::from_file(file)?.as_slice().iter().cloned());
        }
        named.extend(self.hosts.iter().flat_map(Hosts::as_slice).cloned());
        match &self.slurm {
            Some(name) => self.access.cluster(Plan::of_slurm(name)?, &named),
            None if self.local => Ok(Source::Job(pid.map_or_else(Job::only, Job::of_pid)?)),
            None => self.access.find(pid, &named),
        }
    }
}

impl Access {
    /// The same choices as options, for another mpiscope.
    pub fn to_options(&self) -> Vec<String> {
        let options = [
            self.rsh.as_ref().map(|shell| format!("--rsh={shell}")),
            (self.remote_mpiscope.as_ref()).map(|path| format!("--remote-mpiscope={path}")),
            Some(format!("--fanout={}", self.fanout)),
            Some(format!("--timeout={}", self.timeout.as_secs_f64())),
        ];
        options.into_iter().flatten().collect()
    }

    /// Finds a job wherever its launcher says it is, and on the `named` nodes.
    fn find(&self, mut pid: Option<u32>, named: &Hosts) -> Result<Source> {
        let mut here = pid.map_or_else(Job::only, Job::of_pid);
        let any_named = !named.as_slice().is_empty();
        // What runs here may then have nothing to do with the job that is meant.
        let is_elsewhere =
            pid.is_none() && any_named && !named.as_slice().iter().any(Host::is_here);
        let is_whole = |job: &Job| job.members.iter().all(|member| is_settled(&member.place));
        match &here {
            Ok(job) if is_elsewhere && is_whole(job) => {
                return self.cluster(Plan::default(), named);
            }
            Ok(job) if is_whole(job) => return Ok(Source::Job(here?)),
            Err(Error::SeveralJobs(_)) if is_elsewhere && own_launchers().len() != 1 => {
                return self.cluster(Plan::default(), named);
            }
            // On a login node there may be a launcher and no rank.
            Err(Error::NoJob | Error::SeveralJobs(_)) if pid.is_none() => match own_launchers()[..]
            {
                [only] => {
                    pid = Some(only);
                    here = Job::of_pid(only);
                }
                _ if any_named && matches!(here, Err(Error::NoJob)) => {}
                [] => return Ok(Source::Job(here?)),
                ref several if matches!(here, Err(Error::NoJob)) => {
                    return Err(choose_among(several));
                }
                _ => return Ok(Source::Job(here?)),
            },
            Err(Error::NoProcess(_) | Error::Denied(..)) => return Ok(Source::Job(here?)),
            _ => {}
        }
        if let several @ [_, _, ..] = &pid.map_or_default(outermost_launchers)[..] {
            return Err(choose_among(several));
        }
        let plan = Plan::of_process(pid, here.as_ref().ok(), self.timeout / 4);
        if is_elsewhere && are_surely_apart(&plan.hosts, named) {
            return self.cluster(Plan::default(), named);
        }
        if any_named || plan.hosts.as_slice().iter().any(|host| !host.is_here()) {
            return self.cluster(plan, named);
        }
        match (here, plan.doubt) {
            (Ok(mut job), doubt) => {
                for member in &mut job.members {
                    if let (Place::Unknown(reason), Some(doubt)) = (&mut member.place, &doubt) {
                        *reason = format!("{}; {reason}", first_line(doubt));
                    }
                }
                Ok(Source::Job(job))
            }
            (Err(_), Some(doubt)) => {
                let help = "help: name the job's nodes with --hosts or --hostfile";
                Err(format!("{}\n{help}", first_line(&doubt)).into())
            }
            (Err(error), None) => Err(error.into()),
        }
    }

    fn cluster(&self, mut plan: Plan, named: &Hosts) -> Result<Source> {
        plan.hosts.extend(named.as_slice().iter().cloned());
        let engine = match (&self.rsh, plan.selector.slurm_job) {
            (None, Some(job)) => Engine::Slurm(job),
            (shell, _) => Engine::Shell(shell.clone().unwrap_or_default()),
        };
        let own_path = || std::env::current_exe().map(|path| path.display().to_string());
        Ok(Source::Cluster(Box::new(Cluster {
            program: self.remote_mpiscope.clone().map_or_else(own_path, Ok)?,
            width: self.fanout.get(),
            timeout: self.timeout,
            time_spent: Duration::ZERO,
            visit_time: Duration::ZERO,
            failures: Default::default(),
            engine,
            plan,
        })))
    }
}

/// Whether a launcher's known hosts are none of the named ones. An address may stand for any.
fn are_surely_apart(launched: &Hosts, named: &Hosts) -> bool {
    let names = |hosts: &Hosts| -> HashSet<_> {
        hosts
            .as_slice()
            .iter()
            .map(|host| short_name(host.as_str()))
            .collect()
    };
    let (launched, named) = (names(launched), names(named));
    !launched.is_empty()
        && launched.is_disjoint(&named)
        && !launched.union(&named).any(|name| is_address(name))
}

fn is_settled(place: &Place) -> bool {
    !matches!(place, Place::Remote | Place::Unknown(_))
}

fn choose_among(launchers: &[u32]) -> crate::Error {
    let pids = Vec::from_iter(launchers.iter().map(u32::to_string));
    let pids = mpiscope_report::text::list(&pids, "and");
    let help = "help: name one, as in `mpiscope why PID`";
    format!("you have several launchers here: processes {pids}\n{help}").into()
}

pub(super) fn first_line(message: &str) -> &str {
    message.lines().next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_launcher_is_passed_over_only_if_its_hosts_are_surely_others() {
        let launched = "head,n1.example".parse().unwrap();
        let verdicts = ["n2", "n[1-2]", "me@n1", "10.0.0.2"]
            .map(|named| super::are_surely_apart(&launched, &named.parse().unwrap()));
        assert_eq!(verdicts, [true, false, false, false]);
    }
}
