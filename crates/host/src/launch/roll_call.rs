//! The starter's end of the roll call: it gives orders, and learns where the ranks are.

use std::collections::{HashMap, HashSet};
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

use super::World;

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
    /// How many records that was.
    answers: usize,
    /// The worlds that have begun to answer and have not been taken, oldest first.
    worlds: Vec<World>,
    /// The launches whose tasks are each a world, as srun's are without a fitting PMI.
    farms: HashSet<String>,
    abort: Option<Abort>,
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
            answers: 0,
            worlds: Vec::new(),
            farms: HashSet::new(),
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

    fn note(&mut self, host: &str, Record { pid, job, event }: Record) {
        let process = |pid, program| Process {
            host: host.to_owned(),
            pid,
            program,
        };
        self.answers += 1;
        match event {
            Event::Entered { size, daemon } => {
                let daemon = daemon.map(|daemon| process(daemon.pid, daemon.program));
                let size = size.filter(|_| !self.farms.contains(&job));
                let world = self.world(job, |_| true);
                world.enter((host.to_owned(), pid), size, daemon);
            }
            Event::Ready {
                rank,
                size,
                program,
            } => {
                let world = self.world(job.clone(), |world| world.has_room_for(rank, size));
                world.admit(rank, size, process(pid, program));
                if world.expected() > size as usize {
                    self.farms.insert(job);
                }
            }
            Event::Aborting { rank, code } => {
                self.abort.get_or_insert(Abort { rank, code });
            }
        }
    }

    /// The latest world of this name if it `fits`, or else a new one.
    fn world(&mut self, name: String, fits: impl Fn(&World) -> bool) -> &mut World {
        let latest = self.worlds.iter().rposition(|world| world.name == name);
        match latest.filter(|&index| fits(&self.worlds[index])) {
            Some(index) => &mut self.worlds[index],
            None => self.worlds.push_mut(World::named(name)),
        }
    }

    /// How many hosts have answered.
    pub fn hosts(&self) -> usize {
        self.consumed.len()
    }

    /// How many answers there have been in all.
    pub fn answers(&self) -> usize {
        self.answers
    }

    /// The worlds that have begun to answer and have not been taken. A script may launch several.
    pub fn worlds(&self) -> &[World] {
        &self.worlds
    }

    /// Takes one of [`Self::worlds`] out of the roll call.
    pub fn take(&mut self, index: usize) -> World {
        self.worlds.remove(index)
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

    fn places(world: &World) -> Vec<String> {
        let place = |(rank, at): (_, &Process)| format!("{rank} {} {}", at.host, at.program);
        world.ranks().iter().map(place).collect()
    }

    #[test]
    fn half_a_record_waits_for_its_rest_and_worlds_stay_apart() {
        let parent = tempfile::tempdir().unwrap();
        let mut roll_call = RollCall::open(parent.path(), Orders::default()).unwrap();
        append(&mut roll_call, "n2", "7 a ready 1 2 /b\0");
        append(&mut roll_call, "n2", "8 other ready 0 2 /c\0");
        append(&mut roll_call, "n1", "7 a ready 0 2 /pro");
        assert!(!roll_call.worlds().iter().any(World::is_whole));
        append(&mut roll_call, "n1", "gram\0");
        append(&mut roll_call, "n2", "9 a ready 1 2 /again\0");
        assert_eq!(
            Vec::from_iter(roll_call.worlds().iter().map(places)),
            [
                &["0 n1 /program", "1 n2 /b"][..],
                &["0 n2 /c"],
                &["1 n2 /again"]
            ]
        );
        assert!(roll_call.take(0).is_whole());
    }

    #[test]
    fn tasks_that_are_each_a_world_await_nobody() {
        let parent = tempfile::tempdir().unwrap();
        let mut roll_call = RollCall::open(parent.path(), Orders::default()).unwrap();
        append(&mut roll_call, "n1", "7 a entered 64  \0");
        assert!(roll_call.worlds()[0].awaits_others());
        append(&mut roll_call, "n1", "7 a ready 0 1 /task\0");
        assert!(roll_call.take(0).is_whole());
        append(&mut roll_call, "n1", "8 a entered 64  \0");
        assert_eq!(roll_call.worlds()[0].expected(), 0);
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
