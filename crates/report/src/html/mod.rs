//! `--format html`: one page that needs no network, and stays small at any rank count.

mod charts;
mod graph;
mod markup;

use mpiscope_inspect::model::HandleKinds;

use crate::diagnosis::Diagnosis;
use crate::handles::Handles;
use crate::processes::Processes;
use crate::profile::{Options, Order, Report};
use crate::queues::Queues;
use crate::stacks::Stacks;
use crate::text::file_name;
use crate::why::{Graph, Quote, Why};
use crate::{RankSet, Snapshot};
use charts::Bins;
use markup::{Html, MOST_LINES, preformatted};

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("filter.js");

/// Even if markup slipped through, the page could fetch nothing.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

const PROFILE: Options = Options {
    depth: 1,
    order: Order::Time,
    top: 10,
    per_rank: false,
};

/// All that is known of a job, for the `shown` ranks.
pub fn page(diagnosis: &Diagnosis, shown: &RankSet, quote: Quote) -> String {
    let snapshot = diagnosis.scene.snapshot();
    let why = Why::of(diagnosis, shown);
    let graph = Graph::of(&why);
    let profile = Report::of(snapshot, shown, PROFILE);
    let bins = Bins::of(snapshot.job().size);
    let sections = [
        ("Verdict", Some(preformatted(&why.text(quote), false))),
        ("Who waits for whom", graph::figure(&graph)),
        ("Time in MPI", charts::times(bins, profile.times())),
        ("Who talks to whom", charts::traffic(bins, profile.flows())),
        (
            "Profile",
            profile
                .failure()
                .is_none()
                .then(|| preformatted(&profile.text(), false)),
        ),
    ];
    let filtered = [
        ("Stacks", Stacks::of(snapshot, shown, false).text()),
        (
            "Queues",
            Queues::of(snapshot, shown, false).excerpt(MOST_LINES),
        ),
        (
            "Handles",
            Handles::of(snapshot, shown, HandleKinds::ALL).excerpt(MOST_LINES),
        ),
        ("Processes", Processes::of(snapshot, shown).text()),
    ];
    let filtered = filtered.map(|(heading, text)| (heading, Some(preformatted(&text, true))));
    let title = title(snapshot);
    format!(
        r#"<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<title>{title}</title>
<style>{STYLE}</style>
<h1>{title}</h1>
{}<label class="filter">Show only ranks <input id="ranks" placeholder="0-3,7"></label>
{}<script>{SCRIPT}</script>
</html>
"#,
        joined(sections),
        joined(filtered),
    )
}

fn title(snapshot: &Snapshot) -> String {
    let process = snapshot.ranks().iter().find_map(|r| r.process.as_ref());
    let program = process.map_or("An MPI job", |process| file_name(&process.program));
    let ranks = crate::text::count(snapshot.job().size.into(), "rank");
    format!("{} on {ranks}", Html(program))
}

fn joined<const N: usize>(sections: [(&str, Option<String>); N]) -> String {
    let section = |(heading, body): (&str, Option<String>)| {
        Some(format!(
            "<section><h2>{heading}</h2>\n{}</section>\n",
            body?
        ))
    };
    sections.into_iter().filter_map(section).collect()
}
