//! `--profile` and `--leaks`: asking the ranks for figures, and showing them at the end.

use std::cmp::Reverse;
use std::fs::File;
use std::io::{self, BufReader, ErrorKind};
use std::path::{Path, PathBuf};

use mpiscope_inspect::model::{Observation, Rank, WorldRank};
use mpiscope_inspect::recorder::switches::{DEFAULT_DEPTH, DEPTH, LEAKS, PROFILE};
use mpiscope_inspect::recorder::table::MAX_DEPTH;
use mpiscope_report::profile::{Leaks, Options, Order, Report};
use mpiscope_report::{RankSet, Snapshot};
use tempfile::TempDir;

use super::forwarding::Launch;
use super::notice;
use crate::{Result, output, profile, snapshot};

const SITES_IN_SUMMARY: usize = 10;

/// The options that ask for figures.
#[derive(clap::Args)]
#[group(skip)]
pub struct Wishes {
    /// Time MPI calls by call site, and save the profile [default: mpiscope-profile.gz, numbered]
    #[arg(long, value_name = "FILE", num_args = 0..=1, require_equals = true)]
    profile: Option<Option<PathBuf>>,
    /// List the MPI objects that were never freed
    #[arg(long)]
    leaks: bool,
    /// Tell call sites apart by this many of the program's frames
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=MAX_DEPTH as i64))]
    depth: Option<u8>,
}

/// Figures that have been asked for.
pub struct Figures<'a> {
    wishes: &'a Wishes,
    /// Where the ranks leave them. The working directory may be full, or not be the same one there.
    directory: TempDir,
}

impl Wishes {
    /// Passes them on to the ranks. `private` is a directory that all nodes share.
    pub fn ask(&self, launch: &mut Launch, private: &Path) -> Option<Figures<'_>> {
        if self.profile.is_none() && !self.leaks {
            return None;
        }
        let complain = |error| notice(&format!("no figures will be kept: {error}"));
        let directory = TempDir::with_prefix_in("figures", private)
            .map_err(complain)
            .ok()?;
        let figures = Figures {
            wishes: self,
            directory,
        };
        for (switch, on) in [(PROFILE, self.profile.is_some()), (LEAKS, self.leaks)] {
            let with_slash = figures.directory.path().join("");
            launch.set(switch, if on { with_slash } else { "0".into() });
        }
        if let Some(depth) = self.depth {
            launch.set(DEPTH, DEFAULT_DEPTH.max(depth.into()).to_string());
        }
        Some(figures)
    }
}

impl Figures<'_> {
    /// Shows and saves them. Nothing that goes wrong changes the job's exit status.
    pub fn report(self) {
        if let Err(error) = self.try_report() {
            notice(&error.to_string());
        }
    }

    fn try_report(&self) -> Result<()> {
        let gathered = last_launch(parts(self.directory.path())?).ok_or(
            "there are no figures, because no rank left any in MPI_Finalize\n\
             help: `mpiscope profile` reads a job that still runs, and its core files",
        )?;
        let gathered = profile::with_names(gathered, None);
        let (everyone, depth) = (RankSet::all(), self.wishes.depth.map_or(1, usize::from));
        let options = Options {
            depth,
            order: Order::Time,
            top: SITES_IN_SUMMARY,
            per_rank: false,
        };
        let mut text = Report::of(&gathered, &everyone, options).summary();
        if let Some(leaks) = Leaks::of(&gathered, &everyone, depth) {
            text.gap();
            text.append(0, leaks.text());
        }
        output::tell(&text);

        let Some(chosen) = &self.wishes.profile else {
            return Ok(());
        };
        let path = chosen.clone().map_or_else(claim_a_name, Ok);
        let path = path.map_err(|error| format!("cannot save the profile here: {error}"))?;
        if let Err(error) = snapshot::save(&gathered, &path) {
            let _ = chosen.is_none().then(|| std::fs::remove_file(&path));
            return Err(error);
        }
        notice(&format!(
            "`mpiscope profile {}` shows the whole profile",
            path.display()
        ));
        Ok(())
    }
}

/// A snapshot from each rank that left one. A write that failed costs the rest of its host's file.
fn parts(directory: &Path) -> io::Result<Vec<Snapshot>> {
    let mut parts = Vec::new();
    for entry in directory.read_dir()? {
        let mut file = BufReader::new(File::open(entry?.path())?);
        parts.extend(std::iter::from_fn(|| Snapshot::read(&mut file).ok()));
    }
    Ok(parts)
}

/// Joins the parts of the launch that ended last, since a script may have had several.
fn last_launch(mut parts: Vec<Snapshot>) -> Option<Snapshot> {
    const ABSENT: &str = "left no figures\n\
        help: it must reach MPI_Finalize, on a node that can write mpiscope's directory";
    let all = RankSet::all();
    parts.sort_by_key(|part| Reverse(part.looks(&all).map(|(_, look)| look.time_ms).max()));
    let job = parts.first()?.job().clone();
    parts.retain(|part| *part.job() == job);
    let absent = (0..job.size).map(|rank| Rank {
        rank: WorldRank(rank),
        process: None,
        observation: Observation::Unreachable(ABSENT.to_owned()),
    });
    let ranks = parts.into_iter().flat_map(Snapshot::into_ranks);
    Some(Snapshot::new(job, ranks.chain(absent).collect()))
}

/// A file in the working directory that no earlier job has written.
fn claim_a_name() -> io::Result<PathBuf> {
    let mut path = PathBuf::from("mpiscope-profile.gz");
    for number in 2.. {
        match File::create_new(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            outcome => return outcome.map(|_| path),
        }
        path = format!("mpiscope-profile-{number}.gz").into();
    }
    Ok(path)
}
