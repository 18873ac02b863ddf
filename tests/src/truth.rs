//! Holds a plugin's answer against what `tests/programs/truth.h` printed.

use mpiscope_abi::debugger::{ListedCommunicator, ListedEnvelope, ListedOperation};

/// A plugin's answer in the program's words.
pub fn in_words(communicators: &[ListedCommunicator]) -> Vec<String> {
    let mut lines = Vec::new();
    for listed in communicators {
        let (name, group) = (&listed.name, listed.group.as_deref().unwrap_or_default());
        lines.push(format!("{name}: rank {} of {group:?}", listed.rank));
        for (queue, operations) in [
            ("sends", &listed.sends),
            ("receives", &listed.receives),
            ("unexpected", &listed.unexpected),
        ] {
            let texts = match operations {
                Some(operations) => operations.iter().map(operation).collect(),
                None => vec!["no information".to_owned()],
            };
            lines.extend(texts.iter().map(|text| format!("{name} {queue}: {text}")));
        }
    }
    by_queue(lines)
}

/// Says how two lists of lines differ, if they do.
pub fn compare(truth: &[String], answer: &[String]) -> Result<(), String> {
    if truth == answer {
        return Ok(());
    }
    let only_in = |these: &[String], those: &[String]| {
        let lines = these.iter().filter(|line| !those.contains(line)).take(20);
        lines.map(|line| format!("  {line}\n")).collect::<String>()
    };
    let (missing, false_lines) = (only_in(truth, answer), only_in(answer, truth));
    Err(format!(
        "the lines or their order differ\nmissing:\n{missing}false:\n{false_lines}"
    ))
}

/// Sorts lines so that only their order within a queue matters.
pub fn by_queue(mut lines: Vec<String>) -> Vec<String> {
    lines.sort_by(|a, b| a.split(':').next().cmp(&b.split(':').next()));
    lines
}

fn operation(listed: &ListedOperation) -> String {
    let buffer = match listed.buffer {
        Some(buffer) if buffer.is_null() => "(nil)".to_owned(),
        Some(buffer) => buffer.to_string(),
        None => "none".to_owned(),
    };
    let actual = listed.actual.map_or("none".to_owned(), envelope);
    let (status, desired, text) = (
        listed.status,
        envelope(listed.desired),
        listed.text.join(" | "),
    );
    format!("{status:?} {desired} at {buffer}, actually {actual} | {text}")
}

fn envelope(listed: ListedEnvelope) -> String {
    let [local, world] =
        [listed.local_rank, listed.world_rank].map(|rank| rank.map_or(-1, i64::from));
    format!(
        "peer {local}/{world} tag {} bytes {}",
        listed.tag.unwrap_or(-1),
        listed.bytes
    )
}
