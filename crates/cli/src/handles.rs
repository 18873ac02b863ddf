//! `mpiscope handles`.

use mpiscope_host::Wanted;
use mpiscope_inspect::model::{HandleKind, HandleKinds};
use mpiscope_report::handles::Handles;

use crate::Result;
use crate::job::JobArgs;
use crate::output::{Format, Shown};

/// Show every live MPI object, merged across the ranks that agree
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    shown: Shown,
    /// Show only these kinds: session, comm, group, datatype, op, info, errhandler, win, file,
    /// request or message
    #[arg(long, value_name = "KINDS", value_delimiter = ',', value_parser = HandleKind::listable)]
    kind: Vec<HandleKind>,
    /// The form of the output
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    #[command(flatten)]
    job: JobArgs,
}

impl Args {
    pub fn run(self) -> Result {
        let kinds = match self.kind.is_empty() {
            true => HandleKinds::ALL,
            false => self.kind.into_iter().collect(),
        };
        let snapshot = self.job.snapshot(Wanted {
            handles: kinds,
            ..Wanted::default()
        })?;
        let shown = self.shown.ranks(snapshot.job().size)?;
        let handles = Handles::of(&snapshot, &shown, kinds);
        self.format.show(&handles, Handles::failure, Handles::text)
    }
}
