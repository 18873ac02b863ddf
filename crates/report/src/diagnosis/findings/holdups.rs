//! Why ranks wait when there is no deadlock: others have yet to act, or data does not move.

use std::rc::Rc;
use std::time::Duration;

use mpiscope_inspect::model::{Phase, WorldRank};
use rustc_hash::FxHashSet;

use super::{Finding, Kind, arranged, subject};
use crate::describe::Site;
use crate::diagnosis::Scene;
use crate::diagnosis::needs::{Need, Supplier};
use crate::diagnosis::standing::{Standing, State, library_call, site};
use crate::diagnosis::waits::Wait;
use crate::{RankSet, alike};

/// Names the ranks that others wait for and that can still act, and any that are stopped.
pub fn of_holdup(scene: &Scene) -> Vec<Finding> {
    let waits = || (scene.standings.iter().filter(|s| is_waiting(s))).flat_map(|s| &s.waits);
    let findings = among(scene, &awaited(scene, waits().flat_map(Wait::likely)));
    if !findings.is_empty() {
        return findings;
    }
    among(scene, &awaited(scene, waits().flat_map(|wait| &wait.needs)))
}

fn among(scene: &Scene, awaited: &RankSet) -> Vec<Finding> {
    let mut culprits = scene.ranks(|standing| match standing.state {
        State::Stopped => true,
        State::Outside | State::Polling => awaited.contains(standing.rank),
        _ => false,
    });
    if culprits.is_empty() {
        let may_send = |state| matches!(state, State::OtherThread(_));
        culprits = scene.ranks(|s| may_send(s.state) && awaited.contains(s.rank));
    }
    let waiting = scene.ranks(|s| is_waiting(s) && !culprits.contains(s.rank));
    let culprits = culprits.iter().filter_map(|rank| scene.standing(rank));
    let groups = alike(culprits.map(|standing| (standing.rank, Delay::of(standing))));
    let alone = groups.len() == 1;
    let findings = groups.into_iter().map(|(ranks, delay)| {
        let mut finding = delay.finding(ranks);
        if alone && !waiting.is_empty() {
            finding.summary += &format!(", while {}", subject(&waiting, "waits", "wait"));
        }
        finding
    });
    arranged(scene, findings.collect())
}

fn is_waiting(standing: &Standing) -> bool {
    use State::{Blocked, Finalizing, OtherThread, Starting};
    matches!(
        standing.state,
        Blocked | OtherThread(_) | Starting | Finalizing
    )
}

/// Every rank that could meet these needs, or that is late for `MPI_Init` or `MPI_Finalize`.
fn awaited<'s, 'a: 's>(scene: &Scene<'a>, needs: impl Iterator<Item = &'s Need<'a>>) -> RankSet {
    let mut awaited = Vec::new();
    let (mut sets, mut parties) = (FxHashSet::default(), FxHashSet::default());
    for need in needs {
        if let Some(party) = scene.parties.number(need).filter(|&n| parties.insert(n)) {
            awaited.extend(scene.parties.all[party].missing.iter());
        }
        awaited.extend(need.suppliers.iter().filter_map(Supplier::rank));
        for ranks in need.suppliers.iter().filter_map(Supplier::set) {
            if sets.insert(Rc::as_ptr(ranks)) {
                awaited.extend(ranks.iter());
            }
        }
    }
    // `MPI_Init` and `MPI_Finalize` wait for all the ranks that have yet to call them.
    let any = |state| scene.standings.iter().any(|s| s.state == state);
    let (finalizing, starting) = (any(State::Finalizing), any(State::Starting));
    let is_late = |rank: WorldRank| {
        let phase = scene.directory.state(rank).map(|state| state.phase);
        finalizing || starting && phase.is_none_or(|phase| phase == Phase::NotInitialized)
    };
    awaited.extend(
        scene
            .standings
            .iter()
            .map(|s| s.rank)
            .filter(|&r| is_late(r)),
    );
    RankSet::from_iter(awaited)
}

/// What an awaited rank does instead. Ranks with equal ones share a finding.
#[derive(PartialEq, Eq, Hash)]
enum Delay<'a> {
    Stopped,
    Polling(Option<&'a str>),
    /// In this function of the program, and in this one of a library.
    Outside(Option<&'a str>, Option<&'a str>),
    OtherThread(Option<Site<'a>>),
}

impl<'a> Delay<'a> {
    fn of(standing: &Standing<'a>) -> Self {
        match standing.state {
            State::Stopped => Self::Stopped,
            State::Polling => Self::Polling(standing.call()),
            State::OtherThread(thread) => Self::OtherThread(site(thread)),
            _ => Self::Outside(
                standing.site().and_then(|site| site.function),
                // In a callback of `MPI_Finalize`, MPI is the caller.
                (standing.call().filter(|_| !standing.is_in_blocking_call()))
                    .or_else(|| library_call(standing.thread?)),
            ),
        }
    }

    fn finding(&self, ranks: RankSet) -> Finding {
        let are = subject(&ranks, "is", "are");
        let (summary, hint) = match self {
            Self::Stopped => (
                format!("{are} stopped by a signal or a debugger"),
                "Resume it with `kill -CONT PID`, or in its debugger. `mpiscope ps` gives the process ids.",
            ),
            Self::Polling(call) => (
                format!("{are} polling with {}", call.unwrap_or("MPI")),
                "If this lasts, `mpiscope queues` shows the requests that are being polled.",
            ),
            Self::Outside(function, callee) => (
                match (function, callee) {
                    (Some(function), Some(callee)) => {
                        format!("{are} in {callee}, called by {function}")
                    }
                    (Some(only), None) | (None, Some(only)) => {
                        format!("{are} outside MPI, in {only}")
                    }
                    (None, None) => format!("{are} outside MPI"),
                },
                "It may only be slow. If this lasts, look there for an endless loop or blocked I/O.",
            ),
            Self::OtherThread(site) => (
                format!(
                    "{} a thread that may still send{}",
                    subject(&ranks, "has", "have"),
                    site.map_or(String::new(), |site| format!(", at {}", site.place)),
                ),
                "If that thread never calls MPI, this is a deadlock. A program that asks for \
                 MPI_THREAD_FUNNELED gets a firm answer.",
            ),
        };
        Finding {
            kind: match self {
                Self::Stopped => Kind::StoppedRank,
                _ => Kind::OutsideMpi,
            },
            ranks,
            summary,
            hint,
        }
    }
}

/// The transfers between waiting ranks, and how long they must stand still to have stalled.
pub fn of_transfers(scene: &Scene) -> Option<(Finding, Duration)> {
    let is_idle = |rank| (scene.standing(rank)).is_some_and(is_waiting);
    let (mut pairs, mut patience) = (Vec::new(), Duration::ZERO);
    for standing in scene.standings.iter().filter(|s| is_waiting(s)) {
        for need in standing.needs() {
            for peer in need.transits().filter(|&peer| is_idle(peer)) {
                pairs.push([standing.rank.min(peer), standing.rank.max(peer)]);
                patience = patience.max(need.silence);
            }
        }
    }
    let ranks: RankSet = pairs.iter().flatten().copied().collect();
    let [one, other] = *pairs.first()?;
    let summary = match ranks.len() {
        ..=2 => format!(
            "a message between rank {one} and rank {other} is on its way, but does not move"
        ),
        _ => format!(
            "messages among {} are on their way, but do not move",
            ranks.label()
        ),
    };
    let finding = Finding {
        kind: Kind::StalledTransfer,
        ranks,
        summary,
        hint: "The program's calls fit together, so suspect the network or the MPI library. Try \
               another transport or interface.",
    };
    Some((finding, patience))
}
