//! Finding ranks, stopping them without harm, and reading their stacks, files and cores.

pub mod calls;
pub mod cores;
mod debug_files;
mod dll;
mod harm;
mod jobs;
mod limits;
mod misuse;
mod threads;
mod unwinding;

use std::path::PathBuf;
use std::process::Command;

use mpiscope_tests::{Background, Finished, Sandbox, repository, wait_for};
use serde_json::Value;

/// Runs a command without root's power over other processes and their files.
const UNPRIVILEGED: [&str; 3] = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"];

fn source(name: &str) -> PathBuf {
    repository().join("tests/programs").join(name)
}

/// Builds a program that needs no MPI into the sandbox's directory.
fn cc(sandbox: &Sandbox, name: &str, output: &str, flags: &[&str]) -> PathBuf {
    let output = sandbox.directory().join(output);
    let mut command = Command::new("cc");
    command.arg(source(name)).args(flags);
    Finished::run(command.args(["-pthread", "-ldl", "-o"]).arg(&output)).success();
    output
}

fn shell(sandbox: &Sandbox, script: &str) -> String {
    Finished::run(sandbox.command("bash").args(["-ec", script])).success()
}

/// Starts a program with the environment of a job's only rank, and waits for its process id.
fn lone_rank(sandbox: &Sandbox, words: &[&str]) -> (Background, u32) {
    let mut command = sandbox.command(words[0]);
    command.args(&words[1..]);
    let mut job = Background::start(command.envs([("PMI_RANK", "0"), ("PMI_SIZE", "1")]));
    let pid = pids(&mut job, 1)[0];
    (job, pid)
}

/// The process ids that the ranks print, in order of rank.
pub fn pids(job: &mut Background, ranks: usize) -> Vec<u32> {
    let parse = |line: &String| {
        line.split(' ')
            .map(|n| n.parse().unwrap())
            .collect::<Vec<u32>>()
    };
    let mut pairs: Vec<_> = job.lines("pid ", ranks).iter().map(parse).collect();
    pairs.sort();
    pairs.iter().map(|pair| pair[1]).collect()
}

/// The letter for each thread's state, such as `T` for stopped.
fn states(sandbox: &Sandbox, pid: u32) -> String {
    let script = format!("cat /proc/{pid}/task/*/stat 2>/dev/null | cut -d' ' -f3 | tr -d '\\n'");
    shell(sandbox, &script)
}

/// The number of the line of a test program that holds `marker`.
fn line_of(name: &str, marker: &str) -> u64 {
    let text = std::fs::read_to_string(source(name)).unwrap();
    let index = text.lines().position(|line| line.contains(marker));
    index.unwrap_or_else(|| panic!("{name} lacks {marker:?}")) as u64 + 1
}

fn list(value: &Value) -> &[Value] {
    value
        .as_array()
        .unwrap_or_else(|| panic!("not a list: {value}"))
}

/// A stack's function names, outermost first, with `?` for a frame that has none.
fn functions(stack: &Value) -> Vec<&str> {
    let frames = list(&stack["frames"]).iter();
    frames
        .map(|frame| frame["function"].as_str().unwrap_or("?"))
        .collect()
}

fn frame<'a>(stack: &'a Value, function: &str) -> &'a Value {
    let found = list(&stack["frames"])
        .iter()
        .find(|frame| frame["function"] == function);
    found.unwrap_or_else(|| panic!("no frame of {function} in {stack:#}"))
}

/// Looks until some stack is `wanted`, and returns that one with all of its frames.
fn stack_where(sandbox: &Sandbox, wanted: impl Fn(&Value) -> bool) -> Value {
    wait_for(|| {
        let report = sandbox
            .mpiscope(&["stacks", "--all", "--format", "json"])
            .json();
        let found = list(&report["stacks"]).iter().find(|stack| wanted(stack));
        found.cloned().ok_or_else(|| format!("{report:#}"))
    })
}

#[track_caller]
fn assert_contains(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}
