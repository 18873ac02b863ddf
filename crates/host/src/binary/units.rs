//! Finds the debug information for an address without opening every unit of a large program.

use std::cell::OnceCell;
use std::sync::Arc;

use gimli::{DebugAranges, DebugInfo, DebugInfoOffset, NativeEndian};
use rustc_hash::{FxHashMap, FxHashSet};

use super::debug_file::{Dwarf, Slice};

pub type Context = addr2line::Context<Slice>;

/// A binary's compilation units.
pub struct Units {
    dwarf: Arc<Dwarf>,
    /// The start and end of each piece of code in `.debug_aranges`, in order, with its unit.
    spans: Vec<(u64, u64, DebugInfoOffset)>,
    /// Whether every unit is listed there, and none overlaps another. Clang lists none.
    is_indexed: bool,
    alone: FxHashMap<DebugInfoOffset, Option<Context>>,
    together: OnceCell<Option<Context>>,
}

impl Units {
    pub fn new(dwarf: Arc<Dwarf>) -> Self {
        let (mut spans, mut listed) = (Vec::new(), FxHashSet::default());
        let mut seen = FxHashSet::default();
        let mut sets = dwarf.debug_aranges.headers();
        while let Ok(Some(set)) = sets.next() {
            let (unit, mut entries) = (set.debug_info_offset(), set.entries());
            let is_whole = loop {
                match entries.next() {
                    Ok(Some(entry)) => {
                        // The linker keeps the first copy of an inline function, and moves the
                        // others to its address or to zero.
                        let gimli::Range { begin, end } = entry.range();
                        if 0 < begin && begin < end && seen.insert((begin, end)) {
                            spans.push((begin, end, unit));
                        }
                    }
                    end => break end.is_ok(),
                }
            };
            listed.extend(is_whole.then_some(unit));
        }
        spans.sort_unstable();
        let mut headers = dwarf.units();
        let is_indexed = std::iter::from_fn(|| headers.next().ok()?).all(|unit| {
            unit.debug_info_offset()
                .is_some_and(|at| listed.contains(&at))
        });
        Self {
            is_indexed: is_indexed && spans.is_sorted_by(|a, b| a.1 <= b.0),
            dwarf,
            spans,
            alone: FxHashMap::default(),
            together: OnceCell::new(),
        }
    }

    /// What describes the code at `address`, if anything may.
    pub fn context(&mut self, address: u64) -> Option<&Context> {
        if self.is_indexed {
            let after = self.spans.partition_point(|&(start, ..)| start <= address);
            let (_, end, unit) = self.spans[after.checked_sub(1)?];
            let alone = (address < end).then(|| self.alone.entry(unit))?;
            if let Some(context) = alone.or_insert_with(|| open_alone(&self.dwarf, unit)) {
                return Some(context);
            }
        }
        let open = || Context::from_arc_dwarf(Arc::clone(&self.dwarf)).ok();
        self.together.get_or_init(open).as_ref()
    }
}

/// One unit as if it were the only one, unless it refers to others, as after link-time optimisation.
fn open_alone(dwarf: &Dwarf, offset: DebugInfoOffset) -> Option<Context> {
    use gimli::Section;
    let header = dwarf.debug_info.header_from_offset(offset).ok()?;
    let abbreviations = dwarf.abbreviations(&header).ok()?;
    let mut entries = header.entries_raw(&abbreviations, None).ok()?;
    while !entries.is_empty() {
        if let Some(entry) = entries.read_abbreviation().ok()? {
            let outward = [gimli::DW_FORM_ref_addr, gimli::DW_FORM_indirect];
            let mut attributes = entry.attributes().iter();
            if attributes.any(|attribute| outward.contains(&attribute.form())) {
                return None;
            }
            entries.skip_attributes(entry.attributes()).ok()?;
        }
    }
    let rest = dwarf.debug_info.reader().slice().get(offset.0..)?;
    let unit = rest.get(..header.length_including_self())?;
    let alone = Dwarf {
        debug_info: DebugInfo::new(unit, NativeEndian),
        debug_aranges: DebugAranges::new(&[], NativeEndian),
        sup: dwarf.sup.clone(),
        abbreviations_cache: Default::default(),
        ..*dwarf
    };
    Context::from_dwarf(alone).ok()
}
