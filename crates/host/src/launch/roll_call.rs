//! The starter's end of the roll call: it gives orders, and learns where the ranks are.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use mpiscope_inspect::model::Process;
use mpiscope_inspect::roll_call::{
    Event, HOSTS_DIRECTORY, ORDERS_FILE, Orders, Record, TERMINATOR,
};
use tempfile::TempDir;

/// A job's directory, which is removed on drop, and what its ranks have written there.
pub struct RollCall {
    /// Locked for as long as the job runs. It is closed first: NFS cannot remove an open file.
    orders: File,
    given: Orders,
    /// Once ranks may be waiting, a shell that releases them if we are killed.
    executor: Option<Child>,
    directory: TempDir,
    /// How much of each host's file has been read.
    consumed: HashMap<String, u64>,
    world: World,
    abort: Option<Abort>,
}

/// The latest `MPI_COMM_WORLD`. A script may launch several in turn.
#[derive(Default)]
struct World {
    number: u32,
    size: Option<u32>,
    ranks: BTreeMap<u32, Process>,
    /// Processes inside `MPI_Init`, by host and pid, each with its daemon if it named one.
    entering: BTreeMap<(String, u32), Option<Process>>,
    /// How many the latest of those expects.
    expected: usize,
    daemons: BTreeMap<u32, Process>,
}

/// A call of `MPI_Abort`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Abort {
    /// The caller, unless it had not finished `MPI_Init`.
    pub rank: Option<u32>,
    /// Its error code.
    pub code: i32,
}

impl RollCall {
    /// Makes a new job's directory inside `parent`.
    pub fn open(parent: &Path, orders: Orders) -> io::Result<Self> {
        let prefix = format!("job-{}-", crate::host_name());
        remove_abandoned(parent, &prefix);
        let directory = tempfile::Builder::new()
            .prefix(&prefix)
            .permissions(PermissionsExt::from_mode(0o700))
            .tempdir_in(parent)?;
        fs::create_dir(directory.path().join(HOSTS_DIRECTORY))?;
        let file = File::create(directory.path().join(ORDERS_FILE))?;
        // Where locks do not work, `remove_abandoned` cannot take one either.
        let _ = file.try_lock();
        file.write_all_at(&[orders.to_byte()], 0)?;
        let mut roll_call = Self {
            orders: file,
            given: orders,
            executor: None,
            directory,
            consumed: HashMap::new(),
            world: World::default(),
            abort: None,
        };
        if orders != Orders::default() {
            roll_call.write(orders)?;
        }
        Ok(roll_call)
    }

    /// The job's directory.
    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    /// Changes the orders.
    pub fn order(&mut self, orders: Orders) -> io::Result<()> {
        if orders == self.given {
            return Ok(());
        }
        self.write(orders)
    }

    fn write(&mut self, orders: Orders) -> io::Result<()> {
        self.given = orders;
        if self.executor.is_none() {
            let mut shell = Command::new("/bin/sh");
            shell
                .args(["-c", r#"read line; rm -rf "$0""#])
                .arg(self.directory());
            shell
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null());
            self.executor = shell.process_group(0).spawn().ok();
        }
        self.orders.write_all_at(&[orders.to_byte()], 0)?;
        // Other nodes see only what has reached the file server.
        self.orders.sync_data()
    }

    /// Reads what the ranks have written since the last call.
    pub fn listen(&mut self) -> io::Result<()> {
        let mut heard = Vec::new();
        for entry in fs::read_dir(self.directory().join(HOSTS_DIRECTORY))? {
            let entry = entry?;
            let host = entry.file_name().to_string_lossy().into_owned();
            let consumed = self.consumed.entry(host.clone()).or_default();
            let mut file = File::open(entry.path())?;
            let mut bytes = Vec::new();
            file.seek(SeekFrom::Start(*consumed))?;
            file.read_to_end(&mut bytes)?;
            let end = bytes.iter().rposition(|&byte| byte == TERMINATOR as u8);
            bytes.truncate(end.map_or(0, |end| end + 1));
            *consumed += bytes.len() as u64;
            heard.push((host, bytes));
        }
        for (host, bytes) in heard {
            let text = String::from_utf8_lossy(&bytes);
            for record in text.split(TERMINATOR).filter_map(Record::parse) {
                self.note(&host, record);
            }
        }
        Ok(())
    }

    fn note(&mut self, host: &str, Record { pid, event }: Record) {
        let process = |pid, program| Process {
            host: host.to_owned(),
            pid,
            program,
        };
        let (world, key) = (&mut self.world, (host.to_owned(), pid));
        match event {
            Event::Entered { size } => {
                world.expected = size as usize;
                world.entering.insert(key, None);
            }
            Event::StartedBy { daemon, program } => {
                world.entering.insert(key, Some(process(daemon, program)));
            }
            Event::Ready {
                rank,
                size,
                program,
            } => {
                if world.size != Some(size) || world.ranks.contains_key(&rank) {
                    world.number += 1;
                    world.size = Some(size);
                    world.ranks.clear();
                    world.daemons.clear();
                }
                world.ranks.insert(rank, process(pid, program));
                if let Some(daemon) = world.entering.remove(&key).flatten() {
                    world.daemons.insert(rank, daemon);
                }
            }
            Event::Aborting { code } => {
                let mut ranks = world.ranks.iter();
                let caller = ranks.find(|(_, process)| process.pid == pid && process.host == host);
                let rank = caller.map(|(&rank, _)| rank);
                self.abort.get_or_insert(Abort { rank, code });
            }
        }
    }

    /// How many hosts have answered.
    pub fn hosts(&self) -> usize {
        self.consumed.len()
    }

    /// How many worlds have begun to report.
    pub fn worlds(&self) -> u32 {
        self.world.number
    }

    /// How many ranks the latest world has, once one of them has said so.
    pub fn size(&self) -> Option<u32> {
        self.world.size
    }

    /// Its ranks that have initialised MPI.
    pub fn ranks(&self) -> &BTreeMap<u32, Process> {
        &self.world.ranks
    }

    /// The daemons that started those, in the order of their first ranks.
    pub fn daemons(&self) -> Vec<Process> {
        let mut seen = BTreeSet::new();
        let daemons = self.world.daemons.values();
        let distinct = daemons.filter(|daemon| seen.insert((&daemon.host, daemon.pid)));
        distinct.cloned().collect()
    }

    /// How many processes are inside `MPI_Init`.
    pub fn entering(&self) -> usize {
        self.world.entering.len()
    }

    /// Whether this is one of them.
    pub fn is_entering(&self, process: &Process) -> bool {
        let key = (process.host.clone(), process.pid);
        self.world.entering.contains_key(&key)
    }

    /// Whether they wait for ranks that have not called it.
    pub fn awaits_others(&self) -> bool {
        (1..self.world.expected).contains(&self.entering())
    }

    /// The first abort since the last call.
    pub fn take_abort(&mut self) -> Option<Abort> {
        self.abort.take()
    }
}

impl Drop for RollCall {
    fn drop(&mut self) {
        super::signals::dismiss(self.executor.take());
    }
}

/// Removes what starters on this host left behind when they were killed.
fn remove_abandoned(parent: &Path, prefix: &str) {
    // A younger directory may belong to a starter that has yet to lock it.
    const OLD: Duration = Duration::from_secs(3600);
    let abandoned = |directory: &Path| {
        let path = directory.join(ORDERS_FILE);
        let orders = File::options().write(true).open(path).ok()?;
        let age = orders.metadata().ok()?.modified().ok()?.elapsed().ok()?;
        Some(age > OLD && orders.try_lock().is_ok())
    };
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let random_part = name.to_str().and_then(|name| name.strip_prefix(prefix));
        let of_this_host = random_part.is_some_and(|part| !part.contains('-'));
        if of_this_host && abandoned(&entry.path()) == Some(true) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::time::SystemTime;

    use super::*;

    fn append(roll_call: &mut RollCall, host: &str, text: &str) {
        let path = roll_call.directory().join(HOSTS_DIRECTORY).join(host);
        let file = File::options().append(true).create(true).open(path);
        file.unwrap().write_all(text.as_bytes()).unwrap();
        roll_call.listen().unwrap();
    }

    fn places(roll_call: &RollCall) -> Vec<String> {
        let place = |(rank, at): (_, &Process)| format!("{rank} {} {}", at.host, at.program);
        roll_call.ranks().iter().map(place).collect()
    }

    #[test]
    fn half_a_record_waits_for_its_rest_and_a_second_world_replaces_the_first() {
        let parent = tempfile::tempdir().unwrap();
        let mut roll_call = RollCall::open(parent.path(), Orders::default()).unwrap();
        append(&mut roll_call, "n2", "7 ready 1 2 /b\0");
        append(&mut roll_call, "n1", "7 ready 0 2 /pro");
        assert_eq!(places(&roll_call), ["1 n2 /b"]);
        append(&mut roll_call, "n1", "gram\0");
        assert_eq!(places(&roll_call), ["0 n1 /program", "1 n2 /b"]);

        append(&mut roll_call, "n2", "7 abort 3\0");
        let (rank, code) = (Some(1), 3);
        assert_eq!(roll_call.take_abort(), Some(Abort { rank, code }));

        append(&mut roll_call, "n2", "8 ready 1 2 /c\0");
        assert_eq!(places(&roll_call), ["1 n2 /c"]);
        assert_eq!(roll_call.worlds(), 2);
    }

    #[test]
    fn only_directories_without_a_living_starter_are_swept() {
        let parent = tempfile::tempdir().unwrap();
        let open = || RollCall::open(parent.path(), Orders::default()).unwrap();
        let (living, killed) = (open(), open());
        for old in [&living, &killed] {
            old.orders.set_modified(SystemTime::UNIX_EPOCH).unwrap();
        }
        killed.orders.unlock().unwrap();
        open();
        assert!(living.directory().exists());
        assert!(!killed.directory().exists());
    }
}
