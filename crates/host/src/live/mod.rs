//! Processes on this machine.

mod memory;
mod rank;
mod stop;
pub mod suspension;

pub use memory::address_space;
pub use rank::{LiveRank, let_run, until_whole};
use stop::Stopped;

use crate::proc::Proc;
use crate::stack::ThreadState;
use crate::{AddressSpace, Error};

/// Calls `read` while a process is stopped. It need not be part of a job.
pub fn while_stopped<T: Send>(
    pid: u32,
    read: impl FnOnce(&AddressSpace) -> T + Send,
) -> Result<T, Error> {
    let process = Proc(pid);
    let started = process.stat().ok_or(Error::NoProcess(pid))?.started;
    let rank = LiveRank { process, started };
    let space = rank.space()?;
    Ok(rank.while_stopped(|_| read(&space))?.0)
}

impl Stopped {
    /// Where each thread is. One that ptrace does not hold still shows in `/proc`.
    pub fn thread_states(&self) -> Vec<ThreadState> {
        let states = self.threads.iter().map(|thread| match &thread.registers {
            Some(registers) => registers.thread_state(thread.id.0),
            None => {
                let line = thread.id.text("syscall").unwrap_or_default();
                crate::stack::x86_64::thread_state_from_proc(thread.id.0, &line)
            }
        });
        states.collect()
    }
}
