//! The C debugger of `tests/driver`.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Finished, repository};

/// Builds one of its front ends, such as `queues.c`, into `directory`.
pub fn build_driver(front_end: &str, directory: &Path, flags: &[&str]) -> PathBuf {
    let (sources, driver) = (repository().join("tests/driver"), directory.join("driver"));
    let mut cc = Command::new("cc");
    cc.args(["-g", "-Wall", "-Wextra", "-Werror"]).args(flags);
    cc.arg("-I").arg(repository().join("include"));
    cc.args([sources.join(front_end), sources.join("debugger.c")]);
    Finished::run(cc.arg("-ldl").arg("-o").arg(&driver)).success();
    driver
}

/// A command that fails on any leak or invalid access.
pub fn valgrind(program: &Path) -> Command {
    let mut valgrind = Command::new("valgrind");
    valgrind.args(["--quiet", "--error-exitcode=99", "--leak-check=full"]);
    valgrind
        .arg("--errors-for-leak-kinds=definite,indirect,possible")
        .arg(program);
    valgrind
}

/// The names that a library defines for the dynamic linker, sorted.
pub fn exports(library: &Path) -> Vec<String> {
    let mut nm = Command::new("nm");
    nm.args(["--dynamic", "--defined-only", "--format=just-symbols"]);
    let mut names: Vec<_> = Finished::run(nm.arg(library))
        .success()
        .lines()
        .map(str::to_owned)
        .collect();
    names.sort();
    names
}
