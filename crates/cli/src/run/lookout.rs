//! Looking at our own job through another process, whose crash could not take the job along.

use std::time::Duration;

use mpiscope_host::is_this_host;
use mpiscope_host::launch::run_helper;
use mpiscope_report::{RankSet, Snapshot};

use crate::Result;
use crate::cluster::Access;

/// What two logins and collectors are taken to cost another node, where we cannot measure it.
const WORK_ON_A_NODE: Duration = Duration::from_millis(200);

/// The options for `mpiscope snapshot`.
#[derive(Clone)]
pub struct Lookout(Vec<String>);

/// What it saw.
pub struct Look {
    pub snapshot: Snapshot,
    /// The time that it took from the job.
    pub cost: Duration,
}

impl Lookout {
    pub fn new(access: &Access) -> Self {
        Self(access.to_options())
    }

    /// One that does not wait for a verdict.
    pub fn brief(&self) -> Self {
        Self([&self.0[..], &["--patience=0".into()]].concat())
    }

    /// Looks at the job that this process stands for.
    pub fn look(&self, pid: u32) -> Result<Look> {
        let command = ["snapshot".into(), pid.to_string(), "--output=-".into()];
        let (output, mut work) = run_helper(&[&command, &self.0[..]].concat())?;
        if !output.status.success() {
            let complaint = String::from_utf8_lossy(&output.stderr);
            let complaint = complaint.strip_prefix("error: ").map(str::to_owned);
            return Err(complaint
                .unwrap_or_else(|| output.status.to_string())
                .into());
        }
        let snapshot = Snapshot::read(&output.stdout[..])?;
        let all = RankSet::all();
        let pause = snapshot.looks(&all).map(|(_, look)| look.paused_us).max();
        let mut processes = snapshot.ranks().iter().flat_map(|rank| &rank.process);
        if processes.any(|process| !is_this_host(&process.host)) {
            work += WORK_ON_A_NODE;
        }
        Ok(Look {
            cost: work + 2 * Duration::from_micros(pause.unwrap_or(0)),
            snapshot,
        })
    }
}
