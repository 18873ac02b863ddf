//! The symbols and relocations that the dynamic linker uses.

use object::NativeEndian;
use object::elf::{self, Rela64, Sym64};
use object::read::StringTable;
use object::read::elf::{Dyn, GnuHashTable, HashTable, ProgramHeader, Rela, Sym};
use rustc_hash::FxHashMap;

use super::elf::{ENDIAN, Elf, Header};

/// A table of symbols, with the strings that name them.
#[derive(Clone, Copy, Default)]
pub struct SymbolTable {
    pub entries: &'static [Sym64<NativeEndian>],
    pub strings: StringTable<'static>,
}

impl SymbolTable {
    /// The table that `strip` removes.
    pub fn full(elf: Elf<'static>) -> Option<Self> {
        let file = elf.sections()?;
        let table = file.elf_symbol_table();
        (!table.is_empty()).then(|| Self {
            entries: table.symbols(),
            strings: table.strings(),
        })
    }

    pub fn name(self, symbol: &Sym64<NativeEndian>) -> Option<&'static str> {
        str::from_utf8(symbol.name(ENDIAN, self.strings).ok()?).ok()
    }
}

/// What a file's dynamic segment points to.
#[derive(Default)]
pub struct Dynamic {
    pub symbols: SymbolTable,
    relocations: [&'static [Rela64<NativeEndian>]; 2],
}

impl Dynamic {
    /// The loader adds `bias` to the pointers in the segment, so a copy from memory has that too.
    pub fn parse(elf: Elf<'static>, bias: u64) -> Option<Self> {
        let segment = elf.segments_of(elf::PT_DYNAMIC).next()?;
        let entries = segment.dynamic(ENDIAN, elf.data).ok()??;
        let value = |tag| {
            let entry = entries.iter().find(|entry| entry.d_tag(ENDIAN) == tag)?;
            Some(entry.d_val(ENDIAN))
        };
        let bytes = |tag| value(tag).and_then(|at| elf.at(at.checked_sub(bias).unwrap_or(at)));
        let sized = |tag, size_tag| bytes(tag)?.get(..usize::try_from(value(size_tag)?).ok()?);
        let relocations = |tag, size_tag| object::slice_from_all_bytes(sized(tag, size_tag)?).ok();

        // Only the hash tables say how many symbols there are.
        let count = match bytes(elf::DT_HASH) {
            Some(table) => HashTable::<Header>::parse(ENDIAN, table)
                .ok()?
                .symbol_table_length(),
            None => {
                let table = GnuHashTable::<Header>::parse(ENDIAN, bytes(elf::DT_GNU_HASH)?).ok()?;
                table.symbol_table_length(ENDIAN).unwrap_or(0)
            }
        };
        let relocations: [&[Rela64<_>]; 2] = [
            relocations(elf::DT_JMPREL, elf::DT_PLTRELSZ).unwrap_or_default(),
            relocations(elf::DT_RELA, elf::DT_RELASZ).unwrap_or_default(),
        ];
        // A file that exports nothing has an empty hash table, yet still imports.
        let imported = relocations
            .into_iter()
            .flatten()
            .map(|r| r.r_sym(ENDIAN, false));
        let count = match count {
            0 => imported.max()?.checked_add(1)?,
            count => count,
        };
        let (entries, _) = object::slice_from_bytes(bytes(elf::DT_SYMTAB)?, count as usize).ok()?;
        let strings = StringTable::new(sized(elf::DT_STRTAB, elf::DT_STRSZ)?);
        Some(Self {
            symbols: SymbolTable { entries, strings },
            relocations,
        })
    }

    /// The name of the symbol whose address the loader puts in each slot.
    pub fn imports(&self) -> FxHashMap<u64, &'static str> {
        let import = |relocation: &Rela64<NativeEndian>| {
            let index = relocation.symbol(ENDIAN, false)?;
            let name = self.symbols.name(self.symbols.entries.get(index.0)?)?;
            Some((relocation.r_offset(ENDIAN), name))
        };
        let relocations = self.relocations.into_iter().flatten();
        relocations.filter_map(import).collect()
    }
}
