//! Catching the signals that were meant for the launcher.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{SigHandler, SigSet, SigmaskHow, Signal, signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};

use crate::proc::Proc;

/// What people and batch systems send to a launcher.
const PASSED_ON: [Signal; 17] = {
    use Signal::*;
    [
        SIGHUP, SIGINT, SIGQUIT, SIGABRT, SIGUSR1, SIGUSR2, SIGALRM, SIGTERM, SIGCONT, SIGTSTP,
        SIGURG, SIGXCPU, SIGVTALRM, SIGWINCH, SIGPROF, SIGPWR, SIGIO,
    ]
};

/// A signal that this process was sent.
pub(super) struct Caught {
    pub signal: libc::c_int,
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
        let mut caught = *(SigSet::from_iter(PASSED_ON) | Signal::SIGCHLD).as_ref();
        // SAFETY: the set is initialised, and these are valid signals that nix has no names for.
        let caught = unsafe {
            for number in libc::SIGRTMIN()..=libc::SIGRTMAX() {
                libc::sigaddset(&mut caught, number);
            }
            SigSet::from_sigset_t_unchecked(caught)
        };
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
            signals.push(details.ssi_signo.cast_signed());
        }
        signals.retain(|&signal| signal != libc::SIGCHLD);
        if signals.is_empty() {
            return Ok(Vec::new());
        }
        let witnessed = self.witnessed().unwrap_or(0);
        if witnessed != 0 {
            self.call_witness();
        }
        let caught = signals.into_iter().map(|signal| Caught {
            signal,
            sent_to_group: witnessed >> (signal - 1) & 1 != 0,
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

/// Ends and reaps a process that we kept standing by.
pub(super) fn dismiss(bystander: Option<Child>) {
    if let Some(mut bystander) = bystander {
        let _ = bystander.kill();
        let _ = bystander.wait();
    }
}

/// Standard input that waits while we are in a terminal's background, and does not stop the job.
pub struct PatientInput;

impl io::Read for PatientInput {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        SigSet::from(Signal::SIGTTIN).thread_block()?;
        loop {
            // SAFETY: neither takes a pointer.
            let (foreground, ours) = unsafe { (libc::tcgetpgrp(0), libc::getpgrp()) };
            match nix::unistd::read(io::stdin(), buffer) {
                Err(nix::Error::EIO) if foreground > 0 && foreground != ours => {
                    std::thread::sleep(std::time::Duration::from_millis(200));
                }
                outcome => return Ok(outcome?),
            }
        }
    }
}
