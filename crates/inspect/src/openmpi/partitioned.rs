//! Partitioned communication, which 5.0 carries out with ordinary requests on two duplicates of the
//! world. Those say nothing of the program's own communicator or tag.

use super::build::Build;
use super::communicator::CommunicatorTable;
use super::query::Query;
use crate::Address;
use crate::error::Result;
use crate::layout::{Field, INT, layout};
use crate::model::{Hidden, HiddenPurpose, Queue};

layout! {
    struct ModuleLayout = "ompi_part_persist_t", |build: Build| {
        [build.pointer.times(6), INT.times(3), build.pointer, INT.times(2)]
        data: Field<Address> = "part_comm",
        [build.pointer, INT]
        set_up: Field<Address> = "part_comm_setup",
        ..
    }
}

/// The component that provides it.
pub(super) struct Partitioned {
    module: Address,
    layout: ModuleLayout,
}

impl Partitioned {
    pub fn resolve(build: &Build) -> Result<Option<Self>> {
        let Some(module) = build.memory.target.symbol("ompi_part_persist") else {
            return Ok(None);
        };
        let layout = ModuleLayout::resolve(build)?;
        Ok(Some(Self { module, layout }))
    }
}

impl Query<'_> {
    /// If the program has used it, hides the duplicates, and says why the queues are not exact.
    pub fn allow_for_partitions(&self, table: &mut CommunicatorTable) -> Result<Option<String>> {
        let Some(Partitioned { module, layout }) = &self.layouts.partitioned else {
            return Ok(None);
        };
        let module = self.memory.record(&layout.whole, *module)?;
        let duplicates = [layout.data, layout.set_up].map(|field| module.get(field));
        if duplicates == [Address::NULL; 2] {
            return Ok(None);
        }
        let world = table.communicators.first().map(|world| world.handle);
        for communicator in &mut table.communicators {
            if duplicates.contains(&communicator.handle) {
                communicator.hidden = Some(Hidden {
                    purpose: HiddenPurpose::Partitions,
                    parent: world,
                });
            }
            for queue in [&mut communicator.sends, &mut communicator.receives] {
                if let Queue::Exact(operations) = queue {
                    *queue = Queue::Partial(std::mem::take(operations));
                }
            }
        }
        Ok(Some(
            "partitioned sends and receives are not listed".to_owned(),
        ))
    }
}
