//! What a core's notes say about its process, as the kernel and gcore lay them out on x86-64.

use object::elf;

use crate::binary::elf::Elf;
use crate::proc::{Mapping, undeleted};
use crate::stack::ThreadState;
use crate::stack::x86_64::UserRegisters;

/// Offsets in `elf_prstatus` and `elf_prpsinfo`.
const THREAD_ID: usize = 32;
const REGISTERS: usize = 112;
const PROCESS_ID: usize = 24;

/// The notes that we use. A damaged one is left out.
#[derive(Debug, Default)]
pub struct Notes {
    pub pid: u32,
    /// The main thread first.
    pub threads: Vec<ThreadState>,
    pub files: Vec<Mapping>,
    auxiliary: Vec<[u64; 2]>,
}

impl Notes {
    pub fn parse(core: Elf<'_>) -> Self {
        let mut notes = Self::default();
        for (_, kind, bytes) in core.notes().filter(|(owner, ..)| owner == b"CORE") {
            match kind {
                elf::NT_PRSTATUS => notes.threads.extend(thread(bytes)),
                elf::NT_PRPSINFO => notes.pid = id(bytes, PROCESS_ID).unwrap_or(0),
                elf::NT_FILE => notes.files = files(bytes).unwrap_or_default(),
                elf::NT_AUXV => notes.auxiliary = records(bytes).collect(),
                _ => {}
            }
        }
        notes
            .threads
            .sort_by_key(|thread| (thread.id != notes.pid, thread.id));
        notes
    }

    /// A value that the kernel gave the program when it started, as in getauxval(3).
    pub fn auxiliary(&self, key: u64) -> Option<u64> {
        let entry = self.auxiliary.iter().find(|[own, _]| *own == key);
        entry.map(|[_, value]| *value)
    }
}

/// Consecutive groups of `N` machine words.
fn records<const N: usize>(bytes: &[u8]) -> impl Iterator<Item = [u64; N]> {
    let (records, _) = bytes.as_chunks().0.as_chunks::<N>();
    records.iter().map(|record| record.map(u64::from_ne_bytes))
}

fn id(bytes: &[u8], offset: usize) -> Option<u32> {
    Some(u32::from_ne_bytes(*bytes.get(offset..)?.first_chunk()?))
}

fn thread(bytes: &[u8]) -> Option<ThreadState> {
    let registers = UserRegisters(records(bytes.get(REGISTERS..)?).next()?);
    Some(registers.thread_state(id(bytes, THREAD_ID)?))
}

/// A count and a page size, then that many ranges, then as many paths.
fn files(bytes: &[u8]) -> Option<Vec<Mapping>> {
    let [count, page_size] = records(bytes).next()?;
    let length = usize::try_from(count)
        .ok()?
        .checked_mul(size_of::<[u64; 3]>())?;
    let (ranges, paths) = bytes[size_of::<[u64; 2]>()..].split_at_checked(length)?;
    let mappings = records(ranges).zip(paths.split(|&byte| byte == 0));
    let mappings = mappings.map(|([start, end, page], path)| Mapping {
        start,
        end,
        offset: page.saturating_mul(page_size),
        path: undeleted(path),
    });
    Some(mappings.collect())
}
