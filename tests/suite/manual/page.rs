//! A page of the manual, and the terminal sessions that it shows.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use mpiscope_tests::{repository, wait_for};
use regex::Regex;

const PROMPTS: [&str; 2] = ["$ ", "(gdb) "];
const FENCE: &str = "```";

/// A job has reached its hang by then, so output that still differs is the new truth.
const SETTLING: Duration = Duration::from_secs(3);

pub fn is_updating() -> bool {
    std::env::var_os("UPDATE").is_some()
}

pub struct Page {
    path: PathBuf,
    /// Prose and code by turns.
    pieces: Vec<String>,
}

fn command_in(line: &str) -> Option<&str> {
    PROMPTS.iter().find_map(|prompt| line.strip_prefix(prompt))
}

fn is_example(code: &str) -> bool {
    code.lines().any(|line| command_in(line).is_some())
}

impl Page {
    pub fn read(name: &str) -> Self {
        let path = repository().join(name);
        let text = std::fs::read_to_string(&path).unwrap();
        let pieces = text.split(FENCE).map(str::to_owned).collect();
        Self { path, pieces }
    }

    pub fn has_examples(&self) -> bool {
        self.pieces.iter().any(|piece| is_example(piece))
    }

    /// Has `play` run each example's commands, and compares the `essence` of what they print.
    pub fn check<T: PartialEq>(
        mut self,
        essence: impl Fn(&str) -> T,
        play: impl Fn(&[&str]) -> Vec<String>,
    ) {
        assert!(self.has_examples(), "{} has none", self.path.display());
        for shown in self.pieces.iter_mut().filter(|piece| is_example(piece)) {
            let start = Instant::now();
            *shown = wait_for(|| match replayed(shown, &play) {
                real if essence(&real) == essence(shown) => Ok(shown.clone()),
                real if is_updating() && start.elapsed() > SETTLING => Ok(real),
                real => Err(format!("the manual has\n{shown}\nbut it is\n{real}")),
            });
        }
        if is_updating() {
            std::fs::write(&self.path, self.pieces.join(FENCE)).unwrap();
        }
    }
}

fn replayed(example: &str, play: impl Fn(&[&str]) -> Vec<String>) -> String {
    let typed = || example.lines().filter(|line| command_in(line).is_some());
    let outputs = play(&Vec::from_iter(typed().filter_map(command_in)));
    let steps = typed().zip(outputs);
    let steps = steps.map(|(line, output)| format!("{line}\n{output}"));
    format!("console\n{}", String::from_iter(steps))
}

/// The lines of a text, without what matches `varying` and the spacing that depends on that.
pub fn without(varying: &str) -> impl Fn(&str) -> Vec<String> + use<> {
    let (varying, gaps) = (Regex::new(varying).unwrap(), Regex::new(" +").unwrap());
    move |text| {
        let steady = varying.replace_all(text, "…");
        let lines = steady.lines().map(|line| gaps.replace_all(line, " "));
        lines.map(Into::into).collect()
    }
}

/// Matches what differs each time that a program is run.
pub const ADDRESS: &str = "0x[0-9a-f]+";
pub const DURATION: &str = r"[\d.]+ (ns|µs|ms|s)\b";
