//! Every layout and symbol, resolved at once so that no walk fails halfway for want of one.

use super::build::Build;
use super::class::{ClassLayout, ObjectLayout};
use super::collective::Libnbc;
use super::communicator::CommunicatorLayout;
use super::container::{ItemLayout, ListLayout, TableLayout};
use super::datatype::{BaseDatatypeLayout, DatatypeLayout};
use super::group::{GroupLayout, ProcessLayout};
use super::hidden::{FileLayout, WindowLayout};
use super::info::{InfoEntryLayout, SubscriberLayout};
use super::ob1::Ob1;
use super::partitioned::Partitioned;
use super::pool::PoolLayout;
use super::release::Release;
use super::request::{RequestLayout, StatusLayout};
use super::ucx::Ucx;
use crate::Address;
use crate::error::Result;
use crate::memory::Memory;

pub(super) struct Layouts {
    pub release: Release,
    pub symbols: Symbols,
    pub class: ClassLayout,
    pub header: ObjectLayout,
    pub item: ItemLayout,
    pub list: ListLayout,
    pub table: TableLayout,
    pub pool: PoolLayout,
    /// The size of the list item with which each chunk of a pool begins.
    pub chunk_header: usize,
    pub communicator: CommunicatorLayout,
    pub group: GroupLayout,
    pub process: ProcessLayout,
    pub base_datatype: BaseDatatypeLayout,
    pub datatype: DatatypeLayout,
    pub subscriber: SubscriberLayout,
    pub info_entry: InfoEntryLayout,
    pub window: WindowLayout,
    pub file: FileLayout,
    pub request: RequestLayout,
    pub status: StatusLayout,
    pub ob1: Ob1,
    /// Absent under another PML. The error says what the debugger lacks.
    pub ucx: Option<Result<Ucx, String>>,
    /// Absent if the component is not loaded.
    pub libnbc: Option<Libnbc>,
    /// Absent before 5.0.
    pub partitioned: Option<Partitioned>,
}

pub(super) struct Symbols {
    pub communicators: Address,
    pub windows: Address,
    pub files: Address,
    pub own_process: Address,
    pub uses_threads: Address,
}

impl Layouts {
    pub fn resolve(memory: Memory, release: Release) -> Result<Self> {
        let build = Build::new(memory, release.series)?;
        Ok(Self {
            ucx: match &release.pml[..] {
                "ucx" => Some(Ucx::resolve(&build)?),
                _ => None,
            },
            release,
            symbols: Symbols {
                communicators: memory.symbol("ompi_mpi_communicators")?,
                windows: memory.symbol("ompi_mpi_windows")?,
                files: memory.symbol("ompi_file_f_to_c_table")?,
                own_process: memory.symbol("ompi_proc_local_proc")?,
                uses_threads: memory.symbol("opal_uses_threads")?,
            },
            item: ItemLayout::resolve(&build)?,
            list: ListLayout::resolve(&build)?,
            table: TableLayout::resolve(&build)?,
            pool: PoolLayout::resolve(&build)?,
            chunk_header: build.pool_item.size,
            communicator: CommunicatorLayout::resolve(&build)?,
            group: GroupLayout::resolve(&build)?,
            process: ProcessLayout::resolve(&build)?,
            base_datatype: BaseDatatypeLayout::resolve(&build)?,
            datatype: DatatypeLayout::resolve(&build)?,
            subscriber: SubscriberLayout::resolve(&build)?,
            info_entry: InfoEntryLayout::resolve(&build)?,
            window: WindowLayout::resolve(&build)?,
            file: FileLayout::resolve(&build)?,
            request: RequestLayout::resolve(&build)?,
            status: StatusLayout::resolve(&build)?,
            ob1: Ob1::resolve(&build)?,
            libnbc: Libnbc::resolve(&build)?,
            partitioned: Partitioned::resolve(&build)?,
            class: build.class,
            header: build.header,
        })
    }
}
