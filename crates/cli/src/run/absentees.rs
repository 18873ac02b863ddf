//! Why some ranks have not answered the roll call: slow, dead, or out of the library's reach.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use mpiscope_host::launch::{RollCall, is_static, lacks_library};
use mpiscope_host::{Job, Place};
use mpiscope_inspect::model::{Process, WorldRank};
use mpiscope_report::RankSet;

use super::notice;
use crate::bundle::PRELOAD_LIBRARY;

/// How long the roll call is quiet before the first search. Each later one waits half as long again.
const FIRST_SEARCH: Duration = Duration::from_secs(1);
/// How long a file server may take to show what a rank wrote before the others left `MPI_Init`.
const LAG: Duration = Duration::from_secs(5);

const CONSEQUENCE: &str = "runs, but cannot be held or recorded";

/// Why waiting for the rest of the roll call is of no use.
pub enum Absence {
    /// The job can never start, for this reason.
    Fatal(String),
    /// Some ranks run without the library. Here are all ranks' processes, if they were found.
    Unreached(Option<Vec<Process>>),
}

pub struct Absentees {
    /// The files that the command line names.
    programs: Vec<PathBuf>,
    /// How many ranks had entered and left `MPI_Init` when either last changed, and when that was.
    answers: (usize, usize),
    quiet_since: Instant,
    next_search: Duration,
    /// What the last search found. Only what two in a row find is believed.
    suspects: Suspects,
    explained: bool,
}

#[derive(Default, PartialEq, Eq)]
struct Suspects {
    dead: RankSet,
    unreached: RankSet,
}

impl Absentees {
    pub fn new(programs: Vec<PathBuf>) -> Self {
        Self {
            programs,
            answers: (0, 0),
            quiet_since: Instant::now(),
            next_search: FIRST_SEARCH,
            suspects: Suspects::default(),
            explained: false,
        }
    }

    /// Looks into a roll call that is not complete. `None` means that it may yet be.
    pub fn check(&mut self, roll_call: &RollCall, launcher: u32) -> Option<Absence> {
        let answers = (roll_call.entering(), roll_call.ranks().len());
        if answers != self.answers {
            (self.answers, self.quiet_since) = (answers, Instant::now());
            self.next_search = FIRST_SEARCH;
        }
        let quiet = self.quiet_since.elapsed();
        if quiet < self.next_search {
            return None;
        }
        self.next_search = quiet + quiet / 2;

        let members = Job::of_pid(launcher)
            .map(|job| job.members)
            .unwrap_or_default();
        let mut suspects = Suspects::default();
        for member in &members {
            match member.place {
                Place::Exited => suspects.dead.insert(member.rank),
                Place::Local { pid, .. } if lacks_library(pid, PRELOAD_LIBRARY) => {
                    suspects.unreached.insert(member.rank);
                }
                _ => {}
            }
        }
        let confirmed = suspects == self.suspects;
        self.suspects = suspects;
        let Suspects { dead, unreached } = &self.suspects;

        let (entering, ready) = answers;
        let silent: RankSet = (0..roll_call.size().unwrap_or(0))
            .filter(|rank| !roll_call.ranks().contains_key(rank))
            .map(WorldRank)
            .collect();
        if confirmed && !dead.is_empty() && entering > 0 && ready == 0 {
            return Some(Absence::Fatal(format!(
                "{} ended without finishing MPI_Init, where the others would wait for ever\n\
                 help: look above for what it printed; the job has been ended",
                dead.label()
            )));
        } else if confirmed && !unreached.is_empty() && entering == 0 {
            notice(&format!(
                "{} did not load the preload library; the job {CONSEQUENCE} there\n\
                 help: link the program dynamically, and let wrappers pass LD_PRELOAD on",
                unreached.label()
            ));
        } else if ready > 0 && entering == 0 && quiet > LAG {
            notice(&format!(
                "{} did not report; the job {CONSEQUENCE} there\n\
                 help: link the program dynamically, name the launcher itself after `--`, and set \
                 MPISCOPE_DIR to a directory that all nodes can write",
                silent.label()
            ));
        } else {
            return None;
        }
        self.explained = true;
        let processes = members.into_iter().map(|member| member.process);
        let processes = processes.collect::<Option<Vec<_>>>();
        Some(Absence::Unreached(processes.filter(|all| !all.is_empty())))
    }

    /// Explains a job that has ended without any answer, if the cause is plain or one was `wanted`.
    pub fn sum_up(&self, roll_call: &RollCall, wanted: bool) {
        if self.explained || roll_call.entering() > 0 || roll_call.worlds() > 0 {
            return;
        }
        if let Some(program) = self.programs.iter().find(|path| is_static(path)) {
            notice(&format!(
                "{} is statically linked, so it ran without the preload library\n\
                 help: link it dynamically to hold or record it",
                program.display()
            ));
        } else if wanted {
            notice(
                "no rank called MPI_Init through the preload library\n\
                 help: link the program dynamically, and let wrappers pass LD_PRELOAD on",
            );
        }
    }
}
