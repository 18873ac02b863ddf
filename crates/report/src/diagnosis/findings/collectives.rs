//! Members that are absent from a collective, or in a different one.

use mpiscope_inspect::model::WorldRank;

use super::{Finding, Kind, subject, whereabouts};
use crate::diagnosis::Scene;
use crate::diagnosis::parties::Party;
use crate::diagnosis::recorded::{Turn, differing_call};
use crate::text::list;
use crate::{RankSet, alike};

const SAME_ORDER: &str =
    "Every member of a communicator must call the same collectives, in the same order.";

const SAME_ROOT: &str = "Every member must name the same root, as a rank in that communicator.";

/// How many different collectives or places one sentence names.
const MOST_NAMED: usize = 3;

/// Explains why `absent`, some of a party's missing members, are not in it.
pub fn absence(scene: &Scene, party: &Party, absent: RankSet) -> Finding {
    let others = subject(&party.waiting, "is", "are");
    if let Some(finding) = other_call(scene, party, &absent) {
        return finding;
    }
    if let Some((rank, step)) = stray_step(scene, party, &absent) {
        let (which, hint) = match step == party.function() {
            true => ("a different", SAME_ROOT),
            false => ("an", SAME_ORDER),
        };
        return Finding {
            kind: Kind::CollectiveMismatch,
            summary: format!(
                "{others} in {party}, but rank {rank} took part in {which} {step} instead"
            ),
            ranks: absent,
            hint,
        };
    }
    let places = alike(absent.iter().map(|rank| (rank, whereabouts(scene, rank))));
    let place = match &places[..] {
        [(_, place)] => format!("{} {place} and ", absent.agree("is", "are")),
        _ => String::new(),
    };
    Finding {
        kind: Kind::AbsentFromCollective,
        summary: format!(
            "{} {place}never entered {party}, where {}",
            absent.label(),
            subject(&party.waiting, "waits", "wait"),
        ),
        ranks: absent,
        hint: "Every member must call a collective. Look for a branch, an early return or a loop \
               count that differs between ranks.",
    }
}

/// A collective that the recorder saw absent members begin in this one's place, and leave.
fn other_call(scene: &Scene, party: &Party, absent: &RankSet) -> Option<Finding> {
    let (function, place) = (party.function(), party.collective.place?);
    let call_of = |rank| {
        let member = scene.directory.view(rank, party.view.id)?;
        let theirs = differing_call(member, function, place)?;
        Some((rank, (&*theirs.function, Turn::of(member, theirs).root)))
    };
    let (ranks, (other, root)) = alike(absent.iter().filter_map(call_of))
        .into_iter()
        .next()?;
    let by_root = other == function;
    let summary = format!(
        "{} in {party}{}, but {} called {other}{} instead",
        subject(&party.waiting, "is", "are"),
        with_root(place.root.filter(|_| by_root)),
        ranks.label(),
        with_root(root.filter(|_| by_root)),
    );
    let hint = if by_root { SAME_ROOT } else { SAME_ORDER };
    Some(Finding {
        kind: Kind::CollectiveMismatch,
        ranks,
        summary,
        hint,
    })
}

fn with_root(root: Option<WorldRank>) -> String {
    root.map(|root| format!(" with rank {root} as root"))
        .unwrap_or_default()
}

/// The name of a blocking collective whose message an absent member has sent to a present one.
fn stray_step(scene: &Scene, party: &Party, absent: &RankSet) -> Option<(WorldRank, String)> {
    let views = (party.waiting.iter()).filter_map(|rank| scene.directory.view(rank, party.view.id));
    let mut messages = views.flat_map(|view| view.unexpected().iter().map(move |m| (view, m)));
    messages.find_map(|(view, message)| {
        let step = message.internal?.function()?;
        let sender = view.peer(message).filter(|&rank| absent.contains(rank))?;
        Some((sender, step))
    })
}

/// Explains collectives that each miss members who are in another.
pub fn mismatch(parties: &[&Party]) -> Finding {
    let mut parties = parties.to_vec();
    parties.sort_by_key(|party| party.waiting.len());
    let one_object = parties
        .windows(2)
        .all(|two| two[0].view.id == two[1].view.id);
    let root = |party: &Party| party.collective.place.and_then(|place| place.root);
    let by_root = one_object
        && (parties.windows(2))
            .all(|two| two[0].function() == two[1].function() && root(two[0]) != root(two[1]));
    let clause = |party: &&Party| match one_object {
        true => format!(
            "{} in {}{}",
            subject(&party.waiting, "is", "are"),
            party.function(),
            with_root(root(party).filter(|_| by_root)),
        ),
        false => format!("{} in {party}", subject(&party.waiting, "is", "are")),
    };
    let clauses: Vec<_> = parties.iter().take(MOST_NAMED).map(clause).collect();
    let mut summary = match parties.len() {
        ..=MOST_NAMED => list(&clauses, "while"),
        many => format!(
            "{many} collectives wait for each other: {}, and so on",
            clauses[..2].join(", ")
        ),
    };
    if let Some(party) = parties.first().filter(|_| one_object) {
        summary += &format!(", on {}", party.object);
    }
    Finding {
        kind: Kind::CollectiveMismatch,
        ranks: minority(parties.iter().map(|party| &party.waiting).collect()),
        summary,
        hint: match one_object
            || parties
                .iter()
                .any(|p| p.function() != parties[0].function())
        {
            true if by_root => SAME_ROOT,
            true => SAME_ORDER,
            false => {
                "Ranks must pass the same communicator, and use shared ones in the same order."
            }
        },
    }
}

/// Explains a collective that misses nobody, yet in which `ranks` wait for each other.
pub fn disagreement(scene: &Scene, party: &Party, ranks: RankSet) -> Finding {
    Finding {
        kind: Kind::CollectiveMismatch,
        summary: format!(
            "{} for each other inside {party}, so their calls to it do not agree",
            subject(&ranks, "waits", "wait"),
        ),
        ranks,
        hint: match scene.directory.state(party.view.rank).map(|s| &s.recording) {
            Some(Some(_)) => "Check that all members pass the same counts and datatypes.",
            _ => {
                "Check that all members pass the same root, count and datatype. Under \
                 `mpiscope run`, roots are compared."
            }
        },
    }
}

/// All but the largest of several camps, or all if none is the largest.
pub fn minority(mut camps: Vec<&RankSet>) -> RankSet {
    camps.sort_by_key(|camp| camp.len());
    if matches!(camps[..], [.., second, largest] if second.len() < largest.len()) {
        camps.pop();
    }
    RankSet::from_ranges(camps.into_iter().flat_map(RankSet::ranges))
}
