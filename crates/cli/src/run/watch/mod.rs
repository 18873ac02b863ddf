//! `--watch`: looking at the job now and then, and proving that a deadlock lasts.

mod vigil;

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use mpiscope_host::launch::Pulse;
use mpiscope_host::remote::has_launcher;
use mpiscope_host::{Error, Job};
use mpiscope_inspect::model::Process;
use mpiscope_report::RankSet;
use mpiscope_report::diagnosis::{Diagnosis, Verdict};
use mpiscope_report::text::duration;
use mpiscope_report::why::Why;

use super::lookout::{Look, Lookout};
use super::notice;
use crate::why::source_line;
use crate::{Result, output};
use vigil::{Action, Sighting, Vigil};

/// The job runs for this many times the cost of a look before the next, which bounds the cost.
const THRIFT: u32 = 200;
/// How long ranks get to answer the roll call before they are looked for without it.
const START_UP: Duration = Duration::from_secs(5);
const SHORTEST_TICK: Duration = Duration::from_millis(50);
const LONGEST_TICK: Duration = Duration::from_secs(5);

/// A watch that has yet to begin.
pub struct Watch {
    /// How long a deadlock must last.
    pub limit: Duration,
    pub lookout: Lookout,
    /// Where a snapshot goes if the working directory will not take it.
    pub spare_directory: PathBuf,
}

/// A watch in progress.
pub struct Watcher {
    worlds: Sender<Vec<Process>>,
    /// It ends once it has reported a deadlock that has lasted.
    thread: Option<JoinHandle<()>>,
}

impl Watcher {
    /// Tells it of a new world's ranks.
    pub fn follow(&self, ranks: Vec<Process>) {
        let _ = self.worlds.send(ranks);
    }

    /// Whether the job is to be ended. A thread that panicked has proved nothing.
    pub fn has_condemned(&mut self) -> bool {
        let ended = self.thread.take_if(|thread| thread.is_finished());
        ended.is_some_and(|thread| thread.join().is_ok())
    }
}

impl Watch {
    pub fn begin(self, launcher: u32) -> Watcher {
        let (worlds, news) = mpsc::channel();
        let thread = std::thread::Builder::new().spawn(move || self.keep(launcher, &news));
        let complain = |error: &_| notice(&format!("cannot watch the job: {error}"));
        let thread = thread.inspect_err(complain).ok();
        Watcher { worlds, thread }
    }

    fn keep(&self, launcher: u32, worlds: &Receiver<Vec<Process>>) {
        let tick = (self.limit / 4).clamp(SHORTEST_TICK, LONGEST_TICK);
        let mut ranks = worlds.recv_timeout(START_UP).ok();
        let (start, mut vigil) = (Instant::now(), Vigil::new(self.limit));
        let (mut pulse, mut next_look) = (None, Duration::ZERO);
        loop {
            if let Some(ranks) = worlds.try_iter().last().or(ranks.take()) {
                pulse = Pulse::of(&ranks);
            }
            std::thread::sleep(tick);
            let began = start.elapsed();
            let has_moved = pulse.as_mut().is_some_and(Pulse::all_have_moved);
            if has_moved || began >= next_look && !has_job(launcher) {
                vigil.note(Sighting::Fine, began, began);
                continue;
            } else if began < next_look {
                continue;
            }

            let look = self.lookout.look();
            let ended = start.elapsed();
            match (vigil.note(sighting(&look), began, ended), &look) {
                (Action::Wait, _) => {}
                (action, Ok(look)) => {
                    self.report(look, &action);
                    if action == Action::End {
                        return;
                    }
                }
                (_, Err(error)) => notice(&format!("cannot watch the job: {error}")),
            }
            // A job that hangs early is not made to wait for the long pauses of a steady one.
            let thrifty = look.map_or(ended, |look| look.cost * THRIFT).min(ended / 2);
            next_look = ended + thrifty.max(self.limit / 4);
            next_look = match vigil.due() {
                Some(due) if vigil.has_proof() => due,
                Some(due) => due.min(next_look),
                None => next_look,
            };
        }
    }

    fn report(&self, look: &Look, action: &Action) {
        let limit = duration(self.limit);
        notice(&match action {
            Action::End => format!("the job has been deadlocked for {limit}, and will be ended."),
            _ => format!("the job may have hung for {limit}. That is no proof, so it goes on."),
        });
        let diagnosis = Diagnosis::of(&look.snapshot);
        output::tell(&Why::of(&diagnosis, &RankSet::all()).text(&source_line));
        let saved =
            save(&look.file, Path::new("")).or_else(|_| save(&look.file, &self.spare_directory));
        notice(&match saved {
            Ok(path) => format!(
                "saved a snapshot; read it with `mpiscope why {}`",
                path.display()
            ),
            Err(error) => format!("cannot save a snapshot: {error}"),
        });
    }
}

/// A script may do other work before, between and after its launches.
fn has_job(launcher: u32) -> bool {
    let is_absent = |error| matches!(error, Error::NotMpi { .. } | Error::NoProcess(_));
    has_launcher(launcher) || !Job::of_pid(launcher).is_err_and(is_absent)
}

fn sighting(look: &Result<Look>) -> Sighting {
    let Ok(Look { snapshot, .. }) = look else {
        return Sighting::Failure;
    };
    let conclusion = Diagnosis::of(snapshot).conclusion;
    match conclusion.verdict {
        Verdict::Deadlock => Sighting::Deadlock(snapshot.job().id.clone(), conclusion.deadlocked),
        Verdict::Stalled | Verdict::Unknown => Sighting::Doubt(conclusion.verdict),
        Verdict::Running | Verdict::Waiting => Sighting::Fine,
    }
}

/// Writes a new file, under the first name that no other has.
fn save(content: &[u8], directory: &Path) -> io::Result<PathBuf> {
    let mut number = 0;
    loop {
        number += 1;
        let path = directory.join(format!("mpiscope-{number}.snapshot"));
        let mut file = match File::options()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(&path)
        {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => continue,
            opened => opened?,
        };
        let written = file.write_all(content).and_then(|()| file.sync_all());
        return match written {
            Ok(()) => Ok(path),
            Err(error) => std::fs::remove_file(path).and(Err(error)),
        };
    }
}
