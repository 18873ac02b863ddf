//! Telling that ranks are making MPI calls, without stopping them.

use mpiscope_inspect::model::Process;
use mpiscope_inspect::recorder::count_events;

use crate::proc::Proc;
use crate::space::AddressSpace;

/// The recorder's count of events in each rank of a job on this machine.
pub struct Pulse(Vec<(AddressSpace, Option<u64>)>);

impl Pulse {
    /// `None` unless all of these ranks can be read from here.
    pub fn of(ranks: &[Process]) -> Option<Self> {
        let open = |rank: &Process| {
            let pid = (rank.host == crate::host_name()).then_some(rank.pid)?;
            let space = crate::live::address_space(Proc(pid)).ok()?;
            let events = count_events(&space);
            Some((space, events))
        };
        let ranks: Option<Vec<_>> = ranks.iter().map(open).collect();
        ranks.filter(|ranks| !ranks.is_empty()).map(Self)
    }

    /// Whether every rank has begun or ended an operation since the last time.
    pub fn all_have_moved(&mut self) -> bool {
        let mut all = true;
        for (space, before) in &mut self.0 {
            let now = count_events(space);
            all &= now.is_some() && std::mem::replace(before, now) != now;
        }
        all
    }
}
