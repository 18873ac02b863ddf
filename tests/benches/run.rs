//! What `mpiscope run` adds to a launch, and what `--watch` takes from a healthy job.
//!
//! Arguments choose among `launch`, `busy`, `sleeper` and `nodes`. The last needs root.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use mpiscope_tests::{Background, Cluster, Cost, Finished, Mpi, Sandbox, median, product};

/// How long each MPI is launched over and over, in seconds.
const LAUNCHING: u64 = 15;
const WATCHED: &str = "openmpi_5_0_11";

fn main() {
    let chosen = Vec::from_iter(std::env::args().skip(1).filter(|it| !it.starts_with('-')));
    let is_chosen = |name: &str| chosen.is_empty() || chosen.iter().any(|it| it == name);
    let sandbox = Sandbox::new();
    if is_chosen("launch") {
        println!("hello-world       turns  launcher, ms   run, ms   added  with figures, ms");
        for mpi in ["openmpi_4_1_6", "openmpi_5_0_11", "debian_mpich"] {
            launches(&sandbox, Mpi::named(mpi));
        }
    }

    println!("\nping-pong  seconds  stopped  others work    sum");
    let mpi = Mpi::named(WATCHED);
    for (name, ranks, seconds) in [("busy", 2, 10), ("sleeper", 3, 50)] {
        if is_chosen(name) {
            let run = mpi.run(&sandbox, &["--watch", "1s"], ranks);
            rally(name, run, &sandbox, seconds);
        }
    }
    if is_chosen("nodes") {
        let cluster = Cluster::new();
        let mut run = cluster.command_for(mpi, product("mpiscope"));
        run.args(["run", "--watch", "30s", "--"]);
        run.args(Cluster::launcher(mpi));
        rally("nodes", run, &cluster.nodes[0], 90);
    }
}

/// Launches with and without `run` take turns, so that drift favours neither.
fn launches(sandbox: &Sandbox, mpi: Mpi) {
    let mut commands = [
        mpi.mpirun(sandbox, 2),
        mpi.run(sandbox, &[], 2),
        mpi.run(sandbox, &["--profile=/dev/null", "--leaks"], 2),
    ];
    for command in &mut commands {
        // The first launch unpacks the libraries.
        milliseconds(command.arg(mpi.compile("hello.c")));
    }
    let (start, mut turns) = (Instant::now(), Vec::new());
    while start.elapsed().as_secs() < LAUNCHING {
        turns.push(commands.each_mut().map(milliseconds));
    }
    let [without, with, figures] =
        [0, 1, 2].map(|side| median(turns.iter().map(|turn| turn[side])));
    let (name, count, added) = (mpi.label(), turns.len(), (with / without - 1.0) * 100.0);
    println!("{name:<16}{count:>7}{without:>14.1}{with:>10.1}{added:>+7.1}%{figures:>18.1}");
}

fn milliseconds(command: &mut Command) -> f64 {
    Cost::of(command.stderr(Stdio::null())).seconds * 1e3
}

/// A round trip varies severalfold with where a virtual machine's processors are put, so this adds
/// up what could slow it: the time that ranks are stopped, and that others work on their `node`.
fn rally(name: &str, mut run: Command, node: &Sandbox, seconds: u64) {
    run.arg(Mpi::named(WATCHED).compile("rally.c"));
    run.arg(seconds.to_string());
    let mut job = Background::start(run.env("OMPI_MCA_mpi_yield_when_idle", "0"));
    job.lines("playing", 1);
    let (before, start) = (work_of_others(node), Instant::now());
    std::thread::sleep(Duration::from_secs(seconds - 1));
    let work = 100.0 * (work_of_others(node) - before) / start.elapsed().as_secs_f64();
    let stopped: f64 = job.lines("stopped ", 1)[0].parse().unwrap();
    assert!(job.wait().success());
    let sum = stopped + work;
    println!("{name:<9}{seconds:>9}{stopped:>8.2}%{work:>12.2}%{sum:>6.2}%");
}

/// The processor seconds of all but the ranks, and of their children that have ended.
fn work_of_others(node: &Sandbox) -> f64 {
    const TICKS_A_SECOND: f64 = 100.0;
    let stats = Finished::run(node.command("sh").args(["-c", "cat /proc/[0-9]*/stat"])).stdout;
    let others = stats.lines().filter(|line| !line.contains("(rally)"));
    let fields = others.filter_map(|line| Some(line.rsplit_once(") ")?.1.split(' ')));
    let ticks = fields.flat_map(|fields| fields.skip(11).take(4));
    ticks.map(|it| it.parse::<f64>().unwrap()).sum::<f64>() / TICKS_A_SECOND
}
