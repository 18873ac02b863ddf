//! Times handles through the command and through gdb, beside gdb without the script.

use std::time::{Duration, Instant};

use mpiscope_tests::{Finished, Mpi, Sandbox, product, repository};

fn best_of_three(run: impl Fn() -> Finished) -> Duration {
    let time = |_| {
        let start = Instant::now();
        run().success();
        start.elapsed()
    };
    (0..3).map(time).min().unwrap()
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
        job.lines("ready ", 4);
        let pid = &job.lines("ready 0 ", 1)[0];
        let row = |what: &str, time: Duration| println!("{requests:>8}  {what:<34}  {time:.1?}");
        for format in ["text", "json"] {
            let time = best_of_three(|| sandbox.mpiscope(&["handles", "--format", format]));
            row(&format!("mpiscope handles --format {format}"), time);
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
