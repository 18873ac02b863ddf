//! The recorder beside other software: tools, languages, and MPIs that it does not know.

use mpiscope_tests::{Background, Finished, Mpi, Sandbox, on_mpis, repository, wait_for};
use serde_json::json;

use super::{library, preloaded};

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
        (calls.concat() == expected)
            .then_some(())
            .ok_or(format!("{calls:?}"))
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
    let build =
        "cc -DLIBRARY -shared -fPIC \"$0\" -o libmpi.so && cc -fPIE \"$0\" ./libmpi.so -o program";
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
}
