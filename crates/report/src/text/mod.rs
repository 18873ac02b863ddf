//! Text for people. Content and style are kept apart, and all content is escaped on the way out,
//! so that no name from a target can command a terminal.

mod table;
mod words;

use std::fmt::{self, Write};
use std::ops::Add;

use crate::RankSet;

pub use table::Table;
pub use words::{bytes, count, duration, file_name, list, shortened};

/// What a piece of text is there for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Style {
    /// Ordinary text.
    #[default]
    Plain,
    /// A heading, or what the eye should find first.
    Strong,
    /// Detail that can be skipped.
    Faint,
    /// Ranks.
    Ranks,
    /// Something wrong.
    Bad,
    /// Something in doubt.
    Doubt,
    /// Something in order.
    Good,
}

impl Style {
    /// `content` in this style. Join pieces with `+`.
    pub fn of(self, content: impl Into<String>) -> Line {
        Line {
            content: content.into(),
            last_style: self,
            ..Line::default()
        }
    }

    fn terminal_code(self) -> Option<&'static str> {
        match self {
            Self::Plain => None,
            Self::Strong => Some("1"),
            Self::Faint => Some("2"),
            Self::Ranks => Some("36"),
            Self::Bad => Some("1;31"),
            Self::Doubt => Some("1;33"),
            Self::Good => Some("1;32"),
        }
    }
}

/// One line, or a part of one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Line {
    content: String,
    /// The style and end of each piece but the last. A report may have millions of lines.
    earlier_pieces: Vec<(Style, usize)>,
    last_style: Style,
    subject: Option<Box<RankSet>>,
}

impl Line {
    /// `ranks 0-1,3`. A page's filter takes this line and those that follow to be about them.
    pub fn ranks(ranks: &RankSet) -> Self {
        Style::Ranks.of(ranks.label()).about(ranks)
    }

    /// The same for a line that names its ranks in some other way.
    pub fn about(mut self, ranks: &RankSet) -> Self {
        self.subject = Some(Box::new(ranks.clone()));
        self
    }

    /// The ranks that it is about, if it says.
    pub fn subject(&self) -> Option<&RankSet> {
        self.subject.as_deref()
    }

    /// Its pieces that have content, not yet escaped.
    pub fn pieces(&self) -> impl Iterator<Item = (Style, &str)> {
        let last = (self.last_style, self.content.len());
        let ends = self.earlier_pieces.iter().copied().chain([last]);
        let pieces = ends.scan(0, |start, (style, end)| {
            Some((style, &self.content[std::mem::replace(start, end)..end]))
        });
        pieces.filter(|(_, content)| !content.is_empty())
    }

    fn push(&mut self, style: Style, piece: &str) {
        if !self.content.is_empty() && style != self.last_style {
            (self.earlier_pieces).push((self.last_style, self.content.len()));
        }
        self.content.push_str(piece);
        self.last_style = style;
    }

    /// Adds spaces.
    fn pad(&mut self, count: usize) {
        if count > 0 {
            self.push(Style::Plain, "");
        }
        self.content.extend(std::iter::repeat_n(' ', count));
    }

    /// How many characters it shows.
    pub fn width(&self) -> usize {
        if is_printable_ascii(&self.content) {
            return self.content.len();
        }
        let width = |c| match is_unsafe(c) {
            true => c.escape_default().len(),
            false => 1,
        };
        self.content.chars().map(width).sum()
    }
}

impl<S: Into<String>> From<S> for Line {
    fn from(content: S) -> Self {
        Style::Plain.of(content)
    }
}

impl<L: Into<Line>> Add<L> for Line {
    type Output = Self;

    fn add(mut self, more: L) -> Self {
        let more = more.into();
        more.pieces()
            .for_each(|(style, piece)| self.push(style, piece));
        self.subject = self.subject.or(more.subject);
        self
    }
}

/// Lines for a person to read. `{}` displays them plain, and `{:#}` in a terminal's colours.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Text {
    lines: Vec<Line>,
}

impl Text {
    /// Adds a line.
    pub fn line(&mut self, line: impl Into<Line>) {
        self.lines.push(line.into());
    }

    /// Adds an empty line, unless the text is empty or ends with one.
    pub fn gap(&mut self) {
        if self.lines.last().is_some_and(|line| line.width() > 0) {
            self.line("");
        }
    }

    /// Adds a message that may have several lines, with `lead` before the first and the rest
    /// indented as far.
    pub fn message(&mut self, lead: impl Into<Line>, message: &str) {
        let mut lead = lead.into();
        let indent = " ".repeat(lead.width());
        for line in message.lines() {
            self.paragraph(
                std::mem::replace(&mut lead, (&indent).into()),
                Style::Plain,
                line,
            );
        }
    }

    /// Adds prose, wrapped at spaces, with `lead` before the first line and the rest indented.
    pub fn paragraph(&mut self, lead: impl Into<Line>, style: Style, prose: &str) {
        const WIDTH: usize = 100;
        let mut line = lead.into();
        let indent = line.width();
        for word in prose.split_inclusive(' ') {
            if line.width() > indent && line.width() + word.trim_end().chars().count() > WIDTH {
                line.content.pop();
                self.line(std::mem::replace(&mut line, " ".repeat(indent).into()));
            }
            line.push(style, word);
        }
        self.line(line);
    }

    /// Adds what must be said about some ranks, such as [`crate::Snapshot::unseen`] gives.
    pub fn notes(&mut self, notes: &[(RankSet, impl AsRef<str>)]) {
        const MOST_NOTES: usize = 4;
        let (told, untold) = notes.split_at(notes.len().min(MOST_NOTES));
        for (ranks, note) in told {
            self.gap();
            self.message(Style::Doubt.of(ranks.label()) + ": ", note.as_ref());
        }
        if !untold.is_empty() {
            let ranks = RankSet::from_ranges(untold.iter().flat_map(|(ranks, _)| ranks.ranges()));
            self.gap();
            self.line(
                Style::Doubt.of(ranks.label()) + ": other reasons, which --format json lists",
            );
        }
    }

    /// Adds other text, or a [`Table`], indented.
    pub fn append(&mut self, indent: usize, more: impl Into<Text>) {
        let (mut more, spaces) = (more.into().lines, " ".repeat(indent));
        for line in (more.iter_mut()).filter(|line| indent > 0 && !line.content.is_empty()) {
            line.content.insert_str(0, &spaces);
            line.earlier_pieces.insert(0, (Style::Plain, 0));
            (line.earlier_pieces.iter_mut()).for_each(|(_, end)| *end += indent);
        }
        self.lines.append(&mut more);
    }

    /// The same, without an empty line at the end.
    pub fn trimmed(mut self) -> Self {
        self.lines.pop_if(|line| line.width() == 0);
        self
    }

    /// Its lines.
    pub fn lines(&self) -> &[Line] {
        &self.lines
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for line in &self.lines {
            for (style, content) in line.pieces() {
                match style.terminal_code().filter(|_| f.alternate()) {
                    Some(code) => write!(f, "\x1b[{code}m{}\x1b[0m", Escaped(content))?,
                    None => Escaped(content).fmt(f)?,
                }
            }
            f.write_char('\n')?;
        }
        Ok(())
    }
}

/// Displays control characters as escapes such as `\n` and `\u{1b}`.
pub struct Escaped<'a>(pub &'a str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if is_printable_ascii(self.0) {
            return f.write_str(self.0);
        }
        let mut written = 0;
        for (at, found) in self.0.match_indices(is_unsafe) {
            write!(f, "{}{}", &self.0[written..at], found.escape_default())?;
            written = at + found.len();
        }
        f.write_str(&self.0[written..])
    }
}

fn is_printable_ascii(text: &str) -> bool {
    // With no early exit, this compiles to vector instructions.
    (text.bytes()).fold(true, |so_far, byte| so_far & matches!(byte, b' '..=b'~'))
}

/// Whether a character could command a terminal, break a line or reorder the text around it.
fn is_unsafe(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_styles_reach_the_terminal() {
        let mut text = Text::default();
        text.line(Style::Bad.of("a\x1b[2J\u{9b}") + "%n\n\u{202e}é");
        assert_eq!(text.to_string(), "a\\u{1b}[2J\\u{9b}%n\\n\\u{202e}é\n");
        assert_eq!(format!("{text:#}").matches('\x1b').count(), 2);
        assert_eq!(
            text.lines()[0].width(),
            text.to_string().chars().count() - 1
        );
    }
}
