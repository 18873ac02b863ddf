//! Datatypes, and the arguments that they were built from.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Objects;
use crate::Address;
use crate::error::Result;
use crate::layout::{Field, INT, layout};
use crate::memory::Record;
use crate::model::{Combiner, DatatypeDetail, DatatypeNode, Detail, Object};
use crate::openmpi::build::Build;
use crate::openmpi::datatype::meaningful;

const COMMITTED: u16 = 0x4;
/// Also set on pairs such as `MPI_2INT`, which the lower layer does not count as predefined.
const PREDEFINED: u16 = 0x200;

/// The most different datatypes in one tree.
const MAX_NODES: usize = 1024;

/// By their numbers, which include MPI-1's variants with integer displacements.
const COMBINERS: [Combiner; 19] = {
    use Combiner::*;
    [
        Named,
        Dup,
        Contiguous,
        Vector,
        Hvector,
        Hvector,
        Indexed,
        Hindexed,
        Hindexed,
        IndexedBlock,
        Struct,
        Struct,
        Subarray,
        Darray,
        F90Real,
        F90Complex,
        F90Integer,
        Resized,
        HindexedBlock,
    ]
};

layout! {
    pub(super) struct ArgumentsLayout = "ompi_datatype_args_t", |build: Build| {
        [INT]
        combiner: Field<i32> = "create_type",
        [build.pointer]
        integer_count: Field<i32> = "ci",
        address_count: Field<i32> = "ca",
        part_count: Field<i32> = "cd",
        integers: Field<Address> = "i",
        addresses: Field<Address> = "a",
        parts: Field<Address> = "d",
        ..[]
    }
}

/// The different datatypes of a tree, in the order in which they were met.
struct Places {
    handles: Vec<Address>,
    by_handle: FxHashMap<Address, u32>,
}

impl Places {
    fn of(&mut self, handle: Address) -> Option<u32> {
        if !self.by_handle.contains_key(&handle) && self.handles.len() < MAX_NODES {
            self.by_handle.insert(handle, self.handles.len() as u32);
            self.handles.push(handle);
        }
        self.by_handle.get(&handle).copied()
    }
}

impl Objects<'_> {
    pub(super) fn datatype(&self, record: &Record) -> Result<Object> {
        let (layout, base) = (
            &self.query.layouts.datatype,
            &self.query.layouts.base_datatype,
        );
        let bound = |field| record.get::<isize>(field) as i64;
        let span = |lower, upper| bound(upper).wrapping_sub(bound(lower));
        let flags = record.get(base.flags);
        let detail = DatatypeDetail {
            size: record.get(base.size) as u64,
            lower_bound: bound(base.lower_bound),
            extent: span(base.lower_bound, base.upper_bound),
            true_lower_bound: bound(base.true_lower_bound),
            true_extent: span(base.true_lower_bound, base.true_upper_bound),
            committed: flags & COMMITTED != 0,
            tree: self.tree(record.address)?,
        };
        Ok(Object {
            name: meaningful(record.text(layout.name)),
            predefined: flags & PREDEFINED != 0,
            attributes: self.attributes(record.get(layout.attributes))?,
            ..Object::new(record.address, Detail::Datatype(detail))
        })
    }

    /// Drops the predefined datatypes, which lie side by side and so cost only a few reads.
    pub(super) fn retain_derived(&self, handles: &mut Vec<Address>) -> Result<()> {
        let layouts = self.query.layouts;
        let mut predefined = FxHashSet::default();
        let whole = &layouts.datatype.whole;
        self.query
            .memory
            .records(whole, handles.clone(), |record| {
                if record.get(layouts.base_datatype.flags) & PREDEFINED != 0 {
                    predefined.insert(record.address);
                }
                Ok(())
            })?;
        handles.retain(|handle| !predefined.contains(handle));
        Ok(())
    }

    fn tree(&self, root: Address) -> Result<Vec<DatatypeNode>> {
        let mut places = Places {
            handles: Vec::new(),
            by_handle: FxHashMap::default(),
        };
        places.of(root);
        let mut tree = Vec::new();
        while let Some(&handle) = places.handles.get(tree.len()) {
            tree.push(self.node(handle, &mut places)?);
        }
        Ok(tree)
    }

    fn node(&self, handle: Address, places: &mut Places) -> Result<DatatypeNode> {
        let (memory, shared) = (self.query.memory, self.query.layouts);
        let record = memory.record(&shared.datatype.whole, handle)?;
        (self.query).check_class(&record, &shared.base_datatype.whole)?;
        let predefined = record.get(shared.base_datatype.flags) & PREDEFINED != 0;
        let mut node = DatatypeNode {
            name: meaningful(record.text(shared.datatype.name)),
            combiner: predefined.then_some(Combiner::Named),
            integers: Vec::new(),
            addresses: Vec::new(),
            parts: Vec::new(),
        };
        let Some(arguments) = record.get(shared.datatype.arguments).non_null() else {
            return Ok(node);
        };
        const WHAT: &str = "a datatype's arguments";
        let layout = &self.layouts.arguments;
        let it = memory.record(&layout.whole, arguments)?;
        let combiner = COMBINERS.get(it.get(layout.combiner) as usize);
        node.combiner = Some(*combiner.ok_or_else(|| it.inconsistent("has an unknown combiner"))?);
        node.integers =
            memory.array(WHAT, it.get(layout.integers), it.get(layout.integer_count))?;
        let addresses: Vec<isize> =
            memory.array(WHAT, it.get(layout.addresses), it.get(layout.address_count))?;
        node.addresses = addresses.into_iter().map(|at| at as i64).collect();
        let parts = memory.array(WHAT, it.get(layout.parts), it.get(layout.part_count))?;
        node.parts = parts.into_iter().map(|part| places.of(part)).collect();
        Ok(node)
    }
}
