//! Asking any vendor's `mqs` plugin for a job's queues.
//!
//! The plugin runs in a child process, which also stops the ranks. However that child ends, the
//! kernel releases them.

mod choice;
mod worker;

use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command};
use std::time::Duration;

use mpiscope_inspect::model::{Observation, Rank, WorldRank};
use nix::sys::signal::Signal;

use crate::{Member, Place};
pub use choice::PluginChoice;
pub use worker::serve_plugin;
use worker::{Request, Subject};

/// A plugin, and the child process that runs it.
pub struct PluginClient {
    choice: PluginChoice,
    command: Command,
    patience: Duration,
    worker: Option<Worker>,
    hung_on: Option<WorldRank>,
}

struct Worker {
    child: Child,
    channel: BufReader<UnixStream>,
}

impl PluginClient {
    /// `command` must start a process that calls [`serve_plugin`]. A plugin that takes longer than
    /// `patience` over one rank is ended.
    pub fn new(choice: PluginChoice, command: Command, patience: Duration) -> Self {
        Self {
            choice,
            command,
            patience,
            worker: None,
            hung_on: None,
        }
    }

    /// One look at a rank, with its queues as the plugin reports them.
    pub fn ask(&mut self, member: &Member) -> Rank {
        let subject = match &member.place {
            &Place::Local { pid, started } => Ok(Subject::Process { pid, started }),
            Place::Core(core) => Ok(Subject::Core {
                path: core.path().into(),
                sysroot: core.sysroot().into(),
            }),
            elsewhere => Err(elsewhere.absence()),
        };
        let observation = subject.and_then(|subject| self.observe(member.rank, subject));
        member.seen_as(observation.unwrap_or_else(|absence| absence))
    }

    fn observe(&mut self, rank: WorldRank, subject: Subject) -> Result<Observation, Observation> {
        if let Some(rank) = self.hung_on {
            let reason = format!("not asked, since the plugin hung on rank {rank}");
            return Err(Observation::Unreachable(reason));
        }
        let request = Request {
            rank,
            subject,
            plugin: self.choice.clone(),
        };
        let worker = self.worker.take().map_or_else(|| self.start(), Ok);
        let cannot_start = |error| format!("cannot start a process for the plugin: {error}");
        let mut worker = worker.map_err(|error| Observation::Unreachable(cannot_start(error)))?;
        match worker.exchange(&request) {
            Ok(observation) => {
                self.worker = Some(worker);
                Ok(observation)
            }
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                self.hung_on = Some(rank);
                Err(Observation::Unreachable(format!(
                    "the plugin did not answer within {:?}, and was ended; the job is unharmed\n\
                     help: raise --dll-timeout, or leave out --dll",
                    self.patience
                )))
            }
            Err(_) => Err(Observation::Unreachable(format!(
                "the plugin {}; the job is unharmed\n\
                 help: check that it belongs to this MPI, or leave out --dll",
                worker.fate()
            ))),
        }
    }

    fn start(&mut self) -> io::Result<Worker> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(self.patience))?;
        // Plugins print, and that must not end up among the results.
        let command = self
            .command
            .stdin(OwnedFd::from(theirs))
            .stdout(io::stderr());
        let child = command.spawn();
        // While the command holds the other end, we would never see the child close it.
        command.stdin(std::process::Stdio::null());
        Ok(Worker {
            child: child?,
            channel: BufReader::new(ours),
        })
    }
}

impl Worker {
    fn exchange(&mut self, request: &Request) -> io::Result<Observation> {
        // Only we can end a plugin that hangs.
        let _postponed = crate::live::suspension::postpone();
        self.receive::<worker::Ready>()?;
        send(self.channel.get_ref(), request)?;
        self.receive()
    }

    fn receive<T: serde::de::DeserializeOwned>(&mut self) -> io::Result<T> {
        receive(&mut self.channel)
    }

    fn fate(mut self) -> String {
        // A process that has begun to end keeps the status that it had.
        let status = self.child.kill().and_then(|()| self.child.wait()).ok();
        let signal = status.and_then(|status| Signal::try_from(status.signal()?).ok());
        match (signal, status.and_then(|status| status.code())) {
            (Some(signal), _) => format!("crashed with {signal}"),
            (None, Some(code)) => format!("ended its process with status {code}"),
            (None, None) => "crashed".to_owned(),
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn send(mut channel: &UnixStream, message: &impl serde::Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    channel.write_all(&line)
}

fn receive<T: serde::de::DeserializeOwned>(channel: &mut impl BufRead) -> io::Result<T> {
    let mut line = String::new();
    channel.read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}
