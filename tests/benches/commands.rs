//! Every reading command and format, live, on cores and on a snapshot, as a rank's state grows.

use std::process::Stdio;
use std::time::Instant;

use mpiscope_tests::{Finished, Mpi, Sandbox, product, repository};

/// Communicators, and requests on each of two ranks.
const SIZES: [(u32, u32); 3] = [(10, 100), (1000, 100_000), (10_000, 1_000_000)];

const READERS: [&str; 9] = [
    "why",
    "why --format json",
    "why --format dot",
    "why --format html",
    "queues",
    "queues --format json",
    "handles",
    "handles --format json",
    "stacks",
];

/// Each command's label and seconds.
fn measure(communicators: u32, requests: u32) -> Vec<(String, f64)> {
    let sandbox = Sandbox::new();
    let sizes = [communicators, requests].map(|count| count.to_string());
    let mut job =
        Mpi::named("openmpi_5_0_11").start(&sandbox, 2, "crowded.c", &[&sizes[0], &sizes[1]]);
    let pids = job.lines("pid ", 2);
    Finished::run(sandbox.command("gcore").args(&pids)).success();
    let cores = format!("core.{} core.{}", pids[0], pids[1]);

    let mut commands = vec!["ps".to_owned(), "snapshot -o saved".to_owned()];
    commands.push("queues --dll PLUGIN".to_owned());
    commands.extend(READERS.map(str::to_owned));
    commands.extend(READERS.map(|reader| format!("{reader} saved")));
    commands.extend(["why", "queues", "handles", "stacks"].map(|reader| format!("{reader} CORES")));
    let mut commands: Vec<_> = commands
        .iter()
        .map(|words| format!("mpiscope {words}"))
        .collect();
    commands.push("gdb -p PID".to_owned());
    commands.extend(["queues", "handles"].map(|what| format!("gdb -p PID -ex 'mpi {what}'")));

    let script = repository().join("crates/handles/mpiscope-gdb.py");
    let time = |label: String| {
        let words = label
            .replace("CORES", &cores)
            .replace("PID", &pids[0])
            .replace("PLUGIN", "\"$2\"");
        let words = words
            .replace("mpiscope", "\"$0\"")
            .replace("gdb", "gdb -batch -x \"$1\"");
        let mut shell = sandbox.command("sh");
        shell
            .args(["-c", &words])
            .arg(product("mpiscope"))
            .arg(&script)
            .arg(product("libmpiscope_msgq.so"));
        let start = Instant::now();
        Finished::run(shell.stdout(Stdio::null())).success();
        (label, start.elapsed().as_secs_f64())
    };
    commands.into_iter().map(time).collect()
}

fn main() {
    let columns = SIZES.map(|(communicators, requests)| measure(communicators, requests));
    let heads = SIZES.map(|(communicators, requests)| format!("{communicators}, {requests}"));
    println!(
        "| seconds, by communicators and requests | {} |",
        heads.join(" | ")
    );
    for (row, (label, _)) in columns[0].iter().enumerate() {
        let cells = columns
            .each_ref()
            .map(|column| format!("{:.2}", column[row].1));
        println!("| `{label}` | {} |", cells.join(" | "));
    }
}
