//! From the `JOB` argument to a snapshot.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use mpiscope_host::{Job, Wanted, cores, host_name, observe};
use mpiscope_inspect::model::{HandleKind, Process, Rank};
use mpiscope_report::RankSet;
use mpiscope_report::snapshot::{self, Needs, ReadError, Snapshot};

use crate::Result;
use crate::cluster::{Cluster, Nodes};

/// The arguments that say which job to read.
#[derive(clap::Args)]
pub struct JobArgs {
    /// A launcher's or rank's pid, snapshot files, or core files [default: your only job here]
    #[arg(value_name = "JOB")]
    job: Vec<PathBuf>,
    /// Look for a core file's program and libraries under this directory
    #[arg(long, value_name = "DIR")]
    pub sysroot: Option<PathBuf>,
    #[command(flatten)]
    pub nodes: Nodes,
}

/// What `JOB` turned out to be.
pub enum Source {
    /// Processes or core files, not yet read.
    Job(Job),
    /// A live job that has ranks on other machines.
    Cluster(Box<Cluster>),
    /// What was observed earlier.
    Saved(Snapshot),
}

impl Source {
    /// Looks at the job now. A saved snapshot stays as it was.
    pub fn observe(&mut self, wanted: Wanted) -> Result<Snapshot> {
        Ok(match self {
            Self::Job(job) => snapshot_of(job, observe(job, wanted)),
            Self::Cluster(cluster) => cluster.observe(wanted)?,
            Self::Saved(snapshot) => snapshot.clone(),
        })
    }

    /// Whether `--timeout` leaves room for [`Self::look_again`].
    pub fn has_time_to_look_again(&self) -> bool {
        !matches!(self, Self::Cluster(cluster) if !cluster.has_time_to_look_again())
    }

    /// Pairs a new look at every rank with the first one in `earlier`.
    pub fn look_again(&mut self, earlier: Snapshot, mut wanted: Wanted) -> Result<Snapshot> {
        wanted.has_first_look = earlier.unseen(&RankSet::all()).is_empty();
        match self {
            Self::Cluster(cluster) => cluster.look_again(earlier, wanted),
            _ => Ok(earlier.followed_by(self.observe(wanted)?)),
        }
    }
}

impl JobArgs {
    /// Whether the choice of job is left to us.
    pub fn is_empty(&self) -> bool {
        self.job.is_empty() && !self.nodes.are_named()
    }

    /// Finds the job. Of snapshots, it may read no more than is `wanted`.
    pub fn source(&self, wanted: Wanted) -> Result<Source> {
        match (&self.job[..], self.job.iter().find_map(|word| pid(word))) {
            ([], _) => self.nodes.find(None),
            ([_], Some(pid)) => self.nodes.find(Some(pid)),
            (_, Some(_)) => Err("give one process id alone: any one stands for its job".into()),
            _ if self.nodes.are_named() => {
                Err("nodes can be named only for a live job, not for files".into())
            }
            (paths, None) => self.files(paths, wanted),
        }
    }

    /// Observes the job, or reads what was observed.
    pub fn snapshot(&self, wanted: Wanted) -> Result<Snapshot> {
        match self.source(wanted)? {
            Source::Saved(snapshot) => Ok(snapshot),
            mut source => source.observe(wanted),
        }
    }

    fn files(&self, paths: &[PathBuf], wanted: Wanted) -> Result<Source> {
        let needs = Needs {
            operations: wanted.mpi,
            requests: wanted.handles.contains(HandleKind::Request),
        };
        let (mut snapshots, mut dumps) = (Vec::new(), Vec::new());
        for path in paths {
            match read_snapshots(path, needs) {
                Ok(Some(parts)) => snapshots.extend(parts),
                Ok(None) => dumps.push(path.clone()),
                Err(ReadError::Io(error)) => {
                    let help = "help: JOB is a process id, snapshot files or core files";
                    return Err(format!("{}: {error}\n{help}", path.display()).into());
                }
                Err(error) => return Err(format!("{}: {error}", path.display()).into()),
            }
        }
        match (snapshots.is_empty(), dumps.is_empty()) {
            (true, _) => Ok(Source::Job(Job::of_cores(&dumps, self.sysroot.as_deref())?)),
            (false, true) => Ok(Source::Saved(Snapshot::merge(snapshots)?)),
            (false, false) => Err("give either snapshots or core files, not both".into()),
        }
    }
}

/// A number is a process id, unless only a file has that name.
fn pid(word: &Path) -> Option<u32> {
    let pid = word.to_str()?.parse().ok()?;
    (!word.is_file() || Path::new("/proc").join(word).exists()).then_some(pid)
}

/// The snapshots in a file, of which `cat` may have joined several. `None` if it is an ELF file.
fn read_snapshots(
    path: &Path,
    needs: Needs,
) -> std::result::Result<Option<Vec<Snapshot>>, ReadError> {
    let mut input: Box<dyn BufRead> = if path == Path::new("-") {
        Box::new(io::stdin().lock())
    } else {
        let mut file = BufReader::new(File::open(path)?);
        if path.is_file() {
            snapshot::check_size(&mut file)?;
        }
        Box::new(file)
    };
    if input.fill_buf()?.starts_with(b"\x7fELF") {
        return path.is_file().then_some(None).ok_or(ReadError::PipedCore);
    }
    let mut parts = Vec::new();
    while parts.is_empty() || !input.fill_buf()?.is_empty() {
        match Snapshot::read_quickly(&mut input, needs, cores()) {
            Err(ReadError::Foreign) if !parts.is_empty() => return Err(ReadError::Trailer),
            part => parts.push(part?),
        }
    }
    Ok(Some(parts))
}

/// Joins what was observed of a job's ranks with what identifies the job.
pub fn snapshot_of(job: &Job, ranks: Vec<Rank>) -> Snapshot {
    let launcher = job.launcher.as_ref().map(|launcher| snapshot::Launcher {
        pid: launcher.pid,
        name: launcher.name.clone(),
    });
    let daemon = job.daemon.iter().map(|daemon| Process {
        host: host_name().to_owned(),
        pid: daemon.pid,
        program: daemon.name.clone(),
    });
    let job = snapshot::Job {
        id: Some(job.id.clone()),
        size: job.members.len() as u32,
        launcher,
        daemons: daemon.collect(),
    };
    Snapshot::new(job, ranks)
}
