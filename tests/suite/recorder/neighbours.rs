//! The recorder beside other software: tools, languages, and MPIs that it does not know.

use std::fs::File;
use std::io::BufReader;

use mpiscope_inspect::model::Communicator;
use mpiscope_report::{RankSet, Snapshot};
use mpiscope_tests::{Background, Finished, Mpi, Sandbox, on_mpis, repository, wait_for};
use serde_json::json;

use super::{library, preloaded};
use crate::host::calls::await_calls;
use crate::host::cores::gcore;
use crate::host::pids;

fn another_tool_sees_every_call(mpi: Mpi) {
    let tool = mpi
        .compile_with("recorder/other_tool.c", &["-shared", "-fPIC"])
        .display()
        .to_string();
    let (sandbox, program) = (Sandbox::new(), mpi.compile("call_cost.c"));
    for order in [[library(), tool.clone()], [tool, library()]] {
        let mut launch = mpi.mpirun(&sandbox, 1);
        launch.args([
            "env",
            "MPISCOPE_PROFILE=out",
            &format!("LD_PRELOAD={}", order.join(":")),
        ]);
        let output = Finished::run(launch.arg(&program).args(["self", "100"])).success();
        assert!(output.contains("the tool saw 100 sends"), "{output}");
        let report = sandbox
            .mpiscope(&["profile", "out", "--format", "json"])
            .json();
        let sends = report["sites"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|site| site["call"] == "MPI_Send");
        assert_eq!(Vec::from_iter(sends.map(|site| &site["calls"])), [100]);
    }
}
on_mpis!(another_tool_sees_every_call: debian_mpich, debian_openmpi);

/// Python loads MPI privately, and its objects travel by matched probes.
fn python_is_recorded(mpi: Mpi) {
    let sandbox = Sandbox::new();
    let mut launch = preloaded(mpi, &sandbox, 3);
    launch
        .args(["MPISCOPE_PROFILE=1", "/usr/bin/python3"])
        .arg(repository().join("tests/programs/calls.py"));
    Background::start(&mut launch).lines("pid ", 3);
    wait_for(|| {
        let report = sandbox.mpiscope(&["profile", "--format", "json"]).json();
        let sites = report["sites"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|site| site["in_progress"] != "");
        let mut calls: Vec<_> = sites
            .map(|site| json!([site["in_progress"], site["call"]]).to_string())
            .collect();
        calls.sort();
        let expected = r#"["0","MPI_Mprobe"]["1","MPI_Barrier"]["2","MPI_Wait"]"#;
        (calls.concat() == expected).ok_or(format!("{calls:?}"))
    });
}
on_mpis!(python_is_recorded: debian_openmpi);

fn memory_stays_flat_as_tags_change(mpi: Mpi) {
    let (sandbox, program) = (Sandbox::new(), mpi.compile("call_cost.c"));
    let kilobytes = |rounds| -> f64 {
        let output = Finished::run(
            preloaded(mpi, &sandbox, 1)
                .arg(&program)
                .args(["tags", rounds]),
        );
        output.success().trim().parse().unwrap()
    };
    // Eight bytes a tag would add 4 MB.
    let (few, many) = (kilobytes("1000"), kilobytes("500000"));
    assert!(many < few + 2000.0, "{few} kB became {many} kB");
}
on_mpis!(memory_stays_flat_as_tags_change: debian_mpich);

#[test]
fn an_unknown_interface_is_passed_through() {
    let sandbox = Sandbox::new();
    let build = r#"cc -DLIBRARY -shared -fPIC "$0" -o libmpi.so &&
        cc -shared -fPIC "$0" ./libmpi.so -o module.so && cc -fPIE "$0" ./libmpi.so -ldl -o program"#;
    let source = repository().join("tests/programs/recorder/strange_mpi.c");
    Finished::run(sandbox.command("sh").args(["-c", build]).arg(source)).success();
    let settings = [
        "PMI_RANK=0",
        "PMI_SIZE=1",
        &format!("LD_PRELOAD={}", library()),
    ];
    let mut job = Background::start(sandbox.command("env").args(settings).arg("./program"));
    job.lines("returned ", 1);
    assert_eq!(job.output(), "got 1 2 3 4 5 6 7 8 9 10 11 0\nreturned 30\n");
    let error = sandbox.mpiscope(&["queues"]).error();
    assert!(error.contains("calls were not recorded"), "{error}");
    let receipt = sandbox.mpiscope(&["snapshot", "-o", "saved"]).stderr;
    assert!(receipt.contains("binary interfaces"), "{receipt}");
}

#[test]
#[cfg_attr(
    not(feature = "debian"),
    ignore = "needs Debian's Python, which tests/run installs"
)]
fn a_process_without_mpi_may_ask_whether_it_has_started() {
    let script = "import ctypes as c; flag = c.c_int(1); \
                  print(c.CDLL(None).MPI_Initialized(c.byref(flag)), flag.value)";
    let sandbox = Sandbox::new();
    let mut python = sandbox.command("/usr/bin/python3");
    let answer = Finished::run(python.args(["-c", script]).env("LD_PRELOAD", library()));
    assert_eq!(answer.success(), "0 0\n");
}

/// The program first catches an exception that an error handler throws through the recorder.
fn cpp_is_recorded_and_read_from_cores(mpi: Mpi) {
    let (sandbox, program) = (Sandbox::new(), mpi.compile("cpp_calls.cc"));
    let mut job = Background::start(preloaded(mpi, &sandbox, 3).arg(program));
    let pids = pids(&mut job, 3);
    await_calls(&sandbox, "cpp_calls.cc", &[]);
    let saved = sandbox.mpiscope(&["snapshot", "-o", "saved"]);
    let saved = Snapshot::read(&mut BufReader::new(
        File::open(sandbox.directory().join("saved")).unwrap_or_else(|_| panic!("{saved:?}")),
    ))
    .unwrap();
    let (_, state) = saved.states(&RankSet::all()).next().unwrap();
    let is_doubted = |it: &Communicator| it.ledger.as_ref().unwrap().unmodelled.is_some();
    // The world, and then `MPI_COMM_SELF`, on which the send failed.
    assert_eq!(
        Vec::from_iter(state.communicators.iter().map(is_doubted)),
        [false, true]
    );
    let cores = gcore(&sandbox, &pids);
    for job in [Vec::new(), cores.iter().map(String::as_str).collect()] {
        let why = [&["why", "--format", "json"], &job[..]].concat();
        let why = sandbox.mpiscope(&why).json();
        let waits = [0, 1, 2]
            .map(|rank| json!([why["ranks"][rank]["call"], why["ranks"][rank]["waits_for"]]));
        assert_eq!(
            json!([why["verdict"], waits]),
            json!([
                "deadlock",
                [
                    ["MPI_Recv", [1]],
                    ["MPI_Probe", [0]],
                    ["MPI_Barrier", [0, 1]]
                ]
            ]),
            "{why:#}"
        );
    }
}
on_mpis!(cpp_is_recorded_and_read_from_cores: debian_mpich);
