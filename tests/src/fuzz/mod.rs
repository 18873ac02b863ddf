//! Fuzz targets: all that mpiscope parses itself. `fuzz/run` drives them under libFuzzer, and the
//! suite plays their seeds, so that they keep working.

mod cores;
mod memory;
mod reports;
mod snapshots;
mod words;

use std::path::Path;

/// One kind of input, and what must hold whatever it contains.
#[derive(Clone, Copy)]
pub struct Target {
    /// What `fuzz/run` calls it.
    pub name: &'static str,
    /// Says whether the input was accepted. Panics on a fault.
    pub run: fn(&[u8]) -> bool,
    /// Inputs that are accepted.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

/// Every target.
pub const TARGETS: [Target; 10] = [
    memory::OB1,
    memory::HANDLES,
    memory::UCX,
    memory::RECORDER,
    cores::CORE,
    snapshots::VALUES,
    snapshots::TEXT,
    words::HOSTS,
    words::RANKS,
    words::ROLL_CALL,
];

impl Target {
    /// The target of this name.
    pub fn named(name: &str) -> Self {
        let found = TARGETS.into_iter().find(|target| target.name == name);
        found.unwrap_or_else(|| panic!("no fuzz target is called {name}"))
    }

    /// Writes its seeds into a corpus.
    pub fn sow(&self, corpus: &Path) {
        for (number, seed) in (self.seeds)().into_iter().enumerate() {
            std::fs::write(corpus.join(format!("seed-{number}")), seed).unwrap();
        }
    }
}

/// One change to a sound original. Few bytes of a large original matter, so for those the fuzzer's
/// input is a byte that chooses the original, and then a list of these.
#[derive(Clone, Copy)]
struct Edit {
    place: usize,
    /// What to do there. 0 does nothing.
    action: u8,
    detail: u8,
    value: u64,
}

impl Edit {
    const SIZE: usize = 12;

    fn parse(input: &[u8]) -> (usize, impl Iterator<Item = Self>) {
        let (original, edits) = input.split_first().unwrap_or((&0, &[]));
        let (edits, _) = edits.as_chunks::<{ Self::SIZE }>();
        let edit = |&[low, high, action, detail, ref value @ ..]: &[u8; Self::SIZE]| Self {
            place: u16::from_le_bytes([low, high]).into(),
            action,
            detail,
            value: u64::from_le_bytes(*value),
        };
        let edits = edits.iter().map(edit).filter(|edit| edit.action != 0);
        ((*original).into(), edits)
    }

    /// Each original, with room for a few edits.
    fn seeds(originals: u8) -> Vec<Vec<u8>> {
        let seed = |original| [&[original][..], &[0; 4 * Self::SIZE]].concat();
        (0..originals).map(seed).collect()
    }
}

/// The item that any number stands for.
fn pick<T>(items: &[T], number: usize) -> &T {
    &items[number % items.len()]
}
