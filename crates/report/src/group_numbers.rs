//! Numbers groups by their members, without reading a shared one again for each rank that has it.

use mpiscope_inspect::model::{Group, Run};
use rustc_hash::FxHashMap;

/// A group with more runs than this is worth sharing.
const FEW_RUNS: usize = 4;

/// Equal groups get the same number, counting from 0.
#[derive(Default)]
pub struct GroupNumbers {
    by_members: FxHashMap<Group, u32>,
    /// Each keeps its group, so that no other can come to have that address.
    by_address: FxHashMap<*const Run, (Group, u32)>,
}

impl GroupNumbers {
    pub fn of(&mut self, group: &Group) -> u32 {
        let mut by_members = || {
            let next = self.by_members.len() as u32;
            *self.by_members.entry(group.clone()).or_insert(next)
        };
        match group.runs().next().filter(|_| is_irregular(group)) {
            Some(first) => {
                let known = self.by_address.entry(first);
                known.or_insert_with(|| (group.clone(), by_members())).1
            }
            None => by_members(),
        }
    }
}

pub fn is_irregular(group: &Group) -> bool {
    group.runs().nth(FEW_RUNS).is_some()
}
