//! Reaching the other nodes of a job, through the engines that a site already runs.

mod command_line;
mod engine;
mod fan_out;
mod hosts;
mod launchers;
mod plan;
mod pmix;
mod selector;
mod slurm;

pub use command_line::{CommandLine, find_program};
pub use engine::{Engine, RemoteShell};
pub use fan_out::{FanOut, Silence, exit_when_abandoned};
pub use hosts::{Host, Hosts, HostsError};
pub(crate) use launchers::may_list_other_processes;
pub use launchers::{LauncherKind, launches, outermost_launchers, own_launchers};
pub use plan::Plan;
pub use pmix::{PMIX_SUBCOMMAND, print_pmix_table};
pub use selector::Selector;
pub use slurm::{SlurmError, SlurmJob, SlurmName, slurm_jobs};
