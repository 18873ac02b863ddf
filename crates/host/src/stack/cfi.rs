//! One step up a stack, by the call frame information that compilers leave.

use gimli::{
    BaseAddresses, CfaRule, DebugFrame, EhFrame, EhFrameHdr, EvaluationResult,
    FrameDescriptionEntry, NativeEndian, Register, RegisterRule, UnwindContext, UnwindExpression,
    UnwindSection, Value,
};
use object::read::elf::ProgramHeader;
use object::{Object, ObjectSection};

use super::Registers;
use super::x86_64::{CALLEE_SAVED, PROGRAM_COUNTER, STACK_POINTER};
use crate::binary::elf::ENDIAN;
use crate::binary::{Binary, Slice};

/// An expression may loop, while the rank waits. Those of compilers take a dozen steps.
const MAX_OPERATIONS: u32 = 1000;

/// What lies above a frame.
pub enum Step {
    /// The frame's caller, whose program counter is a return address.
    Caller(Registers),
    /// The code that a signal interrupted, whose program counter is exact.
    Interrupted(Registers),
    /// Nothing: the thread began here.
    End,
}

/// Why there is no step to take.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum Stuck {
    #[error("has no unwind information")]
    NoRules,
    #[error("needs a register or memory that cannot be read")]
    Unreadable,
}

/// Leaves one frame, given its registers.
pub struct Unwinder<'a> {
    pub registers: &'a Registers,
    pub read_word: &'a mut dyn FnMut(u64) -> Option<u64>,
    pub context: &'a mut UnwindContext<usize>,
}

impl Unwinder<'_> {
    /// Leaves the frame, which is at `address` in `binary`.
    pub fn step(&mut self, binary: &Binary, address: u64) -> Result<Step, Stuck> {
        if let Some((section, bases, entry)) = eh_frame_entry(binary, address) {
            return self.apply(&section, &bases, &entry, address);
        }
        let section = DebugFrame::new(binary.debug_frame().ok_or(Stuck::NoRules)?, NativeEndian);
        let bases = BaseAddresses::default();
        let entry = section.fde_for_address(&bases, address, DebugFrame::cie_from_offset);
        self.apply(&section, &bases, &entry.or(Err(Stuck::NoRules))?, address)
    }

    fn apply(
        &mut self,
        section: &impl UnwindSection<Slice>,
        bases: &BaseAddresses,
        entry: &FrameDescriptionEntry<Slice>,
        address: u64,
    ) -> Result<Step, Stuck> {
        let row = entry.unwind_info_for_address(section, bases, self.context, address);
        let row = row.or(Err(Stuck::NoRules))?;
        if matches!(
            row.register(PROGRAM_COUNTER),
            None | Some(RegisterRule::Undefined)
        ) {
            return Ok(Step::End);
        }
        let mut machine = Machine {
            section,
            encoding: entry.cie().encoding(),
            registers: self.registers,
            read_word: self.read_word,
        };
        let frame_address = machine.frame_address(row.cfa()).ok_or(Stuck::Unreadable)?;
        let mut caller = Registers::default();
        caller.set(STACK_POINTER, Some(frame_address));
        for register in CALLEE_SAVED {
            caller.set(register, self.registers.get(register));
        }
        for (register, rule) in row.registers() {
            caller.set(*register, machine.restore(*register, rule, frame_address));
        }
        Ok(
            match caller.get(PROGRAM_COUNTER).ok_or(Stuck::Unreadable)? {
                _ if entry.is_signal_trampoline() => Step::Interrupted(caller),
                0 => Step::End,
                _ => Step::Caller(caller),
            },
        )
    }
}

type Entry = (EhFrame<Slice>, BaseAddresses, FrameDescriptionEntry<Slice>);

fn eh_frame_entry(binary: &Binary, address: u64) -> Option<Entry> {
    let elf = binary.elf;
    let bases = BaseAddresses::default();
    let Some(index) = elf.segments_of(object::elf::PT_GNU_EH_FRAME).next() else {
        // A static program may have no index.
        let file = elf.sections()?;
        let section = file.section_by_name(".eh_frame")?;
        let bases = bases.set_eh_frame(section.address());
        let section = EhFrame::new(section.data().ok()?, NativeEndian);
        let entry = section.fde_for_address(&bases, address, EhFrame::cie_from_offset);
        return Some((section, bases, entry.ok()?));
    };
    let bases = bases.set_eh_frame_hdr(index.p_vaddr(ENDIAN));
    let index = EhFrameHdr::new(index.data(ENDIAN, elf.data).ok()?, NativeEndian);
    let index = index.parse(&bases, size_of::<u64>() as u8).ok()?;
    let start = index.eh_frame_ptr().direct().ok()?;
    let (section, bases) = (
        EhFrame::new(elf.at(start)?, NativeEndian),
        bases.set_eh_frame(start),
    );
    let entry = index
        .table()?
        .fde_for_address(&section, &bases, address, EhFrame::cie_from_offset);
    Some((section, bases, entry.ok()?))
}

/// Carries out the rules of one row.
struct Machine<'a, S> {
    section: &'a S,
    encoding: gimli::Encoding,
    registers: &'a Registers,
    read_word: &'a mut dyn FnMut(u64) -> Option<u64>,
}

impl<S: UnwindSection<Slice>> Machine<'_, S> {
    fn frame_address(&mut self, rule: &CfaRule<usize>) -> Option<u64> {
        match rule {
            CfaRule::RegisterAndOffset { register, offset } => {
                self.registers.get(*register)?.checked_add_signed(*offset)
            }
            CfaRule::Expression(expression) => self.evaluate(expression, None),
        }
    }

    fn restore(
        &mut self,
        register: Register,
        rule: &RegisterRule<usize>,
        base: u64,
    ) -> Option<u64> {
        match rule {
            RegisterRule::SameValue => self.registers.get(register),
            RegisterRule::Register(other) => self.registers.get(*other),
            RegisterRule::Offset(offset) => (self.read_word)(base.checked_add_signed(*offset)?),
            RegisterRule::ValOffset(offset) => base.checked_add_signed(*offset),
            RegisterRule::Expression(expression) => {
                let address = self.evaluate(expression, Some(base))?;
                (self.read_word)(address)
            }
            RegisterRule::ValExpression(expression) => self.evaluate(expression, Some(base)),
            RegisterRule::Constant(value) => Some(*value),
            RegisterRule::Undefined | RegisterRule::Architectural => None,
        }
    }

    fn evaluate(
        &mut self,
        expression: &UnwindExpression<usize>,
        first: Option<u64>,
    ) -> Option<u64> {
        let mut evaluation = expression.get(self.section).ok()?.evaluation(self.encoding);
        evaluation.set_max_iterations(MAX_OPERATIONS);
        if let Some(value) = first {
            evaluation.set_initial_value(value);
        }
        let mut state = evaluation.evaluate();
        loop {
            state = match state.ok()? {
                EvaluationResult::Complete => {
                    return evaluation.value_result()?.to_u64(u64::MAX).ok();
                }
                EvaluationResult::RequiresRegister { register, .. } => {
                    evaluation.resume_with_register(Value::Generic(self.registers.get(register)?))
                }
                EvaluationResult::RequiresMemory {
                    address, size: 8, ..
                } => evaluation.resume_with_memory(Value::Generic((self.read_word)(address)?)),
                _ => return None,
            };
        }
    }
}
