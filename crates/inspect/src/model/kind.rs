//! The kinds of MPI handle.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The kinds of handle, in the order in which reports list them.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "the variants are MPI's own names")]
pub enum HandleKind {
    Session,
    Communicator,
    Group,
    Datatype,
    Op,
    Info,
    Errhandler,
    Window,
    File,
    Request,
    Message,
    /// Not a handle in MPI. Its address stands for one.
    Status,
}

impl HandleKind {
    /// Every kind, in order.
    pub const ALL: [Self; 12] = [
        Self::Session,
        Self::Communicator,
        Self::Group,
        Self::Datatype,
        Self::Op,
        Self::Info,
        Self::Errhandler,
        Self::Window,
        Self::File,
        Self::Request,
        Self::Message,
        Self::Status,
    ];

    /// The word for it, and its type's name in C.
    const fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Session => ("session", "MPI_Session"),
            Self::Communicator => ("communicator", "MPI_Comm"),
            Self::Group => ("group", "MPI_Group"),
            Self::Datatype => ("datatype", "MPI_Datatype"),
            Self::Op => ("op", "MPI_Op"),
            Self::Info => ("info", "MPI_Info"),
            Self::Errhandler => ("errhandler", "MPI_Errhandler"),
            Self::Window => ("window", "MPI_Win"),
            Self::File => ("file", "MPI_File"),
            Self::Request => ("request", "MPI_Request"),
            Self::Message => ("message", "MPI_Message"),
            Self::Status => ("status", "MPI_Status"),
        }
    }

    /// The word for it, as in JSON.
    pub const fn name(self) -> &'static str {
        self.names().0
    }

    /// Its type's name in C.
    pub const fn c_type(self) -> &'static str {
        self.names().1
    }

    /// Reads the name of a kind that can be listed.
    pub fn listable(typed: &str) -> Result<Self, KindError> {
        let [listable @ .., _status] = &Self::ALL;
        match typed.parse() {
            Ok(Self::Status) => Err(KindError::Status),
            parsed => parsed.map_err(|_| KindError::Unknown(typed.to_owned(), listable)),
        }
    }
}

/// A word that is not the kind of handle that was asked for.
#[derive(Debug, thiserror::Error)]
pub enum KindError {
    /// It names none of these.
    #[error(
        "{0:?} is not a kind of handle\nhelp: the kinds are {kinds}",
        kinds = Vec::from_iter(.1.iter().map(|kind| kind.name())).join(", ")
    )]
    Unknown(String, &'static [HandleKind]),
    /// It asks for a list of statuses.
    #[error(
        "statuses are the program's own variables, so MPI has no list of them\n\
         help: `print` one in gdb"
    )]
    Status,
}

/// Takes what people type: `communicator`, `comms`, `MPI_Comm`, `type`.
impl std::str::FromStr for HandleKind {
    type Err = KindError;

    fn from_str(typed: &str) -> Result<Self, KindError> {
        let lower = typed.trim().to_ascii_lowercase();
        let word = lower.strip_prefix("mpi_").unwrap_or(&lower);
        let means = |kind: &Self, word: &str| {
            word == kind.name()
                || kind.c_type()["MPI_".len()..].eq_ignore_ascii_case(word)
                || (*kind, word) == (Self::Datatype, "type")
        };
        let singular = word.strip_suffix('s').unwrap_or(word);
        let mut kinds = Self::ALL.into_iter();
        let found = kinds.find(|kind| means(kind, word) || means(kind, singular));
        found.ok_or_else(|| KindError::Unknown(typed.to_owned(), &Self::ALL))
    }
}

/// A set of kinds, empty by default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct HandleKinds(u16);

impl HandleKinds {
    /// Every kind.
    pub const ALL: Self = Self((1 << HandleKind::ALL.len()) - 1);

    /// Whether it holds this kind.
    pub fn contains(self, kind: HandleKind) -> bool {
        self.0 >> kind as u16 & 1 == 1
    }

    /// Whether it holds none.
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Its kinds, in order.
    pub fn iter(self) -> impl Iterator<Item = HandleKind> {
        let kinds = HandleKind::ALL.into_iter();
        kinds.filter(move |&kind| self.contains(kind))
    }
}

impl FromIterator<HandleKind> for HandleKinds {
    fn from_iter<I: IntoIterator<Item = HandleKind>>(kinds: I) -> Self {
        let bits = kinds.into_iter().map(|kind| 1 << kind as u16);
        Self(bits.fold(0, |set, bit| set | bit))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kinds_are_read_as_people_type_them() {
        for typed in ["comm", "Communicators", " MPI_Comm", "mpi_comm"] {
            assert_eq!(typed.parse().ok(), Some(HandleKind::Communicator));
        }
        assert_eq!("status".parse().ok(), Some(HandleKind::Status));
        assert_eq!("types".parse().ok(), Some(HandleKind::Datatype));
        let refusal = "c".parse::<HandleKind>().unwrap_err().to_string();
        assert!(refusal.contains("session, communicator, group"));
    }
}
