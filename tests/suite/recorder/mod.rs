//! The recorder, the profile and the list of leaks, on live jobs.

mod agreement;
mod corners;
mod diagnosis;
mod leaks;
mod neighbours;
mod profile;

use std::path::Path;
use std::process::Command;

use mpiscope_tests::{Mpi, Sandbox, product, repository};

/// `mpiscope run` with these options, on a program.
fn run(mpi: Mpi, sandbox: &Sandbox, options: &[&str], ranks: usize, program: &Path) -> Command {
    let mut command = mpi.run(sandbox, options, ranks);
    command.arg(program);
    command
}

/// A launch with a plain `LD_PRELOAD`, to which the caller adds variables and then the program.
fn preloaded(mpi: Mpi, sandbox: &Sandbox, ranks: usize) -> Command {
    let mut command = mpi.mpirun(sandbox, ranks);
    command.args(["env", &format!("LD_PRELOAD={}", library())]);
    command
}

fn library() -> String {
    product("libmpiscope_preload.so").display().to_string()
}

/// The lines of a test program, each with its number.
fn source_lines(name: &str) -> Vec<(String, u64)> {
    let path = repository().join("tests/programs").join(name);
    let source = std::fs::read_to_string(path).unwrap();
    source.lines().map(str::to_owned).zip(1..).collect()
}

/// The number of the line that ends with this comment.
fn line_of(name: &str, comment: &str) -> u64 {
    let marks = [
        format!("/* {comment} */"),
        format!("! {comment}"),
        format!("// {comment}"),
    ];
    let mut lines = source_lines(name).into_iter();
    let found = lines.find(|(line, _)| marks.iter().any(|mark| line.ends_with(mark)));
    found
        .unwrap_or_else(|| panic!("{name} has no {comment:?}"))
        .1
}
