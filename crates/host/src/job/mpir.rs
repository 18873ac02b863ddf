//! The table of ranks that a launcher keeps for debuggers, as the MPIR interface describes it.

use mpiscope_inspect::model::Process;
use mpiscope_inspect::{Address, Target};

use super::claim::MAX_RANKS;
use crate::proc::Proc;
use crate::space::AddressSpace;

/// `MPIR_PROCDESC`: a host's name, a program's name and an `int`, padded.
type Entry = [[u8; 8]; 3];

/// The ranks that a launcher lists, in order. It is not stopped. A listed process may be a wrapper,
/// and its program's path may be relative.
///
/// The list is empty if the launcher keeps no table, has yet to fill it, or may not be read.
pub fn mpir_table(pid: u32) -> Vec<Process> {
    let space = crate::live::address_space(Proc(pid)).ok();
    space
        .and_then(|space| read_table(&space))
        .unwrap_or_default()
}

fn read_table(space: &AddressSpace) -> Option<Vec<Process>> {
    let size = u32::from_ne_bytes(space.bytes(space.symbol("MPIR_proctable_size")?)?);
    let table = space.pointer(space.symbol("MPIR_proctable")?)?;
    let mut names = rustc_hash::FxHashMap::default();
    let mut name = |pointer| {
        let address = Address(u64::from_ne_bytes(pointer));
        names
            .entry(address)
            .or_insert_with(|| {
                space
                    .string(address)
                    .map(|name| name.to_string_lossy().into_owned())
            })
            .clone()
    };
    let entries = (0..(size <= MAX_RANKS).then_some(size)? as usize).map(|rank| {
        let mut entry = Entry::default();
        let address = table.offset(rank * size_of::<Entry>());
        space.read(address, entry.as_flattened_mut()).ok()?;
        let [host, program, pid] = entry;
        Some(Process {
            host: name(host)?,
            pid: u32::from_ne_bytes(*pid.first_chunk()?),
            program: name(program).unwrap_or_default(),
        })
    });
    entries.collect()
}
