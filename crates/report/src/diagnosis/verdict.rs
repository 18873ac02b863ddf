//! Weighs the evidence. A deadlocked subset comes first, then running, waiting and stalled.

use std::time::Duration;

use super::needs::SILENCE;
use super::release::{Release, Trust};
use super::standing::{Doubt, Standing, State};
use super::{Conclusion, Evidence, Scene, Verdict, findings};
use crate::RankSet;

pub fn conclude(scene: &Scene) -> Conclusion {
    let release = |trust| Release::of(scene.snapshot(), &scene.standings, trust);
    let by_silence = release(Trust::Silence);
    let suspects = stuck(scene, &by_silence);
    if suspects.is_empty() {
        return without_deadlock(scene);
    }
    let silence = (standings(scene, &suspects).flat_map(Standing::needs))
        .filter(|need| by_silence.is_hopeless(need))
        .fold(Duration::ZERO, |longest, need| longest.max(need.silence));
    let by_count = release(Trust::Counted);
    let proved = stuck(scene, &by_count);
    if proved != suspects && watched(scene, &suspects) >= silence {
        deadlock(scene, &by_silence, suspects, Evidence::Silence)
    } else if !proved.is_empty() {
        let once = standings(scene, &proved).any(|standing| standing.watched.is_none());
        let evidence = match once {
            true => Evidence::SingleLook,
            false => Evidence::Counted,
        };
        deadlock(scene, &by_count, proved, evidence)
    } else {
        let mut conclusion = without_deadlock(scene);
        if conclusion.verdict != Verdict::Running {
            conclusion.verdict = Verdict::Unknown;
            conclusion.findings = findings::of_deadlock(scene, &by_silence);
        }
        conclusion.watched = watched(scene, &suspects);
        conclusion.decisive = Some(silence);
        conclusion
    }
}

fn deadlock(scene: &Scene, release: &Release, ranks: RankSet, evidence: Evidence) -> Conclusion {
    Conclusion {
        verdict: Verdict::Deadlock,
        evidence,
        findings: findings::of_deadlock(scene, release),
        watched: watched(scene, &ranks),
        deadlocked: ranks,
        decisive: None,
    }
}

fn without_deadlock(scene: &Scene) -> Conclusion {
    let any = |wanted: fn(&Standing) -> bool| scene.standings.iter().any(wanted);
    let mut conclusion = Conclusion {
        verdict: Verdict::Unknown,
        evidence: general_evidence(scene),
        findings: Vec::new(),
        deadlocked: RankSet::default(),
        watched: watched(scene, &scene.ranks(|standing| standing.watched.is_some())),
        decisive: None,
    };
    let all_listed = scene.standings.len() == scene.snapshot().job().size as usize;
    let is_free =
        |s: &Standing| matches!(s.state, State::Outside | State::Polling | State::Finalized);
    let all_free =
        any(is_free) && (scene.standings.iter()).all(|s| is_free(s) || s.state == State::Exited);
    let one_look = conclusion.evidence == Evidence::SingleLook;
    if any(|s| s.state == State::Moving) || all_listed && all_free && !one_look {
        conclusion.verdict = Verdict::Running;
        return conclusion;
    }
    conclusion.findings = findings::of_holdup(scene);
    if one_look && !any(|s| s.state == State::Stopped) {
        let release = Release::of(scene.snapshot(), &scene.standings, Trust::Appearances);
        let suspects = findings::of_deadlock(scene, &release);
        conclusion.findings.splice(..0, suspects);
    } else if !conclusion.findings.is_empty() {
        conclusion.verdict = Verdict::Waiting;
    } else if let Some((finding, patience)) = findings::of_transfers(scene) {
        conclusion.evidence = Evidence::Silence;
        conclusion.watched = watched(scene, &finding.ranks);
        if conclusion.watched >= patience {
            conclusion.verdict = Verdict::Stalled;
            conclusion.findings.push(finding);
        } else {
            conclusion.decisive = Some(patience);
        }
    } else if any(may_yet_show) && conclusion.watched < SILENCE {
        conclusion.decisive = Some(SILENCE);
    } else {
        conclusion
            .findings
            .extend(findings::of_abandoned_finalize(scene));
    }
    conclusion
}

/// Whether a longer watch could show it to move or to be blocked, here or when this snapshot is
/// joined with those of other nodes.
fn may_yet_show(standing: &Standing) -> bool {
    let passing = matches!(
        standing.state,
        State::Unsure(Doubt::Starved | Doubt::Busy) | State::Starting | State::Finalizing
    );
    passing || standing.needs().any(|need| !need.view.counts_messages())
}

fn general_evidence(scene: &Scene) -> Evidence {
    let all = RankSet::all();
    let communicators = (scene.snapshot().states(&all)).flat_map(|(_, state)| &state.communicators);
    if scene.standings.iter().all(|s| s.watched.is_none()) {
        Evidence::SingleLook
    } else if communicators
        .into_iter()
        .any(|c| c.channels.is_some() || c.ledger.is_some())
    {
        Evidence::Counted
    } else {
        Evidence::Silence
    }
}

/// The ranks that wait, and that nothing can release.
fn stuck(scene: &Scene, release: &Release) -> RankSet {
    let standings = scene.standings.iter().enumerate();
    let stuck = standings.filter(|(index, s)| release.is_stuck(*index) && !s.state.is_gone());
    stuck.map(|(_, standing)| standing.rank).collect()
}

fn standings<'s, 'a>(
    scene: &'s Scene<'a>,
    ranks: &'s RankSet,
) -> impl Iterator<Item = &'s Standing<'a>> {
    ranks.iter().filter_map(|rank| scene.standing(rank))
}

/// For how long all of these ranks were between their two looks at once.
fn watched(scene: &Scene, ranks: &RankSet) -> Duration {
    let periods = standings(scene, ranks).map(|standing| standing.watched.unwrap_or_default());
    let (start, end) = periods
        .reduce(|(a, b), (start, end)| (a.max(start), b.min(end)))
        .unwrap_or_default();
    Duration::from_millis(end.saturating_sub(start))
}
