//! Walks a stopped thread's stack. This is all the work on stacks that keeps a rank waiting.

use gimli::UnwindContext;
use mpiscope_inspect::{Address, Target};

use super::cfi::{Step, Unwinder};
use super::x86_64::{CALLEE_SAVED, PROGRAM_COUNTER, STACK_POINTER};
use super::{Registers, ThreadState};
use crate::binary::Binary;
use crate::space::AddressSpace;

/// The deepest stack that is walked to its end.
const MAX_FRAMES: usize = 200_000;

const PAGE: usize = 4096;

/// A thread's frames, before any name is looked up.
pub struct Unwound {
    /// Innermost first.
    pub frames: Vec<RawFrame>,
    pub truncated: Option<String>,
    pub is_asleep: bool,
}

pub struct RawFrame {
    pub binary: &'static Binary,
    /// An address within the instruction that is in progress, as the binary numbers it.
    pub address: u64,
    /// Whether that instruction is a call, and `address` its last byte.
    pub is_calling: bool,
    /// Whether this is the kernel's frame between a signal's handler and what it interrupted.
    pub is_signal: bool,
    pub callee_saved: [u64; CALLEE_SAVED.len()],
}

pub fn unwind(space: &AddressSpace, thread: &ThreadState) -> Unwound {
    let mut frames = Vec::new();
    let registers = thread.registers.clone();
    let truncated = registers
        .and_then(|first| walk(space, first, &mut frames))
        .err();
    Unwound {
        frames,
        truncated,
        is_asleep: thread.is_asleep,
    }
}

fn walk(
    space: &AddressSpace,
    mut registers: Registers,
    frames: &mut Vec<RawFrame>,
) -> Result<(), String> {
    let mut stack = StackReader::new(space);
    let mut context = UnwindContext::new();
    let mut is_calling = false;
    while frames.len() < MAX_FRAMES {
        let counter = registers.get(PROGRAM_COUNTER).unwrap_or_default();
        // A call may be a function's last instruction, so its return address may be another's.
        let inside = counter.wrapping_sub(is_calling.into());
        let module = space.module_at(inside);
        let module = module.ok_or_else(|| format!("{counter:#x} is in no program or library"))?;
        let loaded = space.load(module)?;
        let (binary, address) = (loaded.binary, inside.wrapping_sub(loaded.bias));

        let mut unwinder = Unwinder {
            registers: &registers,
            read_word: &mut |address| stack.word(address),
            context: &mut context,
        };
        let step = unwinder.step(binary, address);
        frames.push(RawFrame {
            binary,
            address,
            is_calling,
            is_signal: matches!(step, Ok(Step::Interrupted(_))),
            callee_saved: CALLEE_SAVED.map(|register| registers.get(register).unwrap_or(0)),
        });
        let step = step.map_err(|stuck| format!("{}+{address:#x} {stuck}", binary.name))?;
        let rose = |caller: &Registers| caller.get(STACK_POINTER) > registers.get(STACK_POINTER);
        (registers, is_calling) = match step {
            // A function that has yet to call another may keep its return address in a register.
            Step::Caller(caller) if rose(&caller) || !is_calling => (caller, true),
            Step::Caller(_) => return Err("the stack is corrupt".into()),
            Step::Interrupted(interrupted) => (interrupted, false),
            Step::End => return Ok(()),
        };
    }
    Err(format!("the stack has more than {MAX_FRAMES} frames"))
}

/// Reads a page at a time, since a walk moves steadily upwards.
struct StackReader<'a> {
    space: &'a AddressSpace,
    start: Option<u64>,
    page: [u8; PAGE],
}

impl<'a> StackReader<'a> {
    fn new(space: &'a AddressSpace) -> Self {
        Self {
            space,
            start: None,
            page: [0; PAGE],
        }
    }

    fn word(&mut self, address: u64) -> Option<u64> {
        let within = address % PAGE as u64;
        let start = address - within;
        if self.start != Some(start) {
            self.start = self
                .space
                .read(Address(start), &mut self.page)
                .ok()
                .map(|()| start);
        }
        self.start?;
        Some(u64::from_ne_bytes(
            *self.page[within as usize..].first_chunk()?,
        ))
    }
}
