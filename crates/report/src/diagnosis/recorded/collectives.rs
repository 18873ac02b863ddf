//! What a recorded collective needs, judged by how far each member has got in their order.

use std::rc::Rc;
use std::time::Duration;

use mpiscope_inspect::model::{self, AwaitedCollective, RecordedCall, WorldRank};
use rustc_hash::FxHashMap;

use super::Prospect;
use crate::RankSet;
use crate::diagnosis::directory::{CommunicatorId, Directory, View};
use crate::diagnosis::needs::{Collective, Need, SILENCE, Subject, Supplier};
use crate::diagnosis::standing::Doubt;

/// Where the recorder puts a collective among those on its communicator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Turn {
    /// Its number, from 1.
    pub number: u64,
    /// The root that the member named.
    pub root: Option<WorldRank>,
}

impl Turn {
    pub fn of(view: View, collective: &model::Collective) -> Self {
        let root = collective
            .root
            .and_then(|root| view.communicator.group.world_rank(root));
        Self {
            number: collective.number,
            root,
        }
    }
}

/// For each numbered collective, the attendance of each function and root that some member chose.
pub type Attendances<'a> =
    FxHashMap<(CommunicatorId, u64), FxHashMap<(&'a str, Option<WorldRank>), Rc<Attendance>>>;

/// Each costs a pass over the members, and every rank may have named itself as the root.
const MOST_VERSIONS: usize = 256;
const TOO_MANY_ROOTS: &str = "members name hundreds of different roots in this collective\n\
    help: every member must name the same root";

/// Where the members are, with respect to one collective.
#[derive(Debug)]
pub struct Attendance {
    /// Those that have not begun it, or began another in its place.
    pub missing: RankSet,
    /// `missing` again, as the two kinds of supplier that it can be.
    all_missing: Rc<RankSet>,
    any_missing: Rc<RankSet>,
    /// Those that have begun it and may not have done their part, or that cannot be read.
    unfinished: Rc<RankSet>,
    /// Whether each missing member was seen not to have come that far.
    counted: bool,
}

/// What a member began in this place, if it remembers and that was something else.
pub fn differing_call<'a>(
    member: View<'a>,
    function: &str,
    place: Turn,
) -> Option<&'a model::Collective> {
    let mut recent = member.communicator.ledger.as_ref()?.recent.iter();
    let theirs = recent.find(|theirs| theirs.number == place.number)?;
    (theirs.function != function || Turn::of(member, theirs) != place).then_some(theirs)
}

impl Attendance {
    /// An error if some members are not in the snapshot, or they disagree in too many ways.
    pub fn of<'a>(
        directory: &Directory<'a>,
        view: View<'a>,
        function: &'a str,
        place: Turn,
    ) -> Result<Rc<Self>, Doubt<'a>> {
        let mut known = directory.ledgers.attendance.borrow_mut();
        let versions = known.entry((view.id, place.number)).or_default();
        if let Some(known) = versions.get(&(function, place.root)) {
            return Ok(Rc::clone(known));
        }
        if versions.len() == MOST_VERSIONS {
            return Err(Doubt::Unmodelled(TOO_MANY_ROOTS));
        }
        let groups = [
            Some(&view.communicator.group),
            view.communicator.remote_group.as_ref(),
        ];
        let (mut missing, mut unfinished, mut counted) = (Vec::new(), Vec::new(), true);
        for group in groups.into_iter().flatten() {
            for rank in directory.members(group).ok_or(Doubt::Traceless)?.iter() {
                let member = directory.view(rank, view.id);
                let begun = member
                    .and_then(|member| Some(member.communicator.ledger.as_ref()?.collectives));
                match member.zip(begun) {
                    Some((_, begun)) if begun < place.number => missing.push(rank),
                    Some((member, _)) if differing_call(member, function, place).is_none() => {
                        unfinished.extend(is_inside(directory, member, place).then_some(rank));
                    }
                    // A rank that has died may have done its part first.
                    theirs if theirs.is_some() || directory.has_exited(rank) => {
                        missing.push(rank);
                        counted = false;
                    }
                    _ => unfinished.push(rank),
                }
            }
        }
        let missing = RankSet::from_iter(missing);
        let attendance = Rc::new(Self {
            all_missing: Rc::new(missing.clone()),
            any_missing: Rc::new(missing.clone()),
            missing,
            unfinished: Rc::new(RankSet::from_iter(unfinished)),
            counted,
        });
        versions.insert((function, place.root), Rc::clone(&attendance));
        Ok(attendance)
    }
}

fn is_inside(directory: &Directory, member: View, place: Turn) -> bool {
    let communicator = member.communicator;
    let recording = directory
        .state(member.rank)
        .and_then(|state| state.recording.as_ref());
    let mut awaited = recording
        .into_iter()
        .flat_map(|r| &r.calls)
        .flat_map(|call| &call.collectives);
    let ledger = communicator.ledger.as_ref().map(|ledger| ledger.id);
    awaited.any(|it| Some(it.ledger) == ledger && it.collective.number == place.number)
        || communicator
            .collectives
            .iter()
            .any(|started| started.tag == place.number as i32)
}

pub(super) fn awaited<'a>(
    directory: &Directory<'a>,
    rank: WorldRank,
    call: &RecordedCall,
    awaited: &'a AwaitedCollective,
) -> Result<Prospect<'a>, Doubt<'a>> {
    let view = directory
        .keeper(rank, awaited.ledger)
        .ok_or(Doubt::Traceless)?;
    directory.ledgers.trust(view)?;
    let (function, place) = (
        &*awaited.collective.function,
        Turn::of(view, &awaited.collective),
    );
    let attendance = Attendance::of(directory, view, function, place)?;
    let collective = Collective {
        function: Some(function),
        number: None,
        needs_everyone: false,
        place: Some(place),
    };
    let need = |suppliers, silence| Need {
        view,
        subject: Subject::Collective(collective),
        suppliers,
        silence,
        held: false,
    };

    let unfinished = Supplier::AnyOf(Rc::clone(&attendance.unfinished));
    let silence = if attendance.counted {
        Duration::ZERO
    } else {
        SILENCE
    };
    let from_root = call.function == function && matches!(function, "MPI_Bcast" | "MPI_Scatter");
    let missing_root = place
        .root
        .filter(|&root| from_root && attendance.missing.contains(root));
    Ok(if attendance.missing.is_empty() {
        // All have come, and neither its size nor its progress can be seen.
        Prospect::Answered(need(vec![unfinished, Supplier::Outsider], SILENCE))
    } else if awaited.collective.needs_everyone {
        Prospect::Unfinished(need(
            vec![Supplier::AllOf(Rc::clone(&attendance.all_missing))],
            silence,
        ))
    } else if let Some(root) = missing_root {
        Prospect::Unfinished(need(vec![Supplier::Rank(root)], silence))
    } else {
        let missing = Supplier::AnyOf(Rc::clone(&attendance.any_missing));
        Prospect::Unanswered(need(vec![missing, unfinished], SILENCE))
    })
}
