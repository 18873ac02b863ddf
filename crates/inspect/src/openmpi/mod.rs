//! The decoder for Open MPI.
//!
//! Each module declares the layouts of the objects that it reads.

mod build;
mod class;
mod collective;
mod communicator;
mod container;
mod datatype;
mod group;
mod handles;
mod hidden;
mod info;
mod layouts;
mod lifecycle;
mod ob1;
mod partitioned;
mod pool;
mod query;
mod release;
mod request;
mod ucx;

use once_cell::sync::OnceCell;

use self::handles::HandleLayouts;
pub(crate) use self::handles::Objects;
use self::layouts::Layouts;
use self::lifecycle::Lifecycle;
use self::query::Query;
use crate::error::{RECORD, Result};
use crate::memory::Memory;
use crate::model::{MpiState, Phase, WorldRank};

/// One process's Open MPI library.
pub(crate) struct OpenMpi {
    lifecycle: Lifecycle,
    /// Known once MPI is initialised, since the release is not recorded before.
    layouts: OnceCell<Layouts>,
    /// Resolved at the first question about a handle, so that queues never depend on them.
    handle_layouts: OnceCell<HandleLayouts>,
}

impl OpenMpi {
    pub fn find(memory: Memory) -> Result<Self> {
        let library = Self {
            lifecycle: Lifecycle::find(memory)?,
            layouts: OnceCell::new(),
            handle_layouts: OnceCell::new(),
        };
        // An unknown build is refused at set-up, where a debugger shows the reason.
        library.query(memory, library.lifecycle.phase(memory)?)?;
        Ok(library)
    }

    /// Begins a look at the library's objects, unless it has none in this phase.
    fn query<'a>(&'a self, memory: Memory<'a>, phase: Phase) -> Result<Option<Query<'a>>> {
        if !phase.has_objects() {
            return Ok(None);
        }
        let resolve = || Layouts::resolve(memory, self.lifecycle.release(memory)?);
        let layouts = self.layouts.get_or_try_init(resolve)?;
        Ok(Some(Query::new(memory, layouts)))
    }

    pub fn world_rank(&self, memory: Memory) -> Result<Option<WorldRank>> {
        let query = self.query(memory, self.lifecycle.phase(memory)?)?;
        query
            .map(|query| Ok(WorldRank(query.own_name()?.rank)))
            .transpose()
    }

    pub fn state(&self, memory: Memory) -> Result<MpiState> {
        let phase = self.lifecycle.phase(memory)?;
        let Some(query) = self.query(memory, phase)? else {
            return Ok(MpiState::new("Open MPI".to_owned(), phase));
        };
        self.state_by(&query, phase)
    }

    fn state_by(&self, query: &Query, phase: Phase) -> Result<MpiState> {
        let mut table = query.communicators()?;
        query.mark_hidden(&mut table)?;
        query.add_collectives(&mut table)?;
        let mut progress = None;
        let limitation = match &query.layouts.ucx {
            _ if query.uses_ob1()? => query.add_ob1_queues(&mut table).map(|()| None)?,
            Some(Ok(ucx)) => {
                progress = query.add_ucx_queues(ucx, &mut table)?;
                Some(format!("{}\nhelp: {RECORD}", ucx::PARTIAL))
            }
            Some(Err(lack)) => Some(format!(
                "the queues are inside UCX, whose types are missing or unlike those of 1.14 to \
                 1.22 ({lack})\nhelp: install the debug symbols of libucp, or {RECORD}"
            )),
            None => Some(format!(
                "Open MPI's `{}` PML leaves its queues to the network library\nhelp: {RECORD}",
                query.layouts.release.pml
            )),
        };
        let limitation = limitation.or(query.allow_for_partitions(&mut table)?);
        Ok(MpiState {
            world_rank: Some(WorldRank(query.own_name()?.rank)),
            thread_level: self.lifecycle.thread_level(query.memory)?,
            creating_communicator: table.creating,
            communicators: table.communicators,
            progress,
            limitation,
            ..MpiState::new(format!("Open MPI {}", query.layouts.release), phase)
        })
    }
}
