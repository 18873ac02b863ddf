//! The executables and libraries in this process.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use libc::{Elf64_Phdr, PT_GNU_EH_FRAME, PT_LOAD, PT_NOTE};
use mpiscope_inspect::Address;
use mpiscope_inspect::recorder::table;

use crate::library::find_module;
use crate::recorder::{array_of, registry};
use crate::trampoline::Word;

/// How the file names of MPI's Fortran and C++ bindings begin.
const BINDINGS: [&str; 7] = [
    "libmpi_mpifh",
    "libmpi_usempi",
    "libmpi_cxx",
    "libmpifort",
    "libmpichfort",
    "libmpicxx",
    "libmpichcxx",
];

/// Whose code a module holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    /// It only passes on the calls of a Fortran or C++ program.
    Binding,
    /// The rest of MPI.
    Mpi,
    /// It calls `main` and starts threads.
    CLibrary,
    /// The program's, or a tool's.
    Other,
}

/// A loaded module. Its user must know that it stays so, as one with code on the stack does.
pub struct Module {
    path: PathBuf,
    /// What the loader added to the addresses in the file.
    pub bias: Word,
    segments: Vec<Elf64_Phdr>,
}

impl Module {
    /// A module as the loader describes it.
    pub fn new(path: &CStr, loaded: &libc::dl_phdr_info) -> Self {
        // SAFETY: the loader gives that many program headers.
        let segments =
            unsafe { std::slice::from_raw_parts(loaded.dlpi_phdr, loaded.dlpi_phnum.into()) };
        Self {
            path: OsStr::from_bytes(path.to_bytes()).into(),
            bias: loaded.dlpi_addr,
            segments: segments.to_vec(),
        }
    }

    /// The module that holds `address`.
    pub fn containing(address: Word) -> Option<Self> {
        find_module(|path, loaded| {
            Some(Self::new(path, loaded)).filter(|module| module.bytes_from(address).is_some())
        })
    }

    /// Where its segments of one type are.
    pub fn ranges(&self, kind: u32) -> impl Iterator<Item = std::ops::Range<Word>> {
        let segments = self
            .segments
            .iter()
            .filter(move |segment| segment.p_type == kind);
        segments.map(|segment| {
            let start = self.bias.wrapping_add(segment.p_vaddr);
            start..start + segment.p_memsz
        })
    }

    /// The loaded bytes from `address` to the end of its segment.
    pub fn bytes_from(&self, address: Word) -> Option<&[u8]> {
        let segment = self
            .ranges(PT_LOAD)
            .find(|range| range.contains(&address))?;
        // SAFETY: the segment is mapped.
        Some(unsafe {
            std::slice::from_raw_parts(address as *const u8, (segment.end - address) as usize)
        })
    }

    /// Where its `.eh_frame_hdr` is.
    pub fn unwind_index(&self) -> Option<Word> {
        Some(self.ranges(PT_GNU_EH_FRAME).next()?.start)
    }

    /// Whose code it is, going by its file's name.
    pub fn owner(&self) -> Owner {
        let name = self.path.file_name().unwrap_or_default().as_bytes();
        let is = |prefixes: &[&str]| prefixes.iter().any(|it| name.starts_with(it.as_bytes()));
        match () {
            () if is(&BINDINGS) => Owner::Binding,
            () if is(&["libmpi", "libmca_", "mca_"]) => Owner::Mpi,
            () if is(&["libc.so", "libpthread.so"]) => Owner::CLibrary,
            () => Owner::Other,
        }
    }

    fn build_id(&self) -> Option<&[u8]> {
        const TYPE_AND_OWNER: &[u8; 8] = b"\x03\0\0\0GNU\0";
        self.ranges(PT_NOTE).find_map(|range| {
            let notes = self
                .bytes_from(range.start)?
                .get(..(range.end - range.start) as usize)?;
            let at = notes
                .windows(8)
                .position(|window| window == TYPE_AND_OWNER)?;
            let length = u32::from_ne_bytes(*notes[..at].last_chunk()?);
            notes[at + 8..].get(..length as usize)
        })
    }

    /// Adds it to the table's load map.
    pub fn publish(&self) {
        let start = Address(
            self.ranges(PT_LOAD)
                .map(|range| range.start)
                .min()
                .unwrap_or(0),
        );
        registry().add_module(start, || {
            let path = match self.path.as_os_str().is_empty() {
                true => std::env::current_exe(),
                false => self.path.canonicalize(),
            };
            let path = path.unwrap_or_else(|_| self.path.clone());
            table::Module {
                start,
                end: Address(
                    self.ranges(PT_LOAD)
                        .map(|range| range.end)
                        .max()
                        .unwrap_or(0),
                ),
                bias: self.bias,
                path: array_of(path.into_os_string().into_vec().leak()),
                build_id: array_of(self.build_id().unwrap_or_default().to_vec().leak()),
            }
        });
    }
}
