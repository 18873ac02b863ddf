//! Ranks whose sends and receives wait for each other.

use mpiscope_inspect::model::WorldRank;

use super::inquiry::Stuck;
use super::knots::Knot;
use super::{Finding, Kind};
use crate::describe::{FEW_RANKS, Whom, is_send, offset};
use crate::text::list;

/// Explains a knot in which no rank is in a collective.
pub fn ring(knot: &Knot, operations: &[Stuck], size: u32) -> Finding {
    let distance = |stuck: &Stuck| Some(offset(stuck.rank, stuck.outline.peer.rank()?, size));
    let shared = (operations.first().and_then(distance)).filter(|&first| {
        operations
            .iter()
            .all(|stuck| distance(stuck) == Some(first))
    });
    let ranks = knot.ranks.label();
    let summary = match (knot.ranks.len(), shared) {
        (1, _) => format!("{ranks} waits for itself"),
        (2, _) => {
            let pair: Vec<_> = knot.ranks.iter().map(|rank| rank.to_string()).collect();
            format!("ranks {} wait for each other", list(&pair, "and"))
        }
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
