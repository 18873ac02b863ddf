//! The JSON Lines inside a snapshot, through diagnosis and every report.

use std::collections::HashMap;
use std::io::Write;
use std::sync::LazyLock;

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use mpiscope_inspect::Inspector;
use mpiscope_inspect::model::HandleKinds;
use mpiscope_report::Snapshot;
use mpiscope_report::snapshot::Needs;
use serde_json::{Value, json};

use super::memory::rank_with;
use super::{Edit, Target, pick, reports};
use crate::Fixture;
use crate::simulated::{crowded, deadlock, snapshot};

/// Changes values and keeps the syntax, which leads past the parser.
pub const VALUES: Target = Target {
    name: "snapshot",
    run: |input| read(edited(input).as_bytes()),
    seeds: || Edit::seeds(ORIGINALS.len() as u8),
};

pub const TEXT: Target = Target {
    name: "snapshot-text",
    run: read,
    seeds: || {
        [deadlock("ring", 2), crowded(3)]
            .map(|it| lines(&it).into())
            .into()
    },
};

const NUMBERS: [u64; 7] = [0, 1, 65_535, (1 << 31) - 1, (1 << 32) - 1, !0 >> 1, !0];

const WORDS: &str = "MPI_Wait MPI_Waitany MPI_Sendrecv MPI_Bcast MPI_Send MPI_Test MPI_Init \
    MPI_Probe MPI_Finalize finalizing matched complete send probe other unmarked any program \
    mpi exited  (é) \x1b[2J\r\n\"<%n";

static ORIGINALS: LazyLock<[Original; 6]> = LazyLock::new(|| {
    let wrong_tag = include_bytes!("../../../fixtures/wrong_tag.snapshot");
    [
        Snapshot::read(&wrong_tag[..]).unwrap(),
        deadlock("absent", 8),
        crowded(3),
        of_recording("5.0.11", false),
        of_recording("5.0.11-objects", true),
        of_recording("mpich-debian", false),
    ]
    .map(|snapshot| Original::of(&snapshot))
});

struct Original {
    records: Value,
    /// The JSON pointer of every value, but for those of earlier looks.
    places: Vec<String>,
}

/// Every value that a member of each name has anywhere.
static ALTERNATIVES: LazyLock<HashMap<&str, Vec<&Value>>> = LazyLock::new(|| {
    let mut alternatives = HashMap::<_, Vec<_>>::new();
    for Original { records, places } in &*ORIGINALS {
        for place in places {
            let values = alternatives.entry(member(place)).or_default();
            let value = records.pointer(place).unwrap();
            if !values.contains(&value) {
                values.push(value);
            }
        }
    }
    alternatives
});

impl Original {
    fn of(snapshot: &Snapshot) -> Self {
        let parse = |line| serde_json::from_str(line).unwrap();
        let text = lines(snapshot);
        let records = Value::Array(text.lines().map(parse).collect());
        let mut places = Vec::new();
        list_places(&records, "", &mut places);
        places.retain(|place| place.contains('/') && !place.contains("/earlier/"));
        Self { records, places }
    }
}

fn of_recording(name: &str, with_objects: bool) -> Snapshot {
    let image = Fixture::load(name).image;
    let inspector = Inspector::new(&image).unwrap();
    let objects = || {
        inspector
            .handles(&image)
            .unwrap()
            .inventory(HandleKinds::ALL)
    };
    let rank = rank_with(inspector.state(&image).unwrap(), with_objects.then(objects));
    snapshot(4, [rank.watched(50)])
}

fn lines(snapshot: &Snapshot) -> String {
    let mut packed = Vec::new();
    snapshot.write(&mut packed).unwrap();
    std::io::read_to_string(GzDecoder::new(&packed[..])).unwrap()
}

fn list_places(value: &Value, at: &str, all: &mut Vec<String>) {
    all.push(at.to_owned());
    let members = value.as_object().into_iter().flatten();
    members.for_each(|(key, member)| list_places(member, &format!("{at}/{key}"), all));
    let elements = value.as_array().into_iter().flatten().enumerate();
    elements.for_each(|(index, element)| list_places(element, &format!("{at}/{index}"), all));
}

/// The end of a JSON pointer, from its last member's name, without the index that may follow.
fn member(place: &str) -> &str {
    let path = place.trim_end_matches(|c: char| c.is_ascii_digit());
    &path[path.trim_end_matches('/').rfind('/').unwrap_or(0)..]
}

fn edited(input: &[u8]) -> String {
    const MOST_EDITS: usize = 16;
    let (original, edits) = Edit::parse(input);
    let Original { records, places } = pick(&*ORIGINALS, original);
    let mut records = records.clone();
    for edit in edits.take(MOST_EDITS) {
        let place = pick(places, edit.place);
        // Changing both looks alike keeps the rank blocked, which leads deepest.
        let twin = place.replace("/latest/", "/earlier/");
        let twin = (edit.action < 192 && twin != *place).then_some(&twin);
        for place in [place].into_iter().chain(twin) {
            if let Some(value) = records.pointer_mut(place) {
                *value = changed(value, member(place), edit);
            }
        }
    }
    let records = records.as_array().unwrap().iter();
    records.map(|record| format!("{record}\n")).collect()
}

fn changed(value: &Value, member: &str, edit: Edit) -> Value {
    let choice = usize::from(edit.detail);
    match (value, edit.action % 4) {
        (Value::Bool(truth), _) => json!(!truth),
        (Value::Number(_), 0) => json!(pick(&NUMBERS, choice)),
        (Value::Number(_), 1) => json!(edit.value as i32),
        (Value::Number(_), 2) => json!(choice % 8),
        (Value::String(_), 0 | 1) => json!(WORDS.split(' ').cycle().nth(choice)),
        (Value::Array(all), 0) => json!([&all[..], &all[..all.len().min(8)]].concat()),
        (Value::Array(all), 1) => json!(all[..choice % all.len().max(1)]),
        (Value::Object(_), 0) => Value::Null,
        _ => json!(pick(&ALTERNATIVES[member], edit.value as usize ^ choice)),
    }
}

fn read(lines: &[u8]) -> bool {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::none());
    encoder.write_all(lines).unwrap();
    let file = encoder.finish().unwrap();
    // Half of all inputs are read in part, as some commands do.
    let needs = Needs {
        operations: lines.len() % 4 != 2,
        requests: lines.len() % 4 != 1,
    };
    let snapshot = Snapshot::read_quickly(&file[..], needs, 0);
    snapshot.inspect(reports::of_everything).is_ok()
}
