//! `mpiscope handles`: every live MPI object, and the words for one that the plugin shares.

mod datatype;
mod description;
mod phrases;
mod summary;

use std::rc::Rc;

use mpiscope_inspect::Address;
use mpiscope_inspect::model::{HandleKind, HandleKinds, Inventory, Object, WorldRank};
use rustc_hash::FxHashMap;
use serde::Serialize;

pub use self::description::{Description, Viewpoint};
use crate::describe::FEW_RANKS;
use crate::missing::Missing;
use crate::text::{Line, Style, Table, Text};
use crate::{RankSet, Snapshot, alike};

const NOT_READ: &str = "its handles were not read\nhelp: save a snapshot with `mpiscope snapshot`";

/// The objects of some ranks, merged where those agree. It serializes as the JSON form.
#[derive(Serialize)]
pub struct Handles<'a> {
    objects: Vec<Entry<'a>>,
    /// The kinds of which there may be more.
    gaps: Vec<SharedGap<'a>>,
    missing: Vec<Missing<'a>>,
    #[serde(skip)]
    any_read: bool,
}

/// Objects that read the same, of which each of some ranks has equally many.
#[derive(Serialize)]
struct Entry<'a> {
    ranks: RankSet,
    #[serde(rename = "summary", serialize_with = "as_summary")]
    description: Rc<Description>,
    /// Their handles on the lowest of those ranks.
    handles: Vec<Address>,
    /// The first of those.
    #[serde(flatten)]
    object: &'a Object,
}

fn as_summary<S: serde::Serializer>(it: &Description, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&it.summary)
}

#[derive(Serialize)]
struct SharedGap<'a> {
    ranks: RankSet,
    kind: HandleKind,
    reason: &'a str,
}

impl<'a> Handles<'a> {
    /// The objects of these kinds on the `shown` ranks.
    pub fn of(snapshot: &'a Snapshot, shown: &RankSet, kinds: HandleKinds) -> Self {
        let (mut read, mut unread) = (Vec::new(), Vec::new());
        for (rank, look) in snapshot.looks(shown) {
            match &look.objects {
                Some(Ok(inventory)) => read.push((rank, inventory)),
                Some(Err(reason)) => unread.push((rank, reason.as_str())),
                None => unread.push((rank, NOT_READ)),
            }
        }
        Self {
            missing: Missing::list(alike(unread).into_iter().chain(snapshot.unseen(shown))),
            ..Self::of_ranks(&read, kinds, snapshot.job().size)
        }
    }

    /// The objects of one process, as a debugger lists them.
    pub fn of_process(inventory: &'a Inventory) -> Text {
        let handles = Self::of_ranks(&[(WorldRank(0), inventory)], HandleKinds::ALL, 1);
        handles.text_with(false, usize::MAX)
    }

    fn of_ranks(read: &[(WorldRank, &'a Inventory)], kinds: HandleKinds, job_size: u32) -> Self {
        let viewpoint = match read {
            [_] => Viewpoint::Process,
            _ => Viewpoint::Job,
        };
        let entries = (read.iter()).flat_map(|&(rank, it)| entries(rank, it, kinds, viewpoint));
        let mut objects = match viewpoint {
            Viewpoint::Process => entries.collect(),
            _ => merge(entries),
        };
        if job_size > FEW_RANKS && read.len() > 1 {
            objects = merge_by_offset(objects, job_size);
        }
        objects.sort_by_key(|entry| entry.object.kind());
        let gaps = read.iter().flat_map(|&(rank, inventory)| {
            let gaps = inventory.gaps.iter().filter(|gap| kinds.contains(gap.kind));
            gaps.map(move |gap| (rank, (gap.kind, gap.reason.as_str())))
        });
        let shared = |(ranks, (kind, reason))| SharedGap {
            ranks,
            kind,
            reason,
        };
        Self {
            objects,
            gaps: alike(gaps).into_iter().map(shared).collect(),
            missing: Vec::new(),
            any_read: !read.is_empty(),
        }
    }

    /// Why there is no answer at all, if no rank's objects could be read.
    pub fn failure(&self) -> Option<String> {
        Missing::failure(&self.missing).filter(|_| !self.any_read)
    }

    /// The text form.
    pub fn text(&self) -> Text {
        self.excerpt(usize::MAX)
    }

    /// The same, with at most so many entries of each kind.
    pub(crate) fn excerpt(&self, most: usize) -> Text {
        self.text_with(true, most)
    }

    /// Without `ranks`, each row begins with a handle instead.
    fn text_with(&self, ranks: bool, most: usize) -> Text {
        let first_cell = |entry: &Entry| match ranks {
            true => Line::ranks(&entry.ranks),
            false => entry.object.handle.to_string().into(),
        };
        let mut text = Text::default();
        for kind in HandleKind::ALL {
            let mut entries =
                (self.objects.iter().filter(|it| it.object.kind() == kind)).peekable();
            let gaps: Vec<_> = self.gaps.iter().filter(|gap| gap.kind == kind).collect();
            if entries.peek().is_none() && gaps.is_empty() {
                continue;
            }
            text.gap();
            text.line(Style::Strong.of(kind.c_type()));
            let mut table = Table::default();
            for entry in entries.take(most) {
                entry.add_rows(&mut table, first_cell(entry));
                for other in entry.handles.iter().skip(1).filter(|_| !ranks) {
                    table.row([other.to_string(), String::new(), "the same".to_owned()]);
                }
            }
            text.append(2, table);
            for gap in gaps {
                let place = ranks.then(|| format!(" on {}", gap.ranks.label()));
                let lead = format!("  incomplete{}: ", place.unwrap_or_default());
                text.message(Style::Doubt.of(lead), gap.reason);
            }
        }
        if self.any_read && text.lines().is_empty() {
            text.line("no such objects, other than predefined ones");
        }
        Missing::tell(&self.missing, &mut text);
        text
    }
}

impl Entry<'_> {
    fn add_rows(&self, table: &mut Table, first_cell: Line) {
        let description = &self.description;
        let summary = match self.handles.len() {
            1 => description.summary.clone(),
            times => format!("{}, {times} times", description.summary),
        };
        table.row([first_cell, description.label().into(), summary.into()]);
        let mut lead = String::new();
        for (label, content) in &description.details {
            lead = match label.is_empty() {
                true => " ".repeat(lead.len()),
                false => format!("{label}: "),
            };
            let detail = Style::Faint.of(&lead) + content;
            table.row([Line::default(), Line::default(), detail]);
        }
    }
}

/// One rank's objects, with those that read the same together.
fn entries<'a>(
    rank: WorldRank,
    inventory: &'a Inventory,
    kinds: HandleKinds,
    viewpoint: Viewpoint,
) -> Vec<Entry<'a>> {
    let mut entries: Vec<Entry> = Vec::new();
    let mut places = FxHashMap::default();
    places.reserve(inventory.objects.len());
    let objects = inventory.objects.iter();
    for object in objects.filter(|object| kinds.contains(object.kind())) {
        let description = Rc::new(Description::of(object, viewpoint));
        let place = *places.entry(description).or_insert_with_key(|description| {
            entries.push(Entry {
                ranks: rank.into(),
                description: description.clone(),
                handles: Vec::new(),
                object,
            });
            entries.len() - 1
        });
        entries[place].handles.push(object.handle);
    }
    entries
}

/// Joins entries of one rank each, which come by ascending rank.
fn merge<'a>(entries: impl IntoIterator<Item = Entry<'a>>) -> Vec<Entry<'a>> {
    let mut merged: Vec<Entry> = Vec::new();
    let mut places: FxHashMap<_, usize> = FxHashMap::default();
    for entry in entries {
        let key = (Rc::clone(&entry.description), entry.handles.len());
        let place = *places.entry(key).or_insert(merged.len());
        match (merged.get_mut(place), entry.ranks.first()) {
            (Some(earlier), Some(rank)) => earlier.ranks.insert(rank),
            _ => merged.push(entry),
        }
    }
    merged
}

/// Joins what differs only by each rank's own number, such as the requests of a ring.
fn merge_by_offset(mut entries: Vec<Entry>, job_size: u32) -> Vec<Entry> {
    let lone = entries.extract_if(.., |entry| entry.ranks.len() == 1);
    let describe = |entry: &mut Entry, viewpoint| {
        entry.description = Rc::new(Description::of(entry.object, viewpoint));
    };
    let mut shifted = merge(lone.map(|mut entry| {
        if let Some(rank) = entry.ranks.first() {
            describe(&mut entry, Viewpoint::RelativeTo { rank, job_size });
        }
        entry
    }));
    let still_lone = shifted.iter_mut().filter(|entry| entry.ranks.len() == 1);
    still_lone.for_each(|entry| describe(entry, Viewpoint::Job));
    entries.append(&mut shifted);
    entries
}

#[cfg(test)]
mod tests {
    use mpiscope_inspect::model::{Detail, GroupDetail, LocalRank, MessageDetail};

    use super::*;

    fn holding_message(source: u32, tag: i32) -> Inventory {
        let detail = MessageDetail {
            communicator: None,
            source: Some(LocalRank(source)),
            world_source: Some(WorldRank(source)),
            tag: Some(tag),
            bytes: 4,
        };
        Inventory {
            objects: vec![Object::new(Address(8), Detail::Message(detail))],
            gaps: Vec::new(),
        }
    }

    #[test]
    fn a_difference_past_the_shortened_text_keeps_ranks_apart() {
        let holding_group = |last| {
            let members = (0..40).map(|it| it * it).chain([last]).map(WorldRank);
            let (rank, group) = (None, members.collect());
            let detail = Detail::Group(GroupDetail { rank, group });
            Inventory {
                objects: vec![Object::new(Address(8), detail)],
                gaps: Vec::new(),
            }
        };
        let inventories = [2, 3, 2].map(holding_group);
        let read: Vec<_> = (0..).map(WorldRank).zip(&inventories).collect();
        let merged = Handles::of_ranks(&read, HandleKinds::ALL, 3).objects;
        let ranks: Vec<_> = merged.iter().map(|it| it.ranks.to_string()).collect();
        assert_eq!(ranks, ["0,2", "1"]);
    }

    #[test]
    fn a_ring_is_one_row_and_the_odd_rank_out_another() {
        let of_rank = |rank: u32| holding_message((rank + 99) % 100, i32::from(rank == 40));
        let inventories: Vec<_> = (0..100).map(of_rank).collect();
        let read: Vec<_> = (0..).map(WorldRank).zip(&inventories).collect();
        let text = Handles::of_ranks(&read, HandleKinds::ALL, 100).text();
        let expected = "MPI_Message
  ranks 0-39,41-99  message  from rank-1, tag 0, 4 bytes
  rank 40           message  from rank 39, tag 1, 4 bytes
";
        assert_eq!(text.to_string(), expected);
    }
}
