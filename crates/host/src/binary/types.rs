//! The sizes and members of C types, from DWARF.

use std::sync::{Arc, Mutex, OnceLock};

use gimli::{
    AttributeValue, DebuggingInformationEntry, Section, Unit, UnitOffset, constants as dw,
};
use rustc_hash::FxHashMap;

use super::debug_file::{Dwarf, Slice};

/// Deeper than any real chain of typedefs or nest of structs. Corrupt ones may loop.
const MAX_DEPTH: usize = 32;

/// The types that one file describes.
pub struct Types {
    dwarf: Arc<Dwarf>,
    index: OnceLock<Index>,
    found: Mutex<FxHashMap<String, Option<Die>>>,
}

/// A complete type.
#[derive(Clone, Copy)]
pub struct Type<'a> {
    index: &'a Index,
    die: Die,
}

/// One entry: in which of the index's units, and where in it.
#[derive(Clone, Copy)]
struct Die {
    unit: usize,
    offset: UnitOffset,
}

struct Index {
    dwarf: Arc<Dwarf>,
    /// The file's own units, then its supplement's, each in order of offset.
    units: Vec<Unit<Slice>>,
    first_supplementary: usize,
    /// Typedefs and tags together, since a debugger is not told which it is asked for.
    names: FxHashMap<&'static [u8], Vec<Die>>,
}

impl Types {
    pub fn new(dwarf: Arc<Dwarf>) -> Self {
        Self {
            dwarf,
            index: OnceLock::new(),
            found: Mutex::default(),
        }
    }

    /// The complete type with this typedef name or tag.
    pub fn find(&self, name: &str) -> Option<Type<'_>> {
        let index = || self.index.get_or_init(|| Index::new(&self.dwarf));
        let mut found = self.found.lock().ok()?;
        let search = || self.mentions(name).then(|| index().find(name))?;
        let die = (*found.entry(name.to_owned()).or_insert_with(search))?;
        let index = index();
        Some(Type { index, die })
    }

    /// A quick test that spares most libraries from being indexed.
    fn mentions(&self, name: &str) -> bool {
        let needle = format!("{name}\0");
        let files = std::iter::once(&*self.dwarf).chain(self.dwarf.sup());
        let mut sections = files.map(|file| file.debug_str.reader().slice());
        // A name no longer than an offset is kept in its entry.
        needle.len() <= 8 || sections.any(|s| memchr::memmem::find(s, needle.as_bytes()).is_some())
    }
}

impl Type<'_> {
    pub fn size(self) -> Option<usize> {
        let size = self
            .index
            .entry(self.die)?
            .attr_value(dw::DW_AT_byte_size)?;
        size.udata_value()?.try_into().ok()
    }

    /// The offset of a member, or of one at the end of a path such as `send.state.offset`.
    pub fn member_offset(self, path: &str) -> Option<usize> {
        let step = |(base, outer): (usize, Die), name: &str| {
            let (offset, inner) = self.index.member(outer, name.as_bytes(), 0)?;
            Some((base.checked_add(offset)?, inner))
        };
        Some(path.split('.').try_fold((0, self.die), step)?.0)
    }
}

impl Index {
    fn new(dwarf: &Arc<Dwarf>) -> Self {
        let mut units = units_of(dwarf);
        let first_supplementary = units.len();
        units.extend(dwarf.sup().map_or_default(units_of));
        let mut index = Self {
            dwarf: Arc::clone(dwarf),
            units,
            first_supplementary,
            names: FxHashMap::default(),
        };
        let mut names = FxHashMap::<_, Vec<_>>::default();
        for unit in 0..index.units.len() {
            let offset = index.units[unit].header.root_offset();
            for (die, entry) in index.children(Die { unit, offset }) {
                let is_type = matches!(
                    entry.tag(),
                    dw::DW_TAG_typedef | dw::DW_TAG_structure_type | dw::DW_TAG_union_type
                );
                if is_type && let Some(name) = index.name(die, &entry) {
                    names.entry(name).or_default().push(die);
                }
            }
        }
        index.names = names;
        index
    }

    fn find(&self, name: &str) -> Option<Die> {
        let mut candidates = self.names.get(name.as_bytes())?.iter();
        candidates.find_map(|&die| self.complete(die))
    }

    /// What a type is beneath its typedefs and qualifiers, given a definition and not a declaration.
    fn complete(&self, mut die: Die) -> Option<Die> {
        for _ in 0..MAX_DEPTH {
            let entry = self.entry(die)?;
            die = match entry.tag() {
                dw::DW_TAG_typedef
                | dw::DW_TAG_const_type
                | dw::DW_TAG_volatile_type
                | dw::DW_TAG_atomic_type => self.type_of(die, &entry)?,
                _ if entry.has_attr(dw::DW_AT_declaration) => self.definition(die, &entry)?,
                _ => return Some(die),
            };
        }
        None
    }

    /// A struct that one unit only declares, another may define.
    fn definition(&self, die: Die, declaration: &DebuggingInformationEntry<Slice>) -> Option<Die> {
        let defines = |other: DebuggingInformationEntry<_>| {
            other.tag() == declaration.tag() && !other.has_attr(dw::DW_AT_declaration)
        };
        let mut candidates = self
            .names
            .get(self.name(die, declaration)?)?
            .iter()
            .copied();
        candidates.find(|&other| self.entry(other).is_some_and(defines))
    }

    /// A member's offset and type. Those of an anonymous struct or union count as direct.
    fn member(&self, outer: Die, name: &[u8], depth: usize) -> Option<(usize, Die)> {
        let members = self.children(self.complete(outer)?);
        let mut members = members.filter(|(_, entry)| entry.tag() == dw::DW_TAG_member);
        members.find_map(|(die, entry)| {
            let (inner, kind) = match self.name(die, &entry) {
                Some(own) if own == name => (0, self.type_of(die, &entry)?),
                None if depth < MAX_DEPTH => {
                    self.member(self.type_of(die, &entry)?, name, depth + 1)?
                }
                _ => return None,
            };
            let offset: usize = match entry.attr_value(dw::DW_AT_data_member_location) {
                // A bit-field has no offset in bytes, and a union's members need none.
                _ if entry.has_attr(dw::DW_AT_bit_size) => return None,
                Some(location) => self.constant(die, location)?.try_into().ok()?,
                None => 0,
            };
            Some((offset.checked_add(inner)?, kind))
        })
    }

    /// DWARF 2 gives an offset as an expression.
    fn constant(&self, die: Die, value: AttributeValue<Slice>) -> Option<u64> {
        let Some(expression) = value.exprloc_value() else {
            return value.udata_value();
        };
        let mut operations = expression.operations(self.units[die.unit].encoding());
        match operations.next().ok()?? {
            gimli::Operation::PlusConstant { value } => Some(value),
            _ => None,
        }
    }

    fn type_of(&self, die: Die, entry: &DebuggingInformationEntry<Slice>) -> Option<Die> {
        let (supplementary, target) = match entry.attr_value(dw::DW_AT_type)? {
            AttributeValue::UnitRef(offset) => return Some(Die { offset, ..die }),
            AttributeValue::DebugInfoRef(target) => (self.is_supplementary(die), target),
            AttributeValue::DebugInfoRefSup(target) => (true, target),
            _ => return None,
        };
        let (first, units) = match self.units.split_at(self.first_supplementary) {
            (own, shared) if supplementary => (own.len(), shared),
            (own, _) => (0, own),
        };
        let after = units.partition_point(|unit| unit.header.offset().0 <= target.0);
        let unit = first + after.checked_sub(1)?;
        let offset = target.to_unit_offset(&self.units[unit].header)?;
        Some(Die { unit, offset })
    }

    fn is_supplementary(&self, die: Die) -> bool {
        die.unit >= self.first_supplementary
    }

    fn entry(&self, die: Die) -> Option<DebuggingInformationEntry<Slice>> {
        self.units[die.unit].entry(die.offset).ok()
    }

    fn name(&self, die: Die, entry: &DebuggingInformationEntry<Slice>) -> Option<&'static [u8]> {
        let supplement = self.dwarf.sup().filter(|_| self.is_supplementary(die));
        let (file, unit) = (supplement.unwrap_or(&self.dwarf), &self.units[die.unit]);
        let name = file.attr_string(unit, entry.attr_value(dw::DW_AT_name)?);
        Some(name.ok()?.slice())
    }

    fn children(
        &self,
        parent: Die,
    ) -> impl Iterator<Item = (Die, DebuggingInformationEntry<Slice>)> {
        let mut cursor = self.units[parent.unit]
            .entries_at_offset(parent.offset)
            .ok();
        let mut started = false;
        std::iter::from_fn(move || {
            let cursor = cursor.as_mut()?;
            let entry = if std::mem::replace(&mut started, true) {
                cursor.next_sibling().ok()??
            } else {
                let has_children = cursor.next_dfs().ok()??.has_children();
                (has_children && cursor.next_entry().ok()?).then(|| cursor.current())??
            };
            let offset = entry.offset();
            Some((Die { offset, ..parent }, entry.clone()))
        })
    }
}

fn units_of(dwarf: &Dwarf) -> Vec<Unit<Slice>> {
    let mut headers = dwarf.units();
    let headers = std::iter::from_fn(|| headers.next().ok()?);
    headers
        .filter_map(|header| dwarf.unit(header).ok())
        .collect()
}
