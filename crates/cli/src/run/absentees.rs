//! Why some ranks have not answered the roll call: slow, dead, or out of the library's reach.

use std::path::PathBuf;
use std::process::ExitStatus;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use mpiscope_host::launch::{RollCall, World, is_static, lacks_library};
use mpiscope_host::remote::launches;
use mpiscope_host::{Job, Place};
use mpiscope_inspect::model::{Observation, Process, WorldRank};
use mpiscope_report::{RankSet, Snapshot};

use super::lookout::Lookout;
use super::notice;
use crate::bundle::PRELOAD_LIBRARY;

/// How long the roll call is quiet before the first search. Each later one waits half as long again.
const FIRST_SEARCH: Duration = Duration::from_secs(1);
/// The same for searches that visit other nodes.
const FIRST_VISIT: Duration = Duration::from_secs(3);
/// How long a file server may take to show what a rank wrote before the others left `MPI_Init`.
const LAG: Duration = Duration::from_secs(5);
/// After this, a rank that no node has is worth a notice, though it may yet be started.
const SLOW_LAUNCH: Duration = Duration::from_secs(10);

const CONSEQUENCE: &str = "the job runs, but cannot be held or recorded there";

/// Why waiting for the rest of the roll call is of no use.
pub enum Absence {
    /// The launch that this process stands for can never start.
    Fatal { launch: u32, reason: String },
    /// Some of its ranks run without the library. Here are all ranks' processes, if they were found.
    Unreached {
        launch: u32,
        table: Option<Vec<Process>>,
    },
    /// It ended inside `MPI_Init`, and the script has gone on.
    Gone,
}

pub struct Absentees {
    /// The files that the command line names.
    programs: Vec<PathBuf>,
    lookout: Lookout,
    /// How many answers there had been when the latest came, and when that was.
    answers: usize,
    quiet_since: Instant,
    next_search: Duration,
    search: Option<JoinHandle<Vec<Findings>>>,
    /// Only what two searches in a row find is believed.
    previous: Vec<Findings>,
    explained: bool,
}

/// What a search found of one launch.
#[derive(Default, PartialEq, Eq)]
struct Findings {
    launch: u32,
    processes: Vec<Option<Process>>,
    dead: RankSet,
    /// Ranks that run without the library.
    unreached: RankSet,
    /// Ranks that no node that was visited has.
    lost: RankSet,
    /// Why its nodes told nothing.
    failure: Option<String>,
}

impl Absentees {
    pub fn new(programs: Vec<PathBuf>, lookout: &Lookout) -> Self {
        Self {
            programs,
            lookout: lookout.brief(),
            answers: 0,
            quiet_since: Instant::now(),
            next_search: FIRST_SEARCH,
            search: None,
            previous: Vec::new(),
            explained: false,
        }
    }

    /// Looks into a roll call that is not complete, among the launches under the process `root`.
    /// `None` means that it may yet be. An absence comes with its world's index, if it has one.
    pub fn check(&mut self, roll_call: &RollCall, root: u32) -> Option<(Option<usize>, Absence)> {
        let answers = roll_call.answers();
        if answers != self.answers {
            (self.answers, self.quiet_since) = (answers, Instant::now());
            (self.next_search, self.search) = (FIRST_SEARCH, None);
        }
        let quiet = self.quiet_since.elapsed();
        if let Some(search) = self.search.take_if(|search| search.is_finished()) {
            self.next_search = quiet + quiet / 2;
            let findings = search.join().ok()?;
            let confirmed = findings == self.previous;
            let absence = confirmed.then(|| self.judge_all(roll_call.worlds(), &findings, quiet));
            self.previous = findings;
            return absence?;
        }
        if self.search.is_none() && quiet >= self.next_search {
            let visit = quiet >= FIRST_VISIT && roll_call.worlds().iter().any(World::awaits_others);
            let lookout = visit.then(|| self.lookout.clone());
            let gather = move |launch| Findings::gather(launch, lookout.as_ref());
            let search = move || launches(root).into_iter().map(gather).collect();
            self.search = std::thread::Builder::new().spawn(search).ok();
        }
        None
    }

    /// Whether some ranks have answered, and the rest have been silent for long.
    pub fn are_overdue(&self) -> bool {
        self.answers > 0 && self.quiet_since.elapsed() > SLOW_LAUNCH
    }

    fn judge_all(
        &mut self,
        worlds: &[World],
        launches: &[Findings],
        quiet: Duration,
    ) -> Option<(Option<usize>, Absence)> {
        let nothing = Findings::default();
        for (index, world) in worlds.iter().enumerate() {
            let found = launches.iter().find(|found| found.are_of(world));
            if found.is_none() && world.awaits_others() && quiet > SLOW_LAUNCH {
                // A launch whose ranks were not seen may be this world's.
                let Some(failure) = launches.iter().find_map(|it| it.failure.as_ref()) else {
                    return Some((Some(index), Absence::Gone));
                };
                if !std::mem::replace(&mut self.explained, true) {
                    notice(&format!(
                        "the job waits in MPI_Init for ranks that may have ended, and its nodes \
                         cannot be searched: {failure}"
                    ));
                }
                continue;
            }
            if let Some(absence) = self.judge(world, found.unwrap_or(&nothing), quiet) {
                return Some((Some(index), absence));
            }
        }
        let unheard = launches.iter().find(|found| {
            !found.unreached.is_empty() && !worlds.iter().any(|world| found.are_of(world))
        });
        let unheard = unheard.filter(|_| !self.explained)?;
        Some((None, self.judge(&World::default(), unheard, quiet)?))
    }

    fn judge(&mut self, world: &World, found: &Findings, quiet: Duration) -> Option<Absence> {
        let Findings {
            launch,
            processes,
            dead,
            unreached,
            lost,
            ..
        } = found;
        // An earlier launch of the same script may have died inside MPI_Init.
        let is_starting = processes.iter().flatten().any(|it| world.is_entering(it));
        let silent: RankSet = world.silent().map(WorldRank).collect();
        if is_starting {
            if !dead.is_empty() && silent.is_empty() && world.expected() > 1 {
                let reason = format!(
                    "{} ended without finishing MPI_Init, where the others would wait for ever\n\
                     help: look above for what it printed; the launch has been ended",
                    dead.label()
                );
                let launch = *launch;
                return Some(Absence::Fatal { launch, reason });
            }
            if !lost.is_empty()
                && quiet > SLOW_LAUNCH
                && !std::mem::replace(&mut self.explained, true)
            {
                notice(&format!(
                    "the job waits in MPI_Init for {}, which cannot be found on its nodes\n\
                     help: unless the launch is slow, end the job and look above for the cause",
                    lost.label()
                ));
            }
            return None;
        } else if !unreached.is_empty() && world.entering() == 0 {
            notice(&format!(
                "{} did not load the preload library; {CONSEQUENCE}\n\
                 help: link the program dynamically, and let wrappers pass LD_PRELOAD on",
                unreached.label()
            ));
        } else if !silent.is_empty() && world.entering() == 0 && quiet > LAG {
            notice(&format!(
                "{} did not report; {CONSEQUENCE}\n\
                 help: link the program dynamically, name the launcher itself after `--`, and set \
                 MPISCOPE_DIR to a directory that all nodes can write",
                silent.label()
            ));
        } else {
            return None;
        }
        self.explained = true;
        let processes: Option<Vec<_>> = processes.iter().cloned().collect();
        let (launch, table) = (*launch, processes.filter(|all| !all.is_empty()));
        Some(Absence::Unreached { launch, table })
    }

    /// Explains a job that has ended without all answers, if the cause is plain or they were `wanted`.
    pub fn sum_up(&self, roll_call: &RollCall, wanted: bool, status: ExitStatus) {
        // Open MPI 4 sometimes fails without a word when a rank ends early.
        if wanted && !status.success() && roll_call.worlds().iter().any(World::awaits_others) {
            notice(
                "the launcher failed before all ranks had finished MPI_Init\n\
                 help: if it gave no cause, check that each rank's program starts and calls MPI_Init",
            );
        }
        if self.explained || roll_call.answers() > 0 {
            return;
        }
        if let Some(program) = self.programs.iter().find(|path| is_static(path)) {
            notice(&format!(
                "{} is statically linked, so it ran without the preload library\n\
                 help: link it dynamically to hold or record it",
                program.display()
            ));
        } else if wanted && status.success() {
            notice(
                "no rank called MPI_Init through the preload library\n\
                 help: link the program dynamically, and let wrappers pass LD_PRELOAD on",
            );
        }
    }
}

impl Findings {
    /// Searches this machine, and with a `lookout` the job's other nodes if it has any.
    fn gather(launch: u32, lookout: Option<&Lookout>) -> Self {
        let mut findings = Self {
            launch,
            ..Self::default()
        };
        let members = Job::of_pid(launch)
            .map(|job| job.members)
            .unwrap_or_default();
        let mut is_all_here = !members.is_empty();
        for member in members {
            match member.place {
                Place::Exited => findings.dead.insert(member.rank),
                Place::Local { pid, .. } if lacks_library(pid, PRELOAD_LIBRARY) => {
                    findings.unreached.insert(member.rank);
                }
                Place::Local { .. } => {}
                _ => is_all_here = false,
            }
            findings.processes.push(member.process);
        }
        match lookout.filter(|_| !is_all_here).map(|it| it.look(launch)) {
            Some(Ok(look)) => findings.adopt(look.snapshot),
            Some(Err(error)) => findings.failure = Some(error.to_string()),
            None => {}
        }
        findings
    }

    fn adopt(&mut self, snapshot: Snapshot) {
        self.processes.clear();
        for rank in snapshot.into_ranks() {
            match rank.observation {
                Observation::Exited => self.dead.insert(rank.rank),
                _ if rank.process.is_none() => self.lost.insert(rank.rank),
                _ => {}
            }
            self.processes.push(rank.process);
        }
    }

    fn are_of(&self, world: &World) -> bool {
        let mut ranks = self.processes.iter().zip(0..);
        ranks.any(|(process, rank)| process.as_ref().is_some_and(|it| world.has(rank, it)))
    }
}
