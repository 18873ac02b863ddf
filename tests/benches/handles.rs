//! Times handles through the command, the C interface and gdb, beside gdb without the script.

use std::process::Command;
use std::time::Duration;

use mpiscope_inspect::model::HandleKind;
use mpiscope_inspect::{Address, Inspector, Target};
use mpiscope_tests::{
    Cost, Finished, Image, Mpi, Recorder, Sandbox, StagedRank, build_driver, median, product,
    repeatedly, repository, staged_ranks,
};
use serde_json::Value;

/// What `mpidbg.h` has a query for.
const QUERIED: [HandleKind; 4] = [
    HandleKind::Communicator,
    HandleKind::Errhandler,
    HandleKind::Request,
    HandleKind::Status,
];

/// Each query's name and microseconds, from a C debugger that has the rank's memory at hand.
fn queries(sandbox: &Sandbox, rank: &StagedRank) -> String {
    let directory = sandbox.directory();
    let truth = std::fs::read_to_string(directory.join("truth-0")).unwrap();
    let first = |kind: HandleKind| {
        let mut objects = truth.lines().map(|line| line.parse::<Value>().unwrap());
        let object = objects.find(|it| it["kind"] == kind.name()).unwrap();
        (kind, Address(object["handle"].as_u64().unwrap()))
    };
    let handles = QUERIED.map(first);
    let image = rank.read(|target| recorded(target, handles));
    std::fs::write(directory.join("image"), image.to_string()).unwrap();
    let mut driver = Command::new(build_driver("timing.c", directory, &["-O2"]));
    driver.args([product("libmpiscope_handles.so"), directory.join("image")]);
    Finished::run(driver.args(handles.map(|(_, handle)| handle.to_string()))).success()
}

fn recorded(target: &dyn Target, asked: [(HandleKind, Address); 4]) -> Image {
    let recorder = Recorder::new(target);
    let inspector = Inspector::new(&recorder).unwrap();
    inspector.constants(&recorder);
    for (kind, handle) in asked {
        let handles = inspector.handles(&recorder).unwrap();
        let object = handles.object(kind, handle).unwrap().unwrap();
        handles.dependents(&object).unwrap();
    }
    recorder.into_image()
}

/// The seconds that gdb takes over a command, not counting its start or the script's first use.
fn in_gdb(sandbox: &Sandbox, pid: &str, with_script: bool, command: &str) -> Duration {
    let mut gdb = sandbox.command("gdb");
    gdb.args(["-q", "-nx", "-batch", "-p", pid]);
    if with_script {
        let script = repository().join("crates/handles/mpiscope-gdb.py");
        gdb.arg("-x").arg(script);
    }
    let run = format!("lambda: gdb.execute('{command}', to_string=True)");
    let timer = format!("python import timeit; print('took', min(timeit.repeat({run}, number=1)))");
    gdb.args(["-ex", "set print elements unlimited", "-ex", &timer]);
    let output = Finished::run(gdb.env("MPISCOPE_LIBRARIES", product(""))).success();
    let seconds = output.lines().find_map(|line| line.strip_prefix("took "));
    Duration::from_secs_f64(seconds.unwrap().parse().unwrap())
}

fn main() {
    println!(
        "{:>8}  {:<34}  time",
        "requests", "4 ranks of Debian's Open MPI"
    );
    for requests in ["100", "1000"] {
        let sandbox = Sandbox::new();
        let mut job = Mpi::named("debian_openmpi").start(&sandbox, 4, "objects.c", &[requests]);
        let ranks = staged_ranks(&sandbox, &mut job, 4);
        let pid = &job.lines("ready 0 ", 1)[0];
        let row = |what: &str, time: Duration| println!("{requests:>8}  {what:<34}  {time:.1?}");
        for format in ["text", "json"] {
            let mut command = sandbox.command(product("mpiscope"));
            command.args(["handles", "--format", format]);
            let seconds = median(repeatedly(5, || Cost::of(&mut command).seconds));
            row(
                &format!("mpiscope handles --format {format}"),
                Duration::from_secs_f64(seconds),
            );
        }
        for line in queries(&sandbox, &ranks[0]).lines() {
            let (query, microseconds) = line.split_once(' ').unwrap();
            row(
                query,
                Duration::from_secs_f64(microseconds.parse::<f64>().unwrap() / 1e6),
            );
        }
        let print = format!("print many[0]@{requests}");
        row(
            "gdb: print, as bare pointers",
            in_gdb(&sandbox, pid, false, &print),
        );
        for command in [&print, "mpi handles", "mpi queues"] {
            row(
                &format!("gdb: {command}"),
                in_gdb(&sandbox, pid, true, command),
            );
        }
    }
}
