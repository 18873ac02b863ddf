//! Executables and libraries. Each is read once, however many ranks map it, and only as far as
//! it is asked about.

mod debug_file;
mod dynamic;
pub mod elf;
mod frames;
pub mod mpi_name;
mod names;
pub mod owner;
mod symbols;
mod types;
mod units;

use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};

use mpiscope_inspect::model::Owner;
use rustc_hash::FxHashMap;

use debug_file::{DebugFile, Dwarf};
pub use debug_file::{Origin, Slice};
use dynamic::{Dynamic, SymbolTable};
use elf::Elf;
pub use frames::Frames;
use frames::Symbolizer;
pub use symbols::Function;
use symbols::Functions;
pub use types::Type;
use types::Types;

type Addresses = FxHashMap<&'static str, u64>;

/// An executable or a library. Its addresses are the file's own, before any load bias.
pub struct Binary {
    /// The last part of its path.
    pub name: String,
    pub owner: Owner,
    pub elf: Elf<'static>,
    origin: Origin,
    dynamic: Dynamic,
    debug_file: OnceLock<DebugFile>,
    dwarf: OnceLock<Option<Arc<Dwarf>>>,
    debug_frame: OnceLock<Option<&'static [u8]>>,
    exports: OnceLock<Addresses>,
    privates: OnceLock<Addresses>,
    imports: OnceLock<FxHashMap<u64, &'static str>>,
    functions: OnceLock<Functions>,
    types: OnceLock<Option<Types>>,
    symbolizer: OnceLock<Mutex<Symbolizer>>,
}

/// What tells one binary from another.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Identity {
    /// A device and an inode.
    File(u64, u64),
    /// The vDSO, which is the same in every process of this machine.
    Vdso,
    /// The start of a file, as a core holds it.
    FirstPage(Vec<u8>),
    /// A path, and the build id that a profile recorded for it.
    Build(std::path::PathBuf, String),
}

impl Binary {
    /// The binary with this identity, which `open` supplies if no rank has needed it before.
    pub fn shared(
        identity: Identity,
        open: impl FnOnce() -> Result<Self, String>,
    ) -> Result<&'static Self, String> {
        static OPEN: LazyLock<Mutex<FxHashMap<Identity, &Binary>>> = LazyLock::new(Mutex::default);
        let mut known = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(binary) = known.get(&identity) {
            return Ok(binary);
        }
        let binary = Box::leak(Box::new(open()?));
        known.insert(identity, binary);
        Ok(binary)
    }

    /// `bias` is zero for a file, and the load bias for a copy from a process's memory.
    pub fn new(elf: Elf<'static>, origin: Origin, bias: u64) -> Self {
        let name = file_name(&origin.path);
        Self {
            owner: owner::of_file(&name),
            name,
            elf,
            origin,
            dynamic: Dynamic::parse(elf, bias).unwrap_or_default(),
            debug_file: OnceLock::new(),
            dwarf: OnceLock::new(),
            debug_frame: OnceLock::new(),
            exports: OnceLock::new(),
            privates: OnceLock::new(),
            imports: OnceLock::new(),
            functions: OnceLock::new(),
            types: OnceLock::new(),
            symbolizer: OnceLock::new(),
        }
    }

    /// The address of a symbol that the dynamic linker can see.
    pub fn export(&self, name: &str) -> Option<u64> {
        let index = || symbols::by_name(self.dynamic.symbols);
        self.exports.get_or_init(index).get(name).copied()
    }

    /// The address of a symbol that only a debugger can see.
    pub fn private(&self, name: &str) -> Option<u64> {
        let index = || symbols::by_name(self.full_symbols().unwrap_or_default());
        self.privates.get_or_init(index).get(name).copied()
    }

    /// The symbol whose address the dynamic linker puts in the slot at `address`.
    pub fn import_at(&self, address: u64) -> Option<&'static str> {
        let imports = self.imports.get_or_init(|| self.dynamic.imports());
        imports.get(&address).copied()
    }

    pub fn function_at(&self, address: u64) -> Option<Function> {
        let index = || Functions::new(self.full_symbols().unwrap_or(self.dynamic.symbols));
        self.functions.get_or_init(index).at(address)
    }

    pub fn frames(&self, address: u64) -> Frames {
        let symbolizer = self.symbolizer.get_or_init(|| Symbolizer::new(self).into());
        let mut symbolizer = symbolizer.lock().unwrap_or_else(PoisonError::into_inner);
        symbolizer.frames(self, address)
    }

    pub fn find_type(&self, name: &str) -> Option<Type<'_>> {
        let types = || self.dwarf().cloned().map(Types::new);
        self.types.get_or_init(types).as_ref()?.find(name)
    }

    /// The unwind rules of code that was built with `-g` but without unwind tables.
    pub fn debug_frame(&self) -> Option<&'static [u8]> {
        let section = || self.debug_file().elf.section(".debug_frame");
        *self.debug_frame.get_or_init(section)
    }

    fn full_symbols(&self) -> Option<SymbolTable> {
        SymbolTable::full(self.elf).or_else(|| SymbolTable::full(self.debug_file().elf))
    }

    fn debug_file(&self) -> &DebugFile {
        let find = || DebugFile::find(self.elf, &self.origin);
        self.debug_file.get_or_init(find)
    }

    fn dwarf(&self) -> Option<&Arc<Dwarf>> {
        let load = || self.debug_file().load(&self.origin).map(Arc::new);
        self.dwarf.get_or_init(load).as_ref()
    }
}

pub fn file_name(path: &std::path::Path) -> String {
    let name = path.file_name().unwrap_or_default();
    name.to_string_lossy().into_owned()
}
