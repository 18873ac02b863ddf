//! Diagnosis from what the recorder saw, which is calls and counts but never a match.
//!
//! [`infer`] compares senders' counts with receivers', and works out what has matched. From that,
//! [`transfers`] and [`collectives`] find what a recorded call still needs.

mod collectives;
mod infer;
mod tags;
mod transfers;

use std::cell::{OnceCell, RefCell};

use mpiscope_inspect::model::{Operation, RecordedCall, Returns, Thread, Waiter, WorldRank};
use rustc_hash::{FxHashMap, FxHashSet};

pub use collectives::{Attendance, Turn, differing_call};
pub use infer::infer;

use super::directory::{CommunicatorId, Directory, View};
use super::needs::{Need, SILENCE, Supplier};
use super::standing::Doubt;
use super::waits::{Mode, Wait};

/// What the ledgers of all ranks show together.
#[derive(Default)]
pub struct Ledgers<'a> {
    /// Why some member's counts on a communicator cannot be trusted.
    doubts: FxHashMap<CommunicatorId, &'a str>,
    /// How many members have a ledger for each communicator.
    keepers: FxHashMap<CommunicatorId, u32>,
    attendance: RefCell<collectives::Attendances<'a>>,
    guessed: RefCell<FxHashMap<(WorldRank, CommunicatorId), transfers::Guesses>>,
    owed_unknown_tags: OnceCell<FxHashSet<(WorldRank, CommunicatorId)>>,
    inboxes: RefCell<FxHashMap<(WorldRank, CommunicatorId), transfers::Inbox<'a>>>,
}

impl<'a> Ledgers<'a> {
    pub fn add(&mut self, view: View<'a>) {
        if let Some(ledger) = &view.communicator.ledger {
            *self.keepers.entry(view.id).or_default() += 1;
            self.doubts
                .extend(ledger.unmodelled.as_deref().map(|why| (view.id, why)));
        }
    }

    fn all_keep(&self, view: View) -> bool {
        let remote = view.communicator.remote_group.as_ref();
        let members = view.communicator.group.size() + remote.map_or(0, |group| group.size());
        self.keepers.get(&view.id) == Some(&members)
    }

    fn trust(&self, view: View) -> Result<(), Doubt<'a>> {
        self.doubts
            .get(&view.id)
            .map_or(Ok(()), |why| Err(Doubt::Unmodelled(why)))
    }
}

/// One thing that a call waits for. The recorder cannot see a request finish before the call does.
enum Prospect<'a> {
    /// It cannot have finished.
    Unfinished(Need<'a>),
    /// It has no partner, but may have finished anyway, as a short send does.
    Unanswered(Need<'a>),
    /// It has its partner, and has finished unless the data is slow.
    Answered(Need<'a>),
}

/// What the thread that makes `call` waits for.
pub fn wait<'a>(
    directory: &Directory<'a>,
    rank: WorldRank,
    thread: &'a Thread,
    call: &'a RecordedCall,
) -> Result<Wait<'a>, Doubt<'a>> {
    let mut awaited = Vec::new();
    let waits_for = |operation: &&Operation| operation.waiter == Waiter::Call(call.id);
    for &view in directory.views(rank) {
        for operation in view.sends().iter().chain(view.receives()).filter(waits_for) {
            directory.ledgers.trust(view)?;
            match transfers::awaited(directory, view, operation) {
                None if call.returns == Returns::AfterAny => return Err(Doubt::Traceless),
                found => awaited.extend(found),
            }
        }
    }
    for collective in &call.collectives {
        awaited.push(collectives::awaited(directory, rank, call, collective)?);
    }
    let (mode, needs) = match &call.unmodelled {
        Some(_) if call.function == "MPI_Buffer_detach" => {
            (Mode::Ambiguous, transfers::undelivered(directory, rank)?)
        }
        Some(what) => return Err(Doubt::Unmodelled(what)),
        None => decisive(call.returns, awaited),
    };
    if needs.is_empty() {
        return Err(Doubt::Traceless);
    }
    let mode = if needs.len() == 1 { Mode::All } else { mode };
    Ok(Wait {
        thread,
        mode,
        needs,
    })
}

/// Those of the awaited things that explain why the call has not returned.
fn decisive(returns: Returns, awaited: Vec<Prospect>) -> (Mode, Vec<Need>) {
    let (mut unfinished, mut unanswered, mut answered) = (Vec::new(), Vec::new(), Vec::new());
    for awaited in awaited {
        match awaited {
            Prospect::Unfinished(need) => unfinished.push(Need { held: true, ..need }),
            Prospect::Unanswered(need) => unanswered.push(Need { held: true, ..need }),
            Prospect::Answered(need) => answered.push(need),
        }
    }
    if returns == Returns::AfterAny {
        return (Mode::Any, [unfinished, unanswered, answered].concat());
    }
    if !unfinished.is_empty() {
        return (Mode::All, unfinished);
    }
    if unanswered.is_empty() {
        return (Mode::All, answered);
    }
    // While its peer polls, an answered transfer ends within its time. Then only the rest is left.
    for need in &mut answered {
        need.silence = need.silence.max(SILENCE);
        for supplier in &mut need.suppliers {
            if let Supplier::Transit(peer) = *supplier {
                *supplier = Supplier::Rank(peer);
            }
        }
    }
    (Mode::Ambiguous, [unanswered, answered].concat())
}
