//! `mpiscope why`.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use mpiscope_inspect::model::HandleKinds;
use mpiscope_report::diagnosis::{Diagnosis, Verdict};
use mpiscope_report::html;
use mpiscope_report::why::Why;

use crate::job::JobArgs;
use crate::output::{self, Shown};
use crate::patience::Patience;
use crate::{FAILURE, Result, profile};

/// A snapshot from elsewhere could name any file, so only these are quoted.
const SOURCE_EXTENSIONS: &str = "c cc cpp cxx c++ cu h hh hpp hxx f for f77 f90 f95 f03 f08 py rs";

const LARGEST_SOURCE: u64 = 16 << 20;

/// Say why a job is not progressing: who waits for whom, on which line
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    job: JobArgs,
    #[command(flatten)]
    shown: Shown,
    #[command(flatten)]
    patience: Patience,
    /// The form of the output
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Exit with 1 for deadlock or stalled, and with 2 for unknown
    #[arg(long)]
    exit_code: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// For people
    Text,
    /// For programs
    Json,
    /// The wait-for graph, for Graphviz
    Dot,
    /// One page with the verdict, the graph and all else that is known
    Html,
}

impl Args {
    pub fn run(self) -> Result {
        let handles = match self.format {
            Format::Html => HandleKinds::ALL,
            _ => HandleKinds::default(),
        };
        let mut snapshot = self.patience.observe(&self.job, handles)?;
        if self.format == Format::Html {
            snapshot = profile::with_names(snapshot, self.job.sysroot.as_deref());
        }
        if let Some(failure) = snapshot.failure() {
            return Err(failure.into());
        }
        let shown = self.shown.ranks(snapshot.job().size)?;
        let diagnosis = Diagnosis::of(&snapshot);
        let why = Why::of(&diagnosis, &shown);
        match self.format {
            Format::Text => output::text(&why.text(&source_line))?,
            Format::Json => output::json(&why)?,
            Format::Dot => output::print(|output| output.write_all(why.dot().as_bytes()))?,
            Format::Html => {
                let page = html::page(&diagnosis, &shown, &source_line);
                output::print(|output| output.write_all(page.as_bytes()))?;
            }
        }
        output::end(match diagnosis.conclusion.verdict {
            Verdict::Deadlock | Verdict::Stalled if self.exit_code => 1,
            Verdict::Unknown if self.exit_code => FAILURE,
            _ => 0,
        })
    }
}

/// A line of a source file, counting from 1, if the file is on this machine.
pub fn source_line(path: &str, number: u32) -> Option<String> {
    let path = Path::new(path);
    let extension = path.extension()?.to_str()?.to_lowercase();
    if !SOURCE_EXTENSIONS.split(' ').any(|known| known == extension) || !path.is_file() {
        return None;
    }
    let source = BufReader::new(File::open(path).ok()?.take(LARGEST_SOURCE));
    let line = source.split(b'\n').nth(number.checked_sub(1)? as usize)?;
    Some(String::from_utf8_lossy_owned(line.ok()?))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::FileExt;

    use super::*;

    #[test]
    fn a_line_past_the_limit_is_not_quoted() {
        let file = tempfile::NamedTempFile::with_suffix(".c").unwrap();
        let tail = b"\nlast\nbeyond\n";
        file.as_file()
            .write_all_at(tail, LARGEST_SOURCE - 6)
            .unwrap();
        let line = |number| source_line(file.path().to_str().unwrap(), number);
        assert_eq!((line(2).as_deref(), line(3)), (Some("last"), None));
    }
}
