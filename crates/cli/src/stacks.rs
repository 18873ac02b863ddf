//! `mpiscope stacks`.

use mpiscope_host::Wanted;
use mpiscope_report::stacks::Stacks;

use crate::Result;
use crate::job::JobArgs;
use crate::output::{Format, Shown};

/// Show all ranks' stacks, merged into one tree
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    job: JobArgs,
    #[command(flatten)]
    shown: Shown,
    /// Add the frames inside libraries, and their helper threads
    #[arg(long)]
    all: bool,
    /// The form of the output
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

impl Args {
    pub fn run(self) -> Result {
        let snapshot = self.job.snapshot(Wanted {
            stacks: true,
            ..Wanted::default()
        })?;
        let shown = self.shown.ranks(snapshot.job().size)?;
        let stacks = Stacks::of(&snapshot, &shown, self.all);
        self.format.show(&stacks, Stacks::failure, Stacks::text)
    }
}
