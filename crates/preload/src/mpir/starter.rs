//! A rank's end of the roll call that `mpiscope run` holds.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;
use std::{env, process};

use mpiscope_inspect::roll_call::{
    DIRECTORY_VARIABLE, Event, HOSTS_DIRECTORY, ORDERS_FILE, Orders, Record,
};

/// A launcher sets some of these for a rank, and so for any wrapper between the two.
const RANK_VARIABLES: [&str; 5] = [
    "OMPI_COMM_WORLD_RANK",
    "PMIX_RANK",
    "PMI_RANK",
    "PMI_ID",
    "SLURM_PROCID",
];

/// The `mpiscope run` that started this job.
pub struct Starter {
    directory: PathBuf,
}

impl Starter {
    pub fn find() -> Option<Self> {
        let directory = env::var_os(DIRECTORY_VARIABLE)?.into();
        Some(Self { directory })
    }

    /// As [`Self::find`], but not in a spawned world, whose ranks the MPIR table has no place for.
    pub fn of_first_world() -> Option<Self> {
        let spawned = env::var_os("OMPI_PARENT_PORT").is_some()
            || env::var_os("PMI_SPAWNED").is_some_and(|value| value == "1");
        Self::find().filter(|_| !spawned)
    }

    /// Appends the events in one write, so that they do not mix with other ranks'.
    pub fn report(&self, events: impl IntoIterator<Item = Option<Event>>) -> io::Result<()> {
        let pid = process::id();
        let records = events.into_iter().flatten();
        let text = String::from_iter(records.map(|event| Record { pid, event }.to_string()));
        let host = fs::read_to_string("/proc/sys/kernel/hostname")?;
        let name = host.trim_end().replace('/', "_");
        let path = self.directory.join(HOSTS_DIRECTORY).join(name);
        let mut file = File::options().append(true).create(true).open(path)?;
        file.write_all(text.as_bytes())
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

/// That this process has called `MPI_Init`.
pub fn entered() -> Event {
    let variables = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"];
    let size = variables
        .into_iter()
        .find_map(|name| env::var(name).ok()?.parse().ok());
    Event::Entered {
        size: size.unwrap_or(0),
    }
}

/// The launcher's daemon on this node: the nearest ancestor that was not given our rank.
pub fn daemon() -> Option<Event> {
    let setting = |name| Some([name, "=", &env::var(name).ok()?].concat().into_bytes());
    let settings: Vec<_> = RANK_VARIABLES.into_iter().filter_map(setting).collect();
    let mut ancestor = (!settings.is_empty()).then(std::os::unix::process::parent_id)?;
    loop {
        let directory = PathBuf::from(format!("/proc/{ancestor}"));
        let environment = fs::read(directory.join("environ")).unwrap_or_default();
        let has = |setting: &Vec<u8>| environment.split(|&byte| byte == 0).any(|it| it == setting);
        let stat = fs::read(directory.join("stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let (name, fields) = stat.split_once('(')?.1.rsplit_once(") ")?;
        if !settings.iter().all(has) {
            // slurmstepd belongs to root, and shows only its name.
            let program = directory.join("exe").read_link().unwrap_or(name.into());
            return Some(Event::StartedBy {
                daemon: ancestor,
                program: program.to_string_lossy().into_owned(),
            });
        }
        ancestor = fields.split(' ').nth(1)?.parse().ok()?;
    }
}
