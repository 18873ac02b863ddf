//! Finding out which nodes a job runs on, and how to know it there.

use std::time::Duration;

use mpiscope_inspect::claim::Environment;
use mpiscope_inspect::model::Process;

use super::launchers::{LauncherKind, given_hosts, hydra_job, launchers_under};
use super::selector::{local_ranks, slurm_job_of};
use super::slurm::{self, Allocation};
use super::{Hosts, Selector, SlurmError, SlurmName, pmix};
use crate::proc::Proc;
use crate::{Job, Launcher, mpir_table};

/// What is known of a job before its nodes are visited.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// Its nodes, as far as they are known.
    pub hosts: Hosts,
    /// How to know it on any of them.
    pub selector: Selector,
    /// The launcher's processes by rank, or nothing.
    pub table: Vec<Process>,
    /// Its launcher, if that is on this machine.
    pub launcher: Option<Launcher>,
    /// Why `hosts` may lack some.
    pub doubt: Option<String>,
}

impl Plan {
    /// For a Slurm job or step.
    pub fn of_slurm(name: &SlurmName) -> Result<Self, SlurmError> {
        let mut plan = Self::default();
        plan.allocate(name.allocation()?);
        Ok(plan)
    }

    /// For the job that `pid` launched or is part of. `local` is what of it was found here.
    pub fn of_process(pid: Option<u32>, local: Option<&Job>, patience: Duration) -> Self {
        let mut plan = Self::default();
        let rank = local.and_then(|job| local_ranks(job).next());
        let claim = rank.and_then(|rank| Environment(&rank.environment().ok()?).claim());
        if claim.is_some_and(|claim| claim.size.is_some() && claim.size == claim.local_size) {
            return plan;
        }
        // Only a rank tells a job's name. Without one, that is made up.
        plan.selector.id = rank.and(local).map(|job| job.id.clone());
        let launcher = local.and_then(|job| Some(job.launcher.as_ref()?.pid));
        let roots = [pid, launcher].into_iter().flatten().map(Proc);
        let mut found = roots.map(launchers_under);
        let launchers = found.find(|found| !found.is_empty()).unwrap_or_default();

        let outermost = launchers
            .iter()
            .find(|(_, kind)| *kind != LauncherKind::Starter);
        plan.launcher = outermost.map(|(process, _)| Launcher {
            pid: process.0,
            name: process.name(),
        });
        for &(process, kind) in &launchers {
            if kind == LauncherKind::Hydra {
                let (id, hosts) = hydra_job(process);
                plan.selector.id = plan.selector.id.or(id);
                plan.hosts = hosts;
            }
            if plan.table.is_empty() {
                plan.read_table(process, kind, patience);
            }
        }
        if !plan.table.is_empty() {
            let hosts = plan.table.iter().flat_map(|process| process.host.parse());
            (plan.hosts, plan.doubt) = (hosts.collect(), None);
        }

        let srun = launchers
            .iter()
            .find(|(_, kind)| *kind == LauncherKind::Srun);
        let step = || {
            plan.selector
                .id
                .as_ref()?
                .strip_prefix("slurm:")?
                .parse()
                .ok()
        };
        let job = || slurm_job_of(rank?)?.to_string().parse().ok();
        let name = match srun {
            Some((srun, _)) => Some(slurm::step_of(srun.0)),
            None => step().or_else(job).map(Ok),
        };
        match name.map(|name| name?.allocation()) {
            Some(Ok(allocation)) => plan.allocate(allocation),
            Some(Err(error)) => plan.doubt = Some(error.to_string()),
            None => {}
        }
        plan
    }

    fn read_table(&mut self, launcher: Proc, kind: LauncherKind, patience: Duration) {
        if kind != LauncherKind::Prterun {
            self.table = mpir_table(launcher.0);
        } else {
            // Its job's name is no secret, and needs no connection.
            let id = format!("prterun-{}-{}@1", crate::host_name(), launcher.0);
            match pmix::table(launcher, patience) {
                Ok(table) => self.table = table,
                Err(obstacle) => {
                    self.selector.id.get_or_insert(id);
                    self.doubt = Some(format!("mpirun was not asked for its nodes: {obstacle}"));
                }
            }
        }
        if self.table.is_empty() && matches!(kind, LauncherKind::Orterun | LauncherKind::Prterun) {
            self.hosts = given_hosts(launcher).unwrap_or_default();
        }
    }

    /// Slurm's names for nodes are the ones that srun takes, and may not be their host names.
    fn allocate(&mut self, Allocation { job, step, hosts }: Allocation) {
        let id = step.map(|step| format!("slurm:{job}.{step}"));
        self.selector.id = self.selector.id.take().or(id);
        self.selector.slurm_job = Some(job);
        (self.hosts, self.doubt) = (hosts, None);
    }
}
