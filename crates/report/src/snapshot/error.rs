//! What can be wrong with a snapshot file.

use std::io;

use super::VERSION;

/// Why a snapshot could not be read.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// The system refused.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// It is some other kind of file.
    #[error(
        "this is neither a snapshot nor a core file\nhelp: `mpiscope snapshot -o FILE` makes one; leave it gzipped"
    )]
    Foreign,
    /// It is an ELF file, which must be mapped, but comes through a pipe.
    #[error("a core cannot be read from a pipe\nhelp: save it to a file, and name that")]
    PipedCore,
    /// It has this other version of the format.
    #[error(
        "it is in version {0} of the snapshot format, and this mpiscope reads 1 to {VERSION}\n\
         help: read it with the mpiscope that wrote it, or a newer one"
    )]
    Version(u32),
    /// Its end is missing.
    #[error("the snapshot is cut short\nhelp: copy it again, or take another")]
    Truncated,
    /// Something that is no snapshot follows it.
    #[error("other data follows the snapshot\nhelp: copy it again, and add nothing to its end")]
    Trailer,
    /// Its content makes no sense.
    #[error(
        "the snapshot is damaged at line {line}: {cause}\nhelp: copy it again, or take another"
    )]
    Damaged {
        /// The line, counting from 1.
        line: u64,
        /// What is wrong there.
        cause: String,
    },
    /// It passes this limit, which holds for each file.
    #[error(
        "the snapshot is too large: the limit is {0}\n\
         help: take one on each node with `mpiscope snapshot --local`, and give them all together"
    )]
    TooLarge(String),
    /// It passes this limit, which no real job is known to reach.
    #[error(
        "the snapshot is too large: the limit is {0}\n\
         help: it is probably damaged; copy it again, or read the job or its cores instead"
    )]
    Implausible(String),
}

impl ReadError {
    pub(super) fn damaged(line: u64, cause: impl ToString) -> Self {
        let cause = cause.to_string();
        Self::Damaged { line, cause }
    }
}
