//! Stopping a process so that it cannot tell, even if we are killed at any moment.
//!
//! Nothing here sends a signal. The kernel releases a tracee when its tracer ends, so the only state
//! that could be lost is a signal on its way in, and `WNOWAIT` leaves that with the tracee.

use std::io;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use rustc_hash::FxHashSet;

use crate::Error;
use crate::proc::Proc;
use crate::stack::x86_64::{self, UserRegisters};

/// How long a thread that is asleep may take to stop before we read it as it is.
const SLEEPER_PATIENCE: Duration = Duration::from_millis(100);

/// How long a runnable thread may take to be given a processor, on which it stops.
const PATIENCE: Duration = Duration::from_secs(10);

/// How long another tracer may take to finish. It may be another mpiscope.
const TRACER_PATIENCE: Duration = Duration::from_secs(3);

/// A process in which no thread runs.
pub struct Stopped {
    /// The main thread first.
    pub threads: Vec<Tracee>,
}

pub struct Tracee {
    pub id: Proc,
    state: State,
    /// Absent if the thread is not ours to ask, or the processor is not one that we know.
    pub registers: Option<UserRegisters>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    /// It has been asked to stop.
    Interrupted,
    /// It has, and is owed this signal unless that is zero.
    Held(i32),
    /// A signal had stopped its whole process, which will stay stopped.
    GroupStopped,
    /// Another debugger has it stopped.
    Debugged,
    /// It sleeps in the kernel where it cannot be interrupted.
    Asleep,
    Gone,
}

/// Calls `read` while `process` is stopped, and says how long the stop took.
pub fn while_stopped<T: Send>(
    process: Proc,
    read: impl FnOnce(&Stopped) -> T + Send,
) -> Result<(T, Duration), Error> {
    let _postponed = super::suspension::postpone();
    let trace = || {
        let start = Instant::now();
        let mut stopped = Stopped {
            threads: Vec::new(),
        };
        stopped.stop(process)?;
        let value = read(&stopped);
        drop(stopped);
        Ok((value, start.elapsed()))
    };
    // A tracee that has not stopped cannot be detached, and would stop for good when it woke.
    // Ending its tracer is the only way to release it, so each stop has a thread of its own.
    let outcome = std::thread::scope(|scope| {
        let tracer = std::thread::Builder::new().spawn_scoped(scope, trace)?;
        tracer
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    });
    outcome.map_err(|error| Error::of_process(process.0, error))
}

impl Stopped {
    /// Whether the process was not running before we came.
    pub fn was_stopped(&self) -> bool {
        let mut states = self.threads.iter().map(|thread| thread.state);
        states.any(|state| matches!(state, State::GroupStopped | State::Debugged))
    }

    fn stop(&mut self, process: Proc) -> io::Result<()> {
        // Until all have stopped, any of them may start another.
        let mut known = FxHashSet::default();
        loop {
            let mut ids = process.threads()?;
            ids.retain(|&id| known.insert(id));
            if ids.is_empty() {
                break;
            }
            for id in ids {
                self.threads.push(Tracee::seize(id)?);
            }
            self.await_stops()?;
        }
        self.threads.retain(|thread| thread.state != State::Gone);
        self.threads.sort_by_key(|t| (t.id != process, t.id));
        if self.threads.is_empty() {
            return Err(Errno::ESRCH.into());
        }
        Ok(())
    }

    fn await_stops(&mut self) -> io::Result<()> {
        let start = Instant::now();
        loop {
            let waited = start.elapsed();
            let mut running = 0;
            for thread in self
                .threads
                .iter_mut()
                .filter(|t| t.state == State::Interrupted)
            {
                thread.poll(waited)?;
                running += usize::from(thread.state == State::Interrupted);
            }
            if running == 0 {
                return Ok(());
            }
            if waited > PATIENCE {
                let problem = "it did not stop in time";
                return Err(io::Error::new(io::ErrorKind::TimedOut, problem));
            }
            std::thread::sleep(
                (waited / 8).min(Duration::from_millis(2)) + Duration::from_micros(1),
            );
        }
    }
}

impl Tracee {
    fn seize(id: Proc) -> io::Result<Self> {
        let start = Instant::now();
        let state = loop {
            let seized = ptrace(libc::PTRACE_SEIZE, id, 0, 0);
            let Err(error) = seized.and_then(|()| ptrace(libc::PTRACE_INTERRUPT, id, 0, 0)) else {
                break State::Interrupted;
            };
            // Whoever may read this file is refused only for another tracer, which may soon leave.
            let is_forbidden = id.read("syscall").is_err_and(is_denial);
            if id.stat().is_none_or(|stat| stat.is_dead()) {
                break State::Gone;
            } else if is_forbidden || start.elapsed() > TRACER_PATIENCE {
                return Err(error.into());
            } else if is_held_by_a_debugger(id) {
                break State::Debugged;
            }
            std::thread::sleep(Duration::from_millis(1));
        };
        Ok(Self {
            id,
            state,
            registers: None,
        })
    }

    fn poll(&mut self, waited: Duration) -> io::Result<()> {
        self.state = match peek_at_state(self.id) {
            Ok(State::Interrupted) if waited > SLEEPER_PATIENCE => match self.id.stat() {
                Some(stat) if stat.is_dead() => State::Gone,
                Some(stat) if matches!(stat.state, b'R' | b't') => State::Interrupted,
                Some(_) => State::Asleep,
                None => State::Gone,
            },
            Err(Errno::ECHILD) => State::Gone,
            other => other?,
        };
        if matches!(self.state, State::Held(_) | State::GroupStopped) {
            self.registers = self.read_registers();
        }
        if let (State::Held(_), Some(registers)) = (self.state, &mut self.registers)
            && let Some((offset, value)) = registers.hide_interruption()
        {
            // This fails only if the thread has been killed.
            let _ = ptrace(libc::PTRACE_POKEUSER, self.id, offset, value);
        }
        Ok(())
    }

    fn read_registers(&self) -> Option<UserRegisters> {
        let mut registers = UserRegisters::default();
        let mut buffer = libc::iovec {
            iov_base: registers.0.as_mut_ptr().cast(),
            iov_len: size_of_val(&registers.0),
        };
        let (request, set) = (libc::PTRACE_GETREGSET, libc::NT_PRSTATUS as usize);
        // SAFETY: the kernel writes at most `iov_len` bytes at `iov_base`, and any bytes will do.
        let result = unsafe { libc::ptrace(request, self.id.0, set, &raw mut buffer) };
        // A 32-bit process has a shorter set.
        let is_whole = result == 0 && buffer.iov_len == size_of_val(&registers.0);
        (x86_64::IS_NATIVE && is_whole).then_some(registers)
    }
}

impl Drop for Tracee {
    fn drop(&mut self) {
        let signal = match self.state {
            State::Held(signal) => signal,
            State::GroupStopped => 0,
            _ => return,
        };
        // This fails only if the thread has been killed.
        let _ = ptrace(libc::PTRACE_DETACH, self.id, 0, signal as usize);
    }
}

/// Whether a thread stays in another tracer's stop. Those of strace and of mpiscope soon end.
fn is_held_by_a_debugger(id: Proc) -> bool {
    let is_held = || id.stat().is_some_and(|stat| stat.state == b't');
    let tracer = id.status("TracerPid").filter(|&pid| pid != 0).map(Proc);
    if !is_held() || tracer.is_none_or(Proc::is_like_us) {
        return false;
    }
    let before = id.usage();
    std::thread::sleep(Duration::from_millis(5));
    is_held() && id.usage() == before
}

fn is_denial(error: io::Error) -> bool {
    error.kind() == io::ErrorKind::PermissionDenied
}

/// Makes a request whose arguments are numbers, not addresses in this process.
fn ptrace(request: libc::c_uint, id: Proc, address: usize, data: usize) -> nix::Result<()> {
    // SAFETY: no request that is passed here makes the kernel touch our memory.
    Errno::result(unsafe { libc::ptrace(request, id.0, address, data) }).map(drop)
}

/// Learns why a thread has stopped, without consuming the report.
fn peek_at_state(id: Proc) -> nix::Result<State> {
    let flags = libc::WSTOPPED | libc::WEXITED | libc::WNOHANG | libc::WNOWAIT | libc::__WALL;
    // SAFETY: all zeros is a valid `siginfo_t`, and `waitid` fills in the fields of a child's
    // report or leaves them so. nix's wrapper cannot represent real-time signals.
    let (code, status) = unsafe {
        let mut report: libc::siginfo_t = std::mem::zeroed();
        Errno::result(libc::waitid(libc::P_PID, id.0, &raw mut report, flags))?;
        (report.si_code, report.si_status())
    };
    Ok(match (code, status >> 8, status & 0xff) {
        (0, ..) => State::Interrupted,
        (libc::CLD_TRAPPED, libc::PTRACE_EVENT_STOP, libc::SIGTRAP) => State::Held(0),
        (libc::CLD_TRAPPED, libc::PTRACE_EVENT_STOP, _) => State::GroupStopped,
        (libc::CLD_TRAPPED, _, signal) => State::Held(signal),
        _ => State::Gone,
    })
}
