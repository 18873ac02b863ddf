//! One snapshot from many nodes. A node that fails costs only its own ranks.

pub mod collector;
mod merge;
mod options;

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use mpiscope_host::Wanted;
use mpiscope_host::remote::{Engine, FanOut, Host, Plan, Selector, Silence};
use mpiscope_report::Snapshot;
use mpiscope_report::text::duration;

use crate::Result;
use collector::{Answer, Request};
pub use options::{Access, Nodes};

/// A live job that has ranks on other machines.
pub struct Cluster {
    plan: Plan,
    engine: Engine,
    /// mpiscope's path on the nodes.
    program: String,
    width: usize,
    timeout: Duration,
    time_spent: Duration,
    /// How long the latest visit took that waited for no failing node.
    visit_time: Duration,
    /// The nodes that have failed, and why. None is waited for twice.
    failures: BTreeMap<Host, String>,
}

impl Cluster {
    /// Observes the job.
    ///
    /// Two looks take two visits to every node, so that all first looks come before all second
    /// ones. Then, however the visits are spread, a rank that did not move stood still at a moment
    /// when every other such rank did too.
    pub fn observe(&mut self, wanted: Wanted) -> Result<Snapshot> {
        if !wanted.second_look {
            return self.visit(wanted, self.time_left());
        }
        let first = self.visit(wanted, self.timeout / 2)?;
        self.look_again(first, wanted)
    }

    /// Pairs a new look at every rank with the first one in `earlier`.
    pub fn look_again(&mut self, earlier: Snapshot, wanted: Wanted) -> Result<Snapshot> {
        Ok(earlier.followed_by(self.visit(wanted, self.time_left())?))
    }

    /// Whether another visit would end in time. One that is cut short loses what was seen before.
    pub fn has_time_to_look_again(&self) -> bool {
        self.time_spent + self.visit_time < self.timeout
    }

    /// Never nothing, lest one slow node cost a later visit all the others.
    fn time_left(&self) -> Duration {
        (self.timeout.saturating_sub(self.time_spent)).max(self.timeout / 8)
    }

    fn visit(&mut self, wanted: Wanted, patience: Duration) -> Result<Snapshot> {
        let start = Instant::now();
        let pids = self.pids_by_host();
        let selector_for = |host: Option<&Host>| {
            let name = host.map_or(mpiscope_host::host_name(), Host::as_str);
            Selector {
                pids: pids.get(&*short_name(name)).cloned().unwrap_or_default(),
                ..self.plan.selector.clone()
            }
        };
        let hosts = self.plan.hosts.as_slice();
        let mut visits = Vec::new();
        for host in hosts
            .iter()
            .filter(|host| !host.is_here() && !self.failures.contains_key(host))
        {
            let selector = selector_for(Some(host));
            let request = serde_json::to_string(&Request {
                selector,
                wanted,
                patience,
            })?;
            visits.push((
                host,
                vec![self.program.clone(), collector::SUBCOMMAND.into(), request],
            ));
        }

        let fan_out = FanOut {
            engine: &self.engine,
            width: self.width,
            deadline: start + patience,
        };
        let may_be_here = self.plan.selector.id.is_some() || hosts.iter().any(Host::is_here);
        let (outcomes, own_answer) = std::thread::scope(|scope| {
            let own =
                scope.spawn(|| may_be_here.then(|| collector::answer(&selector_for(None), wanted)));
            let progress = progress(visits.len());
            let outcomes = fan_out.run(&visits, |input| collector::read(input), || progress.inc(1));
            (
                outcomes,
                own.join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            )
        });

        let mut answers: Vec<Answer> = Vec::from_iter(own_answer);
        let mut failures = Vec::new();
        for ((host, _), outcome) in visits.iter().zip(outcomes?) {
            match outcome {
                Ok(answer) => answers.push(answer),
                Err(silence) => failures.push(((*host).clone(), self.explain(silence, patience))),
            }
        }
        if failures.is_empty() {
            self.visit_time = start.elapsed();
        }
        self.failures.extend(failures);
        self.time_spent += start.elapsed();
        let snapshot = merge::merge(&self.plan, answers, &self.failures)?;
        // Later visits must find this job, and no other that has begun since.
        self.plan.selector.id.clone_from(&snapshot.job().id);
        Ok(snapshot)
    }

    fn pids_by_host(&self) -> HashMap<String, Vec<u32>> {
        let mut pids = HashMap::<_, Vec<_>>::new();
        for process in self.plan.table.iter().filter(|process| process.pid != 0) {
            pids.entry(short_name(&process.host))
                .or_default()
                .push(process.pid);
        }
        pids
    }

    fn explain(&self, silence: Silence, patience: Duration) -> String {
        const NOT_FOUND: i32 = 127;
        match silence {
            Silence::Late => format!(
                "no answer within {}\nhelp: check the node, or allow more with --timeout",
                duration(patience)
            ),
            Silence::Skipped => {
                "time ran out before its turn\nhelp: raise --fanout or --timeout".into()
            }
            Silence::NoEngine(cause) => format!("{cause}\nhelp: name a remote shell with --rsh"),
            Silence::Failed {
                status, last_words, ..
            } if status == Some(NOT_FOUND) || last_words.contains("execve()") => {
                let help = "help: install it there, or give its path with --remote-mpiscope";
                format!("{} cannot be run there\n{help}", self.program)
            }
            Silence::Failed { cause, .. } if cause.contains("help:") => cause,
            Silence::Failed {
                cause, last_words, ..
            } => {
                let engine = if matches!(self.engine, Engine::Slurm(_)) {
                    "srun"
                } else {
                    "the remote shell"
                };
                let separator = if last_words.is_empty() { "" } else { ": " };
                format!(
                    "{cause}{separator}{last_words}\n\
                     help: check that {engine} reaches it without a prompt; --rsh names another way"
                )
            }
        }
    }
}

/// Ask a prterun for its ranks, for another mpiscope
#[derive(clap::Args)]
pub struct PmixArgs {
    launcher: u32,
}

impl PmixArgs {
    pub fn run(self) -> Result {
        mpiscope_host::remote::print_pmix_table(self.launcher)?;
        Ok(std::process::ExitCode::SUCCESS)
    }
}

/// What launchers, Slurm and the kernel agree on, though some add a domain.
fn short_name(host: &str) -> String {
    let host = host.split_once('@').map_or(host, |(_, machine)| machine);
    let short = host.split('.').next().filter(|_| !is_address(host));
    short.unwrap_or(host).to_ascii_lowercase()
}

fn is_address(host: &str) -> bool {
    host.parse::<std::net::IpAddr>().is_ok()
}

/// A bar on standard error, if that is a terminal.
fn progress(nodes: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {pos} of {len} nodes visited, {elapsed}");
    let bar = ProgressBar::new(nodes as u64).with_finish(ProgressFinish::AndClear);
    let bar = bar.with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(200));
    }
    bar
}
