//! From the `JOB` argument to a snapshot.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use mpiscope_report::Snapshot;
use mpiscope_report::snapshot::ReadError;

use crate::Result;

/// The arguments that say which job to read.
#[derive(clap::Args)]
pub struct JobArgs {
    /// A launcher's or rank's pid, snapshot files or core files [default: your only job here]
    #[arg(value_name = "JOB")]
    job: Vec<PathBuf>,
}

impl JobArgs {
    /// Observes the job, or reads what was observed.
    pub fn snapshot(&self) -> Result<Snapshot> {
        let mut parts = Vec::new();
        for path in &self.job {
            let read = read_snapshots(path);
            parts.extend(read.map_err(|error| format!("cannot read {}: {error}", path.display()))?);
        }
        Ok(Snapshot::merge(parts)?)
    }
}

/// The snapshots in a file: one, or several that `cat` has joined.
fn read_snapshots(path: &Path) -> std::result::Result<Vec<Snapshot>, ReadError> {
    let mut input = BufReader::new(File::open(path).map_err(ReadError::Io)?);
    let mut parts = vec![Snapshot::read(&mut input)?];
    while !input.fill_buf().map_err(ReadError::Io)?.is_empty() {
        parts.push(Snapshot::read(&mut input)?);
    }
    Ok(parts)
}
