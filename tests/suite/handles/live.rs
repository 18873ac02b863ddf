//! Every kind of object in a real job.

use mpiscope_inspect::model::{HandleKind, HandleKinds};
use mpiscope_inspect::{Inspector, Target};
use mpiscope_tests::{Fixture, Metered, Mpi, Recorder, Sandbox, on_mpis, staged_ranks};
use serde_json::{Value, json};

use super::{RECORDING, gdb, truth};

fn every_kind(mpi: Mpi) {
    let sandbox = Sandbox::new();
    let receives = if mpi.release.is_none() { 1000 } else { 3 };
    let mut job = mpi.start(&sandbox, 4, "objects.c", &[&receives.to_string()]);
    let ranks = staged_ranks(&sandbox, &mut job, 4);
    let truth_of = |rank: usize| -> Vec<String> {
        let text = std::fs::read_to_string(sandbox.directory().join(format!("truth-{rank}")));
        text.unwrap().lines().map(str::to_owned).collect()
    };
    ranks[0].read(|target| truth::check(target, &truth_of(0)));
    ranks[3].read(|target| truth::check(&Metered::without_types(target), &truth_of(3)));
    ranks[2].read(|target| each_request_costs_the_same(target, receives));
    the_command_merges_ranks(&sandbox, receives);

    let ready = job.lines("ready ", 4);
    let pid = |rank| ready.iter().find_map(|it| it.strip_prefix(rank)).unwrap();
    match mpi.release {
        None => gdb::shows_inferiors_and_cores(&sandbox, pid("0 "), pid("1 ")),
        Some("5.0.11") => gdb::shows_c_handles(&sandbox, pid("0 ")),
        _ => {}
    }
    if mpi.release == Some("5.0.11") && std::env::var_os("UPDATE").is_some() {
        // The environment names paths on the recording machine.
        let mut truth = truth_of(1);
        truth.retain(|line| !line.contains("MPI_INFO_ENV"));
        let image = ranks[1].read(|target| {
            let recorder = Recorder::new(target);
            ask_everything(&recorder, &truth);
            recorder.into_image()
        });
        Fixture { image, truth }.save(RECORDING);
    }
}
on_mpis!(every_kind: debian_openmpi, openmpi_3_1_4, openmpi_4_0_5, openmpi_4_1_6, openmpi_5_0_0, openmpi_5_0_11);

fn ask_everything(target: &dyn Target, truth: &[String]) {
    truth::check(target, truth);
    let inspector = Inspector::new(target).unwrap();
    let handles = inspector.handles(target).unwrap();
    inspector.constants(target);
    for object in handles.inventory(HandleKinds::ALL).objects {
        handles.dependents(&object).unwrap();
    }
}

/// gdb asks about each element of an array anew.
fn each_request_costs_the_same(target: &dyn Target, receives: usize) {
    const MOST_READS_EACH: usize = 50;
    let (kind, inspector) = (HandleKind::Request, Inspector::new(target).unwrap());
    let handles = inspector.handles(target).unwrap();
    let requests = handles.inventory([kind].into_iter().collect()).objects;
    assert_eq!(requests.len(), receives + 1);
    let metered = Metered::new(target);
    for request in &requests {
        let alone = inspector.handles(&metered).unwrap();
        let found = alone.object(kind, request.handle).unwrap();
        assert_eq!(found.as_ref(), Some(request));
    }
    let reads = metered.fetches.get();
    assert!(reads <= MOST_READS_EACH * requests.len(), "{reads}");
}

fn the_command_merges_ranks(sandbox: &Sandbox, receives: usize) {
    sandbox
        .mpiscope(&["snapshot", "--patience", "0s", "-o", "saved"])
        .success();
    let report = sandbox
        .mpiscope(&["handles", "--format", "json", "saved"])
        .json();
    let objects = report["objects"].as_array().unwrap();
    let ranks_with = |member: &str, value: Value| -> Vec<&str> {
        let chosen = objects
            .iter()
            .filter(|it| it.pointer(member) == Some(&value));
        chosen.map(|it| it["ranks"].as_str().unwrap()).collect()
    };
    assert_eq!(ranks_with("/name", json!("grid")), ["0-3"]);
    assert_eq!(ranks_with("/name", json!("ring")), ["0-3"]);
    assert_eq!(ranks_with("/name", json!("bridge")), ["0,2", "1,3"]);
    assert_eq!(ranks_with("/name", json!("column")), ["0-3"]);
    assert_eq!(ranks_with("/callback/name", json!("merge_pairs")), ["0-3"]);
    assert_eq!(
        ranks_with("/hidden", json!("intercommunicator")),
        ["0,2", "1,3"]
    );
    assert_eq!(ranks_with("/purpose", json!("collective")), ["0"]);
    assert_eq!(ranks_with("/kind", json!("message")), ["0", "1", "2", "3"]);
    assert_eq!(
        ranks_with("/operation/kind", json!("receive")).len(),
        4 * receives
    );
    assert_eq!(
        report["gaps"].as_array().unwrap().len(),
        2,
        "{}",
        report["gaps"]
    );

    let text = sandbox
        .mpiscope(&["handles", "--kind", "errhandlers,type"])
        .success();
    assert!(
        text.contains("ranks 0-3  errhandler  calls on_error, for communicators"),
        "{text}"
    );
    assert!(
        text.contains("keeps no list of datatypes") && !text.contains("MPI_Comm"),
        "{text}"
    );
}
