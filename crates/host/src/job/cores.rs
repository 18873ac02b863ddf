//! Sorts core files into a job.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::{Path, PathBuf};

use mpiscope_inspect::claim::{Claim, Environment};
use mpiscope_inspect::model::{Process, WorldRank};

use super::{Job, Member, Place};
use crate::{Core, CoreProblem, Error, parallel};

/// A core, and what its environment says.
struct Dump {
    core: Core,
    claim: Option<Claim>,
    process: Process,
}

impl Job {
    /// The job that left these core files. Its programs and libraries are sought under `sysroot`.
    pub fn of_cores(paths: &[PathBuf], sysroot: Option<&Path>) -> Result<Self, Error> {
        let blame = |path: &Path, problem| Error::Core(path.to_owned(), problem);
        let open = |path: &PathBuf| Dump::open(path, sysroot).map_err(|it| blame(path, it));
        let dumps = parallel::map(parallel::for_processes(paths.len()), paths, open);
        let dumps = dumps.into_iter().collect::<Result<Vec<_>, _>>()?;
        if !dumps.iter().flat_map(|dump| &dump.claim).all(Claim::fits) {
            return Err(Error::TooManyRanks);
        }
        let first = dumps.first().ok_or(Error::NoJob)?;
        let mut by_rank = BTreeMap::new();
        for dump in &dumps {
            let path = dump.core.path();
            if dump.job() != first.job() {
                return Err(blame(path, CoreProblem::OtherJob(first.core.path().into())));
            }
            match by_rank.entry(dump.claim.as_ref().map_or(0, |claim| claim.rank)) {
                Entry::Vacant(slot) => slot.insert(dump),
                Entry::Occupied(taken) => {
                    let other = taken.get().core.path().into();
                    return Err(blame(path, CoreProblem::SameRank(*taken.key(), other)));
                }
            };
        }
        let (id, size) = first.job();
        let size = by_rank
            .keys()
            .map(|rank| rank + 1)
            .chain(size)
            .max()
            .unwrap_or(1);
        let missing = Place::Unknown("no core file of it was given\nhelp: add its core".into());
        let members = (0..size).map(|rank| {
            let dump = by_rank.get(&rank);
            Member {
                rank: WorldRank(rank),
                process: dump.map(|dump| dump.process.clone()),
                place: dump.map_or_else(|| missing.clone(), |dump| Place::Core(dump.core.clone())),
            }
        });
        Ok(Self {
            id: id.unwrap_or("cores").to_owned(),
            launcher: None,
            daemon: None,
            exited_here: 0,
            members: members.collect(),
        })
    }
}

impl Dump {
    fn open(path: &Path, sysroot: Option<&Path>) -> Result<Self, CoreProblem> {
        let core = Core::open(path, sysroot)?;
        let strings = core.environment().unwrap_or_default();
        let environment = Environment(&strings);
        let program = core.program().unwrap_or_default().display().to_string();
        let claim = environment.claim();
        if claim.is_none() && !core.space().has_mpi() {
            return Err(CoreProblem::NotMpi(program));
        }
        let names = [
            "PMIX_HOSTNAME",
            "SLURMD_NODENAME",
            "MPIR_CVAR_CH3_INTERFACE_HOSTNAME",
        ];
        let host = names.iter().find_map(|name| environment.get(name));
        let process = Process {
            host: host.unwrap_or("unknown").to_owned(),
            pid: core.pid(),
            program,
        };
        Ok(Self {
            core,
            claim,
            process,
        })
    }

    /// The job's name and size, as far as they are known.
    fn job(&self) -> (Option<&str>, Option<u32>) {
        let claim = self.claim.as_ref();
        claim.map_or((None, None), |claim| (claim.job.as_deref(), claim.size))
    }
}
