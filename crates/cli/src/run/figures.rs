//! `--profile` and `--leaks`: asking the ranks for figures, and showing them at the end.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

use mpiscope_inspect::model::{Observation, Rank, WorldRank};
use mpiscope_inspect::recorder::switches::{DEFAULT_DEPTH, DEPTH, LEAKS, PROFILE};
use mpiscope_inspect::recorder::table::MAX_DEPTH;
use mpiscope_report::profile::{Leaks, Options, Order, Report};
use mpiscope_report::snapshot::Job;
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
    /// Where the profile goes if its own place will not take it.
    spare_directory: PathBuf,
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
            spare_directory: private.to_owned(),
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
    ///
    /// If a launch `was_ended` by us, only another that finished is worth a report.
    pub fn report(self, was_ended: bool) {
        if let Err(error) = self.try_report(was_ended) {
            notice(&error.to_string());
        }
    }

    fn try_report(&self, was_ended: bool) -> Result<()> {
        let mut launches = launches(parts(self.directory.path())?);
        launches.retain(|(job, ranks)| !was_ended || ranks.len() == job.size as usize);
        let Some((job, ranks)) = launches.pop() else {
            const NOTHING: &str = "there are no figures, because no rank left any in MPI_Finalize\n\
                help: `mpiscope profile` reads a job that still runs, and its core files";
            return if was_ended {
                Ok(())
            } else {
                Err(NOTHING.into())
            };
        };
        if was_ended {
            notice("these figures are of a launch that finished, not of the one that was ended");
        }
        if !launches.is_empty() {
            notice(&format!(
                "{} launches left figures, and only the last is reported\n\
                 help: put `mpiscope run` before each launcher in the script to see them all",
                launches.len() + 1
            ));
        }
        let gathered = with_absentees(job, ranks);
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
        let saved = match chosen {
            Some(path) => snapshot::save(&gathered, path).map(|()| path.clone()),
            None => save_as_new(&gathered, Path::new("")),
        };
        // The job cannot be run again for nothing.
        let path = saved.or_else(|error| {
            notice(&error.to_string());
            save_as_new(&gathered, &self.spare_directory)
        })?;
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

/// Sorts the parts by launch, since a script may have had several. The last to end comes last.
fn launches(parts: Vec<Snapshot>) -> Vec<(Job, Vec<Rank>)> {
    let all = RankSet::all();
    let mut launches = BTreeMap::new();
    for part in parts {
        let (job, time) = (part.job(), part.looks(&all).map(|(_, it)| it.time_ms).max());
        let launch = launches.entry((job.id.clone(), job.size));
        let (ended, _, ranks) = launch.or_insert_with(|| (time, job.clone(), Vec::new()));
        *ended = time.max(*ended);
        ranks.extend(part.into_ranks());
    }
    let mut launches = Vec::from_iter(launches.into_values());
    launches.sort_by_key(|(ended, ..)| *ended);
    Vec::from_iter(launches.into_iter().map(|(_, job, ranks)| (job, ranks)))
}

fn with_absentees(job: Job, mut ranks: Vec<Rank>) -> Snapshot {
    const ABSENT: &str = "left no figures\n\
        help: it must reach MPI_Finalize, on a node that can write mpiscope's directory";
    ranks.extend((0..job.size).map(|rank| Rank {
        rank: WorldRank(rank),
        process: None,
        observation: Observation::Unreachable(ABSENT.to_owned()),
    }));
    Snapshot::new(job, ranks)
}

/// Saves a profile under a name that no earlier job has taken.
fn save_as_new(profile: &Snapshot, directory: &Path) -> Result<PathBuf> {
    snapshot::save_as_new(profile, |number| match number {
        1 => directory.join("mpiscope-profile.gz"),
        _ => directory.join(format!("mpiscope-profile-{number}.gz")),
    })
}
