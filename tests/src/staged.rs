//! Live ranks that a test reads itself, as a debugger would.

use mpiscope_host::while_stopped;
use mpiscope_inspect::{Address, DataModel, ReadError, Target};

use crate::{Background, Sandbox, by_queue};

/// A rank that has reached the state that it announced.
pub struct StagedRank {
    /// As the test itself sees it.
    pid: u32,
    /// What a plugin must say of it.
    pub truth: Vec<String>,
}

/// Waits for every rank of a scene, and returns them in order.
pub fn staged_ranks(sandbox: &Sandbox, job: &mut Background, count: usize) -> Vec<StagedRank> {
    let ready = job.lines("ready ", count);
    let staged = |rank| {
        let pid = ready
            .iter()
            .find_map(|line| line.strip_prefix(&format!("{rank} ")));
        StagedRank {
            pid: sandbox.outer_pid(pid.unwrap().parse().unwrap()),
            truth: truth_of(sandbox, rank),
        }
    };
    (0..count).map(staged).collect()
}

/// What a rank has written down so far.
pub fn truth_of(sandbox: &Sandbox, rank: usize) -> Vec<String> {
    let text = std::fs::read_to_string(sandbox.directory().join(format!("truth-{rank}")));
    by_queue(
        text.unwrap_or_default()
            .lines()
            .map(str::to_owned)
            .collect(),
    )
}

impl StagedRank {
    /// Calls `read` with the rank stopped.
    pub fn read<T: Send>(&self, read: impl FnOnce(&dyn Target) -> T + Send) -> T {
        while_stopped(self.pid, |space| read(space)).unwrap()
    }

    /// A target that stays good while the rank runs and loads libraries, at a stop for each question.
    pub fn follow(&self) -> impl Target + use<> {
        Followed(self.pid)
    }
}

struct Followed(u32);

impl Target for Followed {
    fn data_model(&self) -> DataModel {
        DataModel::NATIVE
    }

    fn type_size(&self, type_name: &str) -> Option<usize> {
        while_stopped(self.0, |space| space.type_size(type_name)).unwrap()
    }

    fn member_offset(&self, type_name: &str, member: &str) -> Option<usize> {
        while_stopped(self.0, |space| space.member_offset(type_name, member)).unwrap()
    }

    fn symbol(&self, name: &str) -> Option<Address> {
        while_stopped(self.0, |space| space.symbol(name)).unwrap()
    }

    fn read(&self, address: Address, bytes: &mut [u8]) -> Result<(), ReadError> {
        while_stopped(self.0, |space| space.read(address, bytes)).unwrap()
    }
}
