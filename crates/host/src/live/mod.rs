//! Processes on this machine.

mod memory;
mod rank;
mod stop;

pub use memory::address_space;
pub use rank::{LiveRank, let_run};
pub use stop::{Stopped, while_stopped};

use crate::stack::ThreadState;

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
