//! `mpiscope snapshot`.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use mpiscope_host::Wanted;
use mpiscope_inspect::model::HandleKinds;
use mpiscope_report::text::{Text, count};
use mpiscope_report::{RankSet, Snapshot};
use tempfile::NamedTempFile;

use crate::job::JobArgs;
use crate::patience::Patience;
use crate::{Result, output};

/// Save all that the other commands need, to read later or elsewhere
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    job: JobArgs,
    #[command(flatten)]
    patience: Patience,
    /// Where to save it, or - for standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

impl Args {
    pub fn run(self) -> Result {
        let piped = self.output == Path::new("-");
        if piped && io::stdout().is_terminal() {
            return Err("a snapshot is not text\nhelp: redirect it, or name a file".into());
        }
        let wanted = Wanted {
            handles: HandleKinds::ALL,
            ..Wanted::default()
        };
        let snapshot = (self.patience).observe(self.job.source()?, wanted)?;
        if let Some(failure) = snapshot.failure() {
            return Err(failure.into());
        }
        let (all, mut receipt) = (RankSet::all(), Text::default());
        if piped {
            output::print(|output| snapshot.write(output))?;
        } else {
            save(&snapshot, &self.output)?;
            let seen = count(snapshot.looks(&all).count() as u64, "rank");
            receipt.line(format!("Saved {seen} in {}.", self.output.display()));
        }
        // The job may be ended next, so this is the last chance to mend what is missing.
        receipt.notes(&[snapshot.unseen(&all), snapshot.without_queues(&all)].concat());
        output::tell(&receipt);
        Ok(ExitCode::SUCCESS)
    }
}

/// Writes a file that only its owner can read, and that appears whole or not at all.
pub fn save(snapshot: &Snapshot, path: &Path) -> Result<()> {
    let write = || -> io::Result<()> {
        // Renaming would replace a device, a pipe or a link, and not write through it.
        if path.metadata().is_ok_and(|found| !found.is_file()) {
            return snapshot.write(File::options().write(true).open(path)?);
        }
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let directory = path.parent().unwrap_or(&path);
        let file = NamedTempFile::with_prefix_in(".mpiscope", directory)?;
        snapshot.write(file.as_file())?;
        file.as_file().sync_all()?;
        file.persist(&path)?;
        Ok(())
    };
    let help = "help: choose a place that you can write, and that has room";
    write().map_err(|error| format!("cannot write {}: {error}\n{help}", path.display()).into())
}
