//! The script in real gdb.

use std::path::Path;

use mpiscope_tests::{Background, Finished, Mpi, Sandbox, on_mpis, product, repository};

/// Runs `before`, the script and then `commands`, and gives all that each of those printed.
pub fn gdb(sandbox: &Sandbox, before: &str, commands: &[&str]) -> Vec<String> {
    let script = repository().join("crates/handles/mpiscope-gdb.py");
    gdb_with(sandbox, Some(&product("")), &script, before, commands)
}

fn gdb_with(
    sandbox: &Sandbox,
    libraries: Option<&Path>,
    script: &Path,
    before: &str,
    commands: &[&str],
) -> Vec<String> {
    let mut gdb = sandbox.command("sh");
    gdb.args([
        "-c",
        r#"exec gdb -q -nx -batch "$@" 2>&1"#,
        "gdb",
        "-ex",
        before,
    ]);
    gdb.arg("-x").arg(script).env("LC_ALL", "C");
    gdb.envs(libraries.map(|directory| ("MPISCOPE_LIBRARIES", directory)));
    for command in commands {
        gdb.args(["-ex", r"echo @@\n", "-ex", command]);
    }
    let output = Finished::run(&mut gdb).stdout;
    assert!(
        !output.contains("Python Exception") && !output.contains("Traceback"),
        "{output}"
    );
    output.split("@@\n").skip(1).map(str::to_owned).collect()
}

/// Each command must print the text beside it.
#[track_caller]
pub fn expect(sandbox: &Sandbox, before: &str, cases: &[(&str, &str)]) {
    let outputs = gdb(
        sandbox,
        before,
        &Vec::from_iter(cases.iter().map(|it| it.0)),
    );
    assert_eq!(outputs.len(), cases.len(), "{outputs:?}");
    for ((command, wanted), output) in cases.iter().zip(outputs) {
        assert!(
            output.contains(wanted),
            "`{command}` lacks {wanted}:\n{output}"
        );
    }
}

/// What rank 0 of `objects.c` shows.
#[rustfmt::skip]
const C_HANDLES: [(&str, &str); 22] = [
    ("backtrace", r#"<communicator "grid": rank 0 of 4, world ranks 0-3, Cartesian 2x2>, type=MPI_DOUBLE)"#),
    ("print bridge", r#"<intercommunicator "bridge": rank 1 of 2, world ranks 2,0, facing world ranks 3,1>"#),
    ("print solver", "comm = MPI_COMM_WORLD <communicator: rank 0 of 4, world ranks 0-3>, types = {MPI_INT, 0x"),
    ("print never_set", "= 0xdeadbeef <invalid MPI_Comm>"),
    ("print freed_comm", "<invalid MPI_Comm>"),
    ("print (MPI_Op) grid", "<invalid MPI_Op>"),
    ("print/r never_set", "= (MPI_Comm) 0xdeadbeef\n"),
    ("print many[0]@3", "<receive: from rank 1, tag 102, 1 x MPI_INT, 4 bytes, on grid, pending>}"),
    ("print status", "= <status: source 1, tag 7, 12 bytes, error 0>"),
    ("print merge", "<op: calls merge_pairs, not commutative>"),
    ("print options", "<info: no_locks=true, colour=blue>"),
    ("print window", r#"<window "cells": MPI_Win_allocate, 64 bytes, displacement unit 8, on ring>"#),
    ("mpi describe particle", "struct(blocklengths=[1, 2], displacements=[8, 64])"),
    ("mpi describe ring", "[3] with weights [13]"),
    ("mpi describe solver", "is not the type of an MPI handle"),
    ("mpi fortran comm 1 + 0", "MPI_COMM_SELF: rank 0 of 1"),
    ("mpi fortran comm 999", "not a live MPI_Comm"),
    ("mpi fortran comm 1.5", "neither an integer"),
    ("mpi bogus", "there is no `mpi bogus`"),
    ("mpi handles errhandler", "calls on_error, for communicators"),
    ("mpi queues", "from rank 1  tag 102"),
    ("help mpi fortran", "Usage: mpi fortran KIND EXPR"),
];

pub fn shows_c_handles(sandbox: &Sandbox, pid: &str) {
    expect(sandbox, &format!("attach {pid}"), &C_HANDLES);
}

pub fn shows_inferiors_and_cores(sandbox: &Sandbox, first: &str, second: &str) {
    let attach = format!("attach {second}");
    let several = [
        ("print -elements 1000 -- many", "tag 1099, 1 x MPI_INT"),
        ("gcore core", "Saved corefile"),
        ("add-inferior", ""),
        ("inferior 2", ""),
        (&attach, ""),
        ("print grid", "rank 1 of 4"),
        ("mpi queues", "from rank 0  tag 102"),
        ("inferior 1", ""),
        ("print grid", "rank 0 of 4"),
    ];
    expect(
        sandbox,
        &format!("attach {first}"),
        &[&C_HANDLES[..], &several].concat(),
    );
    let program = Mpi::named("debian_openmpi").compile("objects.c");
    let core = [&[("core core", "")], &C_HANDLES[..]].concat();
    expect(sandbox, &format!("file {}", program.display()), &core);
}

/// Each command must print what the program has said to expect of it.
fn as_the_program_expects(mpi: Mpi, source: &str, prepare: &str, commands: &[&str]) {
    let sandbox = Sandbox::new();
    let program = mpi.compile_with(source, &["-g"]);
    let mut job = Background::start(mpi.mpirun(&sandbox, 1).arg(program));
    let attach = format!("attach {}", job.lines("ready 0 ", 1)[0]);
    let wanted = job.lines("expect ", commands.len());
    let mut cases = vec![(prepare, "")];
    cases.extend(
        commands
            .iter()
            .copied()
            .zip(wanted.iter().map(String::as_str)),
    );
    expect(&sandbox, &attach, &cases);
}

fn shows_cxx_objects(mpi: Mpi) {
    let commands = [
        "print line",
        "print triple",
        "print request",
        "print status",
        "print box",
        "print bare",
        "print $copy = triple",
        "print own",
    ];
    as_the_program_expects(mpi, "cxx_objects.cc", "frame function main", &commands);
}
on_mpis!(shows_cxx_objects: debian_openmpi);

fn shows_fortran_handles(mpi: Mpi) {
    let commands = [
        "print copy",
        "print triple",
        "print request",
        "print status",
        "print unset",
        "mpi fortran comm old_handle",
        "mpi fortran status old_status",
    ];
    as_the_program_expects(
        mpi,
        "fortran_objects.f90",
        "frame function objects",
        &commands,
    );
}
on_mpis!(shows_fortran_handles: debian_openmpi);

#[test]
#[cfg_attr(
    not(feature = "debian"),
    ignore = "needs gdb, which tests/run installs"
)]
fn is_installed_and_harmless_without_mpi() {
    let sandbox = Sandbox::new();
    sandbox.mpiscope(&["install", "--prefix", "here"]).success();
    let script = sandbox
        .directory()
        .join("here/share/mpiscope/mpiscope-gdb.py");
    let source = "typedef int MPI_Comm; MPI_Comm own = 7; int main(void) { return own; }";
    std::fs::write(sandbox.directory().join("plain.c"), source).unwrap();
    Finished::run(sandbox.command("cc").args(["-g", "plain.c"])).success();
    let again = format!("source {}", script.display());
    let commands = [
        "print own",
        "mpi queues",
        "start",
        &again,
        "print own",
        "mpi handles",
    ];
    let outputs = gdb_with(&sandbox, None, &script, "file a.out", &commands);
    assert_eq!(
        [&outputs[0], &outputs[3], &outputs[4]],
        ["$1 = 7\n", "", "$2 = 7\n"]
    );
    assert!(outputs[1].contains("there is no process"), "{outputs:?}");
    assert!(outputs[5].contains("no Open MPI library"), "{outputs:?}");
}
