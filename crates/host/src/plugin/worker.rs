//! The child process in which a plugin runs.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ffi::OsString;
use std::io::{self, BufReader};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use mpiscope_abi::debugger::{QueuePlugin, listed_state};
use mpiscope_inspect::Inspector;
use mpiscope_inspect::model::{Look, Observation, WorldRank};
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};

use super::{PluginChoice, receive, send};
use crate::live::{LiveRank, until_whole};
use crate::look::empty_look;
use crate::proc::Proc;
use crate::{AddressSpace, Core, Error};

/// The worker's sign that it awaits a request.
#[derive(Serialize, Deserialize)]
pub struct Ready;

#[derive(Serialize, Deserialize)]
pub struct Request {
    pub rank: WorldRank,
    pub subject: Subject,
    pub plugin: PluginChoice,
}

#[derive(Serialize, Deserialize)]
pub enum Subject {
    Process { pid: u32, started: u64 },
    Core { path: OsString, sysroot: OsString },
}

/// Answers a [`PluginClient`](super::PluginClient) over standard input, until that is closed.
pub fn serve_plugin() -> io::Result<()> {
    // If our parent were killed, nobody would end a plugin that hangs with a rank stopped. Had it
    // died before this call, our first message would fail.
    nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?;
    setrlimit(Resource::RLIMIT_CORE, 0, 0)?;
    let channel = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut input = BufReader::new(&channel);
    let mut plugins = Plugins::default();
    while let Ok(request) = send(&channel, &Ready).and_then(|()| receive(&mut input)) {
        let look = plugins.look(request).map(Box::new);
        let seen = |latest| Observation::Seen {
            earlier: None,
            latest,
        };
        send(&channel, &look.map_or_else(Observation::from, seen))?;
    }
    Ok(())
}

/// Why a plugin gave no queues.
enum Refusal {
    Final(String),
    /// The stop may have caught the rank in the middle of a change.
    MayBeTorn(String),
}

/// The plugins that have been loaded. The ranks of one job may name different ones.
#[derive(Default)]
struct Plugins(HashMap<PathBuf, QueuePlugin>);

impl Plugins {
    fn look(&mut self, request: Request) -> Result<Look, Error> {
        let (space, live) = match request.subject {
            Subject::Process { pid, started } => {
                let process = Proc(pid);
                let live = LiveRank { process, started };
                (live.space()?, Some(live))
            }
            Subject::Core { path, sysroot } => {
                let core = Core::open(path.as_ref(), Some(sysroot.as_ref()));
                (
                    core.map_err(|problem| Error::Core(path.into(), problem))?
                        .space(),
                    None,
                )
            }
        };
        let is_ours = live.is_some_and(|live| {
            let owner = live.process.path("mem").metadata().map(|file| file.uid());
            owner.is_ok_and(|uid| uid == nix::unistd::geteuid().as_raw())
        });
        // Stopping the rank also shows whether we may read it, which matters more than the plugin.
        let plugin = self.choose(&request.plugin, &space, is_ours);
        // This indexes MPI's debug information, which the plugin would do with the rank stopped.
        let _ = Inspector::new(&space);
        let ask = || {
            let (path, plugin) = plugin
                .as_ref()
                .map_err(|reason| Refusal::Final(reason.clone()))?;
            let blame = |error| {
                format!(
                    "{}: {error}\nhelp: leave out --dll to use mpiscope's own decoders",
                    path.display()
                )
            };
            let reader = plugin.attach(&space, Some(request.rank.0));
            let reader = reader.map_err(|error| Refusal::Final(blame(error)))?;
            let listed = reader
                .walk()
                .map_err(|error| Refusal::MayBeTorn(blame(error)))?;
            let library = format!("{}, from {}", plugin.version().trim(), path.display());
            Ok(listed_state(library, request.rank, listed))
        };
        let is_torn = |answer: &_| matches!(answer, Err(Refusal::MayBeTorn(_)));
        let answer = match live {
            Some(live) => until_whole(|| Ok(live.while_stopped(|_| ask())?.0), is_torn)?,
            None => ask(),
        };
        let mpi = answer.map_err(|(Refusal::Final(reason) | Refusal::MayBeTorn(reason))| reason);
        Ok(empty_look(SystemTime::now(), mpi))
    }

    /// The first candidate that loads, as a debugger would take it.
    fn choose(
        &mut self,
        choice: &PluginChoice,
        space: &AddressSpace,
        is_ours: bool,
    ) -> Result<(PathBuf, &QueuePlugin), String> {
        let mut failure = "its MPI library names no message-queue plugin\n\
                           help: start the job with `mpiscope run`, or give --dll a path"
            .to_owned();
        for candidate in choice.candidates(space, is_ours) {
            match candidate.and_then(|path| self.load(&path).map(|()| path)) {
                Ok(path) => return Ok((path.clone(), &self.0[&path])),
                Err(reason) => failure = reason,
            }
        }
        Err(failure)
    }

    fn load(&mut self, path: &Path) -> Result<(), String> {
        if let Entry::Vacant(slot) = self.0.entry(path.to_owned()) {
            let remedy =
                "help: give the path of an mqs plugin, such as libmpiscope_msgq.so, or `auto`";
            slot.insert(QueuePlugin::load(path).map_err(|error| format!("{error}\n{remedy}"))?);
        }
        Ok(())
    }
}
