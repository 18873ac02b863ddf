//! `mpiscope queues`.

use mpiscope_host::Wanted;
use mpiscope_report::queues::Queues;

use crate::Result;
use crate::dll::DllArgs;
use crate::job::JobArgs;
use crate::output::{Format, Shown};

/// Show pending sends, posted receives and unexpected messages
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    job: JobArgs,
    #[command(flatten)]
    shown: Shown,
    /// Add the library's own traffic and communicators, and persistent requests not started
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    dll: DllArgs,
    /// The form of the output
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

impl Args {
    pub fn run(self) -> Result {
        let wanted = Wanted {
            mpi: true,
            ..Wanted::default()
        };
        let snapshot = match self.dll.snapshot(&self.job, &self.shown)? {
            Some(from_plugin) => from_plugin,
            None => self.job.snapshot(wanted)?,
        };
        let shown = self.shown.ranks(snapshot.job().size)?;
        let queues = Queues::of(&snapshot, &shown, self.all);
        self.format.show(&queues, Queues::failure, Queues::text)
    }
}
