//! Finds the debug information for an address without opening every unit of a large program.

use std::cell::OnceCell;
use std::ops::Range;
use std::sync::Arc;

use gimli::{ArangeHeader, DebugAranges, DebugInfo, DebugInfoOffset, NativeEndian, Section};
use rustc_hash::{FxHashMap, FxHashSet};

use super::debug_file::{Dwarf, Slice};

pub type Context = addr2line::Context<Slice>;

/// A binary's compilation units.
pub struct Units {
    dwarf: Arc<Dwarf>,
    /// What `.debug_aranges` says of each unit, unless it leaves some out. Clang lists none.
    listings: Option<Vec<Listing>>,
    alone: FxHashMap<DebugInfoOffset, Option<Context>>,
    together: OnceCell<Option<Context>>,
}

/// An address and a length.
type Piece = [[u8; 8]; 2];

/// One unit's pieces of code. C++ has thousands to a unit, too many to sort for a few questions.
struct Listing {
    unit: DebugInfoOffset,
    pieces: &'static [Piece],
    /// From the start of the lowest to the end of the highest.
    reach: Range<u64>,
}

impl Listing {
    /// Takes the set as an array, which is ten times faster to search than gimli's entries.
    fn of(set: &ArangeHeader<Slice>, section: &'static [u8]) -> Option<Self> {
        let gimli::Encoding {
            format,
            address_size,
            ..
        } = set.encoding();
        let (length_size, word) = (format.initial_length_size(), format.word_size());
        let bytes = section
            .get(set.offset().0..)
            .filter(|_| address_size == 8)?;
        let bytes = bytes.get(..usize::from(length_size) + set.length())?;
        // The header is padded to the size of a piece.
        let header = usize::from(length_size + word + 4).next_multiple_of(16);
        let pieces = bytes.get(header..)?.as_chunks().0.as_chunks().0;
        let widen = |all: Range<u64>, it: Range<u64>| all.start.min(it.start)..all.end.max(it.end);
        Some(Self {
            unit: set.debug_info_offset(),
            pieces,
            reach: kept(pieces).reduce(widen).unwrap_or_default(),
        })
    }

    fn holds(&self, address: u64) -> bool {
        self.reach.contains(&address) && kept(self.pieces).any(|code| code.contains(&address))
    }
}

/// The linker keeps the first copy of an inline function, and moves the others to its address or
/// to zero.
fn kept(pieces: &[Piece]) -> impl Iterator<Item = Range<u64>> {
    let pieces = pieces.iter().map(|piece| piece.map(u64::from_ne_bytes));
    let code = pieces.map(|[start, length]| start..start.saturating_add(length));
    code.filter(|code| code.start != 0 && !code.is_empty())
}

impl Units {
    pub fn new(dwarf: Arc<Dwarf>) -> Self {
        let (mut sets, mut headers) = (dwarf.debug_aranges.headers(), dwarf.units());
        let section = dwarf.debug_aranges.reader().slice();
        let sets = std::iter::from_fn(|| sets.next().ok()?);
        let listings = Vec::from_iter(sets.filter_map(|set| Listing::of(&set, section)));
        let listed = FxHashSet::from_iter(listings.iter().map(|it| it.unit));
        let is_whole = std::iter::from_fn(|| headers.next().ok()?).all(|unit| {
            unit.debug_info_offset()
                .is_some_and(|at| listed.contains(&at))
        });
        Self {
            dwarf,
            listings: is_whole.then_some(listings),
            alone: FxHashMap::default(),
            together: OnceCell::new(),
        }
    }

    /// What describes the code at `address`, if anything may.
    pub fn context(&mut self, address: u64) -> Option<&Context> {
        if let Some(listings) = &self.listings {
            let unit = listings.iter().find(|it| it.holds(address))?.unit;
            let alone = self.alone.entry(unit);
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
