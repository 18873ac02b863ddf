//! All that depends on the processor: registers, system calls and call instructions.

use std::ops::RangeInclusive;

use gimli::Register;

use super::{Registers, ThreadState};
use crate::binary::Binary;

/// Whether mpiscope itself runs on this processor.
pub const IS_NATIVE: bool = cfg!(target_arch = "x86_64");

/// DWARF's numbers for the registers.
pub const REGISTER_COUNT: usize = 17;
pub const STACK_POINTER: Register = gimli::X86_64::RSP;
pub const PROGRAM_COUNTER: Register = gimli::X86_64::RA;
pub const CALLEE_SAVED: [Register; 6] = {
    use gimli::X86_64 as R;
    [R::RBX, R::RBP, R::R12, R::R13, R::R14, R::R15]
};

/// The kernel's `user_regs_struct`, as ptrace and core files give it.
#[derive(Clone, Copy, Default)]
pub struct UserRegisters(pub [u64; 27]);

/// Where that struct has each register, in DWARF's order.
const BY_DWARF_NUMBER: [usize; REGISTER_COUNT] =
    [10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16];
const RESULT: usize = 10;
const SYSTEM_CALL: usize = 15;
const ARGUMENTS: [usize; 4] = [14, 13, 12, 7];

const FUTEX: u64 = 202;

/// The calls that fail with `EINTR` after a mere stop, having done nothing (see signal(7)): read,
/// write, their vector and socket forms, connect and accept, on a socket with a timeout; and
/// semop, sigtimedwait, io_getevents and epoll_wait, with their variants.
const FAIL_AFTER_A_STOP: [u64; 21] = [
    0, 1, 19, 20, 42, 43, 44, 45, 46, 47, 288, 299, 307, 65, 220, 128, 208, 232, 281, 441, 426,
];

const INTERRUPTED: i64 = -(libc::EINTR as i64);

/// The kernel's own results for a call that it will restart.
const RESTARTS: RangeInclusive<i64> = -516..=-512;
const RESTART_UNLESS_HANDLED: i64 = -514;

impl UserRegisters {
    pub fn thread_state(&self, id: u32) -> ThreadState {
        let result = self.0[RESULT].cast_signed();
        let was_woken = RESTARTS.contains(&result) || result == INTERRUPTED;
        let is_asleep = was_woken && self.0[SYSTEM_CALL].cast_signed() >= 0;
        let arguments = ARGUMENTS.map(|index| self.0[index]);
        ThreadState {
            id,
            registers: Ok(Registers(BY_DWARF_NUMBER.map(|index| Some(self.0[index])))),
            is_asleep,
            futex_wait: (is_asleep && self.0[SYSTEM_CALL] == FUTEX).then_some(arguments),
        }
    }

    /// If our stop made a system call fail, the offset and value of the word that restarts it.
    pub fn hide_interruption(&self) -> Option<(usize, usize)> {
        let failed = self.0[RESULT].cast_signed() == INTERRUPTED;
        let restart = (RESULT * size_of::<u64>(), RESTART_UNLESS_HANDLED as usize);
        (failed && FAIL_AFTER_A_STOP.contains(&self.0[SYSTEM_CALL])).then_some(restart)
    }
}

/// Reads `/proc/PID/syscall`, which ends with the only two registers that it knows.
pub fn thread_state_from_proc(id: u32, line: &str) -> ThreadState {
    let hex = |word: &str| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok();
    let words: Vec<_> = line.split_whitespace().filter_map(hex).collect();
    let registers = match words[..] {
        _ if !IS_NATIVE => Err(format!(
            "mpiscope unwinds only x86-64 stacks, and this machine is {}\n\
             help: `mpiscope queues` and `mpiscope handles` need no stacks",
            std::env::consts::ARCH
        )),
        [.., stack, counter] => {
            let mut registers = Registers::default();
            registers.set(STACK_POINTER, Some(stack));
            registers.set(PROGRAM_COUNTER, Some(counter));
            Ok(registers)
        }
        _ => Err("the thread could not be stopped".to_owned()),
    };
    ThreadState {
        id,
        registers,
        is_asleep: false,
        futex_wait: None,
    }
}

/// What a call or a jump leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callee {
    /// A function that the dynamic linker supplies.
    Imported(&'static str),
    /// Code at this address in the same file.
    Local(u64),
}

const CALL: &[u8] = &[0xe8];
const CALL_THROUGH_SLOT: &[u8] = &[0xff, 0x15];
const JUMP: &[u8] = &[0xe9];
const JUMP_THROUGH_SLOT: &[u8] = &[0xff, 0x25];
const END_BRANCH: &[u8] = &[0xf3, 0x0f, 0x1e, 0xfa];
const BOUND_PREFIX: &[u8] = &[0xf2];

/// What the call that returns to `address` called, unless it went through a pointer.
pub fn called_before(binary: &Binary, address: u64) -> Option<Callee> {
    let start = |opcode: &[u8]| address.wrapping_sub(opcode.len() as u64 + 4);
    through_slot(binary, start(CALL_THROUGH_SLOT), CALL_THROUGH_SLOT)
        .or_else(|| direct(binary, start(CALL), CALL))
}

/// Where the instruction at `address` jumps, if it is a jump that can leave its function.
pub fn jump_at(binary: &Binary, address: u64) -> Option<Callee> {
    through_slot(binary, address, JUMP_THROUGH_SLOT).or_else(|| direct(binary, address, JUMP))
}

fn direct(binary: &Binary, address: u64, opcode: &[u8]) -> Option<Callee> {
    let target = operand(binary, address, opcode)?;
    // A stub of the procedure linkage table is one jump, perhaps behind these.
    let code = binary.elf.at(target)?;
    let skip = |code: &'static [u8], prefix| code.strip_prefix(prefix).unwrap_or(code);
    let skipped = code.len() - skip(skip(code, END_BRANCH), BOUND_PREFIX).len();
    let import = through_slot(
        binary,
        target.wrapping_add(skipped as u64),
        JUMP_THROUGH_SLOT,
    );
    import.or(Some(Callee::Local(target)))
}

fn through_slot(binary: &Binary, address: u64, opcode: &[u8]) -> Option<Callee> {
    binary
        .import_at(operand(binary, address, opcode)?)
        .map(Callee::Imported)
}

/// The address that an instruction gives as 32 bits relative to its own end.
fn operand(binary: &Binary, address: u64, opcode: &[u8]) -> Option<u64> {
    let distance = binary
        .elf
        .at(address)?
        .strip_prefix(opcode)?
        .first_chunk()?;
    let end = address.wrapping_add(opcode.len() as u64 + 4);
    Some(end.wrapping_add_signed(i32::from_le_bytes(*distance).into()))
}
