//! `mpiscope ps`: where a job's ranks run.

use mpiscope_inspect::model::{Observation, Process, WorldRank};
use serde::Serialize;

use crate::missing::Missing;
use crate::snapshot::Job;
use crate::text::{Style, Table, Text, count, file_name};
use crate::{RankSet, Snapshot, alike};

/// Above this many ranks, the text has a row for each host and not for each rank.
const MOST_ROWS: usize = 64;

/// One job's processes. It serializes as the JSON form.
#[derive(Serialize)]
pub struct Processes<'a> {
    #[serde(flatten)]
    job: &'a Job,
    ranks: Vec<Found<'a>>,
    missing: Vec<Missing<'a>>,
}

#[derive(Serialize)]
struct Found<'a> {
    rank: WorldRank,
    #[serde(flatten)]
    process: &'a Process,
}

impl<'a> Processes<'a> {
    /// The processes of the `shown` ranks.
    pub fn of(snapshot: &'a Snapshot, shown: &RankSet) -> Self {
        let ranks: Vec<_> = (snapshot.ranks().iter())
            .filter(|rank| shown.contains(rank.rank) && rank.observation != Observation::Exited)
            .filter_map(|rank| Some((rank.rank, rank.process.as_ref()?)))
            .map(|(rank, process)| Found { rank, process })
            .collect();
        let found: RankSet = ranks.iter().map(|found| found.rank).collect();
        let mut unseen = snapshot.unseen(shown);
        for (ranks, _) in &mut unseen {
            *ranks = ranks.iter().filter(|&rank| !found.contains(rank)).collect();
        }
        Self {
            job: snapshot.job(),
            ranks,
            missing: Missing::list(unseen.into_iter().filter(|(ranks, _)| !ranks.is_empty())),
        }
    }

    /// The text form.
    pub fn text(&self) -> Text {
        let program = self.ranks.first().map(|found| &found.process.program);
        let mut heading = Style::Strong.of(program.map_or("A job", |path| file_name(path)))
            + format!(": {}", count(self.job.size.into(), "rank"));
        if let Some(launcher) = &self.job.launcher {
            heading = heading + format!(", started by {} (pid {})", launcher.name, launcher.pid);
        }
        let mut text = Text::default();
        text.line(heading);
        match self.ranks.len() {
            0 => {}
            1..=MOST_ROWS => text.append(2, self.by_rank()),
            _ => text.append(2, self.by_host()),
        }
        text.append(2, self.daemons());
        Missing::tell(&self.missing, &mut text);
        text
    }

    fn daemons(&self) -> Text {
        let mut text = Text::default();
        for Process { host, pid, program } in self.job.daemons.iter().take(MOST_ROWS) {
            text.line(format!("daemon on {host}: {program} (pid {pid})"));
        }
        if self.job.daemons.len() > MOST_ROWS {
            text.line("--format json gives the other daemons");
        }
        text
    }

    fn by_rank(&self) -> Table {
        let mut table =
            Table::with_headings(&["rank", "host", "pid", "program"]).align_right(&[0, 2]);
        for Found { rank, process } in &self.ranks {
            table.row([
                Style::Ranks.of(rank.to_string()).about(&(*rank).into()),
                (&process.host).into(),
                process.pid.to_string().into(),
                (&process.program).into(),
            ]);
        }
        table
    }

    fn by_host(&self) -> Table {
        let mut table = Table::with_headings(&["ranks", "host", "program"]);
        let places = (self.ranks.iter())
            .map(|Found { rank, process }| (*rank, (&process.host, &process.program)));
        for (ranks, (host, program)) in alike(places) {
            table.row([
                Style::Ranks.of(ranks.brief()).about(&ranks),
                host.into(),
                program.into(),
            ]);
        }
        table.row(["", "--ranks or --format json gives process ids"]);
        table
    }
}
