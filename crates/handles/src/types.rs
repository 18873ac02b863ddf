//! The names of the types that hold handles, in each language.

use std::ptr::{self, NonNull};

use mpiscope_abi::plugin::Image;
use mpiscope_abi::sys::*;
use mpiscope_inspect::model::HandleKind::{self, *};

/// The C++ classes, without their namespace.
const CLASSES: [(&str, HandleKind); 17] = [
    ("Comm", Communicator),
    ("Comm_Null", Communicator),
    ("Intracomm", Communicator),
    ("Intercomm", Communicator),
    ("Cartcomm", Communicator),
    ("Graphcomm", Communicator),
    ("Group", Group),
    ("Datatype", Datatype),
    ("Op", Op),
    ("Info", Info),
    ("Errhandler", Errhandler),
    ("Win", Window),
    ("File", File),
    ("Request", Request),
    ("Prequest", Request),
    ("Grequest", Request),
    ("Status", Status),
];

/// What Open MPI's typedefs stand for, which is all that is left of them in a template's argument.
const UNDERLYING: [(&str, HandleKind); 12] = [
    ("ompi_instance_t *", Session),
    ("ompi_communicator_t *", Communicator),
    ("ompi_group_t *", Group),
    ("ompi_datatype_t *", Datatype),
    ("ompi_op_t *", Op),
    ("ompi_info_t *", Info),
    ("ompi_errhandler_t *", Errhandler),
    ("ompi_win_t *", Window),
    ("ompi_file_t *", File),
    ("ompi_request_t *", Request),
    ("ompi_message_t *", Message),
    ("ompi_status_public_t", Status),
];

/// How a type holds its handle.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Binding {
    C,
    /// As in C, but the library also uses the type for objects that are no handle's.
    Underlying,
    Cxx,
    Fortran,
}

/// What variables of the named type hold, if it is one of MPI's.
pub fn meaning(type_name: &str) -> Option<(HandleKind, Binding)> {
    let in_table = |table: &[(&str, HandleKind)], name| {
        let found = table.iter().find(|(listed, _)| *listed == name);
        found.map(|&(_, kind)| kind)
    };
    if let Some(class) = type_name.strip_prefix("MPI::") {
        return Some((in_table(&CLASSES, class)?, Binding::Cxx));
    }
    let mut kinds = HandleKind::ALL.into_iter();
    if let Some((name, member)) = type_name.split_once('%') {
        let kind = kinds.find(|kind| kind.c_type().eq_ignore_ascii_case(name))?;
        let telltale = if kind == Status {
            "MPI_SOURCE"
        } else {
            "MPI_VAL"
        };
        return (member.eq_ignore_ascii_case(telltale)).then_some((kind, Binding::Fortran));
    }
    match kinds.find(|kind| kind.c_type() == type_name) {
        Some(kind) => Some((kind, Binding::C)),
        None => Some((in_table(&UNDERLYING, type_name)?, Binding::Underlying)),
    }
}

/// The debugger's own handles for the types that the interface lists.
pub fn of_handles(image: &Image) -> mpidbg_handle_info_t {
    let find = |name: String, language| {
        let found = image.find_type(&name, language);
        found.map_or(ptr::null_mut(), NonNull::as_ptr)
    };
    let c = |name| find(format!("MPI_{name}"), mqs_lang_c);
    let cxx = |name| find(format!("MPI::{name}"), mqs_lang_cplus);
    mpidbg_handle_info_t {
        hi_c_aint: c("Aint"),
        hi_c_comm: c("Comm"),
        hi_c_datatype: c("Datatype"),
        hi_c_errhandler: c("Errhandler"),
        hi_c_file: c("File"),
        hi_c_group: c("Group"),
        hi_c_info: c("Info"),
        hi_c_offset: c("Offset"),
        hi_c_op: c("Op"),
        hi_c_request: c("Request"),
        hi_c_status: c("Status"),
        hi_c_win: c("Win"),
        hi_cxx_aint: cxx("Aint"),
        hi_cxx_comm: cxx("Comm"),
        hi_cxx_intracomm: cxx("Intracomm"),
        hi_cxx_intercomm: cxx("Intercomm"),
        hi_cxx_graphcomm: cxx("Graphcomm"),
        hi_cxx_cartcomm: cxx("Cartcomm"),
        hi_cxx_datatype: cxx("Datatype"),
        hi_cxx_errhandler: cxx("Errhandler"),
        hi_cxx_file: cxx("File"),
        hi_cxx_group: cxx("Group"),
        hi_cxx_info: cxx("Info"),
        hi_cxx_offset: cxx("Offset"),
        hi_cxx_op: cxx("Op"),
        hi_cxx_request: cxx("Request"),
        hi_cxx_prequest: cxx("Prequest"),
        hi_cxx_grequest: cxx("Grequest"),
        hi_cxx_status: cxx("Status"),
        hi_cxx_win: cxx("Win"),
    }
}
