//! Waits for ranks that have died or are finalizing.

use std::collections::BTreeMap;
use std::rc::Rc;

use mpiscope_inspect::model::{CollectiveStep, WorldRank};
use rustc_hash::FxHashMap;

use super::counterparts::{Difference, awaits};
use super::inquiry::{Inquiry, MOST_PER_RANK, Stuck};
use super::{Finding, Kind, collectives, subject, whereabouts};
use crate::RankSet;
use crate::describe::is_send;
use crate::diagnosis::Scene;
use crate::diagnosis::standing::State;

impl Inquiry<'_, '_> {
    pub fn operations_with_the_gone(&mut self) {
        // By the rank that is gone, or by the senders that a wildcard has outlived.
        let mut waiters: BTreeMap<_, Vec<Stuck>> = BTreeMap::new();
        let mut survivors = FxHashMap::default();
        for standing in &self.scene.standings {
            let mut is_orphan = |stuck: &Stuck| match stuck.need.suppliers[0].set() {
                None => stuck.outline.peer.rank().is_some_and(|r| self.is_gone(r)),
                Some(senders) => {
                    let left = || senders.iter().filter(|&r| !self.is_gone(r)).count() as u64;
                    let counts = || (left(), senders.len());
                    let (left, all) = *survivors.entry(Rc::as_ptr(senders)).or_insert_with(counts);
                    left < all && left == u64::from(senders.contains(stuck.rank))
                }
            };
            let orphans = self.operations(standing.rank).filter(|s| is_orphan(s));
            for stuck in orphans.take(MOST_PER_RANK).collect::<Vec<_>>() {
                let peer = stuck.outline.peer.rank();
                let died = peer.is_some_and(|peer| self.has_exited(peer));
                if let Some(miss) = self.near_miss(stuck).filter(|_| !died) {
                    self.report_miss(&miss);
                    // A message from someone else may well be meant for a later receive.
                    if miss.difference != Difference::Source {
                        continue;
                    }
                }
                self.report_unstarted(stuck);
                let senders = stuck.need.suppliers[0].set().map(Rc::as_ptr);
                waiters.entry((peer, senders)).or_default().push(stuck);
            }
        }
        for ((peer, _), stuck) in waiters {
            match peer {
                Some(peer) => self.report_gone_peer(peer, &stuck),
                None => self.report_no_sender_left(&stuck),
            }
        }
    }

    fn report_gone_peer(&mut self, peer: WorldRank, stuck: &[Stuck]) {
        let ranks: RankSet = stuck.iter().map(|stuck| stuck.rank).collect();
        let what = |s: &Stuck| (is_send(s.outline.kind), s.outline.tag);
        let waiting = match stuck.iter().all(|other| what(other) == what(&stuck[0])) {
            true => awaits(stuck[0].outline, ranks.len() > 1),
            false => format!("{} for rank {peer}", ranks.agree("waits", "wait")),
        };
        let place = whereabouts(self.scene, peer);
        let summary = format!("{} {waiting}, which is {place}", ranks.label());
        let mut finding = gone(self.has_exited(peer), peer.into(), summary);
        if finding.kind == Kind::FinalizedPeer && has_broadcast(stuck[0], peer) {
            finding.hint = "That rank made a broadcast, which no receive can match: every member \
                            must call MPI_Bcast.";
        }
        self.findings.push(finding);
    }

    fn report_no_sender_left(&mut self, stuck: &[Stuck]) {
        let ranks: RankSet = stuck.iter().map(|stuck| stuck.rank).collect();
        let senders = stuck[0].need.suppliers[0]
            .set()
            .into_iter()
            .flat_map(|set| set.iter());
        let senders: RankSet = senders.filter(|&rank| self.is_gone(rank)).collect();
        let dead: RankSet = senders.iter().filter(|&r| self.has_exited(r)).collect();
        let died = !dead.is_empty();
        let departed = if died { &dead } else { &senders };
        let summary = format!(
            "{} {}, but no sender is left: {} {}",
            ranks.label(),
            awaits(stuck[0].outline, ranks.len() > 1),
            subject(departed, "is", "are"),
            departed
                .first()
                .map_or(String::new(), |r| whereabouts(self.scene, r)),
        );
        let involved = RankSet::from_ranges(ranks.ranges().chain(senders.ranges()));
        (self.findings).push(gone(died, if died { dead } else { involved }, summary));
    }

    pub fn collectives_with_the_gone(&mut self) {
        for (number, party) in self.scene.parties.all.iter().enumerate() {
            let is_this = |need| self.scene.parties.number(need) == Some(number);
            if !party
                .waiting
                .iter()
                .any(|rank| self.needs(rank).any(is_this))
            {
                continue;
            }
            let absent = party.missing.iter().filter(|&rank| self.is_gone(rank));
            let (dead, finalizing): (Vec<_>, Vec<_>) = absent.partition(|&r| self.has_exited(r));
            if !dead.is_empty() {
                let dead = RankSet::from_iter(dead);
                let waiting = subject(&party.waiting, "waits", "wait");
                let fate = subject(&dead, "is", "are");
                let summary = format!("{waiting} in {party}, but {fate} gone");
                self.findings.push(gone(true, dead, summary));
            }
            if !finalizing.is_empty() {
                let absent = RankSet::from_iter(finalizing);
                (self.findings).push(collectives::absence(self.scene, party, absent));
            }
        }
    }
}

/// Ranks that linger in `MPI_Finalize` while others are gone. Those may have died before it, or
/// may just have been quicker.
pub fn of_abandoned_finalize(scene: &Scene) -> Option<Finding> {
    let [waiting, dead] =
        [State::Finalizing, State::Exited].map(|state| scene.ranks(|s| s.state == state));
    waiting.first().and(dead.first())?;
    let (waiting, fate) = (
        subject(&waiting, "waits", "wait"),
        subject(&dead, "is", "are"),
    );
    Some(gone(
        true,
        dead,
        format!("{waiting} in MPI_Finalize, but {fate} gone"),
    ))
}

/// Whether a receiver holds a part of a broadcast from `peer`.
fn has_broadcast(stuck: Stuck, peer: WorldRank) -> bool {
    let view = stuck.need.view;
    let mut theirs = (view.unexpected().iter()).filter(|message| view.peer(message) == Some(peer));
    !is_send(stuck.outline.kind) && theirs.any(|m| m.internal == Some(CollectiveStep::Bcast))
}

fn gone(died: bool, ranks: RankSet, summary: String) -> Finding {
    let (kind, hint) = if died {
        let hint = "Look in the job's output and the node's log for a crash, an exit or a kill.";
        (Kind::DeadRank, hint)
    } else {
        let hint = "Check that each send has its receive before MPI_Finalize: look for an early \
                    exit, or a loop count that differs between ranks.";
        (Kind::FinalizedPeer, hint)
    };
    Finding {
        kind,
        ranks,
        summary,
        hint,
    }
}
