//! The objects behind MPI's handles.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Callback, CommunicatorDetail, DatatypeDetail, ErrhandlerDetail, FileDetail, Group, GroupDetail,
    HandleKind, MessageDetail, OpDetail, RequestDetail, StatusDetail, WindowDetail, is_default,
};
use crate::Address;

/// One live object, as one rank has it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Object {
    /// Its kind, and what is particular to that.
    #[serde(flatten)]
    pub detail: Detail,
    /// Its C handle.
    pub handle: Address,
    /// Its Fortran handle, if it has been given one.
    pub fortran: Option<i32>,
    /// Its name, which may be empty or made up by the library. A file's name is its path.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: String,
    /// Whether the program did not make it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub predefined: bool,
    /// An info object's entries, or the hints on any other object.
    #[serde(default, skip_serializing_if = "is_default")]
    pub info: Vec<InfoEntry>,
    /// Its attributes, by ascending key.
    #[serde(default, skip_serializing_if = "is_default")]
    pub attributes: Vec<Attribute>,
    /// Its error handler, if it is of a kind that has one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub errhandler: Option<Box<Object>>,
}

/// What is particular to each kind of [`Object`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[expect(missing_docs, reason = "the variants are MPI's own names")]
pub enum Detail {
    /// `MPI_COMM_NULL` and its kin, and `MPI_STATUS_IGNORE`.
    Null {
        of: HandleKind,
    },
    Session,
    Communicator(CommunicatorDetail),
    Group(GroupDetail),
    Datatype(DatatypeDetail),
    Op(OpDetail),
    Info,
    Errhandler(ErrhandlerDetail),
    Window(WindowDetail),
    File(FileDetail),
    Request(Box<RequestDetail>),
    Message(MessageDetail),
    Status(StatusDetail),
}

impl Object {
    /// An object of which nothing more is known.
    pub fn new(handle: Address, detail: Detail) -> Self {
        Self {
            detail,
            handle,
            fortran: None,
            name: String::new(),
            predefined: false,
            info: Vec::new(),
            attributes: Vec::new(),
            errhandler: None,
        }
    }

    /// The null handle of a kind.
    pub fn null(handle: Address, of: HandleKind) -> Self {
        let name = match of {
            HandleKind::Status => "MPI_STATUS_IGNORE".to_owned(),
            _ => format!("{}_NULL", of.c_type().to_ascii_uppercase()),
        };
        Self {
            name,
            predefined: true,
            ..Self::new(handle, Detail::Null { of })
        }
    }

    /// The kind of its handle.
    pub fn kind(&self) -> HandleKind {
        match self.detail {
            Detail::Null { of } => of,
            Detail::Session => HandleKind::Session,
            Detail::Communicator(_) => HandleKind::Communicator,
            Detail::Group(_) => HandleKind::Group,
            Detail::Datatype(_) => HandleKind::Datatype,
            Detail::Op(_) => HandleKind::Op,
            Detail::Info => HandleKind::Info,
            Detail::Errhandler(_) => HandleKind::Errhandler,
            Detail::Window(_) => HandleKind::Window,
            Detail::File(_) => HandleKind::File,
            Detail::Request(_) => HandleKind::Request,
            Detail::Message(_) => HandleKind::Message,
            Detail::Status(_) => HandleKind::Status,
        }
    }

    /// The groups that are part of it.
    pub fn groups_mut(&mut self) -> impl Iterator<Item = &mut Group> {
        let groups = match &mut self.detail {
            Detail::Communicator(it) => [Some(&mut it.group), it.remote_group.as_mut()],
            Detail::Group(GroupDetail { group, .. })
            | Detail::Window(WindowDetail { group, .. }) => [Some(group), None],
            _ => [None, None],
        };
        groups.into_iter().flatten()
    }

    /// Its callback, or its error handler's, for a caller that can name functions.
    pub fn callback_mut(&mut self) -> Option<&mut Callback> {
        match &mut self.detail {
            Detail::Op(op) => op.callback.as_mut(),
            Detail::Errhandler(handler) => handler.callback.as_mut(),
            Detail::Request(request) => request.callback.as_mut(),
            _ => self.errhandler.as_mut()?.callback_mut(),
        }
    }
}

/// A key and its value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct InfoEntry {
    /// The key.
    pub key: String,
    /// The value.
    pub value: String,
    /// Whether it is a hint that the library has made no use of.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ignored: bool,
}

/// A value cached on a communicator, window or datatype.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Attribute {
    /// Its keyval.
    pub key: i32,
    /// The key's name, if it is predefined.
    pub name: Option<String>,
    /// What was stored.
    pub value: AttributeValue,
}

/// What an attribute holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AttributeValue {
    /// It was set from Fortran or by the library.
    Integer(i64),
    /// It was set from C.
    Pointer(Address),
}

impl std::fmt::Display for AttributeValue {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Integer(number) => number.fmt(f),
            Self::Pointer(address) => address.fmt(f),
        }
    }
}

/// The live objects of one rank. Of the predefined, only communicators and `MPI_INFO_ENV` are here.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Inventory {
    /// The objects, in the order of their kinds.
    pub objects: Vec<Object>,
    /// The kinds of which there may be more.
    pub gaps: Vec<Gap>,
}

impl Inventory {
    /// Every callback in it, for a caller that can name functions.
    pub fn callbacks_mut(&mut self) -> impl Iterator<Item = &mut Callback> {
        self.objects.iter_mut().filter_map(Object::callback_mut)
    }
}

/// Why some objects of a kind may be missing from an [`Inventory`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Gap {
    /// The kind.
    pub kind: HandleKind,
    /// What is missing, and why.
    pub reason: String,
}

/// The objects that refer to one object. A list is null where it cannot be known or does not apply.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Dependents {
    /// The requests on a communicator that have been started and not waited for.
    pub requests: Option<Vec<Address>>,
    /// The windows made from a communicator.
    pub windows: Option<Vec<Address>>,
    /// The files opened on a communicator.
    pub files: Option<Vec<Address>>,
    /// The objects that have an error handler.
    pub users: Option<Vec<Address>>,
}
