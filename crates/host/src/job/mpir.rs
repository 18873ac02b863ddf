//! The table of ranks that a launcher keeps for debuggers, as the MPIR interface describes it.

use mpiscope_inspect::model::Process;
use mpiscope_inspect::{Address, Target};

use super::claim::MAX_RANKS;
use crate::proc::Proc;
use crate::space::AddressSpace;

/// `MPIR_PROCDESC`: a host's name, a program's name and an `int`, padded.
type Entry = [[u8; 8]; 3];

const MAX_NAME: u64 = 4096;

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
    let size = u32::from_ne_bytes(read(space, space.symbol("MPIR_proctable_size")?)?);
    let table = u64::from_ne_bytes(read(space, space.symbol("MPIR_proctable")?)?);
    let mut names = rustc_hash::FxHashMap::default();
    let mut name = |pointer| {
        let address = Address(u64::from_ne_bytes(pointer));
        names
            .entry(address)
            .or_insert_with(|| string(space, address))
            .clone()
    };
    let entries = (0..(size <= MAX_RANKS).then_some(size)? as usize).map(|rank| {
        let mut entry = Entry::default();
        let address = Address(table).offset(rank * size_of::<Entry>());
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

fn read<const N: usize>(space: &AddressSpace, address: Address) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    space.read(address, &mut bytes).ok().map(|()| bytes)
}

/// A C string, read in aligned pieces so that no read runs into an unmapped page.
pub fn string(space: &AddressSpace, address: Address) -> Option<String> {
    const PIECE: usize = 256;
    let skip = address.0 as usize % PIECE;
    let mut bytes = Vec::new();
    while bytes.len() as u64 <= MAX_NAME {
        let start = Address(address.0 - skip as u64).offset(bytes.len());
        bytes.extend(read::<PIECE>(space, start)?);
        if let Ok(text) = std::ffi::CStr::from_bytes_until_nul(&bytes[skip..]) {
            return Some(text.to_string_lossy().into_owned());
        }
    }
    None
}
