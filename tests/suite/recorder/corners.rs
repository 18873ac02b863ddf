//! Errors, callbacks, cancels, sessions, large counts and neighbourhoods.

use mpiscope_inspect::recorder;
use mpiscope_tests::{Background, Finished, Mpi, Sandbox, on_mpis, staged_ranks};

use serde_json::json;

use super::profile::{figures, report};
use super::{line_of, preloaded};

const PROGRAM: &str = "recorder/corners.c";

fn counts_are_right_or_distrusted(mpi: Mpi) {
    let (sandbox, program) = (Sandbox::new(), mpi.compile(PROGRAM));
    Finished::run(preloaded(mpi, &sandbox, 1).arg(&program).arg("session")).success();

    let mut job = Background::start(preloaded(mpi, &sandbox, 1).arg(program).arg("errors"));
    let state = staged_ranks(&sandbox, &mut job, 1)[0]
        .read(recorder::read)
        .unwrap()
        .unwrap();
    let ledger = |name: &str| {
        let found = state.communicators.iter().find(|it| it.name == name);
        found.unwrap().ledger.as_ref().unwrap()
    };
    assert_eq!(ledger("MPI_COMM_WORLD").unmodelled, None);
    assert_eq!(ledger("MPI_COMM_SELF").traffic[0].classes[0].sent.count, 1);
    assert!(ledger("cancelling").unmodelled.is_some());
}
on_mpis!(counts_are_right_or_distrusted: mpich_4_3_2);

fn large_counts_and_neighbours_are_recorded(mpi: Mpi) {
    let sandbox = Sandbox::new();
    let mut launch = preloaded(mpi, &sandbox, 2);
    launch.args(["MPISCOPE_PROFILE=out", "MPISCOPE_LEAKS=1"]);
    let mut job = Background::start(launch.arg(mpi.compile(PROGRAM)).arg("large"));
    job.lines("ready ", 2);

    let queues = sandbox.mpiscope(&["queues", "--format", "json"]).json();
    let world = &queues["ranks"][0]["communicators"][0];
    let brief = |queue: &str| json!([world[queue][0]["tag"], world[queue][0]["bytes"]]);
    assert_eq!(
        [brief("receives"), brief("unexpected")],
        [json!([9, 5_000_000_000_u64]), json!([8, 20])],
        "{queues:#}"
    );
    std::fs::write(sandbox.directory().join("stop"), "").unwrap();
    assert!(job.wait().success(), "{}", job.output());
    let report = report(&sandbox, &["out"]);
    for (comment, expected) in [
        ("large varied", json!(["MPI_Alltoallv", 2, 2 * 16, "0-1"])),
        (
            "neighbours",
            json!(["MPI_Neighbor_alltoall", 2, 2 * 24, "0-1"]),
        ),
        ("large send", json!(["MPI_Send", 2, 2 * 20, "0-1"])),
    ] {
        assert_eq!(figures(&report, PROGRAM, comment), expected, "{comment}");
    }
    let leaks = report["leaks"]["found"].as_array().unwrap().iter();
    let datatypes = leaks.filter(|leak| leak["kind"] == "datatype");
    assert_eq!(
        Vec::from_iter(datatypes.map(|leak| &leak["line"])),
        [line_of(PROGRAM, "large contents")]
    );
}
on_mpis!(large_counts_and_neighbours_are_recorded: mpich_4_3_2);

fn both_plugins_answer_from_the_recorder(mpi: Mpi) {
    let sandbox = Sandbox::new();
    let mut launch = preloaded(mpi, &sandbox, 1);
    let program = mpi.compile_with(PROGRAM, &["-g"]);
    let mut job = Background::start(launch.arg(program).arg("errors"));
    let attach = format!("attach {}", job.lines("ready 0 ", 1)[0]);
    let cases = [
        ("frame function errors", ""),
        (
            "print cancelling",
            r#"<communicator "cancelling": rank 0 of 1"#,
        ),
        (
            "print receive",
            "<receive: from rank 0, tag 5, 1 x MPI_INT, 4 bytes, on MPI_COMM_SELF",
        ),
        ("mpi queues", "from rank 0  tag 5"),
    ];
    crate::handles::gdb::expect(&sandbox, &attach, &cases);
    let listing = sandbox.mpiscope(&["queues", "--dll", "auto"]).success();
    assert!(listing.contains("from rank 0  tag 5"), "{listing}");
}
on_mpis!(both_plugins_answer_from_the_recorder: mpich_4_3_2);
