//! The layouts and symbols that only questions about handles need.

use super::attribute::AttributeLayouts;
use super::callback::{ErrhandlerLayout, OpLayout};
use super::communicator::TopologyLayouts;
use super::datatype::ArgumentsLayout;
use super::info::{InfoLayout, SessionLayout};
use super::request::{GeneralizedLayout, MessageLayout};
use crate::Address;
use crate::error::Result;
use crate::layout::{Field, Type};
use crate::memory::Memory;
use crate::model::HandleKind;
use crate::openmpi::build::Build;
use crate::openmpi::layouts::Layouts;
use crate::openmpi::release::Series;

pub(in crate::openmpi) struct HandleLayouts {
    pub(super) attribute: AttributeLayouts,
    pub(super) topology: TopologyLayouts,
    pub(super) arguments: ArgumentsLayout,
    pub(super) errhandler: ErrhandlerLayout,
    pub(super) op: OpLayout,
    pub(super) info: InfoLayout,
    pub(super) generalized: GeneralizedLayout,
    pub(super) message: MessageLayout,
    pub(super) message_pool: Address,
    /// From 5.0: the layout, and the pointer to the session behind `MPI_Init`.
    pub(super) session: Option<(SessionLayout, Address)>,
    kinds: Vec<(HandleKind, KindLayout)>,
}

/// What is needed to tell whether an address is a live object of one kind.
pub(super) struct KindLayout {
    pub whole: Type,
    /// The class that every such object has, or derives from.
    pub class: Type,
    pub fortran: Field<i32>,
    pub table: Address,
}

impl HandleLayouts {
    pub fn resolve(memory: Memory, shared: &Layouts) -> Result<Self> {
        let build = Build::new(memory, shared.release.series)?;
        let session = || {
            let default = memory.symbol("ompi_mpi_instance_default")?;
            SessionLayout::resolve(&build).map(|layout| (layout, default))
        };
        let mut own = Self {
            attribute: AttributeLayouts::resolve(&build)?,
            topology: TopologyLayouts::resolve(&build)?,
            arguments: ArgumentsLayout::resolve(&build)?,
            errhandler: ErrhandlerLayout::resolve(&build)?,
            op: OpLayout::resolve(&build)?,
            info: InfoLayout::resolve(&build)?,
            generalized: GeneralizedLayout::resolve(&build)?,
            message: MessageLayout::resolve(&build)?,
            message_pool: memory.symbol("ompi_message_free_list")?,
            session: build.since(Series::V5_0).then(session).transpose()?,
            kinds: Vec::new(),
        };
        own.kinds = own.kind_layouts(memory, shared)?;
        Ok(own)
    }

    fn kind_layouts(
        &self,
        memory: Memory,
        shared: &Layouts,
    ) -> Result<Vec<(HandleKind, KindLayout)>> {
        macro_rules! row {
            ($kind:ident, $layout:expr, $table:literal) => {
                (HandleKind::$kind, $layout.whole, $layout.fortran, $table)
            };
        }
        let rows = [
            row!(Communicator, shared.communicator, "ompi_comm_f_to_c_table"),
            row!(Group, shared.group, "ompi_group_f_to_c_table"),
            row!(Datatype, shared.datatype, "ompi_datatype_f_to_c_table"),
            row!(Op, self.op, "ompi_op_f_to_c_table"),
            row!(Info, self.info, "ompi_info_f_to_c_table"),
            row!(Errhandler, self.errhandler, "ompi_errhandler_f_to_c_table"),
            row!(Window, shared.window, "ompi_mpi_windows"),
            row!(File, shared.file, "ompi_file_f_to_c_table"),
            row!(Request, shared.request, "ompi_request_f_to_c_table"),
            row!(Message, self.message, "ompi_message_f_to_c_table"),
        ];
        let session = (self.session.as_ref())
            .map(|(layout, _)| row!(Session, layout, "ompi_instance_f_to_c_table"));
        let place = |(kind, whole, fortran, table)| {
            let layout = KindLayout {
                whole,
                // A predefined datatype claims only the base class.
                class: match kind {
                    HandleKind::Datatype => shared.base_datatype.whole,
                    _ => whole,
                },
                fortran,
                table: memory.symbol(table)?,
            };
            Ok((kind, layout))
        };
        rows.into_iter().chain(session).map(place).collect()
    }

    pub(super) fn kind(&self, kind: HandleKind) -> Option<&KindLayout> {
        let found = self.kinds.iter().find(|(listed, _)| *listed == kind);
        found.map(|(_, layout)| layout)
    }
}
