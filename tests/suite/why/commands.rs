//! The other reading commands on a live hang, and the same answers from its snapshot and cores.

use mpiscope_tests::{Finished, Mpi, on_mpis};
use serde_json::{Value, json};

use super::scenes;
use super::stage::{Performance, Stage};
use crate::snapshots::unpacked;

const SECRET: &str = "kept-out-of-snapshots";

fn ask(playing: &Performance, words: &str) -> Finished {
    playing
        .sandbox
        .mpiscope(&words.split(' ').collect::<Vec<_>>())
}

fn world(queues: &Value, rank: usize) -> &Value {
    let mut communicators = queues["ranks"][rank]["communicators"]
        .as_array()
        .unwrap()
        .iter();
    communicators
        .find(|it| it["name"] == "MPI_COMM_WORLD")
        .unwrap()
}

fn answer_alike(mpi: Mpi) {
    let hang = &scenes::named("wrong_tag");
    let stage = Stage::new(mpi).with(&[("TOKEN", SECRET)]);
    let mut playing = stage.start(hang.program, hang.scene, hang.ranks);
    let live = playing.judge(hang).unwrap();
    assert_eq!(live["evidence"], "counted");
    let awaited: Vec<_> = (0..4)
        .map(|rank| &live["ranks"][rank]["waits_for"])
        .collect();
    assert_eq!(json!(awaited), json!([[2], [2], [0], [2]]));

    let mut announced = playing.job.lines("playing ", 4);
    announced.sort();
    let listed = ask(&playing, "ps --format json").json()["jobs"][0]["ranks"].take();
    let listed = listed.as_array().unwrap().iter();
    let listed: Vec<_> = listed
        .map(|it| format!("{} {}", it["rank"], it["pid"]))
        .collect();
    assert_eq!(listed, announced);

    let queues = ask(&playing, "queues --format json").json();
    let brief = |it: &Value| json!([it["peer"], it["tag"], it["bytes"], it["datatype"]]);
    assert_eq!(
        brief(&world(&queues, 2)["receives"][0]),
        json!([0, 42, 4, "MPI_INT"])
    );
    assert_eq!(
        brief(&world(&queues, 2)["unexpected"][0]),
        json!([0, 43, 4, null])
    );
    assert_eq!(world(&queues, 0)["receives"], json!([]));
    let internals = ask(&playing, "queues --all --format json").json();
    assert_eq!(world(&internals, 0)["receives"][0]["internal"], "barrier");

    ask(&playing, "snapshot -o saved").success();
    let saved = std::fs::read(playing.sandbox.directory().join("saved")).unwrap();
    assert!(!unpacked(&saved).contains(SECRET));
    for command in ["ps", "queues", "stacks", "why --format dot"] {
        let from_file = ask(&playing, &format!("{command} saved")).success();
        assert_eq!(from_file, ask(&playing, command).success());
    }
    let from_file = ask(&playing, "why saved --format json").json();
    for field in ["verdict", "evidence", "findings", "ranks"] {
        assert_eq!(from_file[field], live[field]);
    }
}
on_mpis!(answer_alike: debian_openmpi, openmpi_5_0_11);

fn cores_prove_a_ring(mpi: Mpi) {
    let hang = &scenes::named("probe_ring");
    let mut playing = Stage::new(mpi).start(hang.program, hang.scene, hang.ranks);
    let live = playing.judge(hang).unwrap();
    let mut cores = Vec::new();
    for line in playing.job.lines("playing ", 2) {
        let pid = line.split(' ').nth(1).unwrap();
        Finished::run(playing.sandbox.command("gcore").arg(pid)).success();
        cores.push(format!("core.{pid}"));
    }
    let verdict =
        |cores: &[String]| ask(&playing, &format!("why --format json {}", cores.join(" "))).json();
    let (both, one) = (verdict(&cores), verdict(&cores[..1]));
    assert_eq!(both["evidence"], "single_look");
    assert_eq!(both["findings"], live["findings"]);
    // A core may catch a rank deep in its polling, where it cannot be told from one at work.
    let caught_at_work = !both["missing"].as_array().unwrap().is_empty();
    assert_eq!(
        both["verdict"],
        if caught_at_work {
            "unknown"
        } else {
            "deadlock"
        }
    );
    assert_eq!(
        json!([one["verdict"], one["findings"]]),
        json!(["unknown", []])
    );
}
on_mpis!(cores_prove_a_ring: debian_openmpi);

fn unreadable_queues_still_give_calls_and_lines(mpi: Mpi) {
    let hang = &scenes::named("probe_ring");
    let playing = Stage::new(mpi).start(hang.program, hang.scene, hang.ranks);
    let report = playing.settled(hang);
    assert_eq!(report["verdict"], "unknown");
    assert_eq!(report["ranks"][0]["waits_for"], Value::Null);
    for text in [
        ask(&playing, "why").success(),
        ask(&playing, "queues").error(),
        ask(&playing, "snapshot --patience 0s -o saved").stderr,
    ] {
        assert!(text.contains("mpiscope run"), "{text}");
    }
}
on_mpis!(unreadable_queues_still_give_calls_and_lines: debian_mpich);
