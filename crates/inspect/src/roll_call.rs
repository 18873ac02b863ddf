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
    /// The launcher's name for its job, or nothing. It tells apart launches that run at once.
    pub job: String,
    /// What it did.
    pub event: Event,
}

/// The launcher's process that started the ranks on one host.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Daemon {
    /// Its process id.
    pub pid: u32,
    /// Its executable.
    pub program: String,
}

/// A step in a rank's life.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each variant describes its members")]
pub enum Event {
    /// It has called `MPI_Init`, as one of `size` ranks if the launcher has told it so.
    Entered {
        size: Option<u32>,
        daemon: Option<Daemon>,
    },
    /// It has initialised MPI, is rank `rank` of `size`, and runs this executable.
    Ready {
        rank: u32,
        size: u32,
        program: String,
    },
    /// It has called `MPI_Abort` with this error code. Before `MPI_Init` returns it has no rank.
    Aborting { rank: Option<u32>, code: i32 },
}

/// Words with a space after each, and last a path, which may hold spaces. An unknown is no word.
impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let word = |number: Option<u32>| number.map_or_default(|it| it.to_string());
        write!(f, "{} {} ", self.pid, self.job.replace(' ', "_"))?;
        match &self.event {
            Event::Entered { size, daemon } => {
                let pid = word(daemon.as_ref().map(|daemon| daemon.pid));
                let program = daemon.as_ref().map_or("", |daemon| &daemon.program);
                write!(f, "entered {} {pid} {program}", word(*size))
            }
            Event::Ready {
                rank,
                size,
                program,
            } => write!(f, "ready {rank} {size} {program}"),
            Event::Aborting { rank, code } => write!(f, "abort {} {code} ", word(*rank)),
        }?;
        write!(f, "{TERMINATOR}")
    }
}

impl Record {
    /// Reads one record, given without its terminator.
    pub fn parse(text: &str) -> Option<Self> {
        let [pid, job, kind, first, second, program] = Vec::from_iter(text.splitn(6, ' '))[..]
        else {
            return None;
        };
        let (first, program) = (first.parse().ok(), program.to_owned());
        let event = match kind {
            "entered" => Event::Entered {
                size: first,
                daemon: second.parse().ok().map(|pid| Daemon { pid, program }),
            },
            "ready" => {
                let size = second.parse().ok()?;
                Event::Ready {
                    rank: first.filter(|&rank| rank < size)?,
                    size,
                    program,
                }
            }
            "abort" => Event::Aborting {
                rank: first,
                code: second.parse().ok()?,
            },
            _ => return None,
        };
        let (pid, job) = (pid.parse().ok()?, job.to_owned());
        Some(Self { pid, job, event })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_survive_awkward_paths_and_unknowns() {
        let program = "/a dir/7 ready\n.x".to_owned();
        let ready = Event::Ready {
            rank: 2,
            size: 3,
            program: program.clone(),
        };
        let entered = |size, daemon| Event::Entered { size, daemon };
        let aborting = |rank| Event::Aborting { rank, code: -1 };
        for (job, event) in [
            ("a@1", entered(Some(3), Some(Daemon { pid: 9, program }))),
            ("", entered(None, None)),
            ("", ready),
            ("a@1", aborting(Some(2))),
            ("", aborting(None)),
        ] {
            let (pid, job) = (41, job.to_owned());
            let record = Record { pid, job, event };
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
            "41 a ready 3 3 /x",
            "41 a ready 1",
            "x a entered 1 2 /x",
            "4 a abort 1  ",
        ] {
            assert_eq!(Record::parse(text), None, "{text:?}");
        }
    }
}
