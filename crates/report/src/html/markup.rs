//! Text as markup. Everything from a target passes through [`Html`].

use std::fmt::{self, Write};

use mpiscope_inspect::model::Group;

use crate::RankSet;
use crate::text::{Escaped, Line, Style, Text, shortened};

/// A section is cut after this many lines, and a piece of a line after this many characters.
pub const MOST_LINES: usize = 400;
const LONGEST_PIECE: usize = 300;

/// Ranks too scattered for this many runs are filtered as the range from their first to their last.
const MOST_RUNS: usize = 32;

/// Displays text so that it stays text, in an element or in a quoted attribute.
pub struct Html<'a>(pub &'a str);

impl fmt::Display for Html<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for character in Escaped(&shortened(self.0, LONGEST_PIECE))
            .to_string()
            .chars()
        {
            match character {
                '<' | '>' | '&' | '"' | '\'' => write!(f, "&#{};", character as u32)?,
                _ => f.write_char(character)?,
            }
        }
        Ok(())
    }
}

/// Text as it looks on a terminal. If it is `filtered`, each line says which ranks it is about:
/// those that it names, or else those of the line before.
pub fn preformatted(text: &Text, filtered: bool) -> String {
    let mut html = String::from("<pre>");
    let mut about = String::new();
    for line in text.lines().iter().take(MOST_LINES) {
        if let Some(ranks) = line.subject().filter(|_| filtered) {
            about = format!(r#" data-ranks="{}""#, runs(ranks));
        }
        let _ = write!(html, "<span{about}>{}\n</span>", spans(line));
        if line.width() == 0 {
            about.clear();
        }
    }
    if text.lines().len() > MOST_LINES {
        html += "<i>The rest is left out. --ranks narrows the page, and the other commands list it all.</i>";
    }
    html + "</pre>"
}

fn spans(line: &Line) -> String {
    let span = |(style, content)| {
        let class = match style {
            Style::Plain => return Html(content).to_string(),
            Style::Strong => "strong",
            Style::Faint => "faint",
            Style::Ranks => "ranks",
            Style::Bad => "bad",
            Style::Doubt => "doubt",
            Style::Good => "good",
        };
        format!(r#"<b class="{class}">{}</b>"#, Html(content))
    };
    line.pieces().map(span).collect()
}

/// `first:stride:count` for each run, as `filter.js` reads them.
fn runs(ranks: &RankSet) -> String {
    let mut runs: Vec<_> = match ranks.ranges().count() {
        ..=MOST_RUNS => (ranks
            .ranges()
            .map(|(first, last)| (first, 1, last - first + 1)))
        .collect(),
        _ => (Group::from_iter(ranks.iter()).runs())
            .map(|run| (run.first, run.stride, run.count))
            .collect(),
    };
    if let (true, Some((_, last))) = (runs.len() > MOST_RUNS, ranks.ranges().last()) {
        runs = vec![(runs[0].0, 1, last - runs[0].0 + 1)];
    }
    let run = |(first, stride, count)| format!("{first}:{stride}:{count}");
    runs.into_iter().map(run).collect::<Vec<_>>().join(" ")
}
