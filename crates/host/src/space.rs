//! One process's memory and the binaries in it, live or from a core, as a decoder's [`Target`].

use std::ffi::OsString;
use std::ops::Range;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use mpiscope_inspect::model::Owner;
use mpiscope_inspect::{Address, DataModel, ReadError, Target};
use object::elf::PT_LOAD;
use object::read::elf::ProgramHeader;

use crate::binary::elf::{ENDIAN, Elf};
use crate::binary::{self, Binary, Origin, Type, owner};
use crate::proc::Mapping;

/// The largest deleted library that is copied out of a process.
const MAX_COPY: u64 = 1 << 30;

/// A process or a core file.
pub trait Source: Send + Sync {
    /// Fills the whole of `bytes` from `address`, or fails.
    fn read(&self, address: u64, bytes: &mut [u8]) -> Option<()>;

    /// Finds the file that a module was loaded from, or says why it cannot.
    fn open(&self, module: &Module) -> Result<&'static Binary, String>;

    fn word(&self, address: u64) -> Option<u64> {
        let mut bytes = [0; 8];
        self.read(address, &mut bytes)?;
        Some(u64::from_ne_bytes(bytes))
    }

    /// The page that holds a module's ELF header, its list of segments and its build id.
    fn first_page(&self, module: &Module) -> Option<Vec<u8>> {
        let mut page = vec![0; 4096];
        self.read(module.range.start, &mut page).map(|()| page)
    }
}

/// An executable or a library, where one process has it.
pub struct Module {
    pub range: Range<u64>,
    pub path: PathBuf,
    /// The mapping of the start of its file.
    pub first: Mapping,
    binary: OnceLock<Result<&'static Binary, String>>,
}

impl Module {
    /// Makes one module of each run of mappings of one file.
    pub fn all(mappings: &[Mapping], is_code: impl Fn(&[Mapping]) -> bool) -> Vec<Self> {
        let runs = mappings.chunk_by(|a, b| a.path.as_os_str() == b.path.as_os_str());
        let modules = runs.filter(|run| is_code(run)).filter_map(|run| {
            let first = run.iter().find(|mapping| mapping.offset == 0)?;
            Some(Self {
                range: first.start..run.last()?.end,
                path: first.path.clone(),
                first: first.clone(),
                binary: OnceLock::new(),
            })
        });
        modules.collect()
    }

    pub fn name(&self) -> String {
        binary::file_name(&self.path)
    }
}

/// A binary, and what one process adds to its addresses.
#[derive(Clone, Copy)]
pub struct Loaded {
    pub binary: &'static Binary,
    pub bias: u64,
}

/// A process's memory, symbols and types.
pub struct AddressSpace {
    source: Arc<dyn Source>,
    /// In order of address.
    modules: Vec<Module>,
    search_order: OnceLock<Vec<Loaded>>,
}

impl AddressSpace {
    pub(crate) fn new(source: Arc<dyn Source>, mut modules: Vec<Module>) -> Self {
        modules.sort_by_key(|module| module.range.start);
        Self {
            source,
            modules,
            search_order: OnceLock::new(),
        }
    }

    /// Opens every binary now, so that no rank is kept stopped for a slow file system.
    pub(crate) fn open_all(&self) {
        self.modules
            .iter()
            .for_each(|module| drop(self.load(module)));
    }

    pub(crate) fn bytes<const N: usize>(&self, address: Address) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        self.read(address, &mut bytes).ok().map(|()| bytes)
    }

    /// The pointer at `address`, unless it is null.
    pub(crate) fn pointer(&self, address: Address) -> Option<Address> {
        Address(u64::from_ne_bytes(self.bytes(address)?)).non_null()
    }

    /// A C string no longer than a path. It is read a byte at a time near the end of what is mapped.
    pub(crate) fn string(&self, address: Address) -> Option<OsString> {
        let mut text = Vec::new();
        while !text.contains(&0) && text.len() < libc::PATH_MAX as usize {
            let next = address.offset(text.len());
            match self.bytes::<128>(next) {
                Some(piece) => text.extend(piece),
                None => text.extend(self.bytes::<1>(next)?),
            }
        }
        text.truncate(memchr::memchr(0, &text)?);
        Some(OsString::from_vec(text))
    }

    pub(crate) fn module_at(&self, address: u64) -> Option<&Module> {
        let after = self.modules.partition_point(|m| m.range.start <= address);
        let module = &self.modules[after.checked_sub(1)?];
        module.range.contains(&address).then_some(module)
    }

    pub(crate) fn load(&self, module: &Module) -> Result<Loaded, String> {
        let opened = module.binary.get_or_init(|| self.source.open(module));
        let binary = opened.clone()?;
        let bias = module.range.start.wrapping_sub(binary.elf.base());
        Ok(Loaded { binary, bias })
    }

    pub(crate) fn loaded_at(&self, address: u64) -> Option<Loaded> {
        self.load(self.module_at(address)?).ok()
    }

    /// Whether MPI is loaded, or linked into the program.
    pub(crate) fn has_mpi(&self) -> bool {
        let defines_mpi = |Loaded { binary, .. }| {
            // Our preload library has these names too, and is in every wrapper script.
            !binary.name.starts_with("libmpiscope")
                && binary
                    .export("PMPI_Init")
                    .or_else(|| binary.private("PMPI_Init"))
                    .is_some()
        };
        self.mpi_module().is_some() || self.mpi_binaries().any(defines_mpi)
    }

    fn mpi_module(&self) -> Option<&Module> {
        self.modules
            .iter()
            .find(|module| owner::is_mpi_library(&module.name()))
    }

    /// Why MPI's own files cannot be read, if they cannot.
    pub(crate) fn missing_mpi(&self) -> Option<String> {
        self.load(self.mpi_module()?).err()
    }

    /// The binaries in the order in which the dynamic linker searches them.
    fn search_order(&self) -> &[Loaded] {
        self.search_order.get_or_init(|| {
            let modules = self.modules.iter();
            let mut loaded: Vec<_> = modules.filter_map(|m| self.load(m).ok()).collect();
            let biases = self.link_map(&loaded).unwrap_or_default();
            let place = |one: &Loaded| biases.iter().position(|&bias| bias == one.bias);
            loaded.sort_by_cached_key(|one| place(one).unwrap_or(usize::MAX));
            loaded
        })
    }

    /// The biases on the list that <link.h> describes. A static program has no such list.
    fn link_map(&self, loaded: &[Loaded]) -> Option<Vec<u64>> {
        const FIRST: u64 = 8;
        const NEXT: u64 = 24;
        let linker = loaded
            .iter()
            .find(|one| one.binary.name.starts_with("ld-"))?;
        let list = linker.bias.wrapping_add(linker.binary.export("_r_debug")?);
        let link = |at: u64| self.source.word(at).filter(|&next| next != 0);
        let next = |entry: &u64| link(entry.wrapping_add(NEXT));
        let entries = std::iter::successors(link(list.wrapping_add(FIRST)), next);
        let entries = entries.take(2 * self.modules.len());
        Some(entries.map_while(|entry| self.source.word(entry)).collect())
    }

    /// The binaries that hold MPI or what lies beneath it. Others are not searched for types and
    /// private symbols, since a program's own debug information may run to gigabytes.
    fn mpi_binaries(&self) -> impl Iterator<Item = Loaded> {
        let all = self.search_order();
        let is_static = !all
            .iter()
            .any(|one| owner::is_mpi_library(&one.binary.name));
        all.iter()
            .copied()
            .enumerate()
            .filter_map(move |(index, one)| {
                (one.binary.owner == Owner::Mpi || (is_static && index == 0)).then_some(one)
            })
    }

    fn find_type(&self, name: &str) -> Option<Type<'static>> {
        self.mpi_binaries()
            .find_map(|one| one.binary.find_type(name))
    }

    /// Code and constants are not in a core, but its files still have them.
    fn read_constant(&self, address: u64, bytes: &mut [u8]) -> Option<()> {
        let Loaded { binary, bias } = self.loaded_at(address)?;
        let constant = binary.elf.constant_at(address.wrapping_sub(bias))?;
        bytes.copy_from_slice(constant.get(..bytes.len())?);
        Some(())
    }
}

impl Target for AddressSpace {
    fn data_model(&self) -> DataModel {
        DataModel::NATIVE
    }

    fn type_size(&self, type_name: &str) -> Option<usize> {
        self.find_type(type_name)?.size()
    }

    fn member_offset(&self, type_name: &str, member: &str) -> Option<usize> {
        self.find_type(type_name)?.member_offset(member)
    }

    fn symbol(&self, name: &str) -> Option<Address> {
        let exported = |one: &Loaded| Some(one.bias.wrapping_add(one.binary.export(name)?));
        let private = |one: Loaded| Some(one.bias.wrapping_add(one.binary.private(name)?));
        let found = self.search_order().iter().find_map(exported);
        found
            .or_else(|| self.mpi_binaries().find_map(private))
            .map(Address)
    }

    fn read(&self, address: Address, bytes: &mut [u8]) -> Result<(), ReadError> {
        let length = bytes.len();
        let read = self.source.read(address.0, bytes);
        read.or_else(|| self.read_constant(address.0, bytes))
            .ok_or(ReadError { address, length })
    }
}

/// Rebuilds the loaded part of a file, which has its unwind tables and its exported symbols.
pub fn copy_from_memory(source: &dyn Source, module: &Module, origin: Origin) -> Option<Binary> {
    let page = source.first_page(module)?;
    let header = Elf::parse(&page)?;
    let bias = module.range.start.wrapping_sub(header.base());
    let mut file = Vec::new();
    for segment in header.segments_of(PT_LOAD) {
        let (start, size) = segment.file_range(ENDIAN);
        let end = start.checked_add(size).filter(|&end| end <= MAX_COPY)?;
        if end > module.range.end.checked_sub(module.range.start)? {
            return None;
        }
        file.resize(file.len().max(end as usize), 0);
        let address = bias.wrapping_add(segment.p_vaddr(ENDIAN));
        source.read(address, &mut file[start as usize..end as usize])?;
    }
    Some(Binary::new(Elf::parse(file.leak())?, origin, bias))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A library of one segment of this size, which is all zeros after its headers.
    struct Deleted(u64);

    impl Source for Deleted {
        fn read(&self, address: u64, bytes: &mut [u8]) -> Option<()> {
            assert!(address == 0 && bytes.len() <= 8192);
            bytes[..7].copy_from_slice(b"\x7fELF\x02\x01\x01");
            // The table of segments: its place, entry size and length. Then the one's type and size.
            (bytes[32], bytes[54], bytes[56], bytes[64]) = (64, 56, 1, 1);
            bytes[96..104].copy_from_slice(&self.0.to_le_bytes());
            Some(())
        }

        fn open(&self, _: &Module) -> Result<&'static Binary, String> {
            Err("deleted".to_owned())
        }
    }

    #[test]
    fn a_library_past_the_limit_is_not_copied() {
        let is_copied = |end| {
            let (root, path) = ("/".into(), PathBuf::from("libgone.so"));
            let mapping = Mapping {
                start: 0,
                end,
                offset: 0,
                path: path.clone(),
            };
            let module = &Module::all(&[mapping], |_| true)[0];
            copy_from_memory(&Deleted(end), module, Origin { root, path }).is_some()
        };
        assert_eq!([8192, MAX_COPY + 1].map(is_copied), [true, false]);
    }
}
