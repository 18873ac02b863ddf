//! Why a process's MPI state could not be decoded.

use crate::{Address, ReadError};

/// The remedy wherever the library's own memory shows too little.
pub(crate) const RECORD: &str =
    "start the job with `mpiscope run -- LAUNCHER...` to record its MPI calls";

/// What went wrong, with the remedy where there is one.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The process has no library that a decoder knows.
    #[error(
        "this process has no Open MPI library, and no other MPI shows its queues\n\
         help: {RECORD}"
    )]
    NoMpi,

    /// The library lacks a global that every supported build exports.
    #[error(
        "cannot find the symbol `{0}`\n\
         help: let the debugger load the symbols of every MPI library; do not strip a static link"
    )]
    MissingSymbol(&'static str),

    /// The release is outside the series that have been checked.
    #[error(
        "Open MPI {0} is not supported: mpiscope reads the 3.1, 4.0, 4.1 and 5.0 series\n\
         help: install a newer mpiscope, or {RECORD}"
    )]
    UnsupportedRelease(String),

    /// Neither the debugger nor a built-in layout describes a type as this build has it.
    #[error(
        "this build lays out `{type_name}` in an unknown way: {difference}\n\
         help: install the library's debug symbols (a -dbgsym or -debuginfo package), \
         or rebuild it with -g"
    )]
    UnknownLayout {
        /// The C type.
        type_name: &'static str,
        /// How it differs from what was expected.
        difference: String,
    },

    /// Memory that should hold an object cannot be read.
    #[error(
        "{what}: {source}\n\
         help: the process may have ended, a core file may be incomplete, or memory is corrupt"
    )]
    Unreadable {
        /// What was being read.
        what: &'static str,
        /// The read that failed.
        source: ReadError,
    },

    /// An object contradicts itself or another.
    #[error(
        "{what} at {address} {problem}\n\
         help: let the process run for a moment and look again; if this stays, memory is corrupt"
    )]
    Inconsistent {
        /// What was being read.
        what: &'static str,
        /// Where it lies.
        address: Address,
        /// What is wrong with it.
        problem: &'static str,
    },

    /// The process was stopped while the recorder was changing its table.
    #[error(
        "the process was stopped in the middle of an update of the recorder's table\n\
         help: let it run for a moment and look again"
    )]
    MidUpdate,

    /// The recorder's table is in another format.
    #[error(
        "the job was started with another release of mpiscope, whose table has version {0}\n\
         help: read it with that release"
    )]
    RecorderVersion(u64),

    /// Only the recorder can be asked, and it keeps nothing on handles of this sort.
    #[error(
        "{0} handles cannot be read in this MPI\n\
         help: the recorder describes only the C handles of communicators, windows and requests"
    )]
    NotRecorded(&'static str),

    /// The recorder is loaded, but stands aside.
    #[error(
        "this MPI has none of the Open MPI, MPICH and standard binary interfaces, so its calls \
         were not recorded\n\
         help: `mpiscope stacks` still shows where each rank is"
    )]
    UnknownAbi,

    /// A handle was asked about before `MPI_Init` returned.
    #[error("MPI is not initialised yet\nhelp: look again once MPI_Init has returned")]
    NotInitialized,

    /// A handle was asked about after `MPI_Finalize`.
    #[error("MPI is finalized, and has no objects left")]
    Finalized,

    /// A count is negative, or beyond any real use.
    #[error(
        "{what} claims {count} {unit}, but the limit is {limit}\n\
         help: the process's memory is probably corrupt"
    )]
    TooMany {
        /// What was being counted.
        what: &'static str,
        /// The count found.
        count: i128,
        /// What it is a count of.
        unit: &'static str,
        /// The most that is accepted.
        limit: usize,
    },
}

impl Error {
    /// Whether the process may merely have been stopped in the middle of an update.
    pub fn is_transient(&self) -> bool {
        matches!(
            self,
            Self::MidUpdate | Self::Inconsistent { .. } | Self::Unreadable { .. }
        )
    }
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;
