//! The launcher as our child: it gets our signals, and we end as it does.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, ChildStdin, Command, ExitStatus};
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{SigSet, Signal, raise};
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid};
use nix::unistd::{Pid, getpgid, getpgrp};

use super::signals::Signals;
use super::tree;

/// A running launcher. It shares our process group, terminal and standard streams.
pub struct Launcher {
    child: Child,
    signals: Signals,
    /// We were asked to suspend, and will once the launcher has.
    suspending: bool,
}

/// Why [`Launcher::wait`] returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wakeup {
    /// The launcher has ended.
    Ended(ExitStatus),
    /// We kept a SIGUSR1 for ourselves.
    UserSignal,
    /// The time has passed, or a signal was passed on.
    Nothing,
}

impl Launcher {
    /// Starts it. The calling thread must be the only one, and must outlive the launcher.
    pub fn start(command: &mut Command) -> io::Result<Self> {
        let mut signals = Signals::catch()?;
        let mask = signals.original_mask;
        let restore = move || {
            // If we are killed outright, the user meant to end the job.
            nix::sys::prctl::set_pdeathsig(Signal::SIGTERM)?;
            Ok(mask.thread_set_mask()?)
        };
        // SAFETY: `restore` makes two system calls, and neither allocates nor locks.
        let child = unsafe { command.pre_exec(restore) }.spawn()?;
        signals.call_witness();
        Ok(Self {
            child,
            signals,
            suspending: false,
        })
    }

    /// Its process id.
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Its standard input, if the command asked for a pipe.
    pub fn take_stdin(&mut self) -> Option<ChildStdin> {
        self.child.stdin.take()
    }

    /// Waits for at most `patience`, passing signals on, except SIGUSR1 if `keep_user_signal`.
    pub fn wait(&mut self, patience: Duration, keep_user_signal: bool) -> io::Result<Wakeup> {
        let timeout = PollTimeout::try_from(patience).unwrap_or(PollTimeout::MAX);
        let mut watched = [PollFd::new(self.signals.as_fd(), PollFlags::POLLIN)];
        match poll(&mut watched, timeout) {
            Ok(_) | Err(nix::Error::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
        let pid = Pid::from_raw(self.pid().cast_signed());
        let mut wakeup = Wakeup::Nothing;
        for caught in self.signals.take()? {
            match caught.signal {
                libc::SIGUSR1 if keep_user_signal => {
                    wakeup = Wakeup::UserSignal;
                    continue;
                }
                libc::SIGTSTP => self.suspending = true,
                libc::SIGCONT => self.suspending = false,
                _ => {}
            }
            // Some commands, such as timeout(1), leave our group.
            if !caught.sent_to_group || getpgid(Some(pid)) != Ok(getpgrp()) {
                // SAFETY: it takes no pointer, and our child keeps its id until we reap it.
                unsafe { libc::kill(pid.as_raw(), caught.signal) };
            }
        }
        let stopped = WaitPidFlag::WSTOPPED | WaitPidFlag::WNOHANG;
        if self.suspending && matches!(waitid(Id::Pid(pid), stopped), Ok(WaitStatus::Stopped(..))) {
            self.suspending = false;
            raise(Signal::SIGSTOP)?;
        }
        Ok(self.child.try_wait()?.map_or(wakeup, Wakeup::Ended))
    }

    /// Ends the launcher and all that it started here, leaving it time to clear other nodes.
    pub fn end_job(&mut self) {
        tree::end_family(self.pid());
        let _ = self.child.try_wait();
    }
}

/// Ends this process with `status`: by the same signal, if it was one.
pub fn exit_as(status: ExitStatus) -> ! {
    if let Some(number) = status.signal() {
        // A core of ours would overwrite the launcher's.
        let _ = setrlimit(Resource::RLIMIT_CORE, 0, 0);
        let _ = SigSet::empty().thread_set_mask();
        // SAFETY: these take no pointer but the constant for the default action.
        unsafe {
            libc::signal(number, libc::SIG_DFL);
            libc::raise(number);
        }
    }
    let by_signal = || 128 + status.signal().unwrap_or(0);
    std::process::exit(status.code().unwrap_or_else(by_signal))
}
