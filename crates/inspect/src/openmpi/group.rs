//! Groups, and the processes in them.

use super::build::Build;
use super::query::Query;
use super::release::Series;
use crate::Address;
use crate::error::Result;
use crate::layout::{Field, INT, Part, Shape, layout};
use crate::memory::{Record, bounded};
use crate::model::{Group, LocalRank, Member};

const DENSE: u32 = 0x4;
const SPORADIC: u32 = 0x8;
const STRIDED: u32 = 0x10;
const BITMAP: u32 = 0x20;

/// How long a chain of sparse groups may be, each defined by the next.
const MAX_DERIVATIONS: usize = 64;

layout! {
    pub(super) struct GroupLayout = "ompi_group_t", |build: Build| {
        [build.object]
        size: Field<i32> = "grp_proc_count",
        rank: Field<i32> = "grp_my_rank",
        fortran: Field<i32> = "grp_f_to_c_index",
        processes: Field<Address> = "grp_proc_pointers",
        flags: Field<u32> = "grp_flags",
        parent: Field<Address> = "grp_parent_group_ptr",
        sparse: Part = "sparse_data" as sparse_data(build),
        ..[build.pointer.when(build.since(Series::V5_0))]
    }
}

/// A union of three ints, and of a pointer and an int.
fn sparse_data(build: &Build) -> Shape {
    Shape {
        size: INT.times(3).size.next_multiple_of(build.pointer.size),
        ..build.pointer
    }
}

layout! {
    pub(super) struct ProcessLayout = "opal_proc_t", |build: Build| {
        [build.list_item]
        name: Part = "proc_name" as INT.times(2),
        ..
    }
}

/// How the run-time system knows a process.
#[derive(Clone, Copy)]
pub(super) struct ProcessName {
    job: u32,
    pub rank: u32,
}

impl ProcessName {
    pub fn seen_from(self, own: Self) -> Member {
        Member {
            foreign_job: (self.job != own.job).then_some(self.job),
            rank: self.rank,
        }
    }
}

impl Query<'_> {
    pub fn own_name(&self) -> Result<ProcessName> {
        let read = || {
            let pointer = self.layouts.symbols.own_process;
            let process = self.memory.scalar("ompi_proc_local_proc", pointer)?;
            Ok(self.name_of(&self.object(&self.layouts.process.whole, process)?))
        };
        self.own_name.get_or_try_init(read).copied()
    }

    fn name_of(&self, process: &Record) -> ProcessName {
        let name = process.part(self.layouts.process.name);
        ProcessName {
            job: name.get(Field::at(0)),
            rank: name.get(Field::at(INT.size)),
        }
    }

    pub fn group(&self, address: Address) -> Result<Group> {
        self.derived_group(address, 0)
    }

    /// One member of a group, without reading the others where that can be avoided.
    pub fn group_member(&self, group: &Record, rank: LocalRank) -> Result<Option<Member>> {
        let layout = &self.layouts.group;
        if group.get(layout.flags) & DENSE == 0 {
            return Ok(self.group(group.address)?.member(rank));
        }
        if i64::from(rank.0) >= group.get(layout.size).into() {
            return Ok(None);
        }
        let offset = rank.0 as usize * self.memory.model.pointer_size;
        let entry = group.get(layout.processes).offset(offset);
        let entry = self.memory.scalar("a group's members", entry)?;
        Ok(self.members(&[entry])?.member(LocalRank(0)))
    }

    fn derived_group(&self, address: Address, depth: usize) -> Result<Group> {
        self.groups.get_or_try(address, || {
            let layout = &self.layouts.group;
            let group = self.object(&layout.whole, address)?;
            let size = bounded("a group", group.get(layout.size))?;
            if size == 0 || group.get(layout.flags) & DENSE != 0 {
                let entries = group.get(layout.processes);
                return self.members(&self.memory.array("a group's members", entries, size)?);
            }
            group.ensure(depth < MAX_DERIVATIONS, "derives from itself")?;
            let parent = self.derived_group(group.get(layout.parent), depth + 1)?;
            let ranks = self.ranks_in_parent(&group, size)?;
            group.ensure(ranks.len() == size, "has fewer members than its size")?;
            let member = |rank| parent.member(LocalRank(u32::try_from(rank).ok()?));
            let members: Option<Group> = ranks.into_iter().map(member).collect();
            members.ok_or_else(|| group.inconsistent("has a member that its parent lacks"))
        })
    }

    /// Each entry points to a process or, for a peer never contacted, holds its name and is odd.
    pub fn members(&self, entries: &[Address]) -> Result<Group> {
        let is_pointer = |entry: &Address| entry.0 & 1 == 0;
        let own = self.own_name()?;
        let mut known = self.processes.borrow_mut();
        let unread = |entry: &&Address| is_pointer(entry) && !known.contains_key(entry);
        let unread = entries.iter().filter(unread).copied().collect();
        let layout = &self.layouts.process.whole;
        self.memory.records(layout, unread, |process| {
            self.check_class(process, layout)?;
            known.insert(process.address, self.name_of(process));
            Ok(())
        })?;
        let member = |entry: &Address| {
            let name = known.get(entry).copied();
            let name = name.unwrap_or_else(|| self.name_in_sentinel(entry.0, own.job));
            name.seen_from(own)
        };
        Ok(entries.iter().map(member).collect())
    }

    fn name_in_sentinel(&self, bits: u64, own_job: u32) -> ProcessName {
        if self.memory.model.pointer_size < 8 {
            return ProcessName {
                job: own_job,
                rank: (bits >> 1) as u32,
            };
        }
        ProcessName {
            job: (bits & 0xffff_0000 | (bits & 0xffff) >> 1) as u32,
            rank: (bits >> 32) as u32,
        }
    }

    /// Decodes the three forms of `--enable-sparse-groups`, giving at most `size` ranks.
    fn ranks_in_parent(&self, group: &Record, size: usize) -> Result<Vec<i64>> {
        let sparse = group.part(self.layouts.group.sparse);
        let array = sparse.get(Field::<Address>::at(0));
        let length = i64::from(sparse.get(Field::<i32>::at(self.memory.model.pointer_size)));
        match group.get(self.layouts.group.flags) & (STRIDED | SPORADIC | BITMAP) {
            STRIDED => {
                let [first, stride] = [0, INT.size].map(|at| sparse.get(Field::<i32>::at(at)));
                let rank = |index| i64::from(first) + index as i64 * i64::from(stride);
                Ok((0..size).map(rank).collect())
            }
            SPORADIC => {
                let pairs = self
                    .memory
                    .array::<i32>("a group's ranges", array, 2 * length)?;
                let range = |pair: &[i32]| pair[0].into()..i64::from(pair[0]) + i64::from(pair[1]);
                Ok(pairs.chunks(2).flat_map(range).take(size).collect())
            }
            BITMAP => {
                let bytes = self.memory.array::<u8>("a group's bitmap", array, length)?;
                let is_set = |rank: &i64| bytes[*rank as usize / 8] >> (rank % 8) & 1 == 1;
                Ok((0..8 * length).filter(is_set).take(size).collect())
            }
            _ => Err(group.inconsistent("has an unknown form")),
        }
    }
}
