//! `--hold`: showing the waiting ranks, and hearing the Enter that releases them.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::process::ChildStdin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use mpiscope_host::launch::PatientInput;
use mpiscope_inspect::model::Process;
use mpiscope_report::text::{Table, Text, count};

/// Whether the user has let the ranks go.
#[derive(Clone, Default)]
pub struct Hold {
    released: Arc<AtomicBool>,
}

impl Hold {
    /// Whether an Enter could come from standard input. A file is the job's alone.
    pub fn can_hear_enter() -> bool {
        let input = io::stdin().as_fd().try_clone_to_owned().map(File::from);
        let kind = input.and_then(|input| Ok(input.metadata()?.file_type()));
        io::stdin().is_terminal() || kind.is_ok_and(|kind| kind.is_fifo() || kind.is_socket())
    }

    pub fn is_released(&self) -> bool {
        self.released.load(SeqCst)
    }

    pub fn release(&self) {
        self.released.store(true, SeqCst);
    }

    /// Copies standard input to the launcher, which would otherwise take the Enter for the job.
    pub fn relay_input(&self, launcher: ChildStdin) {
        let hold = self.clone();
        std::thread::spawn(move || {
            hold.relay(
                BufReader::new(PatientInput),
                io::stdin().is_terminal(),
                launcher,
            )
        });
    }

    /// Any line that is typed is the Enter. From a pipe, only an empty first line is.
    fn relay(&self, mut input: impl BufRead, typed: bool, mut job: impl Write) -> io::Result<u64> {
        let first = input.fill_buf()?;
        let is_enter =
            matches!(first, [b'\n', ..] | [b'\r', b'\n', ..]) || typed && !first.is_empty();
        if is_enter && !self.is_released() {
            input.skip_until(b'\n')?;
            self.release();
        }
        io::copy(&mut input, &mut job)
    }
}

/// The ranks that wait, and how to release them.
pub fn listing<'a>(ranks: impl ExactSizeIterator<Item = (&'a u32, &'a Process)>) -> Text {
    let mut text = Text::default();
    text.line(format!(
        "Holding {} in MPI_Init:",
        count(ranks.len() as u64, "rank")
    ));
    let mut table = Table::with_headings(&["rank", "host", "pid", "program"]).align_right(&[0, 2]);
    for (rank, Process { host, pid, program }) in ranks {
        table.row([
            rank.to_string(),
            host.clone(),
            pid.to_string(),
            program.clone(),
        ]);
    }
    text.append(2, table);
    let enter = if Hold::can_hear_enter() {
        "press Enter or "
    } else {
        ""
    };
    let pid = std::process::id();
    text.line(format!(
        "Attach with `gdb -p PID`. To go on, {enter}run `kill -USR1 {pid}`."
    ));
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_enter_is_kept_from_the_job() {
        for (input, typed, released, passed_on) in [
            ("\n42\n", false, true, "42\n"),
            ("\r\n\n", false, true, "\n"),
            ("42\n\n", false, false, "42\n\n"),
            ("go\n42\n", true, true, "42\n"),
            ("", true, false, ""),
        ] {
            let (hold, mut job) = (Hold::default(), Vec::new());
            hold.relay(input.as_bytes(), typed, &mut job).unwrap();
            assert_eq!(
                (hold.is_released(), &*job),
                (released, passed_on.as_bytes())
            );
        }
    }
}
