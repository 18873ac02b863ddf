//! The library as a debugger written in C meets it.

use std::path::Path;
use std::process::Command;

use mpiscope_tests::{
    Finished, Fixture, Mpi, build_driver, by_queue, compare, exports, product, repository, valgrind,
};

const PLUGIN: &str = "libmpiscope_msgq.so";

fn drive(flags: &[&str], cycles: &str, command: fn(&Path) -> Command) {
    let (directory, fixture) = (tempfile::tempdir().unwrap(), Fixture::load("5.0.11"));
    let recording = directory.path().join("rank");
    std::fs::write(&recording, fixture.image.to_string()).unwrap();
    let mut driver = command(&build_driver("queues.c", directory.path(), flags));
    let finished = Finished::run(driver.arg(product(PLUGIN)).arg(recording).arg(cycles));
    assert_eq!(finished.stderr, "");
    let answer = by_queue(finished.success().lines().map(str::to_owned).collect());
    compare(&fixture.truth, &answer).unwrap_or_else(|difference| panic!("{difference}"));
}

#[test]
fn answers_and_survives_misuse() {
    drive(&[], "3", |driver| Command::new(driver));
}

#[test]
#[cfg_attr(
    not(feature = "debian"),
    ignore = "needs Open MPI's header, which tests/run installs"
)]
fn suits_a_debugger_built_with_open_mpis_header() {
    let mut mpicc = Command::new(Mpi::named("debian_openmpi").tool("mpicc"));
    let directories = Finished::run(mpicc.arg("--showme:incdirs")).success();
    let mut flags = vec![r#"-DMQS_HEADER="ompi/debuggers/msgq_interface.h""#];
    flags.extend(
        directories
            .split_whitespace()
            .flat_map(|directory| ["-isystem", directory]),
    );
    drive(&flags, "0", |driver| Command::new(driver));
}

#[test]
#[cfg_attr(
    not(feature = "debian"),
    ignore = "needs valgrind, which tests/run installs"
)]
fn leaks_nothing_in_a_hundred_cycles_with_failing_reads() {
    drive(&[], "100", valgrind);
}

#[test]
fn exports_exactly_what_the_header_declares() {
    let header = std::fs::read_to_string(repository().join("include/mqs.h")).unwrap();
    let prototypes = header
        .lines()
        .filter(|line| line.ends_with(");") && !line.starts_with(' '));
    let names = prototypes.filter_map(|line| line.split('(').next()?.rsplit([' ', '*']).next());
    let mut declared: Vec<_> = names.collect();
    declared.sort_unstable();
    assert_eq!(exports(&product(PLUGIN)), declared);
}
