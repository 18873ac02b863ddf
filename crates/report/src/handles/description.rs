//! One object in a person's words. gdb, the plugin's text and the command all show these.

use std::hash::{BuildHasher, DefaultHasher, Hash, Hasher};

use mpiscope_inspect::Address;
use mpiscope_inspect::model::{
    Attribute, AttributeValue, Dependents, Detail, Group, HandleKind, InfoEntry, Object, Topology,
    WorldRank,
};

use rustc_hash::FxBuildHasher;

use super::phrases::{function, numbers, shortened};
use super::{datatype, summary};
use crate::text::{Line, Style, Table, Text};

/// Whose object is being described.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Viewpoint {
    /// One process's: everything is told.
    Process,
    /// Several ranks': what must differ between them, such as an address, is left out.
    Job,
    /// The same, with peers given by their distance from this rank.
    RelativeTo {
        /// The object's rank.
        rank: WorldRank,
        /// How many ranks there are.
        job_size: u32,
    },
}

/// What a person is told of an object. Ranks agree on it if these are equal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Description {
    /// Of the summary, the name, the details, and the lists that the words shorten, so that a
    /// difference far down one still counts.
    digest: u64,
    kind: HandleKind,
    /// What it is, such as `communicator` or `persistent receive`.
    noun: String,
    name: String,
    pub(super) summary: String,
    /// Further lines, each with a label, or with none if it continues the one before.
    pub(super) details: Vec<(&'static str, String)>,
}

impl Hash for Description {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.digest);
    }
}

impl Description {
    /// Describes `object`.
    pub fn of(object: &Object, viewpoint: Viewpoint) -> Self {
        let mut description = Self {
            kind: object.kind(),
            noun: summary::noun(object),
            name: object.name.clone(),
            summary: summary::of(object, viewpoint),
            digest: digest(&object.detail),
            details: Vec::new(),
        };
        let own = viewpoint == Viewpoint::Process;
        // The details of the library's own communicators are none of the program's business.
        if !matches!(&object.detail, Detail::Communicator(it) if it.hidden.is_some()) {
            description.add_particulars(&object.detail, own);
            description.add_settings(object, own);
        }
        let words = (
            &description.summary,
            &description.name,
            &description.details,
        );
        description.digest ^= FxBuildHasher.hash_one(words);
        description
    }

    /// `object` on one line, as a debugger prints a value.
    pub fn line(object: &Object) -> Line {
        let (noun, name) = (summary::noun(object), &object.name);
        let summary = summary::of(object, Viewpoint::Process);
        let summary = match summary.is_empty() {
            true => summary,
            false => format!(": {summary}"),
        };
        match object.detail {
            Detail::Status(_) => format!("<status{summary}>").into(),
            Detail::Communicator(_) | Detail::Info if object.predefined => {
                format!("{name} <{noun}{summary}>").into()
            }
            _ if object.predefined && !name.is_empty() => name.into(),
            _ if name.is_empty() => format!("{} <{noun}{summary}>", object.handle).into(),
            _ => format!("{} <{noun} \"{name}\"{summary}>", object.handle).into(),
        }
    }

    /// All that is known of one process's object, with what refers to it.
    pub fn text(object: &Object, dependents: &Dependents) -> Text {
        let mut description = Self::of(object, Viewpoint::Process);
        description.add_dependents(dependents, matches!(object.detail, Detail::Communicator(_)));
        if object.kind() != HandleKind::Status {
            let fortran = object.fortran.map(|it| format!("{it} in Fortran"));
            let fortran = fortran.unwrap_or_else(|| "none yet in Fortran".to_owned());
            description.add("handle", format!("{} in C, {fortran}", object.handle));
        }
        let mut text = Text::default();
        let title = match object.name.as_str() {
            "" => description.noun.clone(),
            name if object.predefined => name.to_owned(),
            name => format!("{} \"{name}\"", description.noun),
        };
        let colon = if description.summary.is_empty() {
            ""
        } else {
            ": "
        };
        text.line(Style::Strong.of(title) + colon + &description.summary);
        let mut table = Table::default();
        for (label, content) in description.details {
            table.row([Style::Faint.of(label), content.into()]);
        }
        text.append(2, table);
        text
    }

    /// What to call it under a heading that gives its kind.
    pub(super) fn label(&self) -> &str {
        match self.name.as_str() {
            "" => &self.noun,
            name => name,
        }
    }

    fn add(&mut self, label: &'static str, content: String) {
        if !content.is_empty() {
            self.details.push((label, content));
        }
    }

    fn add_particulars(&mut self, detail: &Detail, own: bool) {
        match detail {
            Detail::Communicator(communicator) => {
                if let Some(topology) = &communicator.topology {
                    self.add_topology(topology, own);
                }
            }
            Detail::Datatype(detail) => {
                let true_bounds = (detail.true_lower_bound, detail.true_extent);
                if true_bounds != (detail.lower_bound, detail.extent) {
                    let (lower, extent) = true_bounds;
                    self.add("data", format!("true extent {extent} from {lower}"));
                }
                let lines = datatype::tree(&detail.tree).into_iter();
                let labels = ["built as"].into_iter().chain(std::iter::repeat(""));
                self.details.extend(labels.zip(lines));
            }
            Detail::Request(request) if own => {
                let buffer = request.operation.as_ref().and_then(|it| it.buffer);
                self.add("buffer", buffer.map_or_default(|it| it.to_string()));
            }
            _ => {}
        }
    }

    fn add_topology(&mut self, topology: &Topology, own: bool) {
        let neighbours = |ranks: &[i32], weights: &Option<Vec<i32>>| match weights {
            Some(weights) => format!("{} with weights {}", numbers(ranks), numbers(weights)),
            None => numbers(ranks),
        };
        match topology {
            Topology::Cartesian {
                periods, coords, ..
            } => {
                self.add("periods", numbers(periods));
                if own {
                    self.add("coordinates", numbers(coords));
                }
            }
            Topology::Graph { index, edges } => {
                self.add("index", numbers(index));
                self.add("edges", numbers(edges));
            }
            // Each rank has its own neighbours, which would keep any two from agreeing.
            Topology::DistributedGraph { .. } if !own => {}
            Topology::DistributedGraph {
                sources,
                source_weights,
                destinations,
                destination_weights,
            } => {
                self.add("sources", neighbours(sources, source_weights));
                self.add(
                    "destinations",
                    neighbours(destinations, destination_weights),
                );
            }
        }
    }

    fn add_settings(&mut self, object: &Object, own: bool) {
        let pair = |entry: &InfoEntry| format!("{}={}", entry.key, entry.value);
        let hints = |ignored| {
            let entries = object.info.iter().filter(|it| it.ignored == ignored);
            entries.map(pair).collect::<Vec<_>>().join(", ")
        };
        if object.detail != Detail::Info {
            self.add("hints", hints(false));
            self.add("unused hints", hints(true));
        } else if !summary::tells_all_entries(object) {
            let entries = object.info.iter();
            self.details.extend(entries.map(|entry| ("", pair(entry))));
        }

        // Every duplicate repeats the world's predefined attributes.
        let inherited = |it: &Attribute| it.name.is_some() && !object.predefined;
        let attribute = |it: &Attribute| {
            let key = (it.name.clone()).unwrap_or_else(|| format!("keyval {}", it.key));
            match it.value {
                _ if inherited(it) && !own => None,
                AttributeValue::Pointer(_) if !own => Some(format!("{key} (a pointer)")),
                value => Some(format!("{key}={value}")),
            }
        };
        let attributes: Vec<_> = object.attributes.iter().filter_map(attribute).collect();
        self.add("attributes", attributes.join(", "));

        let worth_telling = |handler: &&Object| own || handler.name != "MPI_ERRORS_ARE_FATAL";
        if let Some(handler) = object.errhandler.as_deref().filter(worth_telling) {
            let name = match &handler.detail {
                Detail::Errhandler(it) => it.callback.as_ref().map(|it| function(it, own)),
                _ => None,
            };
            self.add("errhandler", name.unwrap_or_else(|| handler.name.clone()));
        }
    }

    fn add_dependents(&mut self, dependents: &Dependents, is_communicator: bool) {
        for (label, handles) in [
            ("requests", &dependents.requests),
            ("windows", &dependents.windows),
            ("files", &dependents.files),
            ("used by", &dependents.users),
        ] {
            if handles.is_none() && is_communicator && label != "used by" {
                self.add(label, "cannot be seen".to_owned());
            }
            let handles: &[Address] = handles.as_deref().unwrap_or_default();
            let listed = handles.iter().map(Address::to_string);
            self.add(label, shortened(listed, handles.len(), ", "));
        }
    }
}

fn digest(detail: &Detail) -> u64 {
    // Each rank's group of itself alone counts as the same.
    let shared = |group: &Group| (group.size() > 1).then(|| group.clone());
    let mut hasher = DefaultHasher::new();
    match detail {
        Detail::Communicator(it) => {
            (shared(&it.group), &it.remote_group).hash(&mut hasher);
            match &it.topology {
                Some(Topology::Cartesian { periods, .. }) => periods.hash(&mut hasher),
                Some(Topology::Graph { index, edges }) => (index, edges).hash(&mut hasher),
                _ => {}
            }
        }
        Detail::Group(it) => shared(&it.group).hash(&mut hasher),
        Detail::Window(it) => shared(&it.group).hash(&mut hasher),
        Detail::Datatype(it) => it.tree.hash(&mut hasher),
        _ => {}
    }
    hasher.finish()
}
