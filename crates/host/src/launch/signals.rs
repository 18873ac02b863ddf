//! Catching the signals that were meant for the launcher.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{SigHandler, SigSet, SigmaskHow, Signal, signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};

use crate::proc::Proc;

/// What people and batch systems send to a launcher.
const PASSED_ON: [Signal; 14] = {
    use Signal::*;
    [
        SIGHUP, SIGINT, SIGQUIT, SIGABRT, SIGUSR1, SIGUSR2, SIGALRM, SIGTERM, SIGCONT, SIGTSTP,
        SIGURG, SIGXCPU, SIGVTALRM, SIGWINCH,
    ]
};

/// A signal that this process was sent.
pub(super) struct Caught {
    pub signal: Signal,
    /// It went to our whole process group, so the launcher has it already.
    pub sent_to_group: bool,
}

/// Turns signals into something to poll for. It must be made before any thread is.
pub(super) struct Signals {
    descriptor: SignalFd,
    /// The mask that we were started with.
    pub original_mask: SigSet,
    /// An idle process in our group, with our signals blocked. Nothing else tells a signal to the
    /// group from one to us alone, and launchers take a second Ctrl-C as an order to skip clean-up.
    witness: Option<Child>,
}

impl Signals {
    pub fn catch() -> io::Result<Self> {
        // SAFETY: this installs no handler. If the signal were ignored, exit statuses would be lost.
        unsafe { signal(Signal::SIGCHLD, SigHandler::SigDfl) }?;
        let caught = SigSet::from_iter(PASSED_ON) | Signal::SIGCHLD;
        let flags = SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK;
        Ok(Self {
            original_mask: caught.thread_swap_mask(SigmaskHow::SIG_BLOCK)?,
            descriptor: SignalFd::with_flags(&caught, flags)?,
            witness: None,
        })
    }

    /// Starts the witness afresh. It inherits our mask, and ends when we do.
    pub fn call_witness(&mut self) {
        let mut idle = Command::new("cat");
        idle.stdin(Stdio::piped()).stdout(Stdio::null());
        idle.stderr(Stdio::null()).env_remove("LD_PRELOAD");
        let previous = std::mem::replace(&mut self.witness, idle.spawn().ok());
        dismiss(previous);
    }

    /// All signals that have arrived, except those about children.
    pub fn take(&mut self) -> io::Result<Vec<Caught>> {
        let mut signals = Vec::new();
        while let Some(details) = self.descriptor.read_signal()? {
            signals.push(Signal::try_from(details.ssi_signo.cast_signed())?);
        }
        signals.retain(|&signal| signal != Signal::SIGCHLD);
        if signals.is_empty() {
            return Ok(Vec::new());
        }
        let witnessed = self.witnessed().unwrap_or(0);
        if witnessed != 0 {
            self.call_witness();
        }
        let caught = signals.into_iter().map(|signal| Caught {
            signal,
            sent_to_group: witnessed >> (signal as u32 - 1) & 1 != 0,
        });
        Ok(caught.collect())
    }

    /// The mask of the signals that wait in the witness.
    fn witnessed(&self) -> Option<u64> {
        let mask: String = Proc(self.witness.as_ref()?.id()).status("ShdPnd")?;
        u64::from_str_radix(&mask, 16).ok()
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.descriptor.as_fd()
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        dismiss(self.witness.take());
    }
}

fn dismiss(witness: Option<Child>) {
    if let Some(mut witness) = witness {
        let _ = witness.kill();
        let _ = witness.wait();
    }
}
