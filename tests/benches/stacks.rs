//! Times `mpiscope stacks` and `snapshot` beside eu-stack and gdb, and reports how long a rank is paused.

use std::fs::File;
use std::io::BufReader;

use mpiscope_report::{RankSet, Snapshot};
use mpiscope_tests::{Background, Finished, Mpi, Sandbox, median, product, repository};

const RUNS: usize = 5;

/// With this, a program that does not use MPI passes for a job's only rank.
const LONE_RANK: &str = "PMI_RANK=0 PMI_SIZE=1";

const GDB: &str = "gdb -nx -batch -ex 'thread apply all bt'";

const HEAVY_HEADERS: &str = "#include <future>\n#include <iostream>\n#include <regex>\n\
    bool matches(const std::string &text) { return std::regex_match(text, std::regex(text)); }";

const IMPORT_EVERYTHING: &str = "import os, pkgutil, signal, sys\n\
    for module in pkgutil.iter_modules([p for p in sys.path if p.endswith('dynload')]):\n    \
        try: __import__(module.name)\n    \
        except ImportError: pass\n\
    from mpi4py import MPI\n\
    os.write(1, b'pid 0 %d\\n' % os.getpid())\n\
    MPI.COMM_WORLD.recv()";

fn main() {
    println!("median of {RUNS} runs, in ms; the peers run two at a time\n");
    println!(
        "{:34}{:>8}{:>16}{:>16}{:>16}{:>10}{:>16}",
        "", "stacks", "eu-stack -s -i", "eu-stack", "gdb", "snapshot", "pause (most)"
    );
    for name in ["debian_openmpi", "openmpi_5_0_11"] {
        let (mpi, sandbox) = (Mpi::named(name), Sandbox::new());
        let mut job = mpi.start(&sandbox, 64, "calls.c", &[]);
        compare(
            &format!("64 ranks, {}", mpi.label()),
            &sandbox,
            &mut job,
            64,
        );
    }
    python();
    lone_rank("64 threads", "", "threads 64 10");
    lone_rank("10,000 frames", "", "threads 1 10000");
    // One object file, linked many times over, has the debug information of a large program.
    lone_rank(
        "C++, 320 MB of DWARF",
        "$(yes heavy.o | head -400) -Wl,--allow-multiple-definition",
        "rest",
    );
    sparse_core();
}

fn python() {
    let sandbox = Sandbox::new();
    let mut command = Mpi::named("debian_openmpi").mpirun(&sandbox, 8);
    let mut job = Background::start(command.args(["/usr/bin/python3", "-c", IMPORT_EVERYTHING]));
    compare("8 ranks of Python, all modules", &sandbox, &mut job, 8);
}

fn start_awkward(sandbox: &Sandbox, more_objects: &str, arguments: &str) -> Background {
    if more_objects.contains("heavy.o") {
        std::fs::write(sandbox.directory().join("heavy.cc"), HEAVY_HEADERS).unwrap();
        run(
            sandbox,
            "c++ -g -fno-eliminate-unused-debug-types -c heavy.cc",
        );
    }
    let source = repository().join("tests/programs/awkward.c");
    run(
        sandbox,
        &format!(
            "cc -g -O2 -pthread -o awkward {more_objects} {} -lstdc++",
            source.display()
        ),
    );
    let script = format!("ulimit -c unlimited; {LONE_RANK} ./awkward {arguments}; exit");
    Background::start(sandbox.command("bash").args(["-c", &script]))
}

fn lone_rank(title: &str, more_objects: &str, arguments: &str) {
    let sandbox = Sandbox::new();
    let mut job = start_awkward(&sandbox, more_objects, arguments);
    compare(title, &sandbox, &mut job, 1);
}

fn sparse_core() {
    let sandbox = Sandbox::new();
    let mut job = start_awkward(&sandbox, "", "sparse");
    let pid = pids(&mut job, 1);
    run(&sandbox, &format!("kill -ABRT {pid}"));
    job.wait();
    if run(&sandbox, "shopt -s nullglob; echo core*")
        .trim()
        .is_empty()
    {
        return println!("no core: kernel.core_pattern sends it elsewhere");
    }
    row(
        "10 GB sparse core",
        &sandbox,
        "core*",
        [
            "eu-stack -e awkward --core core*".to_owned(),
            format!("{GDB} awkward core*"),
        ],
    );
}

fn compare(title: &str, sandbox: &Sandbox, job: &mut Background, ranks: usize) {
    let pids = pids(job, ranks);
    // Ranks that spin would take the processors from both tools.
    run(sandbox, &format!("sleep 1; kill -STOP {pids}"));
    let on_each = |peer| match ranks {
        1 => format!("{peer} --pid={pids}"),
        _ => format!("printf -- '--pid=%s\\n' {pids} | xargs -P2 -n1 {peer}"),
    };
    row(title, sandbox, "", ["eu-stack -n0", GDB].map(on_each));
}

fn row(title: &str, sandbox: &Sandbox, job: &str, [eu_stack, gdb]: [String; 2]) {
    let mpiscope = product("mpiscope").display().to_string();
    let commands = [
        format!("{mpiscope} stacks {job}"),
        format!("{eu_stack} -s -i"),
        eu_stack,
        format!("{mpiscope} snapshot --patience 0s {job} -o saved"),
    ];
    // In turn, so that whatever else the machine does falls on all alike.
    let rounds = [(); RUNS].map(|()| commands.each_ref().map(|command| time(sandbox, command)));
    let [stacks, lines, plain, snapshot] =
        [0, 1, 2, 3].map(|column| median(rounds.map(|round| round[column])));
    let beside = |peer: f64| format!("{peer:.1} ({:.1}x)", peer / stacks);
    // It takes so long that one run tells enough.
    let gdb = beside(time(sandbox, &format!("{gdb} 2>/dev/null")));
    let (lines, plain, pause) = (beside(lines), beside(plain), pauses(sandbox));
    println!("{title:34}{stacks:8.1}{lines:>16}{plain:>16}{gdb:>16}{snapshot:10.1}{pause:>16}");
}

/// The median and the longest pause in the last snapshot.
fn pauses(sandbox: &Sandbox) -> String {
    let file = File::open(sandbox.directory().join("saved")).unwrap();
    let (snapshot, all) = (
        Snapshot::read(&mut BufReader::new(file)).unwrap(),
        RankSet::all(),
    );
    let looks = snapshot.looks(&all);
    let pauses: Vec<_> = looks.map(|(_, look)| look.paused_us as f64 / 1e3).collect();
    let longest = pauses.iter().copied().fold(0.0, f64::max);
    format!("{:.1} ({longest:.1})", median(pauses))
}

fn pids(job: &mut Background, ranks: usize) -> String {
    let lines = job.lines("pid ", ranks);
    let pids: Vec<_> = lines
        .iter()
        .filter_map(|line| line.split(' ').nth(1))
        .collect();
    pids.join(" ")
}

/// In milliseconds. The shell does the timing, to leave out the cost of entering the sandbox.
fn time(sandbox: &Sandbox, command: &str) -> f64 {
    let script = format!(
        "start=${{EPOCHREALTIME//[.,]}}; {command} >/dev/null; echo $((${{EPOCHREALTIME//[.,]}} - start))"
    );
    run(sandbox, &script).trim().parse::<f64>().unwrap() / 1e3
}

fn run(sandbox: &Sandbox, script: &str) -> String {
    Finished::run(sandbox.command("bash").args(["-ec", script])).success()
}
