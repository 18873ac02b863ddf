//! One command across nodes: through a real sshd, and through real Slurm.

use std::process::Command;

use mpiscope_tests::{Background, Cluster, Mpi, product, wait_for};
use serde_json::{Value, json};

/// As `on_mpis!`, for tests that need root as well.
macro_rules! on_cluster {
    ($test:ident: $($mpi:ident),+) => {
        mod $test {$(
            #[test]
            #[cfg_attr(not(feature = "cluster"), ignore = "needs root, and what tests/run installs")]
            fn $mpi() {
                super::$test(&super::Cluster::new(), super::Mpi::named(stringify!($mpi)));
            }
        )+}
    };
}

mod run;
mod slurm;
mod ssh;

/// A launch of across.c that has started all four ranks.
struct Job {
    launcher: Background,
    pid: String,
    /// `RANK HOST PID` of each rank.
    places: Vec<String>,
}

fn command(cluster: &Cluster, mpi: Mpi, before: &[&str], launcher: &[String]) -> Command {
    let mut command = cluster.command_for(mpi, "env");
    if !before.is_empty() {
        command.arg(product("mpiscope")).args(before);
    }
    command.args(launcher);
    command
}

fn start(command: &mut Command, mpi: Mpi, scenario: &str) -> Job {
    let mut launcher = Background::start(command.arg(mpi.compile("across.c")).arg(scenario));
    let mut places = launcher.lines("I am ", 4);
    places.sort();
    let pid = launcher.pid().to_string();
    Job {
        launcher,
        pid,
        places,
    }
}

fn through_ssh(cluster: &Cluster, mpi: Mpi, scenario: &str) -> Job {
    start(
        &mut command(cluster, mpi, &[], &Cluster::launcher(mpi)),
        mpi,
        scenario,
    )
}

fn why(cluster: &Cluster, arguments: &[&str]) -> Value {
    cluster
        .mpiscope(&[&["why", "--format", "json"], arguments].concat())
        .json()
}

/// Ranks announce themselves just before they block, so the first answer may be an earlier one.
#[track_caller]
fn deadlock(cluster: &Cluster, arguments: &[&str], kind: &str, ranks: &[u32]) -> Value {
    let report = wait_for(|| {
        let report = why(cluster, arguments);
        if report["verdict"] == "deadlock" {
            Ok(report)
        } else {
            Err(report.to_string())
        }
    });
    let mut findings = report["findings"].as_array().unwrap().iter();
    let found = findings.any(|it| it["kind"] == kind && it["ranks"] == json!(ranks));
    assert!(found, "{report}");
    report
}

/// `RANK HOST PID` of each rank that `ps` places.
fn places(cluster: &Cluster, arguments: &[&str]) -> Vec<String> {
    let listing = cluster
        .mpiscope(&[&["ps", "--format", "json"], arguments].concat())
        .json();
    let ranks = listing["jobs"][0]["ranks"].as_array().unwrap().iter();
    let place = |rank: &Value| {
        Some(format!(
            "{} {} {}",
            rank["rank"],
            rank["host"].as_str()?,
            rank["pid"]
        ))
    };
    ranks.filter_map(place).collect()
}

fn assert_nothing_is_left(cluster: &Cluster, ssh_clients: usize) {
    wait_for(|| {
        let machines = cluster.nodes.iter().chain([&cluster.head]);
        let all = Vec::from_iter(machines.flat_map(Cluster::processes));
        let is_left = |it: &String| it.starts_with(['T', 't']) || it.ends_with(" mpiscope");
        let clients = all.iter().filter(|it| it.ends_with(" ssh")).count();
        (!all.iter().any(is_left) && clients <= ssh_clients).ok_or(format!("{all:?}"))
    });
}
