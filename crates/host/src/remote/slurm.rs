//! Asking Slurm where jobs run, and running a step beside one.

use std::fmt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::str::FromStr;
use std::sync::mpsc;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::{Host, Hosts};

/// The steps in which other launchers run their daemons. The launcher's own node has no such step.
const DAEMON_STEPS: [&str; 3] = ["orted", "prted", "hydra_pmi_proxy"];
const FINDING_THE_CLUSTER: [&str; 3] = ["SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT"];
/// Above Slurm's own limit for a message. Without its settings, it would retry for a minute.
const PATIENCE: Duration = Duration::from_secs(15);
/// The name of our own steps.
const COLLECTOR_STEP: &str = "mpiscope";

/// A job, or one of its steps, as a person names it: `12`, `12.0`, `12_3` or `12+1`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SlurmName {
    job: String,
    step: Option<u32>,
}

/// A running job, or one of its steps.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Allocation {
    /// The number that its processes have in `SLURM_JOB_ID`. An array's task has its own.
    pub job: u32,
    /// The step, if one was named and srun itself started its ranks.
    pub step: Option<u32>,
    /// Its nodes.
    pub hosts: Hosts,
}

/// A line of the list of a user's running jobs.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct SlurmJob {
    /// What `--slurm` takes.
    pub id: String,
    /// How long it has run.
    pub time: String,
    /// Its nodes, in Slurm's notation.
    pub nodes: String,
    /// Its name.
    pub name: String,
}

/// Why Slurm did not say where a job runs.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the variants")]
pub enum SlurmError {
    #[error("cannot run {0}: {1}\nhelp: run this where Slurm's commands work, or use --hosts")]
    Missing(&'static str, std::io::Error),
    #[error("{0} failed: {1}\nhelp: `mpiscope ps` lists your Slurm jobs")]
    Refused(&'static str, String),
    #[error("srun (process {0}) has no running step\nhelp: `squeue` shows whether it still waits")]
    NoStep(u32),
    #[error("Slurm has no running {0}\nhelp: `mpiscope ps` lists your Slurm jobs")]
    NotRunning(SlurmName),
    #[error("Slurm's {0} has several parts: {1}\nhelp: name one of them")]
    Several(SlurmName, String),
}

impl FromStr for SlurmName {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        const FORM: &str = "write a job as 1234, or one of its steps as 1234.0";
        let (job, step) = match name.split_once('.') {
            Some((job, "batch")) => (job, None),
            Some((job, step)) => (job, Some(step.parse().or(Err(FORM))?)),
            None => (name, None),
        };
        let is_number = |part: &str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_digit());
        let job = job
            .splitn(2, ['_', '+'])
            .all(is_number)
            .then_some(job)
            .ok_or(FORM)?;
        Ok(Self {
            job: job.to_owned(),
            step,
        })
    }
}

impl fmt::Display for SlurmName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.step {
            Some(step) => write!(f, "step {}.{step}", self.job),
            None => write!(f, "job {}", self.job),
        }
    }
}

impl SlurmName {
    /// Asks Slurm where it runs.
    pub fn allocation(&self) -> Result<Allocation, SlurmError> {
        let not_running = || SlurmError::NotRunning(self.clone());
        let jobs = format!("--jobs={}", self.job);
        let mut rows = squeue::<3>(&[&jobs, "--states=running", "--format=%A|%i|%N"])?;
        // One task of an array has the number of the whole.
        if rows.iter().any(|[number, ..]| *number == self.job) {
            rows.retain(|[number, ..]| *number == self.job);
        }
        let [job, _, nodes] = match &rows[..] {
            [] => return Err(not_running()),
            [only] => only,
            _ => {
                let names = Vec::from_iter(rows.iter().map(|[_, name, _]| name.as_str()));
                return Err(SlurmError::Several(self.clone(), names.join(", ")));
            }
        };
        let (mut step, mut nodes) = (None, nodes.clone());
        if let Some(number) = self.step {
            let steps = format!("--steps={job}.{number}");
            let row = squeue(&[&steps, "--format=%N|%j"])?.pop();
            let [its_nodes, name] = row.ok_or_else(not_running)?;
            if !DAEMON_STEPS.contains(&name.as_str()) {
                (step, nodes) = (Some(number), its_nodes);
            }
        }
        Ok(Allocation {
            job: job.parse().map_err(|_| not_running())?,
            step,
            hosts: nodes.parse().map_err(|_| not_running())?,
        })
    }
}

/// This user's running jobs, each followed by the steps that srun started in it.
pub fn slurm_jobs() -> Result<Vec<SlurmJob>, SlurmError> {
    if !is_set_up() {
        return Ok(Vec::new());
    }
    let user = format!("--user={}", nix::unistd::getuid());
    let list = |which| squeue::<4>(&[&user, which, "--format=%i|%M|%N|%j"]);
    let mut rows = list("--states=running")?;
    let steps = if rows.is_empty() {
        Vec::new()
    } else {
        list("--steps")?
    };
    rows.extend(steps.into_iter().filter(|[id, .., name]| {
        let numbered = id.ends_with(|c: char| c.is_ascii_digit());
        numbered && name != COLLECTOR_STEP && !DAEMON_STEPS.contains(&name.as_str())
    }));
    rows.sort_by_cached_key(|[id, ..]| {
        Vec::from_iter(
            id.split(['_', '+', '.'])
                .map(|part| part.parse::<u32>().ok()),
        )
    });
    let job = |[id, time, nodes, name]: [String; 4]| SlurmJob {
        id,
        time,
        nodes,
        name,
    };
    Ok(rows.into_iter().map(job).collect())
}

/// Without settings, a distribution's Slurm commands would search the DNS for a controller.
fn is_set_up() -> bool {
    const SETTINGS: [&str; 3] = ["/etc/slurm", "/etc/slurm-llnl", "/run/slurm/conf"];
    let search_path = std::env::var_os("PATH").unwrap_or_default();
    let mut places = std::env::split_paths(&search_path);
    places
        .find(|place| place.join("squeue").is_file())
        .is_some_and(|place| {
            place != Path::new("/usr/bin") && place != Path::new("/bin")
                || SETTINGS
                    .iter()
                    .any(|it| Path::new(it).join("slurm.conf").exists())
                || FINDING_THE_CLUSTER
                    .iter()
                    .any(|it| std::env::var_os(it).is_some())
        })
}

/// The step that an srun on this machine started.
pub(super) fn step_of(srun: u32) -> Result<SlurmName, SlurmError> {
    let steps = ask("scontrol", &["--oneliner", "show", "step"])?;
    let name = |line: &str| {
        let field = |name| line.split(' ').find_map(|field| field.strip_prefix(name));
        let (host, pid) = field("SrunHost:Pid=")?.rsplit_once(':')?;
        let is_ours = pid.parse() == Ok(srun) && host.parse::<Host>().ok()?.is_here();
        is_ours.then(|| field("StepId=")?.parse().ok())?
    };
    steps.lines().find_map(name).ok_or(SlurmError::NoStep(srun))
}

fn ask(program: &'static str, options: &[&str]) -> Result<String, SlurmError> {
    let mut command = without_defaults(program);
    command.args(options).stdin(Stdio::null());
    let child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn();
    let child = child.map_err(|error| SlurmError::Missing(program, error))?;
    let (pid, (sender, answer)) = (Pid::from_raw(child.id() as i32), mpsc::channel());
    std::thread::spawn(move || sender.send(child.wait_with_output()));
    let Ok(output) = answer.recv_timeout(PATIENCE) else {
        let _ = kill(pid, Signal::SIGKILL);
        let silence = format!("no answer within {} s", PATIENCE.as_secs());
        return Err(SlurmError::Refused(program, silence));
    };
    let output = output.map_err(|error| SlurmError::Missing(program, error))?;
    if !output.status.success() {
        let complaint = String::from_utf8_lossy(&output.stderr);
        let last_line = complaint.trim().lines().last().unwrap_or_default();
        return Err(SlurmError::Refused(program, last_line.to_owned()));
    }
    Ok(String::from_utf8_lossy_owned(output.stdout))
}

/// The rows that squeue prints. Only the last field may hold the separator.
fn squeue<const N: usize>(options: &[&str]) -> Result<Vec<[String; N]>, SlurmError> {
    let text = ask("squeue", &[&["--noheader"], options].concat())?;
    let row = |line: &str| {
        Vec::from_iter(line.splitn(N, '|').map(String::from))
            .try_into()
            .ok()
    };
    Ok(text.lines().filter_map(row).collect())
}

/// srun, up to the program's name.
pub(super) fn overlapping_step(job: u32, host: &Host) -> Command {
    let mut srun = without_defaults("srun");
    srun.args([format!("--jobid={job}"), format!("--nodelist={host}")]);
    srun.arg(format!("--job-name={COLLECTOR_STEP}"));
    srun.args(["--overlap", "--nodes=1", "--ntasks=1", "--mpi=none"]);
    srun.args(["--cpu-bind=none", "--chdir=/", "--input=none", "--quiet"]);
    srun
}

/// A Slurm command that takes no options from the environment, such as a batch script's.
fn without_defaults(program: &str) -> Command {
    let mut command = Command::new(program);
    for (name, _) in std::env::vars_os() {
        let text = name.to_string_lossy();
        let is_option = ["SLURM_", "SRUN_", "SQUEUE_"]
            .iter()
            .any(|it| text.starts_with(it));
        if is_option && !FINDING_THE_CLUSTER.contains(&&*text) {
            command.env_remove(name);
        }
    }
    command
}
