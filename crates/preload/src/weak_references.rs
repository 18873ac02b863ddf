//! Making the functions that this MPI lacks look absent again.
//!
//! mpi4py's wheels refer weakly to `MPI_Send_c` and its kin, and call them if they exist. The loader
//! has bound such references to our wrappers, behind which there may be nothing.

use std::ffi::{CStr, c_int};
use std::sync::Mutex;

use libc::{Elf64_Rela, Elf64_Sym, PROT_READ, PROT_WRITE, PT_DYNAMIC, PT_GNU_RELRO};

use crate::call::{Call, SUCCESS};
use crate::function::{Entry, Handlers};
use crate::library;
use crate::modules::Module;
use crate::trampoline::{Frame, Word};

const DT_STRTAB: u64 = 5;
const DT_SYMTAB: u64 = 6;
const DT_RELA: u64 = 7;
const DT_RELASZ: u64 = 8;
const R_X86_64_GLOB_DAT: u32 = 6;
const STB_WEAK: u8 = 2;
const PAGE: Word = 4096;

/// For `MPI_Initialized`, which is the first call of a module that is loaded into a running program.
/// It is not recorded, since any thread may make it at any time.
pub const fn initialized() -> Handlers {
    extern "C-unwind" fn handle(frame: *const Frame, entry: &'static Entry) -> c_int {
        clear_unbacked();
        let call = Call::new(frame, entry, false);
        if entry.next.address().is_some() {
            return call.forward();
        }
        // Libraries look for this function to learn whether a process uses MPI, and found ours.
        // SAFETY: its argument points to an `int`.
        unsafe { (call.word(0) as *mut c_int).write(0) };
        SUCCESS
    }
    [handle; 2]
}

/// Clears each weak reference to a wrapper that has nothing to call, in the modules loaded so far.
pub fn clear_unbacked() {
    // How many loads had taken place last time. The lock also covers the pages' protection.
    static LOADS: Mutex<Option<u64>> = Mutex::new(None);
    let loads = library::find_module(|_, loaded| Some(loaded.dlpi_adds));
    // Waiting could deadlock with a thread that holds the loader's lock.
    let Some(mut seen) = LOADS.try_lock().ok().filter(|seen| **seen != loads) else {
        return;
    };
    *seen = loads;
    // A module is listed before it is relocated. Any look-up waits for a load in progress to end.
    library::variable(c"environ");
    let Some(ours) = Module::containing(clear_unbacked as *const () as Word) else {
        return;
    };
    let mut unbacked = Vec::new();
    // The loader's lock keeps each module there meanwhile, but forbids looking symbols up.
    library::find_module(|path, loaded| {
        let module = Module::new(path, loaded);
        for (slot, name) in weak_references(&module).into_iter().flatten() {
            // SAFETY: the loader has written a word there.
            let bound_to = unsafe { (slot as *const Word).read() };
            if ours.bytes_from(bound_to).is_some() {
                let mut sealed = module.ranges(PT_GNU_RELRO);
                let is_sealed =
                    sealed.any(|range| (range.start..range.end / PAGE * PAGE).contains(&slot));
                unbacked.push((slot, name.to_owned(), is_sealed));
            }
        }
        None::<()>
    });
    unbacked.retain(|(_, name, _)| {
        name.to_bytes().windows(3).any(|part| part == b"MPI") && library::function(name).is_none()
    });
    for (slot, _, is_sealed) in unbacked {
        // SAFETY: the slot is an aligned word of a module that uses MPI, in a page of data.
        unsafe {
            let protect =
                |how| libc::mprotect((slot / PAGE * PAGE) as *mut _, PAGE as usize, how) == 0;
            if !is_sealed || protect(PROT_READ | PROT_WRITE) {
                (slot as *mut Word).write(0);
            }
            if is_sealed {
                protect(PROT_READ);
            }
        }
    }
}

/// Where a module keeps the address of each symbol that it can do without.
fn weak_references(module: &Module) -> Option<impl Iterator<Item = (Word, &CStr)>> {
    let dynamic = module.ranges(PT_DYNAMIC).next()?;
    // SAFETY: the segment is an array of tags and values.
    let entries = unsafe {
        std::slice::from_raw_parts(
            dynamic.start as *const [u64; 2],
            (dynamic.end - dynamic.start) as usize / 16,
        )
    };
    let value = |wanted| Some(entries.iter().find(|[tag, _]| *tag == wanted)?[1]);
    // The loader adds the bias to these, unless the segment is read-only.
    let address = |tag| {
        value(tag).map(|at| {
            if at < module.bias {
                at + module.bias
            } else {
                at
            }
        })
    };
    let (names, symbols) = (address(DT_STRTAB)?, address(DT_SYMTAB)? as *const Elf64_Sym);
    let count = value(DT_RELASZ)? as usize / size_of::<Elf64_Rela>();
    let first = address(DT_RELA).filter(|_| count > 0)?;
    // SAFETY: the loader has used these relocations, and the symbols and names that they refer to.
    unsafe {
        let relocations = std::slice::from_raw_parts(first as *const Elf64_Rela, count).iter();
        let addresses =
            relocations.filter(|relocation| relocation.r_info as u32 == R_X86_64_GLOB_DAT);
        Some(addresses.filter_map(move |relocation| {
            let symbol = symbols.add((relocation.r_info >> 32) as usize).read();
            let name = || CStr::from_ptr((names + Word::from(symbol.st_name)) as *const _);
            (symbol.st_info >> 4 == STB_WEAK).then(|| (module.bias + relocation.r_offset, name()))
        }))
    }
}
