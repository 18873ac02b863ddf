//! One launch under the watch, and when it is worth the cost of a look.

use std::time::{Duration, Instant};

use mpiscope_host::launch::{Moved, Pulse};
use mpiscope_report::diagnosis::{Diagnosis, Verdict};

use super::vigil::{Action, Sighting, Vigil};
use crate::Result;
use crate::run::lookout::{Look, Lookout};

/// The job runs for this many times the cost of a look before the next, which bounds the cost.
const THRIFT: u32 = 200;
/// What a look is taken to cost before there has been one.
const LIKELY_COST: Duration = Duration::from_millis(100);
/// How long ranks get to answer the roll call before they are looked for without it.
const START_UP: Duration = Duration::from_secs(5);

/// Its times are measured from when it was first seen.
pub struct Subject {
    /// The process that stands for it.
    pub pid: u32,
    limit: Duration,
    start: Instant,
    vigil: Vigil,
    /// How many worlds have entered the MPIR table since then, its own or others.
    worlds: u32,
    pulse: Option<Pulse>,
    moved: Moved,
    next_look: Duration,
    /// When the job will have run long enough to pay for another look.
    paid_until: Duration,
}

impl Subject {
    pub fn new(pid: u32, limit: Duration) -> Self {
        Self {
            pid,
            limit,
            start: Instant::now(),
            vigil: Vigil::new(limit),
            worlds: 0,
            pulse: None,
            moved: Moved::Nobody,
            next_look: Duration::ZERO,
            paid_until: LIKELY_COST * THRIFT,
        }
    }

    /// Notes that a world has entered the MPIR table. It comes with a pulse if it is this one's.
    pub fn hear_of_world(&mut self, pulse: Option<Pulse>) {
        self.worlds += 1;
        self.pulse = pulse.or(self.pulse.take());
    }

    pub fn take_pulse(&mut self) {
        self.moved = self.pulse.as_mut().map_or(Moved::Nobody, Pulse::take);
        if self.moved == Moved::All {
            let now = self.start.elapsed();
            self.vigil.note(Sighting::Fine, now, now);
        }
    }

    /// A job that may stand still is looked at early, and one that is seen to work only seldom.
    pub fn is_due(&self) -> bool {
        let now = self.start.elapsed();
        match self.moved {
            Moved::All => false,
            Moved::Some if !self.vigil.has_proof() => now >= self.next_look.max(self.paid_until),
            _ => now >= self.next_look && (self.worlds > 0 || now >= START_UP),
        }
    }

    /// Looks at it, and says what that calls for.
    pub fn examine(&mut self, lookout: &Lookout, is_root: bool) -> (Action, Result<Look>) {
        // Our own table spares the launcher a query, but holds only the latest world.
        let pid = match is_root && self.worlds == 1 {
            true => std::process::id(),
            false => self.pid,
        };
        let began = self.start.elapsed();
        let look = lookout.look(pid);
        let ended = self.start.elapsed();
        let action = self.vigil.note(sighting(&look), began, ended);

        let thrifty = look.as_ref().map_or(ended, |look| look.cost * THRIFT);
        self.paid_until = ended + thrifty;
        // A job that hangs early is not made to wait for the long pauses of a steady one.
        let usual = ended + thrifty.min(ended * 2).max(self.limit / 4);
        self.next_look = match self.vigil.due() {
            Some(due) if self.vigil.has_proof() => due,
            Some(due) => due.min(usual),
            None => usual,
        };
        (action, look)
    }
}

fn sighting(look: &Result<Look>) -> Sighting {
    let Ok(Look { snapshot, .. }) = look else {
        return Sighting::Failure;
    };
    let conclusion = Diagnosis::of(snapshot).conclusion;
    match conclusion.verdict {
        Verdict::Deadlock => Sighting::Deadlock(snapshot.job().id.clone(), conclusion.deadlocked),
        Verdict::Stalled | Verdict::Unknown => Sighting::Doubt(conclusion.verdict),
        Verdict::Running | Verdict::Waiting => Sighting::Fine,
    }
}
