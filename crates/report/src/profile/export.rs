//! The profile for spreadsheets and flame graphs.

use std::collections::BTreeMap;
use std::io::{self, Write};

use super::sites::{self, CallSite, Figures};
use super::{Options, Report};
use crate::describe::Site;
use crate::text::Escaped;

const COLUMNS: &str = "call,function,file,line,called_from,ranks,calls,total_seconds,mean_seconds,\
    min_seconds,max_seconds,bytes,share,imbalance";

impl Report<'_> {
    /// A row for each call site, or for each rank at each site.
    pub fn csv(&self, output: &mut dyn Write) -> io::Result<()> {
        writeln!(output, "{COLUMNS}")?;
        for site in &self.sites {
            let origin = origin_cells(site);
            if site.per_rank.is_empty() {
                let (ranks, numbers) = (cell(&site.ranks.to_string()), number_cells(site.figures));
                writeln!(
                    output,
                    "{origin},{ranks},{numbers},{:.6},{:.4}",
                    site.share, site.imbalance
                )?;
            }
            for part in &site.per_rank {
                writeln!(
                    output,
                    "{origin},{},{},,",
                    part.rank,
                    number_cells(part.figures)
                )?;
            }
        }
        Ok(())
    }

    /// Folded stacks with every frame that was kept, weighted by nanoseconds.
    pub fn folded(&self, output: &mut dyn Write) -> io::Result<()> {
        let options = Options {
            depth: usize::MAX,
            ..self.options
        };
        let mut stacks: BTreeMap<String, f64> = BTreeMap::new();
        for site in sites::merge(&self.sources, options) {
            let names = site
                .origin
                .callers()
                .rev()
                .map(frame_name)
                .chain([site.origin.call.to_owned()]);
            let names: Vec<_> = names
                .map(|name| Escaped(&name).to_string().replace(';', ":"))
                .collect();
            let stack = names.join(";");
            for part in &site.per_rank {
                *stacks
                    .entry(format!("rank {};{stack}", part.rank))
                    .or_default() += part.figures.total_seconds;
            }
            if site.per_rank.is_empty() {
                *stacks.entry(stack).or_default() += site.figures.total_seconds;
            }
        }
        (stacks.iter())
            .try_for_each(|(stack, seconds)| writeln!(output, "{stack} {:.0}", seconds * 1e9))
    }
}

fn frame_name(site: Site) -> String {
    match site.function {
        Some(function) => format!("{function} ({})", site.place),
        None => site.place.to_string(),
    }
}

fn origin_cells(site: &CallSite) -> String {
    let caller = site.origin.caller.0;
    let (file, line) = match caller.line() {
        Some((file, line)) => (file.to_owned(), line.to_string()),
        None => (caller.place.to_string(), String::new()),
    };
    let called_from: Vec<_> = site.origin.callers().skip(1).map(frame_name).collect();
    let cells = [
        site.origin.call,
        caller.function.unwrap_or_default(),
        &file,
        &line,
        &called_from.join(" < "),
    ];
    cells.map(cell).join(",")
}

fn number_cells(figures: Figures) -> String {
    let Figures {
        calls,
        total_seconds,
        mean_seconds,
        min_seconds,
        max_seconds,
        bytes,
    } = figures;
    format!(
        "{calls},{total_seconds:.9},{mean_seconds:.9},{min_seconds:.9},{max_seconds:.9},{bytes}"
    )
}

/// Text that a spreadsheet will take neither for several cells nor for a formula.
fn cell(text: &str) -> String {
    let guard = if text.starts_with(['=', '+', '-', '@']) {
        "'"
    } else {
        ""
    };
    let text = format!("{guard}{}", Escaped(text));
    match text.contains([',', '"']) {
        true => format!("\"{}\"", text.replace('"', "\"\"")),
        false => text,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_stay_text_in_a_spreadsheet() {
        let cells = ["f(a, \"b\")", "=1+1", "a\nb"].map(super::cell);
        assert_eq!(cells, ["\"f(a, \"\"b\"\")\"", "'=1+1", "a\\nb"]);
    }
}
