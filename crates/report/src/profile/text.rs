//! The profile for a person to read.

use std::time::Duration;

use super::ranks::Spread;
use super::sites::{CallSite, Figures, Origin};
use super::{Report, Sizes, fraction};
use crate::missing::Missing;
use crate::text::{Line, Style, Table, Text, bytes, count, duration};

/// Above this many ranks, only the outlying ones are listed unless all are asked for.
const MOST_RANKS: usize = 16;
const WIDEST_BAR: f64 = 24.0;

impl Report<'_> {
    /// The text form.
    pub fn text(&self) -> Text {
        let mut text = self.summary();
        section(
            &mut text,
            "Point-to-point messages by size",
            histogram(&self.message_sizes),
        );
        section(
            &mut text,
            "Each rank's data in collectives, by size",
            histogram(&self.collective_sizes),
        );
        section(&mut text, "Who sends to whom", self.traffic_table());
        left_out(&mut text, self.traffic_left_out, "more pair");
        if let Some(leaks) = &self.leaks {
            text.gap();
            text.append(0, leaks.text());
        }
        text
    }

    /// The part about ranks and call sites.
    pub fn summary(&self) -> Text {
        let mut text = Text::default();
        if self.ranks.is_empty() {
            return text;
        }
        let summary = &self.summary;
        let (mpi, all) = (summary.mpi_seconds.mean, summary.application_seconds.mean);
        text.line(Style::Strong.of(format!(
            "MPI took {} of the time: {} of {}, averaged over {}.",
            percent(fraction(mpi, all)),
            time(mpi),
            time(all),
            count(self.ranks.len() as u64, "rank"),
        )));
        let outliers = [
            (
                &summary.low_outliers,
                "less of it in MPI than most, so others may be waiting there",
            ),
            (&summary.high_outliers, "more of it in MPI than most"),
        ];
        for (ranks, remark) in outliers.into_iter().filter(|(ranks, _)| !ranks.is_empty()) {
            let remark = format!(" {} far {remark}.", ranks.agree("spends", "spend"));
            text.line(Style::Ranks.of(ranks.label().replacen('r', "R", 1)) + remark);
        }
        text.gap();
        text.append(2, self.rank_table());
        section(&mut text, "Call sites", self.site_table());
        left_out(&mut text, self.sites_left_out, "more site");
        self.advise(&mut text);
        Missing::tell(&self.missing, &mut text);
        text
    }

    fn advise(&self, text: &mut Text) {
        let kept = self.sources.iter().map(|source| source.profile.depth).min();
        if let Some(kept) = kept.filter(|&kept| (kept as usize) < self.options.depth) {
            let advice = format!(
                "The job kept {} for each call. `mpiscope run --depth N` keeps more.",
                count(kept.into(), "frame")
            );
            text.line(Style::Doubt.of(advice));
        }
        let mut sites = self.sources.iter().flat_map(|source| &source.profile.sites);
        if sites.any(|site| site.frames.is_empty() && !site.callers.is_empty()) {
            text.line(
                Style::Doubt.of(
                    "Some sites have no names: their program is not here, or has been rebuilt.",
                ),
            );
        }
    }

    fn rank_table(&self) -> Table {
        let mut table = Table::with_headings(&["rank", "host", "application", "MPI", "share"])
            .align_right(&[2, 3, 4]);
        let summary = &self.summary;
        let all = self.options.per_rank || self.ranks.len() <= MOST_RANKS;
        let is_outlier =
            |rank| summary.low_outliers.contains(rank) || summary.high_outliers.contains(rank);
        let extremes = [summary.share.min_rank, summary.share.max_rank];
        let listed = self
            .ranks
            .iter()
            .filter(|r| all || is_outlier(r.rank) || extremes.contains(&Some(r.rank)));
        for rank in listed.take(if all { usize::MAX } else { MOST_RANKS }) {
            table.row([
                Style::Ranks.of(rank.rank.to_string()),
                rank.host.unwrap_or_default().into(),
                time(rank.application_seconds).into(),
                time(rank.mpi_seconds).into(),
                percent(rank.share).into(),
            ]);
        }
        let mut row = |label: &str, figure: fn(&Spread) -> f64| {
            let (all, mpi) = (
                figure(&summary.application_seconds),
                figure(&summary.mpi_seconds),
            );
            table.row([
                label.to_owned(),
                String::new(),
                time(all),
                time(mpi),
                percent(figure(&summary.share)),
            ]);
        };
        if self.ranks.len() > 1 {
            row("min", |spread| spread.min);
            row("mean", |spread| spread.mean);
            row("max", |spread| spread.max);
        }
        table
    }

    fn site_table(&self) -> Option<Table> {
        let headings = [
            "share",
            "total",
            "calls",
            "mean",
            "min",
            "max",
            "imbalance",
            "bytes",
            "call",
            "in",
            "at",
        ];
        let mut table = Table::with_headings(&headings).align_right(&[0, 1, 2, 3, 4, 5, 6, 7]);
        for site in &self.sites {
            add_site(&mut table, site);
        }
        (!self.sites.is_empty()).then_some(table)
    }

    fn traffic_table(&self) -> Option<Table> {
        let mut table =
            Table::with_headings(&["from", "to", "messages", "bytes"]).align_right(&[0, 1, 2, 3]);
        for flow in &self.traffic {
            let volume = flow.volume;
            table.row([
                flow.from.to_string(),
                flow.to.to_string(),
                volume.messages.to_string(),
                bytes(volume.bytes),
            ]);
        }
        (!self.traffic.is_empty()).then_some(table)
    }
}

fn add_site(table: &mut Table, site: &CallSite) {
    let numbers = |share: String, figures: Figures, imbalance: String| {
        let moved = if figures.bytes > 0 {
            bytes(figures.bytes)
        } else {
            String::new()
        };
        let times = [
            figures.mean_seconds,
            figures.min_seconds,
            figures.max_seconds,
        ]
        .map(time);
        let cells = [
            share,
            time(figures.total_seconds),
            figures.calls.to_string(),
        ]
        .into_iter();
        cells.chain(times).chain([imbalance, moved]).map(Line::from)
    };
    let caller = site.origin.caller.0;
    let imbalance = if site.ranks.len() > 1 {
        format!("{:.2}", site.imbalance)
    } else {
        String::new()
    };
    let names = [
        Style::Strong.of(site.origin.call),
        caller.function.unwrap_or_default().into(),
        caller.place.to_string().into(),
    ];
    table.row(numbers(percent(site.share), site.figures, imbalance).chain(names));
    further_callers(table, 9, &site.origin);
    if !site.in_progress.is_empty() {
        let remark = Style::Doubt.of(format!("  in progress on {}", site.in_progress.label()));
        table.row(std::iter::repeat_n(Line::default(), 8).chain([remark]));
    }
    for part in &site.per_rank {
        let rank = Style::Ranks.of(format!("  rank {}", part.rank));
        table.row(numbers(String::new(), part.figures, String::new()).chain([rank]));
    }
}

/// Adds a row for each frame beyond the first, starting at `column`.
pub fn further_callers(table: &mut Table, column: usize, origin: &Origin) {
    for caller in origin.callers().skip(1) {
        let names = [
            caller.function.unwrap_or_default().to_owned(),
            caller.place.to_string(),
        ];
        table.row(
            std::iter::repeat_n(Line::default(), column)
                .chain(names.map(|name| Style::Faint.of(name))),
        );
    }
}

fn histogram(classes: &[Sizes]) -> Option<Table> {
    let most = classes.iter().map(|class| class.volume.messages).max()?;
    let mut table = Table::with_headings(&["from", "count", "bytes"]).align_right(&[0, 1, 2]);
    for Sizes {
        at_least, volume, ..
    } in classes
    {
        let bar = (fraction(volume.messages as f64, most as f64) * WIDEST_BAR).ceil();
        table.row([
            bytes(*at_least),
            volume.messages.to_string(),
            bytes(volume.bytes),
            "█".repeat(bar as usize),
        ]);
    }
    Some(table)
}

fn section(text: &mut Text, heading: &str, table: Option<Table>) {
    if let Some(table) = table {
        text.gap();
        text.line(Style::Strong.of(heading));
        text.append(2, table);
    }
}

fn left_out(text: &mut Text, number: usize, noun: &str) {
    if number > 0 {
        text.line(Style::Faint.of(format!(
            "  and {}, which `mpiscope profile --top N` shows",
            count(number as u64, noun)
        )));
    }
}

fn time(seconds: f64) -> String {
    match seconds {
        ..1e-6 => format!("{:.0} ns", seconds * 1e9),
        _ => duration(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)),
    }
}

fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}
