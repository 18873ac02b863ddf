//! The table of ranks that a launcher keeps for debuggers, as the MPIR interface describes it.

use mpiscope_inspect::model::{Group, Process, WorldRank};
use mpiscope_inspect::{Address, Target};

use super::census::{Census, local_id};
use super::{Job, Member, Place, is_this_host};
use crate::proc::Proc;
use crate::space::AddressSpace;

/// `MPIR_PROCDESC`: a host's name, a program's name and an `int`, padded.
type Entry = [[u8; 8]; 3];

/// How many of a process's nearest descendants are searched for a table.
const MAX_STARTERS: usize = 16;

/// The ranks that a launcher lists, in order. It is not stopped. A listed process may be a wrapper,
/// and its program's path may be relative.
///
/// The list is empty if the launcher keeps no table, has yet to fill it, or may not be read.
pub fn mpir_table(pid: u32) -> Vec<Process> {
    if crate::remote::may_list_other_processes(Proc(pid)) {
        return Vec::new();
    }
    let space = crate::live::address_space(Proc(pid)).ok();
    space
        .and_then(|space| read_table(&space))
        .unwrap_or_default()
}

fn read_table(space: &AddressSpace) -> Option<Vec<Process>> {
    let size = u32::from_ne_bytes(space.bytes(space.symbol("MPIR_proctable_size")?)?);
    let table = space.pointer(space.symbol("MPIR_proctable")?)?;
    let mut names = rustc_hash::FxHashMap::default();
    let mut name = |pointer| {
        let address = Address(u64::from_ne_bytes(pointer));
        names
            .entry(address)
            .or_insert_with(|| {
                space
                    .string(address)
                    .map(|name| name.to_string_lossy().into_owned())
            })
            .clone()
    };
    let entries = (0..(size <= Group::MAX_SIZE).then_some(size)? as usize).map(|rank| {
        let mut entry = Entry::default();
        let address = table.offset(rank * size_of::<Entry>());
        space.read(address, entry.as_flattened_mut()).ok()?;
        let [host, program, pid] = entry;
        Some(Process {
            host: name(host)?,
            pid: u32::from_ne_bytes(*pid.first_chunk()?),
            program: name(program).unwrap_or_default(),
        })
    });
    entries.collect()
}

impl Census {
    /// The job in the table of `process` or of a descendant, for ranks that do not descend from
    /// their launcher: srun's, and those on other machines.
    pub(super) fn listed_job(&self, process: Proc) -> Option<Job> {
        let (starter, table) = self.nearest_table(process)?;
        let is_listed = |claimant: Proc| {
            let claim = self.processes[&claimant].claim.as_ref();
            let entry = claim.and_then(|claim| table.get(claim.rank as usize));
            entry.is_some_and(|entry| entry.pid == claimant.0 && is_this_host(&entry.host))
        };
        let mut job = self.launched(is_listed).pop().unwrap_or_else(|| Job {
            id: local_id(starter),
            launcher: None,
            daemon: None,
            exited_here: 0,
            members: Vec::new(),
        });
        let unlisted = (job.members.len()..table.len()).map(|rank| Member {
            rank: WorldRank(rank as u32),
            process: None,
            place: Place::Unknown("its launcher has yet to start it\nhelp: try again".into()),
        });
        job.members.extend(unlisted);
        job.launcher = Some(self.named(starter));
        self.complete(&mut job.members, table);
        Some(job)
    }

    fn nearest_table(&self, process: Proc) -> Option<(Proc, Vec<Process>)> {
        let depth = |below| self.lineage(below).position(|up| up == process);
        let processes = self.processes.keys();
        let mut family: Vec<_> = processes
            .filter_map(|&one| Some((depth(one)?, one)))
            .collect();
        family.sort_unstable();
        family.truncate(MAX_STARTERS);
        let mut tables = family.into_iter().map(|(_, one)| (one, mpir_table(one.0)));
        tables.find(|(_, table)| !table.is_empty())
    }

    /// Places the ranks that were not found by what their launcher's table says.
    pub(super) fn complete(&self, members: &mut [Member], table: Vec<Process>) {
        // A spawned world shares its launcher with the world that the table describes.
        let agrees = |(member, entry): (&Member, &Process)| match member.place {
            Place::Local { pid, .. } => self.lineage(Proc(pid)).any(|up| up.0 == entry.pid),
            _ => true,
        };
        if table.len() != members.len() || !members.iter().zip(&table).all(agrees) {
            return;
        }
        // The launcher may know this machine by a name that is not its own.
        let found = members.iter().position(|member| member.live().is_some());
        let alias = found.map(|rank| table[rank].host.clone());
        for (member, entry) in members.iter_mut().zip(table) {
            if member.process.is_some() || entry.pid == 0 {
                continue;
            }
            let is_here = is_this_host(&entry.host) || Some(&entry.host) == alias.as_ref();
            let process = Proc(entry.pid);
            member.place = match self.processes.get(&process) {
                _ if !is_here => Place::Remote,
                Some(found)
                    if found
                        .claim
                        .as_ref()
                        .is_none_or(|own| own.rank == member.rank.0) =>
                {
                    Place::Local {
                        pid: entry.pid,
                        started: found.stat.started,
                    }
                }
                // It may have started since the census, or be hidden from it.
                None if process.may_exist() => member.place.clone(),
                _ => Place::Exited,
            };
            member.process = Some(entry);
        }
    }
}
