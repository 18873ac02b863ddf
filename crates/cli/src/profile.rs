//! `mpiscope profile`.

use std::num::NonZeroUsize;
use std::path::Path;

use mpiscope_host::{Wanted, name_call_sites};
use mpiscope_report::Snapshot;
use mpiscope_report::profile::{Options, Order, Report};

use crate::Result;
use crate::job::JobArgs;
use crate::output::{self, Shown};

/// How many call sites and pairs of ranks the text shows, unless told otherwise.
const TOP_IN_TEXT: usize = 20;

/// Show the time in MPI by rank and by call site, of a job started with `run --profile`
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    job: JobArgs,
    #[command(flatten)]
    shown: Shown,
    /// Show this many call sites and pairs of ranks [default: 20 in text, else all]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// What ranks the call sites
    #[arg(long, value_enum, default_value = "time")]
    sort: Sort,
    /// Tell call sites apart by this many of the program's frames
    #[arg(long, value_name = "N", default_value = "1")]
    depth: NonZeroUsize,
    /// Show every rank, and its part in each call site
    #[arg(long)]
    per_rank: bool,
    /// The form of the output
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Sort {
    /// Total time
    Time,
    /// Number of calls
    Calls,
    /// Mean time
    Mean,
    /// Longest call
    Max,
    /// Bytes moved
    Bytes,
    /// The busiest rank's time over the mean
    Imbalance,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// For people
    Text,
    /// For programs
    Json,
    /// The call sites, for a spreadsheet
    Csv,
    /// Folded stacks, for a flame graph
    Folded,
}

impl Args {
    pub fn run(self) -> Result {
        let snapshot = self.job.snapshot(Wanted {
            mpi: true,
            ..Wanted::default()
        })?;
        let snapshot = with_names(snapshot, self.job.sysroot.as_deref());
        let shown = self.shown.ranks(snapshot.job().size)?;
        let all = if self.format == Format::Text {
            TOP_IN_TEXT
        } else {
            usize::MAX
        };
        let options = Options {
            depth: self.depth.get(),
            order: match self.sort {
                Sort::Time => Order::Time,
                Sort::Calls => Order::Calls,
                Sort::Mean => Order::Mean,
                Sort::Max => Order::Max,
                Sort::Bytes => Order::Bytes,
                Sort::Imbalance => Order::Imbalance,
            },
            top: self.top.unwrap_or(all),
            per_rank: self.per_rank,
        };
        let report = Report::of(&snapshot, &shown, options);
        if let Some(failure) = report.failure() {
            return Err(failure.into());
        }
        match self.format {
            Format::Text => output::text(&report.text())?,
            Format::Json => output::json(&report)?,
            Format::Csv => output::print(|output| report.csv(output))?,
            Format::Folded => output::print(|output| report.folded(output))?,
        }
        output::end(0)
    }
}

/// Looks up the call sites that the ranks saved as addresses.
pub fn with_names(snapshot: Snapshot, sysroot: Option<&Path>) -> Snapshot {
    let (job, mut ranks) = (snapshot.job().clone(), snapshot.into_ranks());
    name_call_sites(&mut ranks, sysroot);
    Snapshot::new(job, ranks)
}
