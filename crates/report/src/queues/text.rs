//! Queues for people.

use mpiscope_inspect::model::{
    CollectiveStep, Communicator, MpiState, Operation, OperationKind, Peer, Phase, Queue, Status,
    Waiter, WorldRank,
};

use super::{Queues, named_queues};
use crate::describe::{FEW_RANKS, Outline, Whom};
use crate::missing::Missing;
use crate::text::{Line, Style, Table, Text, bytes, list};
use crate::{RankSet, alike};

/// All that is shown of one rank.
#[derive(PartialEq, Eq, Hash)]
struct Listing<'a> {
    phase: Phase,
    /// Each operation, and how many times in a row it occurs.
    entries: Vec<(Entry<'a>, u64)>,
    /// The queues that cannot be seen on some communicator.
    unknown: [Option<&'static str>; 3],
    /// Those that may hold more than is listed.
    partial: [Option<&'static str>; 3],
}

#[derive(PartialEq, Eq, Hash)]
struct Entry<'a> {
    outline: Outline<'a>,
    /// The sender, tag and size of the message that it has matched.
    matched: Option<(Whom, i32, u64)>,
    persistent: bool,
    cancelled: bool,
    awaited: bool,
    inferred: bool,
    internal: Option<CollectiveStep>,
    from_plugin: &'a [String],
}

impl<'a> Queues<'a> {
    /// The text form.
    pub fn text(&self) -> Text {
        self.excerpt(usize::MAX)
    }

    /// The same, with at most so many rows for each set of ranks.
    pub(crate) fn excerpt(&self, rows: usize) -> Text {
        let mut text = Text::default();
        for (ranks, listing) in self.listings() {
            text.gap();
            text.append(0, listing.text(&ranks, rows));
        }
        let limitations = (self.states.iter())
            .filter_map(|(rank, state)| Some((*rank, state.limitation.as_deref()?)));
        text.notes(&alike(limitations));
        Missing::tell(&self.missing, &mut text);
        text
    }

    /// Groups the ranks whose queues are equal, then those that differ only by their own rank.
    fn listings(&self) -> Vec<(RankSet, Listing<'a>)> {
        let listings = |&(rank, state)| (rank, self.listing(state));
        let mut groups = alike(self.states.iter().map(listings));
        if self.job_size > FEW_RANKS {
            let lone = groups.extract_if(.., |(ranks, _)| ranks.len() == 1);
            let lone = lone.filter_map(|(ranks, listing)| Some((ranks.first()?, listing)));
            let shifted = alike(lone.map(|(rank, own)| (rank, self.relative(own, rank))));
            for (ranks, listing) in shifted {
                let own = ranks.first().filter(|_| ranks.len() == 1);
                let own = own.and_then(|own| self.states.binary_search_by_key(&own, |s| s.0).ok());
                groups.push((
                    ranks,
                    own.map_or(listing, |at| self.listing(self.states[at].1)),
                ));
            }
        }
        groups.sort_by_key(|(ranks, listing)| (listing.entries.is_empty(), ranks.first()));
        groups
    }

    fn relative(&self, mut listing: Listing<'a>, rank: WorldRank) -> Listing<'a> {
        for (entry, _) in &mut listing.entries {
            entry.outline = entry.outline.relative_to(rank, self.job_size);
        }
        listing
    }

    fn listing(&self, state: &'a MpiState) -> Listing<'a> {
        let mut listing = Listing {
            phase: state.phase,
            entries: Vec::new(),
            unknown: [None; 3],
            partial: [None; 3],
        };
        for communicator in self.communicators(state) {
            for (index, (name, queue)) in named_queues(communicator).into_iter().enumerate() {
                match queue {
                    Queue::Unknown => listing.unknown[index] = Some(name),
                    Queue::Partial(_) => listing.partial[index] = Some(name),
                    Queue::Exact(_) | Queue::Inferred(_) => {}
                }
                for operation in self.operations(queue) {
                    let entry = Entry::of(operation, queue, communicator);
                    match listing.entries.last_mut() {
                        Some((last, times)) if *last == entry => *times += 1,
                        _ => listing.entries.push((entry, 1)),
                    }
                }
            }
        }
        listing
    }
}

impl Listing<'_> {
    fn text(&self, ranks: &RankSet, rows: usize) -> Text {
        let mut text = Text::default();
        text.line(Line::ranks(ranks) + phase_remark(self.phase));
        let mut table = Table::default();
        for (entry, times) in self.entries.iter().take(rows) {
            table.row(entry.cells(*times));
        }
        text.append(2, table);
        for (names, doubt) in [
            (self.unknown, "no information on"),
            (self.partial, "there may be more"),
        ] {
            let names: Vec<_> = names.into_iter().flatten().map(str::to_owned).collect();
            if !names.is_empty() {
                text.line(Style::Doubt.of(format!("  {doubt} {}", list(&names, "or"))));
            }
        }
        if text.lines().len() == 1 {
            text.line("  no sends, receives or unexpected messages");
        }
        text
    }
}

fn phase_remark(phase: Phase) -> &'static str {
    match phase {
        Phase::NotInitialized => ", before MPI_Init",
        Phase::Initializing => ", in MPI_Init",
        Phase::Running => "",
        Phase::FinalizeCallbacks | Phase::Finalizing => ", in MPI_Finalize",
        Phase::Finalized => ", after MPI_Finalize",
    }
}

impl<'a> Entry<'a> {
    fn of(operation: &'a Operation, queue: &Queue, on: &'a Communicator) -> Self {
        let matched = operation.matched.map(|message| {
            let source = Whom::of(Peer::Rank(message.source), on);
            (source, message.tag, message.bytes)
        });
        Self {
            outline: Outline::of(operation, on),
            matched,
            persistent: operation.persistent,
            cancelled: operation.is_cancelled(),
            awaited: matches!(operation.waiter, Waiter::Call(_)),
            inferred: matches!(queue, Queue::Inferred(_)),
            internal: operation.internal,
            from_plugin: &operation.remarks,
        }
    }

    fn cells(&self, times: u64) -> [Line; 6] {
        let outline = &self.outline;
        let persistent = if self.persistent { "persistent " } else { "" };
        [
            Style::Strong.of(format!("{persistent}{}", outline.kind.name())),
            outline.direction().into(),
            outline.tag_words().into(),
            outline.amount().unwrap_or_default().into(),
            outline.communicator.to_string().into(),
            self.remarks(times).join(", ").into(),
        ]
    }

    fn remarks(&self, times: u64) -> Vec<String> {
        let status = match (self.outline.kind, self.outline.status) {
            (OperationKind::Message | OperationKind::EarlyMessage, _) => None,
            (_, Status::Inactive) => Some("not started"),
            (_, Status::Pending) => Some("pending"),
            (_, Status::Matched) => Some("matched"),
            (_, Status::Complete) if self.cancelled => Some("cancelled"),
            (_, Status::Complete) => Some("complete"),
        };
        let matched = |(source, tag, size)| format!("{} from {source} with tag {tag}", bytes(size));
        let remarks = [
            status.map(str::to_owned),
            self.matched.map(matched),
            self.awaited.then(|| "a thread waits for it".to_owned()),
            self.inferred.then(|| "inferred from counts".to_owned()),
            self.internal.map(|step| format!("internal ({step:?})")),
            (!self.from_plugin.is_empty()).then(|| format!("[{}]", self.from_plugin.join("; "))),
            (times > 1).then(|| format!("{times} times")),
        ];
        remarks.into_iter().flatten().collect()
    }
}
