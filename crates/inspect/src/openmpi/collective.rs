//! Collectives: the tags of their internal messages, and the non-blocking ones under way.

use super::build::Build;
use super::communicator::CommunicatorTable;
use super::pool::PoolLayout;
use super::query::Query;
use super::release::{AnyRelease, ComponentLayout, Series};
use super::request::ANY_TAG;
use crate::Address;
use crate::error::Result;
use crate::layout::{BYTE, Field, INT, Part, Shape, layout};
use crate::memory::Record;
use crate::model::{CollectiveStep, NonblockingCollective};

/// The collective step that a tag stands for. The program's own tags are never negative.
pub(super) fn step_of(tag: i32, series: Series) -> Option<CollectiveStep> {
    use CollectiveStep::*;
    const FIRST_TAG: i32 = -10;
    const STEPS: [CollectiveStep; 17] = [
        Allgather,
        Allgatherv,
        Allreduce,
        Alltoall,
        Alltoallv,
        Alltoallw,
        Barrier,
        Bcast,
        Exscan,
        Gather,
        Gatherv,
        Reduce,
        ReduceScatter,
        ReduceScatterBlock,
        Scan,
        Scatter,
        Scatterv,
    ];
    (tag < ANY_TAG).then(|| {
        let has_tag = |step: &CollectiveStep| *step != ReduceScatterBlock || series > Series::V3_1;
        let position = usize::try_from(FIRST_TAG - tag).ok();
        let step = position.and_then(|position| STEPS.into_iter().filter(has_tag).nth(position));
        step.unwrap_or(Other)
    })
}

layout! {
    struct LibnbcLayout = "ompi_coll_libnbc_component_t", |build: Build| {
        [
            ComponentLayout::resolve(&AnyRelease(build.memory))?.whole.shape,
            INT, BYTE.times(32), build.pointer.times(2),
            PoolLayout::resolve(build)?.whole.shape
        ]
        active: Part = "active_requests" as build.list,
        ..
    }
}

layout! {
    struct ScheduleLayout = "ompi_coll_libnbc_request_t", |build: Build| {
        [base_request(build)?, build.pointer.times(2), BYTE.when(build.since(Series::V4_0))]
        tag: Field<i32> = "tag",
        ..[INT, build.pointer.times(4)]
    }
}

/// 4.0.2 put a class of its own between a schedule and `ompi_request_t`.
fn base_request(build: &Build) -> Result<Shape> {
    match build
        .class
        .size(build.memory, "ompi_coll_base_nbc_request_t")?
    {
        Some(size) => Ok(Shape {
            size,
            ..build.pointer
        }),
        None => build.shape("ompi_request_t"),
    }
}

/// The component that runs non-blocking collectives.
pub(super) struct Libnbc {
    active: Address,
    schedule: ScheduleLayout,
}

impl Libnbc {
    pub fn resolve(build: &Build) -> Result<Option<Self>> {
        let Some(component) = build.memory.target.symbol("mca_coll_libnbc_component") else {
            return Ok(None);
        };
        Ok(Some(Self {
            active: component.offset(LibnbcLayout::resolve(build)?.active.offset),
            schedule: ScheduleLayout::resolve(build)?,
        }))
    }
}

impl Query<'_> {
    /// The requests of the non-blocking collectives under way.
    pub fn active_collectives(&self) -> Result<Vec<Record<'static>>> {
        match &self.layouts.libnbc {
            Some(libnbc) => self.list_objects(libnbc.active, &libnbc.schedule.whole),
            None => Ok(Vec::new()),
        }
    }

    pub fn add_collectives(&self, table: &mut CommunicatorTable) -> Result<()> {
        let Some(Libnbc { schedule, .. }) = &self.layouts.libnbc else {
            return Ok(());
        };
        let marked = self.all_waits_are_marked()?;
        for request in self.active_collectives()? {
            let owner = table.owner(&request, request.get(self.layouts.request.communicator))?;
            table.communicators[owner]
                .collectives
                .push(NonblockingCollective {
                    request: request.address,
                    tag: request.get(schedule.tag),
                    waiter: self.completion(&request).waiter(marked),
                });
        }
        Ok(())
    }
}
