//! `mpiscope collect`: what runs on each node, and how its answer is read.
//!
//! An answer is a greeting with the version, a line of JSON, and a snapshot if a job was found.
//! Whatever a login script prints before or after that is passed over.

use std::io::{BufRead, Read};
use std::process::ExitCode;
use std::time::{Duration, SystemTime};

use mpiscope_host::remote::{Selector, exit_when_abandoned};
use mpiscope_host::{Job, Place, Wanted, host_name, observe};
use mpiscope_inspect::model::WorldRank;
use mpiscope_report::Snapshot;
use serde::{Deserialize, Serialize};

use crate::job::snapshot_of;
use crate::ps::untouched;
use crate::{Result, output};

pub const SUBCOMMAND: &str = "collect";
const GREETING: &str = "mpiscope collector ";
const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The most that is read before the greeting, and of the line after it.
const LONGEST_TEXT: u64 = 1 << 20;

/// What a node is asked.
#[derive(Serialize, Deserialize)]
pub struct Request {
    pub selector: Selector,
    pub wanted: Wanted,
    /// After this, nobody waits for the answer.
    pub patience: Duration,
}

/// What a node says besides its snapshot.
#[derive(Serialize, Deserialize)]
pub struct Summary {
    pub host: String,
    /// Its clock as it began to answer, in milliseconds since 1970.
    clock_ms: u64,
    /// The name and description of each job that fits the request. Of several, none is looked at.
    pub jobs: Vec<(String, String)>,
    /// The request's pids that no process has.
    pub vanished: Vec<u32>,
    /// How many of the ranks that were started there are gone.
    pub exited: u32,
}

/// What a node answered.
pub struct Answer {
    pub summary: Summary,
    /// The ranks that are there.
    pub snapshot: Option<Snapshot>,
    /// What to add to its times to have them by our clock.
    pub clock_correction_ms: i64,
}

impl Answer {
    pub fn first_rank(&self) -> Option<WorldRank> {
        Some(self.snapshot.as_ref()?.ranks().first()?.rank)
    }
}

/// Look at a job's ranks on this node, for another mpiscope
#[derive(clap::Args)]
pub struct Args {
    request: String,
}

impl Args {
    pub fn run(self) -> Result {
        output::print(|output| writeln!(output, "\n{GREETING}{VERSION}"))?;
        let request: Request = serde_json::from_str(&self.request)?;
        exit_when_abandoned(request.patience);
        let Answer {
            summary, snapshot, ..
        } = answer(&request.selector, request.wanted);
        output::print(|mut output| {
            serde_json::to_writer(&mut output, &summary)?;
            writeln!(output)?;
            output.flush()?;
            snapshot.map_or(Ok(()), |snapshot| snapshot.write(output))
        })?;
        Ok(ExitCode::SUCCESS)
    }
}

/// This node's answer.
pub fn answer(selector: &Selector, wanted: Wanted) -> Answer {
    let mut jobs = selector.jobs();
    let descriptions = jobs.iter().map(describe).collect();
    let exited = jobs.iter().map(|job| job.exited_here).sum();
    let snapshot = jobs.pop().filter(|_| jobs.is_empty()).map(|job| {
        let mut ranks = match wanted == Wanted::default() {
            true => untouched(&job).into_ranks(),
            false => observe(&job, wanted),
        };
        let is_here = |place: &Place| matches!(place, Place::Local { .. } | Place::Exited);
        ranks.retain(|rank| is_here(&job.members[rank.rank.0 as usize].place));
        snapshot_of(&job, ranks)
    });
    let summary = Summary {
        host: host_name().to_owned(),
        clock_ms: clock_ms(),
        jobs: descriptions,
        vanished: selector.vanished(),
        exited,
    };
    Answer {
        summary,
        snapshot,
        clock_correction_ms: 0,
    }
}

fn describe(job: &Job) -> (String, String) {
    let ranks = mpiscope_report::text::count(job.members.len() as u64, "rank");
    (
        job.id.clone(),
        format!("{ranks} of {}", job.program().unwrap_or_default()),
    )
}

fn clock_ms() -> u64 {
    SystemTime::UNIX_EPOCH
        .elapsed()
        .unwrap_or_default()
        .as_millis() as u64
}

/// Reads another node's answer, or says what is wrong with it.
pub fn read(mut input: impl BufRead) -> std::result::Result<Answer, String> {
    const CUT: &str = "its answer was cut short";
    let lines = input.by_ref().take(LONGEST_TEXT).split(b'\n');
    let mut lines = lines.map_while(std::io::Result::ok);
    let version = lines.find_map(|line| Some(line.strip_prefix(GREETING.as_bytes())?.to_vec()));
    match &*String::from_utf8_lossy(&version.ok_or("mpiscope did not start there")?) {
        VERSION => {}
        other if other.ends_with('\r') => {
            return Err("a terminal garbled its answer\nhelp: leave -t out of --rsh".into());
        }
        other => {
            return Err(format!(
                "it has mpiscope {other:.20}, and this is {VERSION}\n\
                 help: install this version there, or name it with --remote-mpiscope"
            ));
        }
    }
    let summary: Summary = serde_json::from_slice(&lines.next().ok_or(CUT)?).or(Err(CUT))?;
    let clock_correction_ms = clock_ms().wrapping_sub(summary.clock_ms).cast_signed();
    let snapshot = (summary.jobs.len() == 1).then(|| Snapshot::read(input));
    let snapshot = snapshot.transpose().map_err(|error| match error {
        mpiscope_report::snapshot::ReadError::Truncated => CUT.to_owned(),
        other => {
            let message = other.to_string();
            format!(
                "its answer is unusable: {}",
                message.lines().next().unwrap_or_default()
            )
        }
    })?;
    Ok(Answer {
        summary,
        snapshot,
        clock_correction_ms,
    })
}
