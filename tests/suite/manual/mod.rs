//! The manual tells the truth. `UPDATE=1` rewrites what has drifted.

mod live;
pub mod page;

use std::process::Command;

use mpiscope_tests::{Finished, product, repository};
use page::{Page, is_updating};

#[test]
fn the_snapshot_schema_is_current() {
    let path = repository().join("docs/snapshot.schema.json");
    let schema = mpiscope_report::snapshot::schema();
    if is_updating() {
        std::fs::write(&path, &schema).unwrap();
    }
    let written = std::fs::read_to_string(&path).unwrap();
    assert!(written == schema, "{} is stale", path.display());
}

#[test]
fn examples_on_fixtures_are_real_output() {
    let run = |command: &str| {
        let command = command.replace("cargo run --release --", "mpiscope");
        let mut mpiscope = Command::new(product("mpiscope"));
        mpiscope.args(command.split(' ').skip(1));
        Finished::run(mpiscope.current_dir(repository())).success()
    };
    for name in ON_FIXTURES {
        Page::read(name).check(str::to_owned, |commands| {
            commands.iter().copied().map(run).collect()
        });
    }
}

const ON_FIXTURES: [&str; 3] = ["README.md", "docs/queues.md", "docs/why.md"];

/// Each has a test in [`live`], but for the first, whose test needs a cluster.
const LIVE: [&str; 8] = [
    "clusters", "gdb", "handles", "install", "jobs", "profile", "run", "stacks",
];

#[test]
fn no_example_goes_unchecked() {
    let files = std::fs::read_dir(repository().join("docs")).unwrap();
    for file in files.map(|file| file.unwrap().file_name().into_string().unwrap()) {
        let Some(topic) = file.strip_suffix(".md") else {
            continue;
        };
        let name = format!("docs/{file}");
        let has_test = LIVE.contains(&topic) || ON_FIXTURES.contains(&&*name);
        assert_eq!(Page::read(&name).has_examples(), has_test, "{name}");
    }
}
