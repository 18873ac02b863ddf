//! `--watch`: looking at the job now and then, and proving that a deadlock lasts.

mod subject;
mod vigil;

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use mpiscope_host::launch::{Pulse, end_family};
use mpiscope_host::remote::launches;
use mpiscope_inspect::model::Process;
use mpiscope_report::RankSet;
use mpiscope_report::diagnosis::Diagnosis;
use mpiscope_report::text::duration;
use mpiscope_report::why::Why;

use super::lookout::{Look, Lookout};
use super::notice;
use crate::output;
use crate::snapshot::save_as_new;
use crate::why::source_line;
use subject::Subject;
use vigil::Action;

const SHORTEST_TICK: Duration = Duration::from_millis(50);
const LONGEST_TICK: Duration = Duration::from_secs(5);

/// The supervisor's end of a watch.
pub struct Watcher {
    /// Until it begins.
    watch: Option<Watch>,
    worlds: Sender<Vec<Process>>,
    /// Locked while it ends one.
    has_ended_a_launch: Arc<Mutex<bool>>,
    /// It ends once it has reported a lasting deadlock of the only launch.
    thread: Option<JoinHandle<()>>,
}

struct Watch {
    /// How long a deadlock must last.
    limit: Duration,
    lookout: Lookout,
    /// Where a snapshot goes if the working directory will not take it.
    spare_directory: PathBuf,
    worlds: Receiver<Vec<Process>>,
    has_ended_a_launch: Arc<Mutex<bool>>,
}

impl Watcher {
    pub fn new(limit: Duration, lookout: Lookout, spare_directory: PathBuf) -> Self {
        let ((worlds, news), has_ended_a_launch) = (mpsc::channel(), Arc::default());
        let watch = Watch {
            limit,
            lookout,
            spare_directory,
            worlds: news,
            has_ended_a_launch: Arc::clone(&has_ended_a_launch),
        };
        Self {
            watch: Some(watch),
            worlds,
            has_ended_a_launch,
            thread: None,
        }
    }

    /// Begins to watch all that the process `root` launches, unless it has begun.
    pub fn begin(&mut self, root: u32) {
        if let Some(watch) = self.watch.take() {
            let thread = std::thread::Builder::new().spawn(move || watch.keep(root));
            let complain = |error: &_| notice(&format!("cannot watch the job: {error}"));
            self.thread = thread.inspect_err(complain).ok();
        }
    }

    /// Tells it of a new world's ranks.
    pub fn follow(&self, ranks: Vec<Process>) {
        let _ = self.worlds.send(ranks);
    }

    /// Whether the job is to be ended. A thread that panicked has proved nothing.
    pub fn has_condemned(&mut self) -> bool {
        let ended = self.thread.take_if(|thread| thread.is_finished());
        ended.is_some_and(|thread| thread.join().is_ok())
    }

    /// Whether it has ended one launch of several. This waits until nothing is left of that.
    pub fn has_ended_a_launch(&self) -> bool {
        self.has_ended_a_launch.lock().is_ok_and(|ended| *ended)
    }
}

impl Watch {
    fn keep(&self, root: u32) {
        let tick = (self.limit / 4).clamp(SHORTEST_TICK, LONGEST_TICK);
        let (mut subjects, mut surveyed) = (Vec::new(), Instant::now());
        loop {
            match self.worlds.recv_timeout(tick) {
                Err(RecvTimeoutError::Disconnected) => return,
                Err(RecvTimeoutError::Timeout) => {}
                Ok(ranks) => {
                    self.survey(root, &mut subjects);
                    introduce(&ranks, &mut subjects);
                    continue;
                }
            }
            subjects.iter_mut().for_each(Subject::take_pulse);
            // A survey reads all of /proc, and a launch without the library brings no news.
            if subjects.is_empty()
                || subjects.iter().any(Subject::is_due)
                || surveyed.elapsed() > self.limit.max(LONGEST_TICK)
            {
                self.survey(root, &mut subjects);
                surveyed = Instant::now();
            }
            for subject in subjects.iter_mut().filter(|subject| subject.is_due()) {
                if self.condemns_all(root, subject) {
                    return;
                }
            }
        }
    }

    /// Makes the subjects those launches that run now.
    fn survey(&self, root: u32, subjects: &mut Vec<Subject>) {
        let running = launches(root);
        subjects.retain(|subject| running.contains(&subject.pid));
        for pid in running {
            if !subjects.iter().any(|subject| subject.pid == pid) {
                subjects.push(Subject::new(pid, self.limit));
            }
        }
    }

    /// Looks at a launch and does what that calls for, short of ending the whole job.
    fn condemns_all(&self, root: u32, subject: &mut Subject) -> bool {
        let limit = duration(self.limit);
        match subject.examine(&self.lookout, subject.pid == root) {
            (Action::Wait, _) => {}
            (_, Err(error)) => notice(&format!("cannot watch the job: {error}")),
            (Action::Report, Ok(look)) => self.report(
                &format!("the job may have hung for {limit}. That is no proof, so it goes on."),
                &look,
            ),
            (Action::End, Ok(look)) if launches(root).iter().any(|&pid| pid != subject.pid) => {
                let news = format!(
                    "the launch of process {} has been deadlocked for {limit}, and will be ended. \
                     The others go on.",
                    subject.pid
                );
                self.report(&news, &look);
                if let Ok(mut ended) = self.has_ended_a_launch.lock() {
                    end_family(subject.pid);
                    *ended = true;
                }
            }
            (Action::End, Ok(look)) => {
                let news = format!("the job has been deadlocked for {limit}, and will be ended.");
                self.report(&news, &look);
                return true;
            }
        }
        false
    }

    fn report(&self, news: &str, look: &Look) {
        notice(news);
        let diagnosis = Diagnosis::of(&look.snapshot);
        output::tell(&Why::of(&diagnosis, &RankSet::all()).text(&source_line));
        let save_in = |directory: &Path| {
            let path = |number| directory.join(format!("mpiscope-{number}.snapshot"));
            save_as_new(&look.snapshot, path)
        };
        let saved = save_in(Path::new("")).or_else(|_| save_in(&self.spare_directory));
        notice(&match saved {
            Ok(path) => format!(
                "saved a snapshot; read it with `mpiscope why {}`",
                path.display()
            ),
            Err(error) => format!("cannot save a snapshot: {error}"),
        });
    }
}

/// Gives a new world's pulse to its launch. srun's ranks do not descend from it.
fn introduce(ranks: &[Process], subjects: &mut [Subject]) {
    let (mut pulse, is_alone) = (Pulse::of(ranks), subjects.len() == 1);
    for subject in subjects {
        let own = pulse.take_if(|pulse| is_alone || pulse.is_under(subject.pid));
        subject.hear_of_world(own);
    }
}
