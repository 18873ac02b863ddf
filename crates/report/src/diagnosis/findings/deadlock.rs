//! The root causes of a deadlock: waits for ranks that are gone, and knots.

use super::counterparts::{Difference, NearMiss, awaits};
use super::inquiry::{Inquiry, MOST_PER_RANK, Stuck};
use super::knots::{Knot, knots};
use super::rings::ring;
use super::{Finding, Kind, arranged, collectives, whereabouts};
use crate::RankSet;
use crate::describe::is_send;
use crate::diagnosis::Scene;
use crate::diagnosis::needs::Need;
use crate::diagnosis::release::Release;

/// Explains why the ranks that `release` leaves stuck are so.
pub fn of_deadlock(scene: &Scene, release: &Release) -> Vec<Finding> {
    let mut inquiry = Inquiry::new(scene, release);
    inquiry.operations_with_the_gone();
    inquiry.collectives_with_the_gone();
    for knot in knots(scene, release) {
        inquiry.untie(&knot);
    }
    arranged(scene, inquiry.findings)
}

impl<'s, 'a> Inquiry<'s, 'a> {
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
            let size = self.scene.snapshot().job().size;
            self.findings.push(ring(knot, &operations, size));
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
            // A message from someone else may well be meant for a later receive.
            let is_weak = |miss: &NearMiss| miss.difference == Difference::Source;
            let counts =
                |miss: &NearMiss| !is_weak(miss) || !is_ring || knot.ranks.contains(miss.sender());
            if let Some(miss) = self.near_miss(stuck).filter(counts) {
                self.report_miss(&miss);
                if !is_weak(&miss) {
                    missed = true;
                    continue;
                }
            }
            if !self.report_unstarted(stuck) {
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
}
