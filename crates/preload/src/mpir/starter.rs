//! A rank's end of the roll call that `mpiscope run` holds.

use std::fmt::Display;
use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;
use std::{env, process};

use mpiscope_inspect::claim::{Claim, Environment, hydra_id};
use mpiscope_inspect::roll_call::{
    DIRECTORY_VARIABLE, Daemon, Event, HOSTS_DIRECTORY, ORDERS_FILE, Orders, Record,
};

/// The `mpiscope run` that started this job, and how it came to start this process.
pub struct Starter {
    directory: PathBuf,
    claim: Option<Claim>,
    daemon: Option<Daemon>,
    pub job: String,
}

impl Starter {
    pub fn find() -> Option<&'static Self> {
        static FOUND: LazyLock<Option<Starter>> = LazyLock::new(|| {
            let directory = env::var_os(DIRECTORY_VARIABLE)?.into();
            let claim = claim_of("self");
            let daemon = claim.as_ref().and_then(daemon);
            let job = (claim.as_ref().and_then(|claim| claim.job.clone()))
                .or_else(|| hydra_id(&arguments(daemon.as_ref()?.pid)));
            Some(Starter {
                directory,
                claim,
                daemon,
                job: job.unwrap_or_default(),
            })
        });
        FOUND.as_ref()
    }

    /// As [`Self::find`], but not in a spawned world, whose ranks the MPIR table has no place for.
    pub fn of_first_world() -> Option<&'static Self> {
        let spawned = env::var_os("OMPI_PARENT_PORT").is_some()
            || env::var_os("PMI_SPAWNED").is_some_and(|value| value == "1");
        Self::find().filter(|_| !spawned)
    }

    /// That this process has called `MPI_Init`.
    pub fn entered(&self) -> Event {
        let size = self.claim.as_ref().and_then(|claim| claim.size);
        let daemon = self.daemon.clone();
        Event::Entered { size, daemon }
    }

    pub fn report(&self, event: Event) -> io::Result<()> {
        let (pid, job) = (process::id(), self.job.clone());
        let text = Record { pid, job, event }.to_string();
        crate::host::append(&self.directory.join(HOSTS_DIRECTORY), text.as_bytes())
    }

    /// Returns when `waiting` is false of the orders, or they are gone.
    pub fn wait_while(&self, waiting: impl Fn(Orders) -> bool) {
        // A whole cluster may be polling one file server.
        const LONGEST_PAUSE: Duration = Duration::from_millis(500);
        let mut pause = Duration::from_millis(5);
        // Only opening the file anew makes NFS look for changes.
        while let Ok(&[byte]) = fs::read(self.directory.join(ORDERS_FILE)).as_deref()
            && waiting(Orders::from_byte(byte))
        {
            std::thread::sleep(pause);
            pause = LONGEST_PAUSE.min(pause + pause / 8);
        }
    }

    pub fn complain(&self, error: &io::Error) {
        let _ = writeln!(
            io::stderr(),
            "mpiscope: rank 0 cannot report to {}: {error}\n\
             help: set MPISCOPE_DIR to a directory that all nodes can write",
            self.directory.display()
        );
    }
}

fn claim_of(process: impl Display) -> Option<Claim> {
    Environment(&fs::read(format!("/proc/{process}/environ")).ok()?).claim()
}

fn arguments(pid: u32) -> Vec<String> {
    let line = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    let line = String::from_utf8_lossy(&line);
    line.split('\0').map(str::to_owned).collect()
}

/// The launcher's daemon on this node: the nearest ancestor that was not given our rank.
fn daemon(claim: &Claim) -> Option<Daemon> {
    let mut pid = std::os::unix::process::parent_id();
    loop {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let (name, fields) = stat.split_once('(')?.1.rsplit_once(") ")?;
        if claim_of(pid).as_ref() != Some(claim) {
            // slurmstepd belongs to root, and shows only its name.
            let program = fs::read_link(format!("/proc/{pid}/exe")).unwrap_or(name.into());
            let program = program.to_string_lossy().into_owned();
            return Some(Daemon { pid, program });
        }
        pid = fields.split(' ').nth(1)?.parse().ok()?;
    }
}
