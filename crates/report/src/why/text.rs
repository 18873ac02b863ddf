//! The diagnosis in a person's words, cause first, on one screen.

use super::rows::{Item, Listed, Row, Variant};
use super::{Quote, Why};
use crate::RankSet;
use crate::describe::{Site, is_send};
use crate::diagnosis::calls::Call;
use crate::diagnosis::standing::{Standing, State, library_call, site};
use crate::diagnosis::waits::Mode;
use crate::diagnosis::{Evidence, Verdict};
use crate::snapshot::latest;
use crate::text::{Line, Style, Table, Text, count, duration, shortened};

const MOST_FINDINGS: usize = 3;

/// How many lines the ranks get, unless some were asked for.
const LINES_FOR_RANKS: usize = 16;

/// Details line up after the ranks that they are about, unless those take more room than this.
const DEEPEST_INDENT: usize = 14;

/// A quoted line of source is cut here.
const LONGEST_QUOTE: usize = 88;

/// And the name of a function here, since C++ templates know no limit.
const LONGEST_FUNCTION: usize = 56;

impl<'r, 'a> Why<'r, 'a> {
    /// The text form.
    pub fn text(&self, quote: Quote) -> Text {
        let mut text = self.headline();
        text.gap();
        text.append(2, self.table(quote));
        text.notes(&self.doubts());
        text.gap();
        if let Some(evidence) = self.evidence() {
            text.paragraph(Style::Faint.of("evidence: "), Style::Faint, &evidence);
        }
        if let Some(hint) = self.hint() {
            text.paragraph(Style::Strong.of("help: "), Style::Plain, &hint);
        }
        text.trimmed()
    }

    fn headline(&self) -> Text {
        let conclusion = &self.diagnosis.conclusion;
        let (style, word) = match conclusion.verdict {
            Verdict::Deadlock => (Style::Bad, "Deadlock: "),
            Verdict::Stalled => (Style::Bad, "Stalled: "),
            Verdict::Waiting => (Style::Doubt, "Waiting: "),
            Verdict::Running => (Style::Good, "Running: "),
            Verdict::Unknown => (Style::Doubt, "Unknown: "),
        };
        let mut summaries = conclusion.findings.iter().map(|finding| &finding.summary);
        let (first, lead) = match conclusion.verdict {
            Verdict::Unknown => (self.undecided().to_owned(), "suspect: "),
            _ => (
                summaries.next().cloned().unwrap_or_else(|| self.activity()),
                "also: ",
            ),
        };
        let mut text = Text::default();
        text.paragraph(style.of(word), Style::Strong, &format!("{first}."));
        for summary in summaries.by_ref().take(MOST_FINDINGS - 1) {
            text.paragraph(
                format!("{lead:>0$}", word.len()),
                Style::Plain,
                &format!("{summary}."),
            );
        }
        if let more @ 1.. = summaries.count() as u64 {
            let more = count(more, "more finding");
            text.line(format!(
                "{lead:>0$}{more}, which --format json lists.",
                word.len()
            ));
        }
        text
    }

    fn moving(&self) -> RankSet {
        self.scene().ranks(|s| s.state == State::Moving)
    }

    fn activity(&self) -> String {
        let deadlocked = &self.diagnosis.conclusion.deadlocked;
        let activity = match self.moving() {
            _ if !deadlocked.is_empty() => format!("{} can never go on", deadlocked.label()),
            ranks if ranks.is_empty() => "no rank is blocked in MPI".to_owned(),
            ranks => format!("{} moved on between two looks", ranks.label()),
        };
        // That is no finding, since the job may just have been ending during the looks.
        match self.scene().ranks(|s| s.state == State::Exited) {
            gone if gone.is_empty() => activity,
            gone => format!(
                "{activity}, but {} {} gone",
                gone.label(),
                gone.agree("is", "are")
            ),
        }
    }

    fn undecided(&self) -> &'static str {
        let conclusion = &self.diagnosis.conclusion;
        let in_transit = |s: &Standing| s.needs().any(|need| need.transits().next().is_some());
        if self.scene().standings.iter().all(|s| s.thread.is_none()) {
            "no rank could be read"
        } else if conclusion.evidence == Evidence::SingleLook {
            "one look shows no deadlock for certain, and cannot show progress"
        } else if !conclusion.findings.is_empty() {
            "the evidence falls short of proving a deadlock"
        } else if !self.doubts().is_empty() {
            "nothing was seen to move, but too little is known of some ranks to say why"
        } else if self.scene().standings.iter().any(in_transit) {
            "data is on its way, and has not taken longer than its size explains"
        } else {
            "nothing was seen to move, but no rank is known to wait for another of this job"
        }
    }

    fn evidence(&self) -> Option<String> {
        let conclusion = &self.diagnosis.conclusion;
        let watched = duration(conclusion.watched);
        Some(match (conclusion.verdict, conclusion.evidence) {
            (Verdict::Deadlock, Evidence::Counted) => {
                "no message that would help is in flight, and a second look agrees.".to_owned()
            }
            (Verdict::Deadlock, Evidence::Silence) => {
                format!("nothing moved for {watched}. Not all messages in flight could be counted.")
            }
            (Verdict::Deadlock, Evidence::SingleLook) => {
                "one look, at which every blocked rank was idle and no message in flight."
                    .to_owned()
            }
            (Verdict::Running, _) | (_, Evidence::SingleLook) => return None,
            _ if conclusion.watched.is_zero() => return None,
            _ => format!("nothing was seen to move for {watched}."),
        })
    }

    fn hint(&self) -> Option<String> {
        let conclusion = &self.diagnosis.conclusion;
        let polls = (self.scene().standings.iter()).any(|s| s.state == State::Polling);
        let hint = match (conclusion.verdict, conclusion.decisive) {
            (_, Some(decisive)) if decisive > conclusion.watched => {
                let seconds = decisive.as_secs() + 1;
                return Some(format!(
                    "`mpiscope why --patience {seconds}s` on the live job watches for long enough."
                ));
            }
            (Verdict::Running, _) if polls && self.moving().is_empty() => {
                "No message moved, and a polling loop can hang too. `mpiscope queues` shows what \
                 is being polled."
            }
            (Verdict::Unknown, _) => return None,
            _ => conclusion.findings.first()?.hint,
        };
        Some(hint.to_owned())
    }

    fn table(&self, quote: Quote) -> Table {
        let mut room = match self.is_narrowed() {
            true => usize::MAX,
            false => LINES_FOR_RANKS,
        };
        let mut table = Table::default();
        let mut rows = self.rows().into_iter().peekable();
        // A row that would fill the screen leaves some of it to those that follow.
        while let Some(row) = rows.next_if(|_| room > 0) {
            let mut lines = self.lines(&row, quote);
            let allowed = room.saturating_sub(2 * rows.len().min(2)).max(2);
            if lines.len() > allowed + 1 {
                lines.truncate(allowed);
                lines.push(Style::Faint.of("… --ranks shows the rest"));
            }
            room = room.saturating_sub(lines.len());
            let mut label = Style::Ranks.of(row.ranks.label());
            for line in lines {
                table.row([std::mem::take(&mut label), line]);
            }
        }
        let rest: Vec<_> = rows.map(|row| row.ranks).collect();
        if !rest.is_empty() {
            let ranks = RankSet::from_ranges(rest.iter().flat_map(RankSet::ranges));
            let places = count(rest.len() as u64, "other place");
            let remark = format!("in {places}, which --ranks or `mpiscope stacks` shows");
            table.row([Style::Ranks.of(ranks.label()), Style::Faint.of(remark)]);
        }
        table
    }

    fn lines(&self, row: &Row<'r, 'a>, quote: Quote) -> Vec<Line> {
        let first = row.first;
        let mut lines = vec![position(first)];
        if row.is_named {
            lines.extend(quoted(first, quote));
        }
        let variants = self.variants(row);
        for variant in &variants {
            let subject = match (variant.ranks.first(), variants.len()) {
                (Some(rank), _) if variant.is_example => format!("rank {rank}, for example: "),
                (_, 1) => String::new(),
                _ => format!("{}: ", variant.ranks.label()),
            };
            let width = subject.chars().count();
            let indent = " ".repeat(if width > DEEPEST_INDENT { 2 } else { width });
            let leads = std::iter::once(subject).chain(std::iter::repeat(indent));
            let details = leads.zip(self.details(variant));
            lines.extend(details.map(|(lead, line)| Style::Ranks.of(lead) + line));
        }
        let snapshot = self.scene().snapshot();
        let look = (snapshot.index_of(first.rank)).and_then(|at| latest(&snapshot.ranks()[at]));
        let mut threads = look.into_iter().flat_map(|look| &look.threads);
        let parked = threads.find(|it| it.parked && !it.stack.helper && it.stack.call.is_none());
        if let Some(site) = parked.and_then(site).filter(|_| row.is_deadlocked) {
            lines.push(format!("another thread sleeps with no timeout {}", within(site)).into());
        }
        if let State::OtherThread(thread) = first.state {
            let place = site(thread).map_or(String::new(), |site| format!(" {}", within(site)));
            lines.push(Style::Doubt.of("another thread runs") + place);
        }
        lines
    }

    fn details(&self, variant: &Variant) -> Vec<Line> {
        let mut lines = Vec::new();
        for wait in &variant.detail.waits {
            if let Some((call, site)) = wait.elsewhere {
                let place = site.map_or(String::new(), |site| format!(" {}", within(site)));
                let call = Style::Strong.of(call.unwrap_or("MPI"));
                lines.push(Line::from("another thread is in ") + call + place);
            }
            let heading = heading(wait);
            let indent = if heading.is_some() { "  " } else { "" };
            lines.extend(heading.map(Line::from));
            lines.extend(
                wait.items
                    .iter()
                    .map(|item| Line::from(indent) + self.item(item)),
            );
            if wait.likely > wait.items.len() {
                lines.push(format!("  and {} more", wait.likely - wait.items.len()).into());
            }
        }
        let (messages, total) = &variant.detail.arrived;
        for message in messages {
            lines.push(Style::Doubt.of("arrived, unmatched: ") + message.to_string());
        }
        if *total > messages.len() {
            lines.push(format!("and {} more unmatched", total - messages.len()).into());
        }
        lines
    }

    fn item(&self, item: &Item) -> String {
        match item {
            Item::Operation {
                outline,
                in_transit,
            } => {
                let verb = if is_send(outline.kind) {
                    "sending"
                } else {
                    "awaiting"
                };
                let remark = if *in_transit { " (under way)" } else { "" };
                let what = outline.amount().map_or("a message ", |_| "");
                format!("{verb} {what}{outline}{remark}")
            }
            Item::Collective(number) => {
                let party = &self.scene().parties.all[*number];
                let what = match party.collective.function {
                    Some(function) if Call::named(Some(function)).blocks() => {
                        format!("on {}", party.object)
                    }
                    _ => party.to_string(),
                };
                match party.missing.is_empty() {
                    true => what,
                    false => format!("{what}, missing {}", party.missing.label()),
                }
            }
        }
    }
}

fn heading(wait: &Listed) -> Option<String> {
    let total = wait.total;
    match wait.mode {
        _ if total == 1 => None,
        Mode::All => Some(format!("needs all {total} of:")),
        Mode::Any if wait.likely < total => Some(format!("needs any of up to {total}, including:")),
        Mode::Any => Some(format!("needs any of {total}:")),
        Mode::Ambiguous if wait.likely < total => {
            Some(format!("needs one of {total} pending requests, probably:"))
        }
        Mode::Ambiguous => Some(format!(
            "needs one of {total}, and MPI does not record which:"
        )),
    }
}

/// What a rank is doing: its MPI call, or else its state.
pub fn doing<'a>(standing: &Standing<'a>) -> &'a str {
    let in_mpi = (standing.thread).is_some_and(|thread| thread.stack.call.is_some());
    standing.call().unwrap_or(match standing.state {
        State::Exited => "gone",
        State::Finalized => "past MPI_Finalize",
        State::Finalizing => "MPI_Finalize",
        _ if in_mpi => "an MPI call",
        State::Unsure(_) => "unknown",
        _ => "outside MPI",
    })
}

/// `MPI_Recv in exchange at tag.c:14`.
fn position(standing: &Standing) -> Line {
    let callee = (standing.thread.and_then(library_call))
        .filter(|_| matches!(standing.state, State::Outside | State::Stopped));
    let mut line = Style::Strong.of(standing.call().or(callee).unwrap_or(doing(standing)));
    if let Some(site) = standing.site() {
        line = line + format!(" {}", within(site));
    }
    match standing.state {
        State::Stopped => line + Style::Doubt.of(" (stopped)"),
        State::Moving => line + Style::Good.of(" (running)"),
        _ => line,
    }
}

fn within(site: Site) -> String {
    match site.function {
        Some(function) => format!(
            "in {} at {}",
            shortened(without_parameters(function), LONGEST_FUNCTION),
            site.place
        ),
        None => format!("at {}", site.place),
    }
}

/// A C++ signature can fill the screen, and the line number tells overloads apart.
fn without_parameters(function: &str) -> &str {
    let mut depth = 0;
    let signature = function.strip_suffix(" const").unwrap_or(function);
    let opening = signature.rmatch_indices(['(', ')']).find(|(_, bracket)| {
        depth += if *bracket == ")" { 1 } else { -1 };
        depth == 0
    });
    match opening {
        Some((at, _)) if at > 0 && signature.ends_with(')') => &signature[..at],
        _ => function,
    }
}

/// The rank's line of source, unless it lacks the call: then the file has changed since.
fn quoted(standing: &Standing, quote: Quote) -> Option<Line> {
    let (file, number) = standing.site()?.line()?;
    let source = quote(file, number)?.trim().replace('\t', " ");
    let call = standing
        .call()
        .unwrap_or_default()
        .trim_start_matches("MPI_");
    if source.is_empty() || !source.to_lowercase().contains(&call.to_lowercase()) {
        return None;
    }
    Some(Style::Faint.of(format!("{number} │ ")) + shortened(&source, LONGEST_QUOTE))
}
