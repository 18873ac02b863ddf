//! The manual tells the truth. `UPDATE=1` rewrites what has drifted.

use std::path::Path;
use std::process::Command;

use mpiscope_tests::{Finished, product, repository};

fn assert_current(path: &Path, truth: &str) {
    if std::env::var_os("UPDATE").is_some() {
        std::fs::write(path, truth).unwrap();
    }
    let written = std::fs::read_to_string(path).unwrap();
    let stale = written.lines().zip(truth.lines()).find(|(a, b)| a != b);
    assert!(written == truth, "{} is stale: {stale:#?}", path.display());
}

#[test]
fn the_snapshot_schema_is_current() {
    let path = repository().join("docs/snapshot.schema.json");
    assert_current(&path, &mpiscope_report::snapshot::schema());
}

/// What a command prints, if it is one that reads a fixture.
fn output_of(line: &str) -> Option<String> {
    let command = line
        .strip_prefix("$ ")
        .filter(|_| line.contains(" fixtures/"))?;
    let arguments = (command.strip_prefix("mpiscope "))
        .or_else(|| command.strip_prefix("cargo run --release -- "))?;
    let mut mpiscope = Command::new(product("mpiscope"));
    mpiscope
        .args(arguments.split(' '))
        .current_dir(repository());
    Some(Finished::run(&mut mpiscope).success())
}

#[test]
fn examples_on_fixtures_are_real_output() {
    let pages = std::fs::read_dir(repository().join("docs")).unwrap();
    let pages = pages.map(|page| page.unwrap().path());
    let mut examples = 0;
    for path in pages.chain([repository().join("README.md")]) {
        if !path.is_file() || path.extension().is_none_or(|extension| extension != "md") {
            continue;
        }
        let page = std::fs::read_to_string(&path).unwrap();
        let (mut truth, mut lines) = (String::new(), page.lines().peekable());
        while let Some(line) = lines.next() {
            truth += &format!("{line}\n");
            if let Some(output) = output_of(line) {
                let is_output = |line: &&str| !line.starts_with("$ ") && !line.starts_with("```");
                while lines.next_if(is_output).is_some() {}
                truth += &output;
                examples += 1;
            }
        }
        assert_current(&path, &truth);
    }
    assert!(examples >= 4, "only {examples} examples were found");
}
