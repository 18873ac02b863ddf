//! `mpiscope snapshot`.

use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use mpiscope_inspect::model::HandleKinds;
use mpiscope_report::text::{Text, count};
use mpiscope_report::{RankSet, Snapshot};
use tempfile::NamedTempFile;

use crate::job::JobArgs;
use crate::patience::Patience;
use crate::{Error, Result, output};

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
        let snapshot = self.patience.observe(&self.job, HandleKinds::ALL)?;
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
    write().map_err(|error| cannot_write(path, &error))
}

/// Saves it under the first name that no file has. `path` makes those from 1, 2 and so on.
pub fn save_as_new(snapshot: &Snapshot, path: impl Fn(u32) -> PathBuf) -> Result<PathBuf> {
    let mut number = 1;
    while let Err(error) = File::create_new(path(number)) {
        if error.kind() != ErrorKind::AlreadyExists {
            return Err(cannot_write(&path(number), &error));
        }
        number += 1;
    }
    let path = path(number);
    save(snapshot, &path).inspect_err(|_| drop(std::fs::remove_file(&path)))?;
    Ok(path)
}

fn cannot_write(path: &Path, error: &io::Error) -> Error {
    let help = "help: choose a place that you can write, and that has room";
    format!("cannot write {}: {error}\n{help}", path.display()).into()
}
