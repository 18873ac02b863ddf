//! What `mpiscope run` adds to a launch, and what `--watch` takes from a healthy job.

use std::process::Command;
use std::time::Instant;

use mpiscope_tests::{Finished, Mpi, Sandbox};

const LAUNCHES: usize = 31;
const LOOPS: usize = 7;

/// The median of `measure` for each command, which take turns so that drift favours neither.
fn medians<const N: usize>(
    mut commands: [Command; N],
    runs: usize,
    measure: fn(&mut Command) -> f64,
) -> [f64; N] {
    let mut samples = [const { Vec::new() }; N];
    for _ in 0..runs {
        for (command, samples) in commands.iter_mut().zip(&mut samples) {
            samples.push(measure(command));
        }
    }
    samples.map(|mut samples| {
        samples.sort_by(f64::total_cmp);
        samples[runs / 2]
    })
}

fn milliseconds(command: &mut Command) -> f64 {
    let start = Instant::now();
    Finished::run(command).success();
    start.elapsed().as_secs_f64() * 1e3
}

fn printed_number(command: &mut Command) -> f64 {
    Finished::run(command).success().trim().parse().unwrap()
}

fn row(name: &str, [without, with]: [f64; 2]) {
    let added = (with / without - 1.0) * 100.0;
    println!("{name:<16} {without:>10.1} {with:>10.1} {added:>+7.1}%");
}

fn main() {
    let sandbox = Sandbox::new();
    println!("{:<16} {:>10} {:>10}", "hello, ms", "launcher", "run");
    for mpi in ["openmpi_4_1_6", "openmpi_5_0_11", "debian_mpich"].map(Mpi::named) {
        let mut commands = [mpi.mpirun(&sandbox, 2), mpi.run(&sandbox, &[], 2)];
        for command in &mut commands {
            command.arg(mpi.compile("hello.c"));
        }
        row(&mpi.label(), medians(commands, LAUNCHES, milliseconds));
    }

    println!(
        "\n{:<16} {:>10} {:>10}",
        "round trip, ns", "run", "--watch 1s"
    );
    let mpi = Mpi::named("openmpi_5_0_11");
    let mut commands = [
        mpi.run(&sandbox, &[], 2),
        mpi.run(&sandbox, &["--watch", "1s"], 2),
    ];
    for command in &mut commands {
        command
            .arg(mpi.compile("rally.c"))
            .env("OMPI_MCA_mpi_yield_when_idle", "0");
    }
    row(&mpi.label(), medians(commands, LOOPS, printed_number));
}
