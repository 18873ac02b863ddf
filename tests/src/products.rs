//! The command and libraries under test.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;

use crate::Finished;

/// Every report, in every format.
pub const REPORTS: [&str; 16] = [
    "why",
    "why --format json",
    "why --format dot",
    "why --format html",
    "queues",
    "queues --format json",
    "stacks",
    "stacks --format json",
    "handles",
    "handles --format json",
    "ps",
    "ps --format json",
    "profile",
    "profile --format json",
    "profile --format csv",
    "profile --format folded",
];

/// The root of the checkout.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The path of a built file, such as `mpiscope` or `libmpiscope_msgq.so`.
pub fn product(name: &str) -> PathBuf {
    static DIRECTORY: LazyLock<PathBuf> = LazyLock::new(build);
    DIRECTORY.join(name)
}

/// Cargo builds no other package's binary or cdylib for a test, so ask for them.
fn build() -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--quiet", "--workspace", "--exclude"]);
    cargo.arg(env!("CARGO_PKG_NAME")).current_dir(repository());
    // Asking for examples makes cargo pick features as it does for tests, so nothing builds twice.
    cargo.args(["--lib", "--bins", "--examples"]);
    if !cfg!(debug_assertions) {
        cargo.arg("--release");
    }
    // Build scripts watch these, and would run again if they saw this package's values.
    for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("CARGO_PKG_")) {
        cargo.env_remove(name);
    }
    cargo.arg("--message-format=json-render-diagnostics");
    let messages = Finished::run(&mut cargo).success();
    let command = messages.lines().find_map(|line| {
        let message: Value = line.parse().ok()?;
        let path = PathBuf::from(message["executable"].as_str()?);
        path.ends_with("mpiscope").then_some(path)
    });
    command.unwrap().parent().unwrap().to_owned()
}
