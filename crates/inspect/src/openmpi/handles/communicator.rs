//! Communicators with their topologies, and groups.

use super::Objects;
use crate::Address;
use crate::error::Result;
use crate::layout::{Field, INT, layout};
use crate::memory::Record;
use crate::model::{
    Communicator, CommunicatorDetail, CommunicatorRef, Detail, GroupDetail, LocalRank, Object,
    Topology,
};
use crate::openmpi::build::Build;

const PREDEFINED: u32 = 0x4;
const CARTESIAN: u32 = 0x100;
const GRAPH: u32 = 0x200;
const DISTRIBUTED_GRAPH: u32 = 0x400;

const FORTRAN_GROUP_EMPTY: i32 = 1;

layout! {
    struct ModuleLayout = "mca_topo_base_module_t", |build: Build| {
        [build.object, INT]
        reorder: Field<bool> = "reorder",
        [build.pointer.times(9)]
        data: Field<Address> = "mtc",
        ..[]
    }
}

layout! {
    struct CartesianLayout = "mca_topo_base_comm_cart_2_2_0_t", |build: Build| {
        [build.object]
        count: Field<i32> = "ndims",
        dims: Field<Address> = "dims",
        periods: Field<Address> = "periods",
        coords: Field<Address> = "coords",
        ..[]
    }
}

layout! {
    struct GraphLayout = "mca_topo_base_comm_graph_2_2_0_t", |build: Build| {
        [build.object]
        count: Field<i32> = "nnodes",
        index: Field<Address> = "index",
        edges: Field<Address> = "edges",
        ..[]
    }
}

layout! {
    struct NeighboursLayout = "mca_topo_base_comm_dist_graph_2_2_0_t", |build: Build| {
        [build.object]
        sources: Field<Address> = "in",
        source_weights: Field<Address> = "inw",
        destinations: Field<Address> = "out",
        destination_weights: Field<Address> = "outw",
        source_count: Field<i32> = "indegree",
        destination_count: Field<i32> = "outdegree",
        weighted: Field<bool> = "weighted",
        ..[]
    }
}

pub(super) struct TopologyLayouts {
    module: ModuleLayout,
    cartesian: CartesianLayout,
    graph: GraphLayout,
    neighbours: NeighboursLayout,
}

impl TopologyLayouts {
    pub fn resolve(build: &Build) -> Result<Self> {
        Ok(Self {
            module: ModuleLayout::resolve(build)?,
            cartesian: CartesianLayout::resolve(build)?,
            graph: GraphLayout::resolve(build)?,
            neighbours: NeighboursLayout::resolve(build)?,
        })
    }
}

impl Objects<'_> {
    /// `None` for one that is still being made.
    pub(super) fn communicator(&self, record: &Record) -> Result<Option<Object>> {
        let layout = &self.query.layouts.communicator;
        if record.get(layout.rank) < 0 || record.get(layout.local_group).is_null() {
            return Ok(None);
        }
        let communicator = self.query.communicator(record)?;
        self.communicator_object(record, &communicator).map(Some)
    }

    /// Adds to what the queues need of a communicator.
    pub(super) fn communicator_object(
        &self,
        record: &Record,
        communicator: &Communicator,
    ) -> Result<Object> {
        let layout = &self.query.layouts.communicator;
        let flags = record.get(layout.flags);
        let mut detail = CommunicatorDetail::from(communicator);
        if let shape @ 1.. = flags & (CARTESIAN | GRAPH | DISTRIBUTED_GRAPH) {
            let module_layout = &self.layouts.topology.module;
            let module = (self.query).object(&module_layout.whole, record.get(layout.topology))?;
            detail.topology = Some(self.topology(shape, module.get(module_layout.data))?);
            detail.reorder = module.get(module_layout.reorder);
        }
        if let Some(parent) = communicator.hidden.and_then(|hidden| hidden.parent) {
            detail.serves = Some(self.communicator_ref(parent)?);
        }
        let object = Object {
            fortran: Some(record.get(layout.fortran)),
            name: communicator.name.clone(),
            predefined: flags & PREDEFINED != 0,
            attributes: self.attributes(record.get(layout.attributes))?,
            ..Object::new(record.address, Detail::Communicator(detail))
        };
        self.with_settings(object, record, layout.errhandler)
    }

    pub(super) fn communicator_ref(&self, handle: Address) -> Result<CommunicatorRef> {
        let layout = &self.query.layouts.communicator.whole;
        self.reference_to(&self.query.object(layout, handle)?)
    }

    pub(super) fn reference_to(&self, communicator: &Record) -> Result<CommunicatorRef> {
        Ok(CommunicatorRef {
            handle: communicator.address,
            name: self.query.communicator_name(communicator)?,
        })
    }

    fn topology(&self, shape: u32, data: Address) -> Result<Topology> {
        let layouts = &self.layouts.topology;
        let ints = |owner: &Record, array: Field<Address>, count: i32| {
            let memory = self.query.memory;
            memory.array::<i32>("a topology", owner.get(array), count)
        };
        Ok(match shape {
            CARTESIAN => {
                let layout = &layouts.cartesian;
                let data = self.query.object(&layout.whole, data)?;
                let count = data.get(layout.count);
                let periods = ints(&data, layout.periods, count)?.into_iter();
                Topology::Cartesian {
                    dims: ints(&data, layout.dims, count)?,
                    periods: periods.map(|period| period != 0).collect(),
                    coords: ints(&data, layout.coords, count)?,
                }
            }
            GRAPH => {
                let layout = &layouts.graph;
                let data = self.query.object(&layout.whole, data)?;
                let index = ints(&data, layout.index, data.get(layout.count))?;
                let edges = ints(&data, layout.edges, index.last().copied().unwrap_or(0))?;
                Topology::Graph { index, edges }
            }
            _ => {
                let layout = &layouts.neighbours;
                let data = self.query.object(&layout.whole, data)?;
                let ins = data.get(layout.source_count);
                let outs = data.get(layout.destination_count);
                let weights = |array, count| {
                    let weighted = data.get(layout.weighted);
                    weighted.then(|| ints(&data, array, count)).transpose()
                };
                Topology::DistributedGraph {
                    sources: ints(&data, layout.sources, ins)?,
                    source_weights: weights(layout.source_weights, ins)?,
                    destinations: ints(&data, layout.destinations, outs)?,
                    destination_weights: weights(layout.destination_weights, outs)?,
                }
            }
        })
    }

    pub(super) fn group(&self, record: &Record) -> Result<Object> {
        let layout = &self.query.layouts.group;
        let detail = GroupDetail {
            rank: record.get(layout.rank).try_into().ok().map(LocalRank),
            group: self.query.group(record.address)?,
        };
        let mut object = Object::new(record.address, Detail::Group(detail));
        if record.get(layout.fortran) == FORTRAN_GROUP_EMPTY {
            object.name = "MPI_GROUP_EMPTY".to_owned();
            object.predefined = true;
        }
        Ok(object)
    }
}
