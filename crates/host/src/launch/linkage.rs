//! What programs and libraries are linked with, and which plugin an MPI names.

use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use object::read::elf::{ElfFile64, ProgramHeader};
use object::{Endianness, Object, ObjectSection, ObjectSymbol, ReadCache};

use crate::proc::Proc;

type Elf<'a> = ElfFile64<'a, Endianness, &'a ReadCache<File>>;

fn with_elf<T>(path: &Path, read: impl FnOnce(Elf) -> Option<T>) -> Option<T> {
    // Opening a pipe or a device could block, or take input that is meant for the job.
    let file = path.is_file().then(|| File::open(path).ok())??;
    read(Elf::parse(&ReadCache::new(file)).ok()?)
}

/// Whether this is a program that the dynamic loader does not start, so `LD_PRELOAD` misses it.
pub fn is_static(path: &Path) -> bool {
    let inspect = |elf: Elf| {
        let mut segments = elf.elf_program_headers().iter();
        let has_loader = segments.any(|it| it.p_type(elf.endian()) == object::elf::PT_INTERP);
        Some(!has_loader && elf.entry() != 0)
    };
    with_elf(path, inspect) == Some(true)
}

/// Whether a process is known to have mapped no file of this name.
pub fn lacks_library(pid: u32, name: &str) -> bool {
    let maps = Proc(pid).maps().unwrap_or_default();
    !maps.is_empty() && !maps.iter().any(|line| line.mapping.path.ends_with(name))
}

/// The message-queue plugin that an MPI library names in `MPIR_dll_name`.
pub fn plugin_path(library: &Path) -> Option<PathBuf> {
    with_elf(library, |elf| {
        let mut symbols = elf.dynamic_symbols();
        let symbol = symbols.find(|symbol| symbol.name() == Ok("MPIR_dll_name"))?;
        let section = elf.section_by_index(symbol.section_index()?).ok()?;
        let bytes = section.data_range(symbol.address(), symbol.size()).ok()??;
        let path = CStr::from_bytes_until_nul(bytes).ok()?;
        Some(OsStr::from_bytes(path.to_bytes()).into())
    })
}
