//! From names to addresses, and from addresses to functions.

use std::ops::Range;

use object::elf;
use object::read::elf::Sym;
use rustc_hash::FxHashMap;

use super::dynamic::SymbolTable;
use super::elf::ENDIAN;

/// The addresses of the C functions and variables that a table defines.
pub fn by_name(table: SymbolTable) -> FxHashMap<&'static str, u64> {
    let defined = table.entries.iter().filter(|symbol| {
        !symbol.is_undefined(ENDIAN) && matches!(symbol.st_type(), elf::STT_FUNC | elf::STT_OBJECT)
    });
    // Globals follow locals in a table, and so replace those of the same name.
    defined
        .filter_map(|symbol| Some((table.name(symbol)?, symbol.st_value(ENDIAN))))
        .filter(|(name, _)| !name.starts_with("_Z"))
        .collect()
}

/// A table's functions, in order of address.
pub struct Functions {
    table: SymbolTable,
    /// Each one's address, and its index in the table.
    starts: Vec<(u64, usize)>,
}

/// A function that has a symbol.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Function {
    pub name: &'static str,
    pub range: Range<u64>,
}

impl Functions {
    pub fn new(table: SymbolTable) -> Self {
        let functions = table.entries.iter().enumerate().filter(|(_, symbol)| {
            symbol.st_type() == elf::STT_FUNC && !symbol.is_undefined(ENDIAN)
        });
        let start = |(index, symbol): (_, &elf::Sym64<_>)| (symbol.st_value(ENDIAN), index);
        let mut starts: Vec<_> = functions.map(start).collect();
        starts.sort_unstable();
        Self { table, starts }
    }

    /// The function that holds `address`. Sizes count: in a stripped library, the nearest symbol
    /// is usually another function's.
    pub fn at(&self, address: u64) -> Option<Function> {
        let before = &self.starts[..self.starts.partition_point(|&(start, _)| start <= address)];
        let &(start, _) = before.last()?;
        let aliases = before
            .iter()
            .rev()
            .take_while(|&&(other, _)| other == start);
        let functions = aliases.filter_map(|&(_, index)| {
            let symbol = &self.table.entries[index];
            Some(Function {
                name: self.table.name(symbol)?,
                range: start..start.checked_add(symbol.st_size(ENDIAN))?,
            })
        });
        // The plainest alias is the one that people know: `poll`, not `__GI___poll`.
        functions
            .filter(|function| function.range.contains(&address))
            .min_by_key(|function| (function.name.starts_with('_'), function.name.len()))
    }
}
