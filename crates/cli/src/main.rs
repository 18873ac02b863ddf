//! The `mpiscope` command.

#![forbid(unsafe_code)]

mod bundle;
mod cluster;
mod dll;
mod handles;
mod install;
mod job;
mod output;
mod patience;
mod profile;
mod ps;
mod queues;
mod run;
mod snapshot;
mod stacks;
mod time;
mod why;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Any failure. Its message names the cause, and may add a line that starts with `help:`.
type Error = Box<dyn std::error::Error + Send + Sync>;

type Result<T = ExitCode> = std::result::Result<T, Error>;

/// The exit status when there is no answer.
const FAILURE: u8 = 2;

/// Tells you why an MPI job hangs: who waits for whom, on which line.
#[derive(Parser)]
#[command(name = "mpiscope", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Why(why::Args),
    Queues(queues::Args),
    Stacks(stacks::Args),
    Handles(handles::Args),
    Profile(profile::Args),
    Ps(ps::Args),
    Snapshot(snapshot::Args),
    Run(run::Args),
    Install(install::Args),
    #[command(name = dll::WORKER, hide = true)]
    PluginWorker,
    #[command(name = cluster::collector::SUBCOMMAND, hide = true)]
    Collect(cluster::collector::Args),
    #[command(name = mpiscope_host::remote::PMIX_SUBCOMMAND, hide = true)]
    PmixTable(cluster::PmixArgs),
}

fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Why(args) => args.run(),
        Command::Queues(args) => args.run(),
        Command::Stacks(args) => args.run(),
        Command::Handles(args) => args.run(),
        Command::Profile(args) => args.run(),
        Command::Ps(args) => args.run(),
        Command::Snapshot(args) => args.run(),
        Command::Run(args) => args.run(),
        Command::Install(args) => args.run(),
        Command::PluginWorker => dll::serve(),
        Command::Collect(args) => args.run(),
        Command::PmixTable(args) => args.run(),
    };
    outcome.unwrap_or_else(|error| {
        output::error(&error);
        ExitCode::from(FAILURE)
    })
}
