//! What can go wrong, and what to do about it.

use std::fmt;
use std::io;
use std::path::PathBuf;

use mpiscope_inspect::claim::MAX_RANKS;
use nix::unistd::{Group, User, getegid, geteuid};

use crate::proc::Proc;
use crate::{CoreProblem, Job};

const ROOT: u32 = 0;

pub(crate) const TRY_AGAIN: &str = "help: the machine may be overloaded; try again";

/// A user and a primary group.
type Ids = (u32, u32);

/// Why a job, or one of its ranks, cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// This user has no job here.
    #[error(
        "you have no MPI job running on this machine\n\
         help: run mpiscope on a node of the job, as the job's user and group, or name a \
         process id, a snapshot or core files"
    )]
    NoJob,
    /// Nothing says which of these jobs is meant.
    #[error("{}help: add the process id of the one that you mean to the command", Listing(.0))]
    SeveralJobs(Vec<Job>),
    /// No process has this id.
    #[error("there is no process {0} on this machine\nhelp: `mpiscope ps` lists the MPI jobs")]
    NoProcess(u32),
    /// The process has nothing to do with MPI.
    #[error(
        "process {pid} ({name}) is not an MPI process, and has started none on this machine\n\
         help: `mpiscope ps` lists the MPI jobs"
    )]
    NotMpi {
        /// Its id.
        pid: u32,
        /// Its name.
        name: String,
    },
    /// The launcher's variables describe a larger job than can be held.
    #[error(
        "the job has more ranks than the limit of {MAX_RANKS}\n\
         help: if it has not, unset the stray PMI_, OMPI_ or SLURM_ variables that say so"
    )]
    TooManyRanks,
    /// The kernel keeps us out of a process.
    #[error("not permitted to read process {0}: {1}")]
    Denied(u32, Denial),
    /// The process ended after it was found.
    #[error("process {0} exited while it was being read\nhelp: try again")]
    Exited(u32),
    /// A system call failed for a reason that we do not know better than the kernel.
    #[error("cannot read process {0}: {1}\n{TRY_AGAIN}")]
    Process(u32, io::Error),
    /// A file is not a usable core of this job.
    #[error("cannot read {0}: {1}")]
    Core(PathBuf, CoreProblem),
}

impl Error {
    /// Explains a failed system call on a process.
    pub(crate) fn of_process(pid: u32, error: io::Error) -> Self {
        if Proc(pid).has_exited() {
            Self::Exited(pid)
        } else if error.kind() == io::ErrorKind::PermissionDenied {
            Self::Denied(pid, Denial::of(Proc(pid)))
        } else {
            Self::Process(pid, error)
        }
    }
}

/// Which of the checks in ptrace(2) refused us.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Denial {
    /// The process is another user's.
    #[error("it belongs to {0}\nhelp: run mpiscope as that user, or as root")]
    OtherUser(String),
    /// The process is ours, but was started with another primary group, as by `newgrp`.
    #[error("it runs in group {0}, and you do not\nhelp: run mpiscope after `newgrp {0}`")]
    OtherGroup(String),
    /// A process can have only one tracer.
    #[error(
        "process {0} ({1}) is tracing it\n\
         help: detach that debugger, or stop the rank in it"
    )]
    Traced(u32, String),
    /// Yama lets a process trace only its descendants, and those that allow it.
    #[error(
        "kernel.yama.ptrace_scope is 1\n\
         help: start the job with `mpiscope run`, or ask for \
         `sysctl kernel.yama.ptrace_scope=0`, or run mpiscope as root"
    )]
    YamaRestricted,
    /// Yama lets only root trace, or nobody.
    #[error(
        "kernel.yama.ptrace_scope is {0}\n\
         help: at 2 only root may attach, and at 3 nobody; end the job with SIGABRT and give \
         mpiscope its core files"
    )]
    YamaForbidden(u32),
    /// None of the above.
    #[error(
        "it is set-id or not dumpable, or a security policy forbids ptrace\n\
         help: run mpiscope as root; in a container, add the SYS_PTRACE capability"
    )]
    Policy,
}

impl Denial {
    fn of(process: Proc) -> Self {
        let us = (geteuid().as_raw(), getegid().as_raw());
        let owner = process.status("Uid").zip(process.status("Gid"));
        let tracer = process.status("TracerPid").filter(|&pid| pid != 0);
        let yama = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope");
        let yama = yama.ok().and_then(|scope| scope.trim().parse().ok());
        Self::judge(us, owner, tracer, yama)
    }

    fn judge(
        (us, our_group): Ids,
        owner: Option<Ids>,
        tracer: Option<u32>,
        yama: Option<u32>,
    ) -> Self {
        match (owner, tracer, yama) {
            (Some((uid, _)), ..) if us != ROOT && uid != us => Self::OtherUser(user_name(uid)),
            (Some((_, gid)), ..) if us != ROOT && gid != our_group => {
                Self::OtherGroup(group_name(gid))
            }
            (_, Some(pid), _) => Self::Traced(pid, Proc(pid).name()),
            (.., Some(1)) if us != ROOT => Self::YamaRestricted,
            (.., Some(scope @ 2..)) => Self::YamaForbidden(scope),
            _ => Self::Policy,
        }
    }
}

fn user_name(uid: u32) -> String {
    match User::from_uid(uid.into()) {
        Ok(Some(user)) => format!("user {}", user.name),
        _ => format!("user {uid}"),
    }
}

fn group_name(gid: u32) -> String {
    let group = Group::from_gid(gid.into()).ok().flatten();
    group.map_or_else(|| gid.to_string(), |group| group.name)
}

struct Listing<'a>(&'a [Job]);

impl fmt::Display for Listing<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{} MPI jobs are running:", self.0.len())?;
        for job in self.0 {
            let pid = job.pid().unwrap_or_default();
            let plural = if job.members.len() == 1 { "" } else { "s" };
            let program = job.program().unwrap_or_default().escape_debug();
            let size = job.members.len();
            writeln!(f, "  {pid:>7}  {size} rank{plural} of {program}")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_denial_names_the_first_obstacle() {
        let (root, user) = ((ROOT, ROOT), (7, 7));
        for (us, owner, yama, denial) in [
            (user, root, 1, Denial::OtherUser("user root".into())),
            (user, (7, ROOT), 1, Denial::OtherGroup("root".into())),
            (user, user, 1, Denial::YamaRestricted),
            (user, user, 0, Denial::Policy),
            (root, user, 3, Denial::YamaForbidden(3)),
            (root, user, 1, Denial::Policy),
        ] {
            assert_eq!(Denial::judge(us, Some(owner), None, Some(yama)), denial);
        }
    }
}
