//! What a process's environment says about its place in a job.

use crate::model::Group;

/// The most ranks that a job may have. The largest real ones have a few million.
pub const MAX_RANKS: u32 = Group::MAX_SIZE;

/// A rank that a launcher gave to a process, and so to all that inherit its environment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim {
    /// The job's name, if the environment holds one. Hydra's does not.
    pub job: Option<String>,
    /// The rank.
    pub rank: u32,
    /// How many ranks the job has.
    pub size: Option<u32>,
    /// How many of the ranks were started on this machine.
    pub local_size: Option<u32>,
    /// Slurm gives a rank to whatever it starts, shells and other launchers' daemons included.
    pub needs_mpi: bool,
}

impl Claim {
    /// Whether its job is within [`MAX_RANKS`].
    pub fn fits(&self) -> bool {
        self.rank < MAX_RANKS && self.size.is_none_or(|size| size <= MAX_RANKS)
    }
}

/// `NAME=value` strings, each ended by a zero byte.
#[derive(Clone, Copy)]
pub struct Environment<'a>(pub &'a [u8]);

impl<'a> Environment<'a> {
    /// The value of a variable.
    pub fn get(self, name: &str) -> Option<&'a str> {
        let mut entries = self.0.split(|&byte| byte == 0);
        let value = entries.find_map(|e| e.strip_prefix(name.as_bytes())?.strip_prefix(b"="))?;
        str::from_utf8(value).ok()
    }

    fn number(self, names: &[&str]) -> Option<u32> {
        names.iter().find_map(|name| self.get(name)?.parse().ok())
    }

    /// The claim made by the innermost launcher: under Slurm, mpirun's variables are the true ones.
    pub fn claim(self) -> Option<Claim> {
        self.open_mpi()
            .or_else(|| self.hydra())
            .or_else(|| self.slurm())
            .or_else(|| self.pmix())
    }

    fn open_mpi(self) -> Option<Claim> {
        Some(Claim {
            rank: self.number(&["OMPI_COMM_WORLD_RANK"])?,
            job: self.get("PMIX_NAMESPACE").map(str::to_owned),
            size: self.number(&["OMPI_COMM_WORLD_SIZE"]),
            local_size: self.number(&["OMPI_COMM_WORLD_LOCAL_SIZE"]),
            needs_mpi: false,
        })
    }

    fn hydra(self) -> Option<Claim> {
        let local_size = self.number(&["MPI_LOCALNRANKS"]);
        // Slurm's PMI sets the same variables, but not that one.
        if local_size.is_none() && self.get("SLURM_STEP_ID").is_some() {
            return None;
        }
        Some(Claim {
            rank: self.number(&["PMI_RANK", "PMI_ID"])?,
            job: None,
            size: self.number(&["PMI_SIZE"]),
            local_size,
            needs_mpi: false,
        })
    }

    fn slurm(self) -> Option<Claim> {
        let rank = self.number(&["SLURM_PROCID"])?;
        let (job, step) = (self.get("SLURM_JOB_ID")?, self.get("SLURM_STEP_ID")?);
        let local_ranks = self.get("SLURM_GTIDS").map(|list| list.split(',').count());
        Some(Claim {
            rank,
            job: Some(format!("slurm:{job}.{step}")),
            size: self.number(&["SLURM_STEP_NUM_TASKS"]),
            local_size: local_ranks.and_then(|count| count.try_into().ok()),
            needs_mpi: true,
        })
    }

    fn pmix(self) -> Option<Claim> {
        Some(Claim {
            rank: self.number(&["PMIX_RANK"])?,
            job: Some(self.get("PMIX_NAMESPACE")?.to_owned()),
            size: None,
            local_size: None,
            needs_mpi: true,
        })
    }
}

/// Hydra tells only its daemons which job they serve, in these arguments.
pub fn hydra_id(arguments: &[String]) -> Option<String> {
    let value = |option| arguments.iter().skip_while(|word| *word != option).nth(1);
    Some(format!(
        "hydra:{}:{}",
        value("--control-port")?,
        value("--pgid")?
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    const STEP: &str = "SLURM_JOB_ID=5 SLURM_STEP_ID=0 SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2";

    fn claim(words: &str) -> Option<(Option<String>, u32, Option<u32>)> {
        let claim = Environment(words.replace(' ', "\0").as_bytes()).claim()?;
        Some((claim.job, claim.rank, claim.size))
    }

    #[test]
    fn a_launcher_inside_a_slurm_step_outranks_the_step() {
        let mpirun = "OMPI_COMM_WORLD_RANK=3 OMPI_COMM_WORLD_SIZE=4 PMIX_NAMESPACE=77";
        let expected = (Some("77".into()), 3, Some(4));
        assert_eq!(claim(&format!("{STEP} {mpirun}")), Some(expected));
        let hydra = "PMI_RANK=3 PMI_SIZE=4 MPI_LOCALNRANKS=2";
        assert_eq!(claim(&format!("{STEP} {hydra}")), Some((None, 3, Some(4))));
    }

    #[test]
    fn a_step_is_named_alike_under_either_pmi() {
        for pmi in ["PMI_RANK=1", "PMIX_RANK=1 PMIX_NAMESPACE=slurm.pmix.5.0"] {
            let expected = (Some("slurm:5.0".into()), 1, Some(2));
            assert_eq!(claim(&format!("{STEP} {pmi}")), Some(expected));
        }
    }

    #[test]
    fn a_batch_script_claims_nothing() {
        assert_eq!(claim("SLURM_JOB_ID=5 SLURM_PROCID=0"), None);
    }
}
