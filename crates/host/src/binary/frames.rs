//! From an address to the calls in progress there, inlined ones included.

use std::sync::Arc;

use mpiscope_inspect::model::{Frame, Location, Owner};
use rustc_hash::FxHashMap;

use super::debug_file::Slice;
use super::units::{Context, Units};
use super::{Binary, names, owner};

/// The frames at one address, innermost first. There is at least one.
pub type Frames = Arc<[Arc<Frame>]>;

/// One binary's source lines, and the answers already given.
pub struct Symbolizer {
    units: Option<Units>,
    known: FxHashMap<u64, Frames>,
}

/// A frame as DWARF describes it.
#[derive(Default)]
struct Described {
    name: Option<String>,
    location: Option<Location>,
}

impl Symbolizer {
    pub fn new(binary: &Binary) -> Self {
        // Lines in the C library explain no hang, and unpacking them takes longer than all the rest.
        let dwarf = (binary.owner != Owner::System).then(|| binary.dwarf());
        Self {
            units: dwarf.flatten().cloned().map(Units::new),
            known: FxHashMap::default(),
        }
    }

    pub fn frames(&mut self, binary: &Binary, address: u64) -> Frames {
        let frames = self.known.entry(address).or_insert_with(|| {
            let context = self.units.as_mut().and_then(|units| units.context(address));
            let mut described = context.map_or_default(|c| describe(c, address));
            let mut outermost = described.pop().unwrap_or_default();
            let symbol = binary.function_at(address).map(|function| function.name);
            outermost.name = better_name(binary.owner, outermost.name, symbol);
            described.push(outermost);
            let frames = described.into_iter().map(|d| d.frame(binary, address));
            frames.map(Arc::new).collect()
        });
        Arc::clone(frames)
    }
}

/// A library's symbols are its public names, and a mangled one holds the scope. Otherwise DWARF is
/// surer, as linkers give one symbol to functions that happen to be identical.
fn better_name(owner: Owner, described: Option<String>, symbol: Option<&str>) -> Option<String> {
    let lacks_scope =
        |symbol| names::is_mangled(symbol) && !described.as_deref().is_some_and(names::is_mangled);
    match symbol {
        Some(symbol) if owner != Owner::Program || described.is_none() || lacks_scope(symbol) => {
            Some(symbol.to_owned())
        }
        _ => described,
    }
}

fn describe(context: &Context, address: u64) -> Vec<Described> {
    let Ok(mut frames) = context.find_frames(address).skip_all_loads() else {
        return Vec::new();
    };
    let frames = std::iter::from_fn(|| frames.next().ok()?);
    let described = frames.map(|frame| Described {
        name: frame.function.as_ref().and_then(source_name),
        location: frame.location.and_then(|location| {
            Some(Location {
                file: location.file?.to_owned(),
                line: location.line?,
            })
        }),
    });
    described.collect()
}

/// Fortran compilers add an underscore to an external procedure's name.
fn source_name(function: &addr2line::FunctionName<Slice>) -> Option<String> {
    let name = function.raw_name().ok()?;
    let language = function
        .language
        .and_then(|language| language.static_string());
    let is_fortran = language.is_some_and(|language| language.contains("Fortran"));
    let bare = name
        .strip_suffix('_')
        .filter(|bare| is_fortran && !bare.ends_with('_'));
    Some(bare.unwrap_or(&name).to_owned())
}

impl Described {
    fn frame(self, binary: &Binary, address: u64) -> Frame {
        let function = self.name.as_deref().map(names::demangle);
        let file = self.location.as_ref().map(|location| &*location.file);
        let owner = match binary.owner {
            Owner::Program => file
                .and_then(owner::of_header)
                .or_else(|| function.as_deref().map(owner::of_function)),
            _ => None,
        };
        Frame {
            function,
            module: Some(binary.name.clone()),
            offset: address,
            location: self.location,
            owner: owner.unwrap_or(binary.owner),
        }
    }
}
