//! A private machine for one test: its own process ids, loopback network and shared memory.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use tempfile::{NamedTempFile, TempDir};

use crate::{product, wait_for};

/// The first process. It reaps orphans, and ends everything when its input closes.
const INIT: &str = "ip link set lo up && mount -t tmpfs none /dev/shm && echo ready && cat; exit";

/// Namespaces in which a test sees only its own jobs. Dropping it ends every process inside.
pub struct Sandbox {
    unshare: Child,
    directory: TempDir,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self::new()
    }
}

impl Sandbox {
    /// Makes the namespaces, and a scratch directory.
    pub fn new() -> Self {
        let mut unshare = Command::new("unshare")
            .args((!is_root()).then_some("--map-root-user"))
            .args(["--net", "--uts", "--pid"])
            .args(["--fork", "--mount-proc", "--kill-child"])
            .args(["bash", "-c", INIT])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("cannot run unshare");
        let mut greeting = String::new();
        let mut output = BufReader::new(unshare.stdout.take().unwrap());
        output.read_line(&mut greeting).unwrap();
        assert_eq!(greeting, "ready\n", "cannot make namespaces");
        let directory = TempDir::with_prefix("ms").unwrap();
        Self { unshare, directory }
    }

    /// The working directory and `TMPDIR` of every command.
    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    /// The id, as seen from outside, of a process that shares its network.
    pub(crate) fn keeper_pid(&self) -> u32 {
        self.unshare.id()
    }

    /// A command that will run inside. Process ids that it sees or prints are the sandbox's own.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let pid = self.unshare.id();
        // A shell makes what it starts in the background ignore these, and tests send them.
        let mut command = Command::new("env");
        command.args(["--default-signal=INT,QUIT", "nsenter"]);
        if !is_root() {
            command.args(["--user", "--preserve-credentials"]);
        }
        command
            .args(["--target", &pid.to_string(), "--net", "--uts", "--mount"])
            .arg(format!("--pid=/proc/{pid}/ns/pid_for_children"))
            .arg(format!("--wdns={}", self.directory().display()))
            .arg(program)
            .env("TMPDIR", self.directory())
            .env("XDG_CACHE_HOME", self.directory())
            .stdin(Stdio::null());
        command
    }

    /// Runs `mpiscope` inside, to its end.
    pub fn mpiscope(&self, arguments: &[&str]) -> Finished {
        Finished::run(self.command(product("mpiscope")).args(arguments))
    }

    /// The id by which the test itself knows a process inside.
    pub fn outer_pid(&self, inner: u32) -> u32 {
        let inside = namespace(self.unshare.id(), "pid_for_children");
        let is_it = |&pid: &u32| namespace(pid, "pid") == inside && inner_pid(pid) == Some(inner);
        all_pids()
            .find(is_it)
            .expect("no such process in the sandbox")
    }

    /// Sends a signal, named as `kill` names it, to a process inside.
    pub fn signal(&self, pid: u32, signal: &str) {
        let kill = format!("kill -{signal} {pid}");
        Finished::run(self.command("sh").args(["-c", &kill])).success();
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        let inside = namespace(self.unshare.id(), "pid_for_children");
        let has_entered = |&pid: &u32| {
            namespace(pid, "pid_for_children") == inside && namespace(pid, "pid") != inside
        };
        let parents = Vec::from_iter(all_pids().filter(has_entered));
        // `--kill-child` takes the first process along, and the kernel then ends all others.
        let _ = self.unshare.kill();
        // nsenter stops itself when its child stops, and would never learn of that child's end.
        for pid in parents {
            // SAFETY: it takes no pointer.
            unsafe { libc::kill(pid.cast_signed(), libc::SIGCONT) };
        }
        let _ = self.unshare.wait();
    }
}

fn all_pids() -> impl Iterator<Item = u32> {
    let entries = std::fs::read_dir("/proc").unwrap().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

fn namespace(pid: u32, kind: &str) -> Option<PathBuf> {
    std::fs::read_link(format!("/proc/{pid}/ns/{kind}")).ok()
}

/// A process's id in its own namespace.
fn inner_pid(pid: u32) -> Option<u32> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let pids = status.lines().find(|line| line.starts_with("NSpid:"))?;
    pids.rsplit('\t').next()?.parse().ok()
}

fn is_root() -> bool {
    Path::new("/proc/self").metadata().unwrap().uid() == 0
}

/// A command that has ended.
#[derive(Debug)]
pub struct Finished {
    /// How it ended.
    pub status: ExitStatus,
    /// What it wrote to standard output.
    pub stdout: String,
    /// What it wrote to standard error.
    pub stderr: String,
}

impl Finished {
    /// Runs a command to its end.
    pub fn run(command: &mut Command) -> Self {
        let output = command.output();
        let output = output.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
        Self {
            status: output.status,
            stdout: String::from_utf8_lossy_owned(output.stdout),
            stderr: String::from_utf8_lossy_owned(output.stderr),
        }
    }

    /// Its standard output. Panics unless it succeeded.
    #[track_caller]
    pub fn success(self) -> String {
        let (status, stdout, stderr) = (self.status, self.stdout, self.stderr);
        assert!(status.success(), "{status}\n{stdout}\n{stderr}");
        stdout
    }

    /// Its standard output as JSON. Panics unless it succeeded.
    #[track_caller]
    pub fn json(self) -> serde_json::Value {
        let text = self.success();
        serde_json::from_str(&text).unwrap_or_else(|error| panic!("{error} in:\n{text}"))
    }

    /// Its standard error. Panics unless it ended with mpiscope's status for an error.
    #[track_caller]
    pub fn error(self) -> String {
        assert_eq!(self.status.code(), Some(2), "{self:?}");
        self.stderr
    }
}

/// A command that runs in a [`Sandbox`] while the test goes on.
pub struct Background {
    child: Child,
    log: NamedTempFile,
}

impl Background {
    /// Starts it, with both output streams going to a log.
    pub fn start(command: &mut Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        let append = || File::options().append(true).open(&log).unwrap();
        let child = command.stdout(append()).stderr(append()).spawn().unwrap();
        Self { child, log }
    }

    /// All that it has printed so far.
    pub fn output(&self) -> String {
        String::from_utf8_lossy_owned(std::fs::read(&self.log).unwrap())
    }

    /// Waits until `count` whole lines begin with `prefix`, and returns what follows it in each.
    pub fn lines(&mut self, prefix: &str, count: usize) -> Vec<String> {
        wait_for(|| {
            let ended = self.child.try_wait().unwrap();
            let output = self.output();
            let lines: Vec<_> = output
                .split_inclusive('\n')
                .filter_map(|line| line.strip_prefix(prefix)?.strip_suffix('\n'))
                .map(str::to_owned)
                .collect();
            if lines.len() >= count {
                return Ok(lines);
            }
            let complaint = format!("fewer than {count} lines begin with {prefix:?}:\n{output}");
            assert!(ended.is_none(), "it ended, and {complaint}");
            Err(complaint)
        })
    }

    /// Its process id inside the sandbox.
    pub fn pid(&self) -> u32 {
        let nsenter = self.child.id();
        wait_for(|| {
            let child = std::fs::read_to_string(format!("/proc/{nsenter}/task/{nsenter}/children"));
            let pid = child
                .ok()
                .and_then(|child| inner_pid(child.trim().parse().ok()?));
            pid.ok_or_else(|| format!("it does not run:\n{}", self.output()))
        })
    }

    /// Waits for it to end.
    pub fn wait(&mut self) -> ExitStatus {
        wait_for(|| {
            let status = self.child.try_wait().unwrap();
            status.ok_or_else(|| format!("it still runs:\n{}", self.output()))
        })
    }
}
