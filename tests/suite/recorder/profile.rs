//! `mpiscope profile`, on programs whose calls are known.

use std::process::Command;

use mpiscope_tests::{Background, Finished, Mpi, Sandbox, on_mpis, wait_for};
use serde_json::{Value, json};

use super::{line_of, preloaded, run};

const PROGRAM: &str = "recorder/profiled.c";
const SAVED: &str = "mpiscope-profile.gz";

pub fn report(sandbox: &Sandbox, arguments: &[&str]) -> Value {
    sandbox
        .mpiscope(&[&["profile", "--format", "json"], arguments].concat())
        .json()
}

fn sites<'a>(report: &'a Value, program: &str, comment: &str) -> Vec<&'a Value> {
    let line = line_of(program, comment);
    let is_there =
        |site: &&Value| site["line"] == line && site["file"].as_str().unwrap().ends_with(program);
    report["sites"]
        .as_array()
        .unwrap()
        .iter()
        .filter(is_there)
        .collect()
}

/// The call, its count, its bytes and its ranks.
#[track_caller]
pub fn figures(report: &Value, program: &str, comment: &str) -> Value {
    let [site] = sites(report, program, comment)[..] else {
        panic!("not one site for {comment:?} in {report:#}");
    };
    json!([site["call"], site["calls"], site["bytes"], site["ranks"]])
}

/// The call marked "delayed" must have taken as long as the program itself measured.
#[track_caller]
fn assert_delay(report: &Value, program: &str, waited: f64) {
    let timed = &sites(report, program, "delayed")[0]["total_seconds"];
    let ratio = timed.as_f64().unwrap() / waited;
    assert!((ratio - 1.0).abs() < 0.05, "{timed} for {waited}");
}

fn counts_sizes_and_times_are_right(mpi: Mpi) {
    let sandbox = Sandbox::new();
    let job = Finished::run(&mut run(
        mpi,
        &sandbox,
        &["--profile"],
        3,
        &mpi.compile(PROGRAM),
    ));
    assert!(
        job.stderr.contains("MPI took") && job.stderr.contains("profiled.c:"),
        "{job:?}"
    );
    let waited: f64 = job
        .success()
        .trim()
        .strip_prefix("waited ")
        .unwrap()
        .parse()
        .unwrap();

    let whole = report(&sandbox, &[SAVED]);
    for (comment, expected) in [
        ("ten sends", json!(["MPI_Send", 10, 4000, "0"])),
        ("delayed", json!(["MPI_Recv", 1, 0, "0"])),
        ("layer", json!(["MPI_Allreduce", 6, 3 * 4004, "0-2"])),
        ("varied", json!(["MPI_Alltoallv", 3, 3 * 24, "0-2"])),
        ("in place", json!(["MPI_Gather", 3, 3 * 20, "0-2"])),
        ("put", json!(["MPI_Put", 1, 100, "1"])),
        ("atomic", json!(["MPI_Fetch_and_op", 1, 4, "1"])),
        (
            "persistent collective",
            json!(["MPI_Start", 6, 6 * 28, "0-2"]),
        ),
        ("get", json!(["MPI_Get", 3, 36, "0-2"])),
        ("write", json!(["MPI_File_write_at_all", 3, 3 * 800, "0-2"])),
        ("threads", json!(["MPI_Send", 18_000, 72_000, "0-2"])),
    ] {
        assert_eq!(figures(&whole, PROGRAM, comment), expected, "{comment}");
    }
    assert!(sites(&whole, PROGRAM, "paused").is_empty());
    let is_ours = |site: &Value| {
        site["file"]
            .as_str()
            .is_some_and(|file| file.ends_with(PROGRAM))
    };
    assert!(
        whole["sites"].as_array().unwrap().iter().all(is_ours),
        "{whole:#}"
    );
    assert_delay(&whole, PROGRAM, waited);
    let bars = json!([
        {"at_least": 4, "at_most": 7, "messages": 18_001, "bytes": 72_004},
        {"at_least": 256, "at_most": 511, "messages": 10, "bytes": 4000},
    ]);
    assert_eq!(whole["message_sizes"], bars);
    let flows = whole["traffic"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|flow| flow["from"] != flow["to"]);
    let flows: Vec<_> = flows
        .map(|flow| json!([flow["from"], flow["to"], flow["bytes"]]))
        .collect();
    assert_eq!(
        flows,
        [json!([0, 2, 4000]), json!([1, 2, 104]), json!([1, 0, 4])]
    );

    let deeper = report(
        &sandbox,
        &[SAVED, "--depth", "2", "--sort", "bytes", "--ranks", "1"],
    );
    let callers = sites(&deeper, PROGRAM, "layer").into_iter();
    let callers: Vec<_> = callers
        .map(|site| json!([site["called_from"][0]["line"], site["bytes"]]))
        .collect();
    let expected = [("second caller", 4000), ("first caller", 4)];
    assert_eq!(
        callers,
        expected.map(|(comment, bytes)| json!([line_of(PROGRAM, comment), bytes]))
    );

    let busiest = report(&sandbox, &[SAVED, "--sort=calls", "--top=3", "--per-rank"]);
    assert_eq!(busiest["sites"].as_array().unwrap().len(), 3);
    let parts = sites(&busiest, PROGRAM, "threads")[0]["per_rank"]
        .as_array()
        .unwrap();
    assert_eq!(
        Vec::from_iter(
            parts
                .iter()
                .map(|it| json!([it["rank"], it["calls"], it["bytes"]]))
        ),
        [0, 1, 2].map(|rank| json!([rank, 6000, 24_000]))
    );

    let text = |format| {
        sandbox
            .mpiscope(&["profile", SAVED, "--format", format])
            .success()
    };
    let (outer, inner) = (line_of(PROGRAM, "first caller"), line_of(PROGRAM, "layer"));
    let stack = format!("main (profiled.c:{outer});layer (profiled.c:{inner});MPI_Allreduce ");
    assert!(text("folded").contains(&stack), "{}", text("folded"));
    assert!(
        text("csv").contains(&format!("profiled.c,{inner},,0-2,6,")),
        "{}",
        text("csv")
    );
}
on_mpis!(counts_sizes_and_times_are_right: debian_mpich, openmpi_5_0_11);

fn a_partitioned_send_counts_when_started(mpi: Mpi) {
    const PROGRAM: &str = "recorder/corners.c";
    let (sandbox, program) = (Sandbox::new(), mpi.compile(PROGRAM));
    Finished::run(run(mpi, &sandbox, &["--profile"], 2, &program).arg("partitioned")).success();
    let report = report(&sandbox, &[SAVED]);
    let expected = json!(["MPI_Start", 1, 400, "0"]);
    assert_eq!(figures(&report, PROGRAM, "partitioned"), expected);
    assert_eq!(report["traffic"][0]["bytes"], 400);
}
on_mpis!(a_partitioned_send_counts_when_started: mpich_4_3_2);

fn fortran_is_charged_to_its_own_line(mpi: Mpi) {
    const PROGRAM: &str = "recorder/profiled.F90";
    for binding in ["-DHEADER", "-DMODULE", "-DF08"] {
        let (sandbox, program) = (
            Sandbox::new(),
            mpi.compile_with(PROGRAM, &["-g", "-O1", binding]),
        );
        let mut launch = preloaded(mpi, &sandbox, 2);
        Finished::run(
            launch
                .args(["MPISCOPE_PROFILE=out", "MPISCOPE_LEAKS=1"])
                .arg(program),
        )
        .success();
        let report = report(&sandbox, &["out"]);
        let call = |name: &str| {
            let mut sites = report["sites"].as_array().unwrap().iter();
            let site = sites.find(|site| site["call"] == name).unwrap();
            assert!(
                site["file"].as_str().unwrap().ends_with(PROGRAM),
                "{site:#}"
            );
            (
                site["line"].as_u64().unwrap(),
                json!([site["calls"], site["bytes"]]),
            )
        };
        assert_eq!(call("MPI_Send").1, json!([14, 1400]), "{binding}");
        assert_eq!(call("MPI_Waitall").1, json!([14, 0]), "{binding}");
        assert_eq!(call("MPI_Ssend").1, json!([2, 0]), "{binding}");
        // With Open MPI's `use mpi`, gfortran's own line table is wrong for some calls.
        if binding != "-DMODULE" {
            assert_eq!(
                [call("MPI_Send").0, call("MPI_Waitall").0],
                ["send", "wait"].map(|c| line_of(PROGRAM, c))
            );
        }
        let leaks = report["leaks"]["found"].as_array().unwrap();
        assert_eq!(
            Value::from_iter(
                leaks
                    .iter()
                    .map(|leak| json!([leak["call"], leak["count"]]))
            ),
            json!([
                ["MPI_Comm_dup", 2],
                ["MPI_Op_create", 2],
                ["MPI_Comm_create_errhandler", 2]
            ]),
            "{binding}"
        );
    }
}
on_mpis!(fortran_is_charged_to_its_own_line: debian_mpich, mpich_4_3_2, debian_openmpi);

fn fortran_threads_and_times_are_right(mpi: Mpi) {
    const PROGRAM: &str = "recorder/threaded.f90";
    let sandbox = Sandbox::new();
    let program = mpi.compile_with(PROGRAM, &["-g", "-O1", "-fopenmp"]);
    let waited = Finished::run(&mut run(mpi, &sandbox, &["--profile"], 2, &program)).success();
    let report = report(&sandbox, &[SAVED]);
    assert_eq!(
        figures(&report, PROGRAM, "threads"),
        json!(["MPI_Send", 6000, 0, "0-1"])
    );
    assert_delay(&report, PROGRAM, waited.trim().parse().unwrap());
}
on_mpis!(fortran_threads_and_times_are_right: debian_mpich, debian_openmpi);

fn cpp_is_charged_to_its_own_line(mpi: Mpi) {
    const PROGRAM: &str = "cpp_calls.cc";
    let sandbox = Sandbox::new();
    let mut job = Background::start(&mut run(
        mpi,
        &sandbox,
        &["--profile"],
        3,
        &mpi.compile(PROGRAM),
    ));
    job.lines("pid ", 3);
    wait_for(|| {
        let report = report(&sandbox, &[]);
        let is_there = |call| sites(&report, PROGRAM, call).len() == 1;
        let calls = [
            "rank 0: MPI_Recv",
            "rank 1: MPI_Probe",
            "rank 2: MPI_Barrier",
        ];
        calls.into_iter().all(is_there).ok_or(format!("{report:#}"))
    });
}
on_mpis!(cpp_is_charged_to_its_own_line: debian_mpich, debian_openmpi);

fn a_hung_job_shows_the_call_in_progress(mpi: Mpi) {
    check_hang(|sandbox| run(mpi, sandbox, &["--profile"], 3, &mpi.compile(PROGRAM)));
    // This way, the figures are gathered over MPI.
    check_hang(|sandbox| {
        let mut launch = preloaded(mpi, sandbox, 3);
        launch.arg("MPISCOPE_PROFILE=out").arg(mpi.compile(PROGRAM));
        launch
    });
}

fn check_hang(launch: impl FnOnce(&Sandbox) -> Command) {
    let sandbox = Sandbox::new();
    let mut job = Background::start(launch(&sandbox).arg("hang"));
    job.lines("hanging", 1);
    wait_for(|| {
        let report = report(&sandbox, &[]);
        let has_lasted = |site: &&Value| {
            site["in_progress"] == "2"
                && site["bytes"] == 36
                && site["total_seconds"].as_f64() > Some(0.2)
        };
        sites(&report, PROGRAM, "hung")
            .iter()
            .any(has_lasted)
            .ok_or(format!("{report:#}"))
    });
    // The other ranks wait in MPI_Finalize, of which any gather is a part.
    wait_for(|| {
        let why = sandbox.mpiscope(&["why", "--format", "json"]).json();
        let found = json!([
            why["verdict"],
            why["findings"][0]["kind"],
            why["ranks"][0]["call"],
            why["ranks"][1]["call"]
        ]);
        let expected = json!(["deadlock", "finalized_peer", "MPI_Finalize", "MPI_Finalize"]);
        (found == expected).ok_or(format!("{why:#}"))
    });
}
on_mpis!(a_hung_job_shows_the_call_in_progress: debian_mpich, openmpi_5_0_11);

fn nowhere_to_write_fails_no_job(mpi: Mpi) {
    let (sandbox, hello) = (Sandbox::new(), mpi.compile("hello.c"));
    let full = Finished::run(
        preloaded(mpi, &sandbox, 2)
            .arg("MPISCOPE_PROFILE=/dev/full")
            .arg(&hello),
    );
    assert!(
        full.status.success() && full.stderr.contains("No space left"),
        "{full:?}"
    );
    let absent = Finished::run(&mut run(mpi, &sandbox, &["--profile=no/such"], 2, &hello));
    let told = ["MPI took", "cannot write no/such"]
        .iter()
        .all(|part| absent.stderr.contains(part));
    assert!(absent.status.success() && told, "{absent:?}");
    let spare = format!("mpiscope/{SAVED}");
    assert!(absent.stderr.contains(&spare), "{absent:?}");
    assert_eq!(
        report(&sandbox, &[&spare])["ranks"]
            .as_array()
            .unwrap()
            .len(),
        2
    );

    let fill =
        r#"mkdir full && mount -t tmpfs -o size=4k,mode=700 none full && ! cat /dev/zero >full/up"#;
    Finished::run(sandbox.command("sh").args(["-c", fill])).success();
    let full = sandbox.directory().join("full");
    let mut launch = run(mpi, &sandbox, &["--profile"], 2, &hello);
    let moved = Finished::run(launch.env("XDG_CACHE_HOME", &full).env("HOME", &full));
    let told = ["No space left", "MPI took"].map(|part| moved.stderr.contains(part));
    assert!(moved.status.success() && told == [true; 2], "{moved:?}");
}
on_mpis!(nowhere_to_write_fails_no_job: debian_mpich);
