//! Every result other than success, and its code.

use std::ffi::c_int;

use mpiscope_abi::plugin::{Misuse, Panicked, fence};
use mpiscope_abi::sys::*;
use mpiscope_inspect::model::{HandleKind, KindError};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("that is not a live {}: it is uninitialised, freed or of another kind", .0.c_type())]
    NotFound(HandleKind),
    #[error("the debugger could not allocate memory")]
    NoMemory,
    #[error("`{0}` is not the type of an MPI handle or status")]
    UnknownType(String),
    #[error(
        "there is no format numbered {0}\nhelp: use MPISCOPE_LINE, MPISCOPE_TEXT or MPISCOPE_JSON"
    )]
    UnknownFormat(c_int),
    /// For this reason, the debugger had better print a value itself.
    #[error(transparent)]
    Declined(Box<Self>),
    #[error(transparent)]
    Kind(#[from] KindError),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Inspect(#[from] mpiscope_inspect::Error),
    #[error(transparent)]
    Misuse(#[from] Misuse),
    #[error(transparent)]
    Panicked(#[from] Panicked),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub fn code(&self) -> c_int {
        use mpiscope_inspect::Error::{Finalized, NotInitialized, TooMany};
        match self {
            Self::NotFound(_) => MPIDBG_ERR_NOT_FOUND,
            Self::NoMemory => MPIDBG_ERR_NO_MEM,
            Self::Inspect(NotInitialized | Finalized | TooMany { .. }) => MPIDBG_ERR_UNAVAILABLE,
            Self::Inspect(error) if error.is_transient() => MPIDBG_ERR_UNAVAILABLE,
            Self::Json(_) | Self::Panicked(_) => MPIDBG_ERR_UNAVAILABLE,
            Self::Inspect(_) | Self::UnknownType(_) | Self::Declined(_) => MPIDBG_ERR_NOT_SUPPORTED,
            Self::UnknownFormat(_) | Self::Kind(_) | Self::Misuse(_) => MPIDBG_ERR_OUT_OF_RANGE,
        }
    }
}

/// Runs the body of an export, and gives the interface's code for how it went.
pub fn answer(body: impl FnOnce() -> Result<()>) -> c_int {
    fence(body).map_or_else(|error| error.code(), |()| MPIDBG_SUCCESS)
}
