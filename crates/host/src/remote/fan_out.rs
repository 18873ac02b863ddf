//! Running one command on each of many nodes, a bounded number at a time, until a deadline.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use super::{Engine, Host};

/// How long an engine gets to cancel its remote end once it is told to stop.
const GRACE: Duration = Duration::from_millis(500);

/// Why a node gave no answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Silence {
    /// The deadline came first.
    Late,
    /// The deadline came before its turn.
    Skipped,
    /// The engine could not be started.
    NoEngine(String),
    /// The output was no answer.
    Failed {
        /// What the reader made of it.
        cause: String,
        /// The engine's exit status, if it had ended.
        status: Option<i32>,
        /// The last telling line on standard error.
        last_words: String,
    },
}

/// Reads one node's answer, or says why there is none.
pub type Reader<T> = fn(&mut BufReader<ChildStdout>) -> Result<T, String>;

/// One visit to each of a job's nodes.
pub struct FanOut<'a> {
    /// How to reach them.
    pub engine: &'a Engine,
    /// How many to visit at once.
    pub width: usize,
    /// When to give up on the rest.
    pub deadline: Instant,
}

impl FanOut<'_> {
    /// Runs each host's words there, and returns the outcomes in the same order.
    pub fn run<T: Send + 'static>(
        &self,
        visits: &[(&Host, Vec<String>)],
        read: Reader<T>,
        mut progress: impl FnMut(),
    ) -> io::Result<Vec<Result<T, Silence>>> {
        let group = Group::new()?;
        let commands = visits.iter().map(|(host, words)| {
            let mut command = self.engine.command(host, words);
            command.process_group(group.id().as_raw());
            command
        });
        let queue = Arc::new(Mutex::new(Vec::from_iter(commands).into_iter().enumerate()));
        let (sender, events) = mpsc::channel();
        let hire = |sender: mpsc::Sender<_>| -> io::Result<()> {
            for _ in 0..self.width.min(visits.len()) {
                let (queue, sender) = (Arc::clone(&queue), sender.clone());
                // Not a scoped thread: something that an engine left behind may hold its pipe open.
                std::thread::Builder::new().spawn(move || {
                    while let Some((index, command)) =
                        queue.lock().ok().and_then(|mut it| it.next())
                    {
                        visit(command, read, |outcome| drop(sender.send((index, outcome))));
                    }
                })?;
            }
            Ok(())
        };
        hire(sender.clone())?;
        // Nodes that hang would keep their places to the end, so at half time there are more.
        let half_time = self.deadline - self.deadline.saturating_duration_since(Instant::now()) / 2;
        let mut reserve = Some(sender);

        let mut outcomes = Vec::from_iter(visits.iter().map(|_| Err(Silence::Late)));
        let next =
            |until: Instant| events.recv_timeout(until.saturating_duration_since(Instant::now()));
        let mut awaited = visits.len();
        while awaited > 0 {
            if let Ok((index, outcome)) = next(if reserve.is_some() {
                half_time
            } else {
                self.deadline
            }) {
                outcomes[index] = outcome;
                awaited -= 1;
                progress();
            } else if let Some(sender) = reserve.take() {
                hire(sender)?;
            } else {
                break;
            }
        }
        drop(reserve);
        if let Ok(mut rest) = queue.lock() {
            rest.by_ref()
                .for_each(|(index, _)| outcomes[index] = Err(Silence::Skipped));
        }
        // The channel closes when every engine has ended.
        let settle = |until| while next(until).is_ok() {};
        settle(self.deadline.min(Instant::now() + GRACE));
        let _ = killpg(group.id(), Signal::SIGTERM);
        settle(Instant::now() + GRACE);
        Ok(outcomes)
    }
}

/// Reports an answer as soon as it is whole, since logging out may be slow.
fn visit<T>(mut command: Command, read: Reader<T>, report: impl FnOnce(Result<T, Silence>)) {
    let mut start = || -> io::Result<_> {
        let errors = File::from(memfd_create("errors", MFdFlags::MFD_CLOEXEC)?);
        command.stdout(Stdio::piped()).stderr(errors.try_clone()?);
        let mut engine = command.spawn()?;
        let output = engine.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
        Ok((engine, BufReader::new(output), errors))
    };
    let (mut engine, mut output, errors) = match start() {
        Ok(started) => started,
        Err(error) => {
            let program = command.get_program().display();
            return report(Err(Silence::NoEngine(format!(
                "cannot run {program}: {error}"
            ))));
        }
    };
    match read(&mut output) {
        Ok(answer) => {
            report(Ok(answer));
            finish(&mut engine);
        }
        Err(cause) => {
            drop(output);
            report(Err(Silence::Failed {
                cause,
                status: finish(&mut engine),
                last_words: last_line(errors).unwrap_or_default(),
            }));
        }
    }
}

/// The exit status of an engine whose work is over. One that lingers is killed.
fn finish(engine: &mut Child) -> Option<i32> {
    let start = Instant::now();
    while matches!(engine.try_wait(), Ok(None)) && start.elapsed() < GRACE * 4 {
        std::thread::sleep(Duration::from_millis(2));
    }
    let _ = engine.kill();
    engine.wait().ok()?.code()
}

fn last_line(mut file: File) -> io::Result<String> {
    const ENOUGH: u64 = 600;
    let length = file.metadata()?.len();
    file.seek(SeekFrom::Start(length.saturating_sub(ENOUGH)))?;
    let mut bytes = Vec::new();
    file.take(ENOUGH).read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    // srun ends with the task's status, which says less than what came before.
    let lines = text.trim().lines();
    let last = lines.max_by_key(|line| !line.contains(": Exited with exit code"));
    Ok(last.unwrap_or_default().to_owned())
}

/// A process group for the engines. Its leader ends it when we die, in whatever way.
struct Group {
    leader: Child,
}

impl Group {
    fn new() -> io::Result<Self> {
        let mut leader = Command::new("/bin/sh");
        leader.args(["-c", "read line; kill -CONT 0; kill -TERM 0"]);
        let leader = leader.stdin(Stdio::piped()).process_group(0).spawn()?;
        Ok(Self { leader })
    }

    fn id(&self) -> Pid {
        Pid::from_raw(self.leader.id().cast_signed())
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let _ = killpg(self.id(), Signal::SIGKILL);
        let _ = self.leader.wait();
    }
}

/// Ends this process once nobody reads its output, or after `patience`. The kernel then releases
/// any rank that it had stopped.
pub fn exit_when_abandoned(patience: Duration) {
    use std::os::fd::AsFd;

    use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

    std::thread::spawn(move || {
        let timeout = PollTimeout::try_from(patience).unwrap_or(PollTimeout::MAX);
        let output = io::stdout();
        // With no events asked for, only an error or a hang-up ends the wait.
        let mut watched = [PollFd::new(output.as_fd(), PollFlags::empty())];
        while poll(&mut watched, timeout) == Err(nix::Error::EINTR) {}
        // SAFETY: it has no preconditions. `exit` could wait for the lock on standard output.
        unsafe { libc::_exit(2) }
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hung_node_is_not_held_against_those_behind_it() {
        let shell = "sh -c '[ $0 = good ] && echo here || exec sleep 60'"
            .parse()
            .unwrap();
        let hosts = ["hung", "good", "hung", "good"].map(|name| name.parse().unwrap());
        let fan_out = FanOut {
            engine: &Engine::Shell(shell),
            width: 1,
            deadline: Instant::now() + Duration::from_secs(6),
        };
        let visits = Vec::from_iter(hosts.iter().map(|host| (host, Vec::new())));
        let read: Reader<_> = |output| io::read_to_string(output).map_err(|it| it.to_string());
        let (late, skipped) = (Err(Silence::Late), Err(Silence::Skipped));
        let expected = [late.clone(), Ok("here\n".into()), late, skipped];
        assert_eq!(fan_out.run(&visits, read, || ()).unwrap(), expected);
    }
}
