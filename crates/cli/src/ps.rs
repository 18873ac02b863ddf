//! `mpiscope ps`.

use mpiscope_host::remote::{SlurmJob, own_launchers, slurm_jobs};
use mpiscope_host::{Job, Member, Place, Wanted, find_jobs};
use mpiscope_inspect::model::{Observation, Rank};
use mpiscope_report::processes::Processes;
use mpiscope_report::snapshot::{NOT_LOOKED_AT, Snapshot};
use mpiscope_report::text::{Table, Text};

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
        let (mut jobs, mut slurm) = (Vec::new(), Vec::new());
        if !self.job.is_empty() {
            jobs.push(listed(self.job.source(Wanted::default())?)?);
        } else {
            if !self.job.nodes.are_local() {
                jobs = self.launched_elsewhere();
                slurm = running_in_slurm();
            }
            let known: Vec<_> = jobs.iter().filter_map(|it| it.job().id.clone()).collect();
            let here = find_jobs()
                .into_iter()
                .filter(|job| !known.contains(&job.id));
            jobs.extend(here.map(|job| untouched(&job)));
        }
        let largest = jobs.iter().map(|snapshot| snapshot.job().size).max();
        let shown = self.shown.ranks(largest.unwrap_or(u32::MAX))?;
        let jobs: Vec<_> = jobs.iter().map(|job| Processes::of(job, &shown)).collect();
        match self.format {
            Format::Json => output::json(&serde_json::json!({ "jobs": jobs, "slurm": slurm }))?,
            Format::Text => output::text(&text(&jobs, &slurm))?,
        }
        output::end(0)
    }

    /// The jobs that have their launcher here, and ranks on other machines.
    fn launched_elsewhere(&self) -> Vec<Snapshot> {
        let visit = |launcher| {
            let listing = match self.job.nodes.find(Some(launcher)) {
                Ok(source @ Source::Cluster(_)) => listed(source),
                // The host's own errors say that it has no job, or only jobs that are here.
                Err(error) if !error.is::<mpiscope_host::Error>() => Err(error),
                _ => return None,
            };
            let tell = |error: &_| warn(&format!("the job of process {launcher}: {error}"));
            listing.inspect_err(tell).ok()
        };
        own_launchers().into_iter().filter_map(visit).collect()
    }
}

fn running_in_slurm() -> Vec<SlurmJob> {
    slurm_jobs().unwrap_or_else(|error| {
        warn(&error.to_string());
        Vec::new()
    })
}

fn warn(message: &str) {
    let mut text = Text::default();
    text.message("not listed: ", message);
    output::tell(&text);
}

fn listed(source: Source) -> Result<Snapshot> {
    match source {
        Source::Job(job) => Ok(untouched(&job)),
        Source::Cluster(mut cluster) => cluster.observe(Wanted::default()),
        Source::Saved(snapshot) => Ok(snapshot),
    }
}

/// What is known of a job without stopping any rank.
pub fn untouched(job: &Job) -> Snapshot {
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

fn text(jobs: &[Processes], slurm: &[SlurmJob]) -> Text {
    let mut text = Text::default();
    for job in jobs {
        text.gap();
        text.append(0, job.text());
    }
    if jobs.is_empty() {
        text.line("You have no MPI job running on this machine.");
    }
    if !slurm.is_empty() {
        let mut table = Table::with_headings(&["job", "time", "nodes", "name"]);
        slurm
            .iter()
            .for_each(|job| table.row([&job.id, &job.time, &job.nodes, &job.name]));
        text.gap();
        text.line("Running in Slurm, for --slurm:");
        text.append(2, table);
    }
    text
}
