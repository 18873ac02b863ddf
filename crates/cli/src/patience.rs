//! Watching a job for as long as a verdict needs.

use std::time::{Duration, Instant};

use mpiscope_host::Wanted;
use mpiscope_inspect::model::{HandleKinds, Observation};
use mpiscope_report::Snapshot;
use mpiscope_report::diagnosis::Diagnosis;
use mpiscope_report::text::{Style, Text, duration};

use crate::job::{JobArgs, Source};
use crate::{Result, output, time};

/// The first pause. Each later one is longer, so that a healthy job is cleared early.
const FIRST_PAUSE: Duration = Duration::from_millis(100);

/// The option that bounds the watch.
#[derive(Clone, Copy, clap::Args)]
pub struct Patience {
    /// Watch for at most this long, if two quick looks do not decide
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = time::parse)]
    patience: Duration,
}

impl Patience {
    /// Observes a job for a diagnosis, and its handles of these kinds too.
    pub fn observe(self, job: &JobArgs, handles: HandleKinds) -> Result<Snapshot> {
        let wanted = Wanted {
            stacks: true,
            mpi: true,
            handles,
            second_look: true,
            has_first_look: false,
        };
        match job.source(wanted)? {
            Source::Saved(snapshot) => Ok(snapshot),
            mut source => {
                let first = source.observe(wanted)?;
                self.settle(&mut source, first, wanted)
            }
        }
    }

    /// Looks again until a longer watch would not change the verdict.
    fn settle(
        self,
        source: &mut Source,
        mut snapshot: Snapshot,
        wanted: Wanted,
    ) -> Result<Snapshot> {
        let (start, mut pause, mut told) = (Instant::now(), FIRST_PAUSE, false);
        while is_live(&snapshot) && source.has_time_to_look_again() {
            let conclusion = Diagnosis::of(&snapshot).conclusion;
            let needed = conclusion.decisive.unwrap_or_default();
            let left = (needed.saturating_sub(conclusion.watched))
                .min(self.patience.saturating_sub(start.elapsed()));
            if left.is_zero() {
                break;
            }
            if pause.min(left) > Duration::from_secs(1) && !std::mem::replace(&mut told, true) {
                announce(left);
            }
            std::thread::sleep(pause.min(left));
            pause *= 4;
            snapshot = source.look_again(snapshot, wanted)?;
        }
        Ok(snapshot)
    }
}

/// Core files give one look, however often they are read.
fn is_live(snapshot: &Snapshot) -> bool {
    let mut observations = snapshot.ranks().iter().map(|rank| &rank.observation);
    observations.any(|seen| {
        matches!(
            seen,
            Observation::Seen {
                earlier: Some(_),
                ..
            }
        )
    })
}

fn announce(left: Duration) {
    let mut text = Text::default();
    text.line(Style::Faint.of(format!(
        "Nothing moves. Watching for {} more…",
        duration(left)
    )));
    if std::io::IsTerminal::is_terminal(&std::io::stderr()) {
        output::tell(&text);
    }
}
