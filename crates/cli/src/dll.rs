//! `mpiscope queues --dll`, and the hidden command in which its plugin runs.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::process::{Command, ExitCode};
use std::time::Duration;

use mpiscope_host::{PluginChoice, PluginClient, Wanted, serve_plugin};
use mpiscope_report::text::Text;
use mpiscope_report::{RankSet, Snapshot};

use crate::Result;
use crate::job::{JobArgs, Source, snapshot_of};
use crate::output::{self, Shown};

/// The name of the hidden command.
pub const WORKER: &str = "plugin-worker";

/// The options that put a plugin in the place of mpiscope's own decoders.
#[derive(clap::Args)]
pub struct DllArgs {
    /// Ask this message-queue plugin, or with `auto` the one that each rank names
    #[arg(long, value_name = "PATH|auto")]
    dll: Option<OsString>,
    /// Give up on a plugin that takes longer than this over one rank
    #[arg(long, value_name = "SECONDS", default_value_t = 10, requires = "dll")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..))]
    dll_timeout: u64,
}

impl DllArgs {
    /// What the plugin says of the ranks that are shown, if one was asked for.
    pub fn snapshot(&self, job: &JobArgs, shown: &Shown) -> Result<Option<Snapshot>> {
        let choice = match &self.dll {
            None => return Ok(None),
            Some(word) if word.is_empty() => return Err("--dll needs a path, or `auto`".into()),
            Some(word) if word == "auto" => PluginChoice::Auto,
            Some(path) => PluginChoice::Path(path.clone()),
        };
        let job = match job.source(Wanted::default())? {
            Source::Job(job) => Ok(job),
            Source::Cluster(_) => Err("a plugin can read only this machine's ranks\n\
                 help: leave out --dll, or add --local on one of the job's nodes"),
            Source::Saved(_) => Err(
                "a plugin needs the ranks' memory, which a snapshot does not hold\n\
                 help: leave out --dll, or give it a live job or core files",
            ),
        }?;
        let shown = shown.ranks(job.members.len() as u32)?;
        let mut worker = Command::new("/proc/self/exe");
        worker.arg(WORKER);
        let mut client = PluginClient::new(choice, worker, Duration::from_secs(self.dll_timeout));
        let members = job
            .members
            .iter()
            .filter(|member| shown.contains(member.rank));
        let snapshot = snapshot_of(&job, members.map(|member| client.ask(member)).collect());
        name_plugins(&snapshot, &shown);
        Ok(Some(snapshot))
    }
}

fn name_plugins(snapshot: &Snapshot, shown: &RankSet) {
    let plugins: BTreeSet<_> = snapshot
        .states(shown)
        .map(|(_, state)| &state.library)
        .collect();
    let mut text = Text::default();
    for plugin in plugins {
        text.line(format!("Plugin: {plugin}"));
    }
    output::tell(&text);
}

/// Runs the hidden command.
pub fn serve() -> Result {
    serve_plugin()?;
    Ok(ExitCode::SUCCESS)
}
