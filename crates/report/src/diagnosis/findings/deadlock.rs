//! The root causes of a deadlock: waits for ranks that are gone, and knots.

use std::collections::BTreeMap;
use std::rc::Rc;

use mpiscope_inspect::model::WorldRank;
use rustc_hash::{FxHashMap, FxHashSet};

use super::counterparts::{Difference, NearMiss, awaits, never_started};
use super::knots::{Knot, hopeless, knots};
use super::{Finding, Kind, arranged, collectives, subject, whereabouts};
use crate::describe::{FEW_RANKS, Outline, Whom, is_send, offset};
use crate::diagnosis::Scene;
use crate::diagnosis::needs::{Need, Subject};
use crate::diagnosis::release::Release;
use crate::{RankSet, alike};

/// How many of one rank's stuck operations are explained. Each may mean a search of its queues.
const MOST_PER_RANK: usize = 8;

/// Explains why the ranks that `release` leaves stuck are so.
pub fn of_deadlock(scene: &Scene, release: &Release) -> Vec<Finding> {
    let mut inquiry = Inquiry {
        scene,
        release,
        findings: Vec::new(),
        pairs: FxHashSet::default(),
    };
    inquiry.operations_with_the_gone();
    inquiry.collectives_with_the_gone();
    for knot in knots(scene, release) {
        inquiry.untie(&knot);
    }
    arranged(scene, inquiry.findings)
}

/// A send, receive or probe that can never finish.
#[derive(Clone, Copy)]
struct Stuck<'s, 'a> {
    rank: WorldRank,
    need: &'s Need<'a>,
    outline: &'s Outline<'a>,
}

struct Inquiry<'s, 'a> {
    scene: &'s Scene<'a>,
    release: &'s Release<'s>,
    findings: Vec<Finding>,
    /// The receiver and sender of each near miss so far, which both ends may find.
    pairs: FxHashSet<(WorldRank, WorldRank)>,
}

impl<'s, 'a> Inquiry<'s, 'a> {
    fn needs(&self, rank: WorldRank) -> impl Iterator<Item = &'s Need<'a>> + use<'s, 'a> {
        let (scene, release) = (self.scene, self.release);
        let index = scene.snapshot().index_of(rank).into_iter();
        index.flat_map(move |index| hopeless(scene, release, index))
    }

    fn operations(&self, rank: WorldRank) -> impl Iterator<Item = Stuck<'s, 'a>> + use<'s, 'a> {
        self.needs(rank)
            .filter_map(move |need| match &need.subject {
                Subject::Operation(outline) => Some(Stuck {
                    rank,
                    need,
                    outline,
                }),
                Subject::Collective(_) => None,
            })
    }

    fn is_gone(&self, rank: WorldRank) -> bool {
        (self.scene.standing(rank)).is_some_and(|standing| standing.state.is_gone())
    }

    fn has_exited(&self, rank: WorldRank) -> bool {
        self.scene.directory.has_exited(rank)
    }

    fn near_miss(&self, stuck: Stuck<'s, 'a>) -> Option<NearMiss<'a>> {
        NearMiss::of(self.scene, stuck.need.view, stuck.outline)
    }

    fn report_miss(&mut self, miss: &NearMiss) {
        if self.pairs.insert((miss.receiver(), miss.sender())) {
            self.findings.push(miss.finding());
        }
    }

    /// Reports a persistent request that would have matched, and says whether there was one.
    fn report_unstarted(&mut self, stuck: Stuck<'s, 'a>) -> bool {
        let finding = never_started(self.scene, stuck.need.view, stuck.outline);
        finding.map(|finding| self.findings.push(finding)).is_some()
    }

    fn operations_with_the_gone(&mut self) {
        // By the rank that is gone, or `None` for a wildcard that has outlived all of its senders.
        let mut waiters: BTreeMap<Option<WorldRank>, Vec<Stuck>> = BTreeMap::new();
        let mut survivors = FxHashMap::default();
        for standing in &self.scene.standings {
            let mut is_orphan = |stuck: &Stuck| match stuck.need.suppliers[0].set() {
                None => stuck.outline.peer.rank().is_some_and(|r| self.is_gone(r)),
                Some(senders) => {
                    let count = || senders.iter().filter(|&r| !self.is_gone(r)).count() as u64;
                    let left = *survivors.entry(Rc::as_ptr(senders)).or_insert_with(count);
                    left < senders.len() && left == u64::from(senders.contains(stuck.rank))
                }
            };
            let orphans = self.operations(standing.rank).filter(|s| is_orphan(s));
            for stuck in orphans.take(MOST_PER_RANK).collect::<Vec<_>>() {
                let peer = stuck.outline.peer.rank();
                let died = peer.is_some_and(|peer| self.has_exited(peer));
                if let Some(miss) = self.near_miss(stuck).filter(|_| !died) {
                    self.report_miss(&miss);
                } else {
                    self.report_unstarted(stuck);
                    waiters.entry(peer).or_default().push(stuck);
                }
            }
        }
        for (peer, stuck) in waiters {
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
        let finding = gone(self.has_exited(peer), peer.into(), summary);
        self.findings.push(finding);
    }

    fn report_no_sender_left(&mut self, stuck: &[Stuck]) {
        for (ranks, outline) in alike(stuck.iter().map(|stuck| (stuck.rank, stuck.outline))) {
            let first = stuck.iter().find(|stuck| stuck.outline == outline);
            let senders = first.and_then(|stuck| stuck.need.suppliers[0].set());
            let senders = senders.into_iter().flat_map(|senders| senders.iter());
            let senders: RankSet = senders.filter(|&rank| self.is_gone(rank)).collect();
            let dead: RankSet = senders.iter().filter(|&r| self.has_exited(r)).collect();
            let blamed = if dead.is_empty() { &senders } else { &dead };
            let summary = format!(
                "{} {}, but no sender is left: {} {}",
                ranks.label(),
                awaits(outline, ranks.len() > 1),
                subject(blamed, "is", "are"),
                blamed
                    .first()
                    .map_or(String::new(), |r| whereabouts(self.scene, r)),
            );
            let involved = RankSet::from_ranges(ranks.ranges().chain(senders.ranges()));
            let died = !dead.is_empty();
            (self.findings).push(gone(died, if died { dead } else { involved }, summary));
        }
    }

    fn collectives_with_the_gone(&mut self) {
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

    fn untie(&mut self, knot: &Knot) {
        let parties = &self.scene.parties;
        let inside = |s: &Stuck| s.outline.peer.rank().is_none_or(|r| knot.ranks.contains(r));
        let own = |rank| self.operations(rank).filter(inside).take(MOST_PER_RANK);
        let operations: Vec<_> = knot.ranks.iter().flat_map(own).collect();
        let collective = |rank| self.needs(rank).find_map(|need| parties.number(need));
        let in_collectives: RankSet = (knot.ranks.iter())
            .filter(|&rank| collective(rank).is_some())
            .collect();
        let first_party = in_collectives.first().and_then(collective);
        let wildcard_alone = knot.ranks.len() == 1
            && (operations.iter()).any(|stuck| stuck.need.suppliers[0].set().is_some());
        if wildcard_alone && operations.iter().any(|s| self.has_gone_sender(s.need)) {
            return;
        }

        let is_ring = in_collectives.is_empty();
        let (unexplained, missed) = self.seek_counterparts(knot, &operations, is_ring);
        if is_ring && !missed {
            self.findings.push(self.ring(knot, &operations));
        }
        for stuck in unexplained.into_iter().filter(|_| !is_ring && !missed) {
            if (stuck.outline.peer.rank()).is_none_or(|peer| in_collectives.contains(peer)) {
                self.findings.push(self.no_partner(stuck));
            }
        }
        if let (Some(party), true) = (
            first_party,
            knot.parties.is_empty() && operations.is_empty(),
        ) {
            let ranks = knot.ranks.clone();
            (self.findings).push(collectives::disagreement(
                self.scene,
                &parties.all[party],
                ranks,
            ));
        }
        self.blame_absentees(knot, &in_collectives, missed);
    }

    fn has_gone_sender(&self, need: &Need) -> bool {
        let senders = need.suppliers.iter().filter_map(|supplier| supplier.set());
        senders
            .flat_map(|senders| senders.iter())
            .any(|rank| self.is_gone(rank))
    }

    /// Reports near misses and requests never started. Returns the operations that have neither,
    /// and whether a near miss explains the knot.
    fn seek_counterparts(
        &mut self,
        knot: &Knot,
        operations: &[Stuck<'s, 'a>],
        is_ring: bool,
    ) -> (Vec<Stuck<'s, 'a>>, bool) {
        let (mut unexplained, mut missed) = (Vec::new(), false);
        for &stuck in operations {
            // In a ring, a message from someone else may well be meant for a later receive.
            let is_weak = |miss: &NearMiss| is_ring && miss.difference == Difference::Source;
            let counts = |miss: &NearMiss| !is_weak(miss) || knot.ranks.contains(miss.sender());
            if let Some(miss) = self.near_miss(stuck).filter(counts) {
                self.report_miss(&miss);
                missed |= !is_weak(&miss);
            } else if !self.report_unstarted(stuck) {
                unexplained.push(stuck);
            }
        }
        (unexplained, missed)
    }

    fn blame_absentees(&mut self, knot: &Knot, in_collectives: &RankSet, missed: bool) {
        let parties = knot.parties.iter().map(|&n| &self.scene.parties.all[n]);
        let mut crossed = Vec::new();
        for party in parties {
            let absent = party.missing.iter().filter(|&r| knot.ranks.contains(r));
            let (in_others, in_none): (Vec<_>, Vec<_>) =
                absent.partition(|&rank| in_collectives.contains(rank));
            if !in_none.is_empty() && !missed {
                let absent = RankSet::from_iter(in_none);
                (self.findings).push(collectives::absence(self.scene, party, absent));
            }
            if !in_others.is_empty() {
                crossed.push(party);
            }
        }
        if crossed.len() > 1 {
            self.findings.push(collectives::mismatch(&crossed));
        }
    }

    fn no_partner(&self, stuck: Stuck) -> Finding {
        let peer = stuck.outline.peer.rank();
        let counterpart = if is_send(stuck.outline.kind) {
            "receiving"
        } else {
            "sending"
        };
        let rest = match peer {
            Some(peer) => format!(
                "which is {} without {counterpart} it",
                whereabouts(self.scene, peer)
            ),
            None => "but every rank that could send it is blocked".to_owned(),
        };
        Finding {
            kind: Kind::NoPartner,
            ranks: peer.into_iter().chain([stuck.rank]).collect(),
            summary: format!(
                "rank {} {}, {rest}",
                stuck.rank,
                awaits(stuck.outline, false)
            ),
            hint: "Check that each send has its receive, and that neither is skipped or comes \
                   after the collective.",
        }
    }

    fn ring(&self, knot: &Knot, operations: &[Stuck]) -> Finding {
        let size = self.scene.snapshot().job().size;
        let distance = |stuck: &Stuck| Some(offset(stuck.rank, stuck.outline.peer.rank()?, size));
        let shared = (operations.first().and_then(distance)).filter(|&first| {
            operations
                .iter()
                .all(|stuck| distance(stuck) == Some(first))
        });
        let ranks = knot.ranks.label();
        let summary = match (knot.ranks.len(), shared) {
            (1, _) => format!("{ranks} waits for itself"),
            (2, _) => format!("{ranks} wait for each other"),
            (count, Some(distance)) if count > FEW_RANKS.into() => {
                format!(
                    "{ranks} each wait for {}, in a ring",
                    Whom::Offset(distance)
                )
            }
            (count, _) if count == knot.ring.len() as u64 => {
                format!(
                    "{ranks} wait for each other in a ring: {}",
                    arrows(&knot.ring)
                )
            }
            _ if knot.ring.len() < 2 => format!("{ranks} wait for each other, and none sends"),
            _ => format!("{ranks} wait for each other, as in {}", arrows(&knot.ring)),
        };
        let sends = operations
            .iter()
            .filter(|s| is_send(s.outline.kind))
            .count();
        let hint = if sends == operations.len() {
            "Each sends before it receives, and a send may wait for its receive. Use MPI_Sendrecv, \
             or post MPI_Irecv first."
        } else if sends == 0 {
            "Each receives before it sends. Let one send first, use MPI_Sendrecv, or start the \
             sends before waiting."
        } else {
            "Post all receives and sends as non-blocking calls before waiting for any."
        };
        Finding {
            kind: Kind::Cycle,
            ranks: knot.ranks.clone(),
            summary,
            hint,
        }
    }
}

/// `0 → 1 → 2 → 0`, with the middle of a long ring left out.
fn arrows(ring: &[WorldRank]) -> String {
    let mut steps: Vec<_> = ring
        .iter()
        .take(FEW_RANKS as usize)
        .map(|r| r.to_string())
        .collect();
    if ring.len() > steps.len() {
        steps.push("…".to_owned());
    }
    steps.extend(ring.first().map(WorldRank::to_string));
    steps.join(" → ")
}

pub fn gone(died: bool, ranks: RankSet, summary: String) -> Finding {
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
