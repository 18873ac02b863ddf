//! Holds decoded objects against what `objects.c` wrote down.

use mpiscope_inspect::model::{Group, HandleKind};
use mpiscope_inspect::{Address, Inspector, Target};
use serde_json::{Value, json};

/// One line of the program's account.
pub struct Expected {
    pub kind: HandleKind,
    pub handle: Address,
    pub facts: Value,
}

pub fn parse(lines: &[String]) -> Vec<Expected> {
    let expected = |line: &String| {
        let mut facts: Value = serde_json::from_str(line).unwrap();
        let kind = facts.as_object_mut().unwrap().remove("kind").unwrap();
        Expected {
            kind: kind.as_str().unwrap().parse().unwrap(),
            handle: Address(facts["handle"].as_u64().unwrap()),
            facts,
        }
    };
    lines.iter().map(expected).collect()
}

/// Asks about each handle as its own kind, and as every other.
pub fn check(target: &dyn Target, lines: &[String]) {
    let inspector = Inspector::new(target).unwrap();
    assert!(lines.len() > 20, "{lines:?}");
    for expected in parse(lines) {
        let handles = inspector.handles(target).unwrap();
        for kind in HandleKind::ALL {
            // Any readable memory may be a status.
            if kind != expected.kind && kind == HandleKind::Status {
                continue;
            }
            let found = handles.object(kind, expected.handle).unwrap();
            if kind != expected.kind || expected.facts["gone"] == true {
                assert_eq!(found, None, "{}", expected.facts);
                continue;
            }
            let object = found.unwrap_or_else(|| panic!("not found: {}", expected.facts));
            let found = serde_json::to_value(&object).unwrap();
            assert!(
                agrees(&expected.facts, &found),
                "{}\nbut found\n{found}",
                expected.facts
            );
            if let Some(fortran) = object.fortran {
                assert_eq!(handles.fortran_object(kind, fortran), Ok(Some(object)));
            }
        }
    }
}

/// Whether `found` says all that `facts` does. A list of objects may go on further.
fn agrees(facts: &Value, found: &Value) -> bool {
    match facts {
        Value::Object(facts) => facts.iter().all(|(key, fact)| match key.as_str() {
            "group" | "remote_group" => *fact == world_ranks(&found[key]),
            "info" => same_entries(fact, &found[key]),
            _ => agrees(fact, &found[key]),
        }),
        Value::Array(facts) if facts.is_empty() => found.as_array().is_none_or(Vec::is_empty),
        Value::Array(facts) if facts[0].is_object() => {
            (facts.iter().enumerate()).all(|(index, fact)| agrees(fact, &found[index]))
        }
        _ => facts == found,
    }
}

fn world_ranks(group: &Value) -> Value {
    let group: Group = serde_json::from_value(group.clone()).unwrap();
    group.members().map(|it| json!(it.world_rank())).collect()
}

/// MPI's queries may leave out a hint that was ignored, but nothing else.
fn same_entries(facts: &Value, found: &Value) -> bool {
    let found = found.as_array().map_or_default(Vec::as_slice);
    let is_true = |entry: &&Value| facts[entry["key"].as_str().unwrap()] == entry["value"];
    found.iter().filter(is_true).count() == facts.as_object().unwrap().len()
        && found.iter().all(|it| is_true(&it) || it["ignored"] == true)
}
