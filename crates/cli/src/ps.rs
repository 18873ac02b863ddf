//! `mpiscope ps`.

use std::process::ExitCode;

use mpiscope_host::{Job, Member, Place, find_jobs};
use mpiscope_inspect::model::{Observation, Rank};
use mpiscope_report::processes::Processes;
use mpiscope_report::snapshot::{NOT_LOOKED_AT, Snapshot};
use mpiscope_report::text::Text;

use crate::Result;
use crate::job::{JobArgs, Source, snapshot_of};
use crate::output::{self, Format, Shown};

/// List jobs, with each rank's host and process id
#[derive(clap::Args)]
#[command(mut_arg("job", |job| job.help("List only this job, named as for other commands")))]
pub struct Args {
    #[command(flatten)]
    job: JobArgs,
    #[command(flatten)]
    shown: Shown,
    /// The form of the output
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

impl Args {
    pub fn run(self) -> Result {
        let jobs = if self.job.is_empty() {
            find_jobs().iter().map(untouched).collect()
        } else {
            vec![match self.job.source()? {
                Source::Job(job) => untouched(&job),
                Source::Saved(snapshot) => snapshot,
            }]
        };
        let largest = jobs.iter().map(|snapshot| snapshot.job().size).max();
        let shown = self.shown.ranks(largest.unwrap_or(u32::MAX))?;
        let jobs: Vec<_> = jobs.iter().map(|job| Processes::of(job, &shown)).collect();
        match self.format {
            Format::Json => output::json(&serde_json::json!({ "jobs": jobs }))?,
            Format::Text => output::text(&text(&jobs))?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// What is known of a job without stopping any rank.
fn untouched(job: &Job) -> Snapshot {
    let rank = |member: &Member| Rank {
        rank: member.rank,
        process: member.process.clone(),
        observation: match &member.place {
            Place::Exited => Observation::Exited,
            Place::Unknown(reason) => Observation::Unreachable(reason.clone()),
            _ => Observation::Unreachable(NOT_LOOKED_AT.to_owned()),
        },
    };
    snapshot_of(job, job.members.iter().map(rank).collect())
}

fn text(jobs: &[Processes]) -> Text {
    let mut text = Text::default();
    for job in jobs {
        text.gap();
        text.append(0, job.text());
    }
    if jobs.is_empty() {
        text.line("You have no MPI job running on this machine.");
    }
    text
}
