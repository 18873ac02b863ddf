//! Telling that ranks are making MPI calls, without stopping them.

use mpiscope_inspect::model::Process;
use mpiscope_inspect::recorder::count_events;

use super::family;
use crate::proc::Proc;
use crate::space::AddressSpace;

/// The recorder's count of events in each rank of a job on this machine.
pub struct Pulse {
    first_rank: Proc,
    counts: Vec<(AddressSpace, Option<u64>)>,
}

/// How many of a job's ranks have begun or ended an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Moved {
    Nobody,
    Some,
    All,
}

impl Pulse {
    /// `None` unless all of these ranks can be read from here.
    pub fn of(ranks: &[Process]) -> Option<Self> {
        let open = |rank: &Process| {
            let pid = (rank.host == crate::host_name()).then_some(rank.pid)?;
            let space = crate::live::address_space(Proc(pid)).ok()?;
            let events = count_events(&space);
            Some((space, events))
        };
        Some(Self {
            first_rank: Proc(ranks.first()?.pid),
            counts: ranks.iter().map(open).collect::<Option<_>>()?,
        })
    }

    /// Whether its ranks descend from this process.
    pub fn is_under(&self, launcher: u32) -> bool {
        let members = family(|process, _| process.0 == launcher);
        members.iter().any(|member| member.0 == self.first_rank)
    }

    /// Who has moved since the last time.
    pub fn take(&mut self) -> Moved {
        let mut moved = 0;
        for (space, before) in &mut self.counts {
            let now = count_events(space);
            moved += usize::from(now.is_some() && std::mem::replace(before, now) != now);
        }
        match moved {
            0 => Moved::Nobody,
            _ if moved < self.counts.len() => Moved::Some,
            _ => Moved::All,
        }
    }
}
