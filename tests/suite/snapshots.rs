//! Snapshot files, sound and unsound, and the command's dealings with its output.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use mpiscope_report::diagnosis::Diagnosis;
use mpiscope_report::processes::Processes;
use mpiscope_report::queues::Queues;
use mpiscope_report::stacks::Stacks;
use mpiscope_report::why::Why;
use mpiscope_report::{RankSet, Snapshot, html};
use mpiscope_tests::simulated::{self, deadlock};
use mpiscope_tests::{Finished, product};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use tempfile::TempDir;

/// Escape codes, quotes, markup, a format string, and what invalid UTF-8 becomes.
const HOSTILE: &str = "</pre><script>alert(1)</script>\u{1b}]0;x\u{7}\u{9b}2J\"'\\N<i>%n\u{fffd}\r";

pub fn packed(snapshot: &Snapshot) -> Vec<u8> {
    let mut bytes = Vec::new();
    snapshot.write(&mut bytes).unwrap();
    bytes
}

pub fn unpacked(bytes: &[u8]) -> String {
    let mut text = String::new();
    GzDecoder::new(bytes).read_to_string(&mut text).unwrap();
    text
}

pub fn gzipped(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

pub fn fixture() -> Vec<u8> {
    include_bytes!("../../fixtures/wrong_tag.snapshot").to_vec()
}

/// The recorded deadlock, with every name that a target controls made hostile.
pub fn hostile() -> Vec<u8> {
    let name = json!(HOSTILE).to_string();
    let names = [
        "MPI_COMM_WORLD",
        "MPI_INT",
        "wrong_tag",
        "exchange",
        "node1",
    ];
    let replace = |text: String, old: &&str| text.replace(old, name.trim_matches('"'));
    gzipped(&names.iter().fold(unpacked(&fixture()), replace))
}

/// A directory in which to run the command.
struct Desk(TempDir);

impl Desk {
    fn with(files: &[(&str, &[u8])]) -> Self {
        let directory = TempDir::new().unwrap();
        for (name, content) in files {
            std::fs::write(directory.path().join(name), content).unwrap();
        }
        Self(directory)
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(product("mpiscope"));
        command.args(arguments.split(' ')).current_dir(&self.0);
        command
    }

    fn run(&self, arguments: &str) -> Finished {
        Finished::run(&mut self.command(arguments))
    }
}

#[test]
fn a_snapshot_survives_its_file() {
    let snapshot = Snapshot::read(&fixture()[..]).unwrap();
    assert_eq!(Snapshot::read(&packed(&snapshot)[..]).unwrap(), snapshot);
}

#[test]
fn an_irregular_group_is_stored_once() {
    let snapshot = deadlock("irregular", 640);
    let file = packed(&snapshot);
    assert_eq!(
        unpacked(&file)
            .matches(r#""first":577,"stride":1,"count":63"#)
            .count(),
        1
    );
    assert_eq!(Snapshot::read(&file[..]).unwrap(), snapshot);
}

/// Whether `new` has all that `old` has, apart from the lists that a file keeps on other lines.
fn keeps(new: &Value, old: &Value) -> bool {
    match old {
        Value::Object(members) => members.iter().all(|(key, old)| keeps(&new[key], old)),
        Value::Array(all) => (all.iter().enumerate()).all(|(index, old)| keeps(&new[index], old)),
        _ => new == old,
    }
}

/// The first release wrote this file, so it must never be recorded again.
#[test]
fn a_file_of_version_1_opens_whole() {
    let file = include_bytes!("../../fixtures/version_1.snapshot");
    let (snapshot, text) = (Snapshot::read(&file[..]).unwrap(), unpacked(file));
    let lines = Vec::from_iter(text.lines().map(|line| line.parse::<Value>().unwrap()));
    let all = |key| Vec::from_iter(lines.iter().filter_map(|line| line.get(key)));
    assert_eq!(all("mpiscope_snapshot"), [1]);
    assert!(keeps(&json!(snapshot.job()), all("job")[0]));
    assert_eq!(all("rank").len(), snapshot.ranks().len());
    for (line, rank) in all("rank").into_iter().zip(snapshot.ranks()) {
        let rank = json!(rank);
        assert!(keeps(&rank, &line["observed"]), "rank {}", rank["rank"]);
        let looks = ["earlier", "latest"].map(|look| &rank["observation"]["seen"][look]);
        let each = |list: fn(&Value) -> &Value| looks.map(|look| list(look).as_array().unwrap());
        let shared = |key, number: &Value| all(key)[number.as_u64().unwrap() as usize];

        let threads = each(|look| &look["threads"]).into_iter().flatten();
        for (thread, number) in threads.zip(line["frames"].as_array().unwrap()) {
            assert!(keeps(&thread["stack"]["frames"], shared("frames", number)));
        }
        let communicators = each(|look| &look["mpi"]["Ok"]["communicators"]).into_iter();
        let groups = (communicators.flatten()).flat_map(|it| [&it["group"], &it["remote_group"]]);
        let groups = Vec::from_iter(groups.filter(|group| !group.is_null()));
        for pair in line["groups"].as_array().unwrap() {
            let place = pair[0].as_u64().unwrap() as usize;
            assert_eq!(groups[place], shared("group", &pair[1]));
        }
    }

    let desk = Desk::with(&[("file", file)]);
    for (report, expected) in [
        (
            "why",
            "rank 2 waits for tag 42 from rank 0, but rank 0 sent tag 43",
        ),
        ("queues", "tag 43"),
        ("stacks", "MPI_Barrier"),
        ("handles", "shuffled"),
        ("profile", "MPI_Allreduce"),
    ] {
        let output = desk.run(&format!("{report} file")).success();
        assert!(output.contains(expected), "{report}: {output}");
    }
}

/// The first builds that wrote them made these, so they must never be made again.
#[test]
fn files_of_later_versions_open_whole() {
    let third = include_bytes!("../../fixtures/version_3.snapshot");
    assert!(unpacked(third).starts_with("{\"mpiscope_snapshot\":3}"));
    assert!(Snapshot::read(&third[..]).unwrap() == simulated::crowded(1100));

    let first = include_bytes!("../../fixtures/version_1.snapshot");
    let second = include_bytes!("../../fixtures/version_2.snapshot");
    assert!(unpacked(second).starts_with("{\"mpiscope_snapshot\":2}"));
    assert_eq!(
        Snapshot::read(&second[..]).unwrap(),
        Snapshot::read(&first[..]).unwrap()
    );
}

#[test]
fn no_cut_and_no_flipped_bit_goes_unnoticed() {
    const GZIP_HEADER: usize = 10;
    let whole = fixture();
    let snapshot = Snapshot::read(&whole[..]).unwrap();
    for at in (0..whole.len()).rev().step_by(7) {
        let error = Snapshot::read(&whole[..at]).unwrap_err().to_string();
        assert!(error.contains("cut short"), "at {at}: {error}");
        let mut flipped = whole.clone();
        flipped[at.max(GZIP_HEADER)] ^= 4;
        assert!(
            Snapshot::read(&flipped[..])
                .ok()
                .is_none_or(|read| read == snapshot)
        );
    }
}

#[test]
fn an_unusable_file_gets_its_cause() {
    let text = unpacked(&fixture());
    let changed = |old: &str, new: &str| gzipped(&text.replacen(old, new, 1));
    for (content, cause) in [
        (b"rank 0: hello\n".to_vec(), "neither a snapshot nor a core"),
        (
            gzipped("some other archive"),
            "neither a snapshot nor a core",
        ),
        (Vec::new(), "cut short"),
        (
            [&b"\x7fELF\x01\x01\x01"[..], &[2; 64]].concat(),
            "not a core file",
        ),
        ([fixture(), b"\n".into()].concat(), "other data follows"),
        (gzipped("{\"mpiscope_snapshot\":4}\n"), "version 4"),
        (changed("\"size\":4", "\"size\":99999999"), "too large"),
        (
            changed("{\"end\":4}\n", &"{\"frames\":[]}\n".repeat(20_000)),
            "too large",
        ),
        (changed("\"size\":4", "\"size\":3"), "out of range"),
        (changed("\"end\":4", "\"end\":5"), "lines are missing"),
    ] {
        let error = Desk::with(&[("file", &content)]).run("why file").error();
        assert!(error.contains(cause) && error.contains("file: "), "{error}");
        assert!(error.contains("\nhelp: "), "{error}");
    }
    let error = Desk::with(&[]).run("why absent").error();
    assert!(error.contains("absent: No such file"), "{error}");
    let elf = File::open(product("mpiscope")).unwrap();
    let error = Finished::run(Desk::with(&[]).command("why -").stdin(elf)).error();
    assert!(error.contains("cannot be read from a pipe"), "{error}");
}

#[test]
fn an_endless_line_is_refused() {
    let header = unpacked(&fixture())
        .split_inclusive('\n')
        .take(2)
        .collect::<String>();
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(header.as_bytes()).unwrap();
    encoder.flush().unwrap();
    // A flush ends on a whole byte, so a block that refers only to equal bytes can be repeated.
    let mut block = || {
        let start = encoder.get_ref().len();
        encoder.write_all(&vec![b'x'; 1 << 20]).unwrap();
        encoder.flush().unwrap();
        encoder.get_ref()[start..].to_vec()
    };
    let (_, repeated) = (block(), block());
    let bomb = [encoder.get_ref().clone(), repeated.repeat(2048)].concat();
    let error = Desk::with(&[("file", &bomb)]).run("why file").error();
    assert!(error.contains("too large"), "{error}");
}

#[test]
fn snapshots_of_single_nodes_join() {
    let ranks = deadlock("ring", 200).into_ranks();
    let [a, b] =
        [&ranks[..128], &ranks[128..]].map(|it| packed(&simulated::snapshot(200, it.to_vec())));
    let joined = [&b[..], &a[..]].concat();
    let desk = Desk::with(&[
        ("a", &a),
        ("b", &b),
        ("both", &joined),
        ("other", &fixture()),
    ]);
    let verdict = |job| desk.run(&format!("why --format json {job}")).json()["verdict"].take();
    assert_eq!(
        ["a", "a b", "both"].map(verdict),
        ["unknown", "deadlock", "deadlock"]
    );
    assert!(desk.run("why a a").error().contains("rank 0 is in two"));
    assert!(desk.run("why a other").error().contains("different jobs"));
    let status = |job| desk.run(&format!("why --exit-code {job}")).status.code();
    assert_eq!(["a", "both"].map(status), [Some(2), Some(1)]);
}

#[test]
fn ranks_filter_what_is_shown_and_not_the_verdict() {
    let desk = Desk::with(&[("file", &fixture())]);
    let report = desk.run("why file --ranks 3 --format json").json();
    assert_eq!(report["findings"][0]["ranks"], json!([0, 2]));
    assert_eq!(report["ranks"].as_array().unwrap().len(), 1);
    assert_eq!(report["ranks"][0]["waits_for"], json!([2]));
    assert!(desk.run("why file --ranks 9").error().contains("no rank 9"));
}

#[test]
fn saving_is_private_and_spares_the_old_file_on_failure() {
    let desk = Desk::with(&[("file", &fixture()), ("copy", b"old")]);
    let copy = desk.0.path().join("copy");
    let mut limited = Command::new("sh");
    limited.args([
        "-c",
        "trap '' XFSZ; ulimit -f 1; exec \"$0\" snapshot file -o copy",
    ]);
    let error = Finished::run(limited.arg(product("mpiscope")).current_dir(&desk.0)).error();
    assert!(error.contains("cannot write copy"), "{error}");
    assert_eq!(std::fs::read(&copy).unwrap(), b"old");
    assert_eq!(std::fs::read_dir(&desk.0).unwrap().count(), 2);

    desk.run("snapshot file -o copy").success();
    assert_eq!(copy.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(
        desk.run("why copy").success(),
        desk.run("why file").success()
    );
}

const REPORTS: [&str; 10] = [
    "why",
    "why --format json",
    "why --format dot",
    "why --format html",
    "queues --all",
    "queues --format json",
    "stacks --all",
    "stacks --format json",
    "ps",
    "ps --format json",
];

#[test]
fn a_closed_pipe_is_no_error_and_a_full_disk_is() {
    let desk = Desk::with(&[("file", &fixture())]);
    for report in REPORTS.into_iter().chain(["snapshot -o -"]) {
        let to = |output: Stdio| Finished::run(desk.command(report).arg("file").stdout(output));
        let closed = to(std::io::pipe().unwrap().1.into());
        assert!(
            closed.status.success() && closed.stderr.is_empty(),
            "{closed:?}"
        );
        let error = to(File::create("/dev/full").unwrap().into()).error();
        assert!(error.contains("No space left"), "{report}: {error}");
    }
}

#[test]
fn names_from_the_target_stay_text() {
    let desk = Desk::with(&[("file", &hostile())]);
    for report in REPORTS {
        let output = desk.run(&format!("{report} file")).success();
        assert!(output.contains("%n"), "{report}: {output}");
        assert!(
            !output.contains(|c: char| c.is_control() && c != '\n'),
            "{report}: {output:?}"
        );
    }
    let found = desk.run("why file --format json").json()["ranks"][0]["function"].take();
    assert_eq!(found, HOSTILE);
    assert!(
        desk.run("why file --format dot")
            .success()
            .contains(r#"\"'\\N"#)
    );
}

/// The JSON pointer of every value within `value`.
fn pointers(value: &Value, at: &str, all: &mut Vec<String>) {
    all.push(at.to_owned());
    let members = value.as_object().into_iter().flatten();
    members.for_each(|(key, member)| pointers(member, &format!("{at}/{key}"), all));
    let elements = value.as_array().into_iter().flatten().enumerate();
    elements.for_each(|(index, element)| pointers(element, &format!("{at}/{index}"), all));
}

/// Another value of the same JSON type, so that the file mostly stays readable.
fn mutated(value: &Value, choice: usize) -> Value {
    const NUMBERS: [u64; 9] = [
        0,
        1,
        2,
        3,
        4,
        65_535,
        (1 << 31) - 1,
        u32::MAX as u64,
        u64::MAX,
    ];
    const WORDS: &str = "MPI_Wait MPI_Waitany MPI_Sendrecv MPI_Bcast MPI_Send MPI_Test MPI_Init \
        MPI_Finalize finalizing matched complete send probe other unmarked program mpi  (é)";
    match value {
        Value::Bool(truth) => json!(!truth),
        Value::Number(_) if choice % 11 == 10 => json!("any"),
        Value::Number(_) => json!(NUMBERS[choice % NUMBERS.len()]),
        Value::String(_) => json!(WORDS.split(' ').cycle().nth(choice)),
        Value::Array(all) if choice.is_multiple_of(2) => json!([&all[..], &all[..]].concat()),
        Value::Array(all) => json!(all[..all.len() / 2]),
        Value::Object(_) | Value::Null => Value::Null,
    }
}

fn every_report(snapshot: &Snapshot) {
    let (all, diagnosis) = (RankSet::all(), Diagnosis::of(snapshot));
    let why = Why::of(&diagnosis, &all);
    let _ = (why.dot(), html::page(&diagnosis, &all, &|_, _| None));
    let (queues, stacks) = (
        Queues::of(snapshot, &all, true),
        Stacks::of(snapshot, &all, true),
    );
    let _ = (queues.text(), stacks.text());
    json!([why, queues, stacks, Processes::of(snapshot, &all)]).to_string();
}

// `PROPTEST_CASES` makes this a long fuzzing run.
proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn no_content_makes_a_report_panic(
        changes in prop::collection::vec((any::<Index>(), 0..1000usize), 1..24)
    ) {
        let text = unpacked(&fixture());
        let lines = text.lines().map(|line| serde_json::from_str(line).unwrap());
        let (mut records, mut places) = (Value::Array(lines.collect()), Vec::new());
        pointers(&records, "", &mut places);
        places.retain(|place| place.contains("/latest/") || place.contains("/frames/0/"));
        let mut readable = None;
        for (place, choice) in changes {
            // Changing both looks alike keeps the rank blocked, which leads deepest.
            let (place, mut attempt) = (place.get(&places), records.clone());
            for place in [place.clone(), place.replace("/latest/", "/earlier/")] {
                if let Some((new, old)) = attempt.pointer_mut(&place).zip(records.pointer(&place)) {
                    *new = mutated(old, choice);
                }
            }
            let lines = attempt.as_array().unwrap().iter().map(|line| format!("{line}\n"));
            if let Ok(snapshot) = Snapshot::read(&gzipped(&lines.collect::<String>())[..]) {
                (records, readable) = (attempt, Some(snapshot));
            }
        }
        readable.iter().for_each(every_report);
    }
}
