//! From a thread's registers to its stack: unwound while it is stopped, and named after it resumes.

mod call;
mod cfi;
mod unwind;
pub mod x86_64;

use std::sync::Arc;

use gimli::Register;
use mpiscope_inspect::Address;
use mpiscope_inspect::model::{Frame, Owner, Stack};

use crate::binary::Frames;
use unwind::RawFrame;
pub use unwind::{Unwound, unwind};
use x86_64::Callee;

/// The registers whose values are known, by DWARF number.
#[derive(Clone, Debug, Default)]
pub struct Registers([Option<u64>; x86_64::REGISTER_COUNT]);

impl Registers {
    fn get(&self, register: Register) -> Option<u64> {
        *self.0.get(usize::from(register.0))?
    }

    fn set(&mut self, register: Register, value: Option<u64>) {
        if let Some(slot) = self.0.get_mut(usize::from(register.0)) {
            *slot = value;
        }
    }
}

/// What the kernel knows of a thread that is not running.
#[derive(Clone, Debug)]
pub struct ThreadState {
    pub id: u32,
    /// Its registers, or why they are not known.
    pub registers: Result<Registers, String>,
    /// Whether it was asleep in a system call, waiting for something outside.
    pub is_asleep: bool,
    /// The first arguments of the futex call in which it was asleep.
    pub futex_wait: Option<[u64; 4]>,
}

impl ThreadState {
    pub fn stack_pointer(&self) -> Option<Address> {
        self.registers
            .as_ref()
            .ok()?
            .get(x86_64::STACK_POINTER)
            .map(Address)
    }

    /// Whether it sleeps until another of `threads` wakes it.
    pub fn is_parked(&self, threads: &[Self]) -> bool {
        let Some([_, operation, value, timeout]) = self.futex_wait else {
            return false;
        };
        let operation = operation as i32 & !libc::FUTEX_CLOCK_REALTIME;
        let command = operation & !libc::FUTEX_PRIVATE_FLAG;
        // `pthread_join` waits on a shared futex, which holds the id of the other thread.
        let joins = || threads.iter().any(|other| other.id == value as u32);
        matches!(command, libc::FUTEX_WAIT | libc::FUTEX_WAIT_BITSET)
            && timeout == 0
            && (command != operation || joins())
    }
}

/// One frame of the machine's, with the frames of the source that it stands for.
struct Level<'a> {
    raw: &'a RawFrame,
    frames: Frames,
}

impl<'a> Level<'a> {
    fn new(raw: &'a RawFrame) -> Self {
        let mut frames = raw.binary.frames(raw.address);
        if let (true, Some(frame)) = (raw.is_signal, frames.last()) {
            let function = Some("<signal handler called>".to_owned());
            let frame = Frame {
                function,
                ..Frame::clone(frame)
            };
            frames = Arc::new([Arc::new(frame)]);
        }
        Self { raw, frames }
    }

    /// The function that the others here were inlined into.
    fn function(&self) -> Option<&str> {
        self.frames.last()?.function.as_deref()
    }

    /// Whose code makes the call that is in progress, passing over the standard library's templates.
    fn owner(&self) -> Owner {
        let is_system = |frame: &Arc<Frame>| frame.owner == Owner::System;
        if self
            .frames
            .last()
            .is_some_and(|frame| frame.owner == Owner::Mpi)
        {
            Owner::Mpi
        } else if self.frames.iter().all(is_system) {
            Owner::System
        } else {
            Owner::Program
        }
    }

    /// Without debug information, the program's code may hide in a template that inlined it.
    fn has_program_code(&self) -> bool {
        self.raw.binary.owner == Owner::Program && self.owner() != Owner::Mpi
    }

    fn callee(&self) -> Option<Callee> {
        let return_address = self
            .raw
            .is_calling
            .then_some(self.raw.address.wrapping_add(1))?;
        x86_64::called_before(self.raw.binary, return_address)
    }
}

impl Unwound {
    /// Looks up every name and line. The call's `held_requests` are still bare register values.
    pub fn describe(&self, is_main: bool) -> Stack {
        let levels: Vec<_> = self.frames.iter().map(Level::new).collect();
        let mut call = call::call(&levels, self.is_asleep);
        let helper =
            !is_main && self.truncated.is_none() && call::is_helper(&levels, call.as_ref());
        let mut frames = Vec::with_capacity(levels.len());
        for run in call::runs(&levels) {
            let Some((caller, inner)) = run.split_last() else {
                continue;
            };
            frames.extend(inner.iter().flat_map(|level| level.frames.iter().cloned()));
            if let Some((address, name)) = call::lost_tail_call(caller, inner) {
                frames.extend_from_slice(&caller.raw.binary.frames(address));
                if let Some(call) = &mut call {
                    call.name.get_or_insert(name);
                }
            }
            frames.extend_from_slice(&caller.frames);
        }
        Stack {
            frames,
            truncated: self.truncated.clone(),
            call: call.filter(|_| !helper),
            helper,
        }
    }
}
