//! The library as a debugger written in C meets it.

use std::path::Path;
use std::process::Command;

use mpiscope_inspect::{Address, DataModel};
use mpiscope_tests::{
    Finished, Fixture, Image, Synthetic, build_driver, exports, product, repository, valgrind,
};

use super::{RECORDING, truth};

const PLUGIN: &str = "libmpiscope_handles.so";

/// `limits` are the driver's cycles and fetches.
fn drive(image: &Image, handle: Address, limits: [&str; 2], run: fn(&Path) -> Command) -> String {
    let directory = tempfile::tempdir().unwrap();
    let recording = directory.path().join("rank");
    std::fs::write(&recording, image.to_string()).unwrap();
    let mut driver = run(&build_driver("handles.c", directory.path(), &[]));
    driver.arg(product(PLUGIN)).arg(recording).args(limits);
    let finished = Finished::run(driver.arg(handle.to_string()));
    assert_eq!(finished.stderr, "");
    finished.success()
}

fn drive_the_grid(cycles: &str, run: fn(&Path) -> Command) {
    let fixture = Fixture::load(RECORDING);
    let mut objects = truth::parse(&fixture.truth).into_iter();
    let grid = objects.find(|it| it.facts["name"] == "grid").unwrap();
    assert_eq!(
        drive(&fixture.image, grid.handle, [cycles, "1000"], run),
        "grid: rank 1 of 4, last member 3, flags 0x2, dim 2/0, dim 2/1, 1 attributes, 3 requests\n"
    );
}

#[test]
fn answers_and_survives_misuse() {
    drive_the_grid("10", |driver| Command::new(driver));
}

#[test]
#[cfg_attr(
    not(feature = "debian"),
    ignore = "needs valgrind, which tests/run installs"
)]
fn leaks_nothing_in_a_hundred_cycles_with_each_allocation_failing() {
    drive_the_grid("100", valgrind);
}

#[test]
fn a_hundred_thousand_members_take_at_most_a_hundred_fetches() {
    const FORTRAN_HANDLE: [usize; 2] = [204, 296];
    let mut rank = Synthetic::new(DataModel::NATIVE, 1);
    // One peer in ten has been contacted, and so has an object of its own to be read.
    let world = rank.group(&Vec::from_iter(0..100_000));
    let mut entries = [0; 8];
    mpiscope_inspect::Target::read(&rank.image, rank.at(world, [20, 32]), &mut entries).unwrap();
    let entries = Address(u64::from_ne_bytes(entries));
    for peer in (1..100_000).step_by(10) {
        let process = rank.process(peer);
        rank.put_word(entries, [8 * peer as usize; 2], process);
    }
    let large = rank.communicator("large", world, 0);
    rank.put_int(large, FORTRAN_HANDLE, 3);
    rank.class("opal_info_t", [36, 72]);
    rank.global("ompi_message_free_list", [8; 2]);
    for kind in [
        "group",
        "datatype",
        "op",
        "info",
        "errhandler",
        "request",
        "message",
    ] {
        rank.table(&format!("ompi_{kind}_f_to_c_table"), &[]);
    }
    let null = Address::NULL;
    rank.table("ompi_comm_f_to_c_table", &[null, null, null, large]);
    assert_eq!(
        drive(&rank.image, large, ["0", "100"], |it| Command::new(it)),
        "large: rank 0 of 100000, last member 99999, flags 0, 0 attributes, 0 requests\n"
    );
}

#[test]
fn exports_exactly_what_the_headers_declare() {
    let read = |name| std::fs::read_to_string(repository().join("include").join(name)).unwrap();
    let headers = read("mpidbg.h") + &read("mpiscope.h");
    let starts = ["int ", "void ", "char ", "const ", "extern "];
    let declares =
        |line: &&str| starts.iter().any(|it| line.starts_with(it)) && !line.ends_with('{');
    let lines = headers.lines().filter(declares);
    let names = lines.filter_map(|line| line.split(['(', ';']).next()?.rsplit([' ', '*']).next());
    let mut declared: Vec<_> = names.collect();
    declared.sort_unstable();
    assert_eq!(exports(&product(PLUGIN)), declared);
}
