//! Results on standard output, and messages on standard error.

use std::io::{self, BufWriter, Write};

use anstream::{AutoStream, ColorChoice};
use mpiscope_report::RankSet;
use mpiscope_report::text::{Style, Text};
use serde::Serialize;

use crate::{Error, Result};

const BUFFER: usize = 1 << 16;

/// The forms that every report takes.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// For people
    Text,
    /// For programs
    Json,
}

/// The option that narrows a report.
#[derive(clap::Args)]
pub struct Shown {
    /// Show only these ranks, such as 0-3,7
    #[arg(long, value_name = "RANKS")]
    ranks: Option<RankSet>,
}

impl Shown {
    /// The ranks to show of a job of this size.
    pub fn ranks(&self, size: u32) -> Result<RankSet> {
        match &self.ranks {
            Some(ranks) if ranks.first().is_some_and(|first| first.0 >= size) => {
                let last = size.saturating_sub(1);
                Err(format!("the job has no {}: its last is {last}", ranks.label()).into())
            }
            Some(ranks) => Ok(ranks.clone()),
            None => Ok(RankSet::all()),
        }
    }
}

impl Format {
    /// Prints a report and ends, unless it has a `failure`: a reason why it holds no answer at all.
    pub fn show<R: Serialize>(
        self,
        report: &R,
        failure: fn(&R) -> Option<String>,
        as_text: fn(&R) -> Text,
    ) -> Result {
        match (failure(report), self) {
            (Some(failure), _) => Err(failure.into()),
            (None, Self::Text) => text(&as_text(report)).map(|()| end(0)),
            (None, Self::Json) => json(report).map(|()| end(0)),
        }
    }
}

/// Exits once the answer is out. Freeing a large job's millions of parts would add a sixth to the time.
pub fn end(status: u8) -> ! {
    std::process::exit(status.into())
}

/// Prints text, in colour only on a terminal.
pub fn text(text: &Text) -> Result<()> {
    let colour = AutoStream::choice(&io::stdout());
    print(|output| write_text(output, text, colour))
}

/// Prints JSON.
pub fn json(value: &impl Serialize) -> Result<()> {
    print(|output| {
        // A buffer passes whole writes on, so it splits no character.
        let mut output = BufWriter::with_capacity(BUFFER, InertJson(output));
        serde_json::to_writer_pretty(&mut output, value)?;
        writeln!(output).and_then(|()| output.flush())
    })
}

/// JSON allows some control characters that command a terminal. This escapes those too.
struct InertJson<'a>(&'a mut dyn Write);

impl Write for InertJson<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.iter().copied().fold(0, u8::max) < 0x7f {
            return self.0.write_all(bytes).map(|()| bytes.len());
        }
        // serde_json writes whole characters, and any that are not ASCII lie inside strings.
        let is_control = |character| matches!(character, '\u{7f}'..='\u{9f}');
        for piece in String::from_utf8_lossy(bytes).split_inclusive(is_control) {
            let plain = piece.trim_end_matches(is_control);
            self.0.write_all(plain.as_bytes())?;
            for control in piece[plain.len()..].chars() {
                write!(self.0, "\\u{:04x}", control as u32)?;
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Lets `write` print. A reader that stops early, as `head` does, is no failure.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut output = BufWriter::with_capacity(BUFFER, io::stdout().lock());
    match write(&mut output).and_then(|()| output.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(format!(
            "cannot write the output: {error}\nhelp: send it to a place that has room"
        )
        .into()),
        _ => Ok(()),
    }
}

/// Tells the person something that is not the result.
pub fn tell(text: &Text) {
    let colour = AutoStream::choice(&io::stderr());
    // If even this fails, there is nowhere left to say so.
    let _ = write_text(&mut BufWriter::new(io::stderr().lock()), text, colour);
}

/// Tells the person of a failure.
pub fn error(error: &Error) {
    let message = error.to_string();
    let mut text = Text::default();
    for (index, line) in message.lines().enumerate() {
        text.line(Style::Bad.of(if index == 0 { "error: " } else { "" }) + line);
    }
    tell(&text);
}

fn write_text(output: &mut dyn Write, text: &Text, colour: ColorChoice) -> io::Result<()> {
    match colour {
        ColorChoice::Never => write!(output, "{text}"),
        _ => write!(output, "{text:#}"),
    }
}
