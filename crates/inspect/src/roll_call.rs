//! How ranks and `mpiscope run` talk: through files in a directory that every node shares.
//!
//! The starter keeps its [`Orders`] in one file. Ranks append [`Record`]s to a file for each host,
//! because network file systems order appends only within one machine.

use std::fmt;

/// The environment variable that names the directory.
pub const DIRECTORY_VARIABLE: &str = "MPISCOPE_JOB";
/// The file that holds the orders.
pub const ORDERS_FILE: &str = "orders";
/// The subdirectory that holds each host's records, under that host's name.
pub const HOSTS_DIRECTORY: &str = "hosts";
/// What ends a record. No path contains it.
pub const TERMINATOR: char = '\0';

/// What the starter wants of the ranks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Orders {
    /// Do not return from `MPI_Init`.
    pub hold: bool,
    /// Do not go on with `MPI_Abort`: a debugger wants to see it first.
    pub delay_abort: bool,
}

impl Orders {
    /// One byte, so that no reader sees half a change.
    pub fn to_byte(self) -> u8 {
        b'0' | u8::from(self.hold) | u8::from(self.delay_abort) << 1
    }

    /// The inverse of [`Self::to_byte`].
    pub fn from_byte(byte: u8) -> Self {
        Self {
            hold: byte & 1 != 0,
            delay_abort: byte & 2 != 0,
        }
    }
}

/// What one process tells the starter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// The process, on the host whose file this is.
    pub pid: u32,
    /// What it did.
    pub event: Event,
}

/// A step in a rank's life.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each variant describes its members")]
pub enum Event {
    /// It has called `MPI_Init`, as one of `size` ranks if the launcher has told it so, or else 0.
    Entered { size: u32 },
    /// The launcher's daemon that started it has this pid and executable.
    StartedBy { daemon: u32, program: String },
    /// It has initialised MPI, is rank `rank` of `size`, and runs this executable.
    Ready {
        rank: u32,
        size: u32,
        program: String,
    },
    /// It has called `MPI_Abort` with this error code.
    Aborting { code: i32 },
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ", self.pid)?;
        match &self.event {
            Event::Entered { size } => write!(f, "entered {size}"),
            Event::StartedBy { daemon, program } => write!(f, "daemon {daemon} {program}"),
            Event::Ready {
                rank,
                size,
                program,
            } => write!(f, "ready {rank} {size} {program}"),
            Event::Aborting { code } => write!(f, "abort {code}"),
        }?;
        write!(f, "{TERMINATOR}")
    }
}

impl Record {
    /// Reads one record, given without its terminator.
    pub fn parse(text: &str) -> Option<Self> {
        let (pid, text) = leading_number(text)?;
        let event = match text.split_once(' ')? {
            ("entered", size) => Event::Entered {
                size: size.parse().ok()?,
            },
            ("daemon", text) => {
                let (daemon, program) = leading_number(text)?;
                let program = program.to_owned();
                Event::StartedBy { daemon, program }
            }
            ("ready", text) => {
                let (rank, text) = leading_number(text)?;
                let (size, program) = leading_number(text).filter(|&(size, _)| rank < size)?;
                Event::Ready {
                    rank,
                    size,
                    program: program.to_owned(),
                }
            }
            ("abort", code) => Event::Aborting {
                code: code.parse().ok()?,
            },
            _ => return None,
        };
        Some(Self { pid, event })
    }
}

fn leading_number(text: &str) -> Option<(u32, &str)> {
    let (number, rest) = text.split_once(' ')?;
    Some((number.parse().ok()?, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_survive_awkward_paths() {
        let program = "/a dir/7 ready\n.x".to_owned();
        let ready = Event::Ready {
            rank: 2,
            size: 3,
            program: program.clone(),
        };
        let started = Event::StartedBy { daemon: 9, program };
        for event in [
            Event::Entered { size: 3 },
            started,
            ready,
            Event::Aborting { code: -1 },
        ] {
            let record = Record { pid: 41, event };
            let text = record.to_string();
            let parsed = Record::parse(text.strip_suffix(TERMINATOR).unwrap());
            assert_eq!(parsed, Some(record));
        }
    }

    #[test]
    fn damaged_records_are_refused() {
        for text in [
            "",
            "41",
            "41 ready 3 3 /x",
            "41 ready 1",
            "x entered 1",
            "4 abort ",
        ] {
            assert_eq!(Record::parse(text), None, "{text:?}");
        }
    }
}
